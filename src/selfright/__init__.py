"""selfright: what went wrong in a machine's log, when, and which part."""
