"""Copters and rovers: the twin, the observers and the guard."""
