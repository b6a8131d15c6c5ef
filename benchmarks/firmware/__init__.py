"""Real ArduPilot and PX4 under attack, with `selfright watch --act` and with no guard."""
