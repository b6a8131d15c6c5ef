"""Simulated flights as recordings, read from their logs as a user's would be."""

from collections.abc import Iterable
from typing import Any

from selfright.core.inputs.recording import Recording
from selfright.formats.mavlink import tlog
from selfright.sim.flight import SimulatedFlight, simulate


def to_recording(flight: SimulatedFlight, source: str = "simulated.tlog") -> Recording:
    (recording,) = tlog.recordings(source, flight.to_tlog())
    return recording


def clean_recordings(seeds: Iterable[int], vehicle: str = "copter", **choices: Any) -> list[Recording]:
    """One mission with no attack for each seed. `choices` are those of `simulate`, such as `airframe_seed`."""
    return [to_recording(simulate(vehicle, seed=seed, **choices), f"clean-{seed}.tlog") for seed in seeds]
