"""Copters and rovers: the twin, the state estimation and the guard."""
