"""Parameter files, and which vehicle they are for."""
