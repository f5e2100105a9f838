"""Limits, rules and placement, as pure functions on dataclasses."""
