"""The kinds of resource, and the runner that they share. Nothing here imports Django."""
