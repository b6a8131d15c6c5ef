"""The default twin at work, one row at a time."""
