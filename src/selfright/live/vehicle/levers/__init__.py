"""Turns the recovery's actions into what stock ArduPilot and PX4 can be told over MAVLink."""

from selfright.live.vehicle.levers.dispatch import Levers

__all__ = ["Levers"]
