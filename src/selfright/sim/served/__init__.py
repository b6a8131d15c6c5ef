"""The simulated vehicle as a stock ArduPilot that speaks MAVLink. `vehicle` has it; `server` puts it on a socket."""
