"""Turns the recovery's actions into what stock ArduPilot and PX4 can be told over MAVLink."""

from selfright.live.levers.crew import Levers

__all__ = ["Levers"]
