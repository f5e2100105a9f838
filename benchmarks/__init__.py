"""Timings of jobferry beside its peers. docs/performance.md has the figures."""
