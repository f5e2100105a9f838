"""The pages for lab staff."""
