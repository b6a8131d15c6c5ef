"""What the readers give, whatever the format: a recording, a table, a log of connections or a planned mission."""
