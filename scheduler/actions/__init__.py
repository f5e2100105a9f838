"""What people can do, whichever door they come through."""
