"""The commands of the server, and the processes that they start."""
