"""How the server reaches a resource: in its own process, through a shell, or over SSH."""
