"""MAVLink telemetry, from a .tlog or one message at a time."""
