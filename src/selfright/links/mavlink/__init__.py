"""A live MAVLink link to one autopilot, and the gate that all writes to it pass."""
