"""The vehicles' constants and their motion."""
