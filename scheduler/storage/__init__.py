"""Stored files, and the way in for files from URLs."""
