"""ArduPilot's onboard logs, binary and text."""
