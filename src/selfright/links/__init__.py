"""Connections to machines. Whatever is written to one passes through `gate`."""
