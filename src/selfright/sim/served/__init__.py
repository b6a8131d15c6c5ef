"""The simulated vehicle as a stock ArduPilot that speaks MAVLink: `vehicle` has it, and `server` puts it on a socket."""
