"""The checks in plain Python. Each entry runs in `check`, in `watch` and in `selfright.Guard` alike."""

from dataclasses import replace

import jax
import numpy as np

from selfright.core.finding import Finding
from selfright.vehicle.checks.cross_track import CrossTrack
from selfright.vehicle.checks.interface import Check, VehicleInfo
from selfright.vehicle.checks.spoofing_flag import SpoofingFlag
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import Held, Sample

CHECKS: tuple[type[Check], ...] = (CrossTrack, SpoofingFlag)


def held_signals() -> set[str]:
    return {name for check in CHECKS for name in check.signals}


def check_whole(flight: Flight, evidence: Evidence) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and for each check that applies, why it could not run: empty if it could."""
    recording, held = flight.recording, flight.held(held_signals())
    vehicle = VehicleInfo(recording.source, recording.autopilot, recording.machine)
    findings, coverage = [], {}
    for check in (each(vehicle, whole_flight=True) for each in CHECKS):
        found = check.step(flight.samples, evidence if check.needs_evidence else None, held) + check.finish()
        findings += [replace(each, traces=check.traces(each, flight)) for each in found if each.end is not None]
        if (obstacle := check.coverage(flight, evidence)) is not None:
            coverage[check.name] = obstacle
    return findings, coverage


class TickByTick:
    """Runs the checks that need the guard's evidence, or those that do not."""

    def __init__(self, vehicle: VehicleInfo, needs_evidence: bool) -> None:
        self._checks = [check(vehicle) for check in CHECKS if check.needs_evidence == needs_evidence]

    def step(self, sample: Sample, evidence: Evidence | None, held: Held) -> list[Finding]:
        ticks, evidence = jax.tree.map(lambda part: np.asarray(part)[None], (sample, evidence))
        return [finding for check in self._checks for finding in check.step(ticks, evidence, held)]

    def finish(self) -> list[Finding]:
        return [finding for check in self._checks for finding in check.finish()]
