"""What a package says: its schema, commands and results. Nothing here imports Django."""
