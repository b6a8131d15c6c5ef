"""PX4's onboard logs."""
