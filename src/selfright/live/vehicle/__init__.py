"""Guards a live vehicle over MAVLink."""
