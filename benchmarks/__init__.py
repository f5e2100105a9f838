"""Timings of jobferry beside its peers. docs/performance.md has the figures."""

WARM_UP = 200  # tasks that each system runs before it is timed
