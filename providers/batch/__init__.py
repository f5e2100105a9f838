"""What all batch systems share. A system itself is one dialect in `kinds/`."""
