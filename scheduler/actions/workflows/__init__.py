"""Workflows: from a request to steps, from steps to tasks, and from tasks to one table."""
