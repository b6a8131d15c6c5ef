"""A simulated flight as the MAVLink messages that an autopilot sends."""
