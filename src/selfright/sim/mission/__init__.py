"""Missions, drawn from a seed or read from a plan."""
