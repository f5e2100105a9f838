"""Runs the planner over a log of jobs, in simulated time, and scores the result."""
