"""From normal rows to a twin."""
