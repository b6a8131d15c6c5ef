"""PID-Piper (Dash et al., DSN 2021): a network that copies the controller, and flies while the two disagree."""

from selfright.vehicle.pid_piper.monitor import PidPiper, start, step

__all__ = ["PidPiper", "start", "step"]
