"""The incident that a flight shows now, as far as other parameters could cure it."""

import math

import numpy as np

from selfright.vehicle.checks.cross_track import CrossTrack
from selfright.vehicle.checks.interface import VehicleInfo
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import OSCILLATION, SPARES, THRUST_LOSS, WATCHES
from selfright.vehicle.monitors.oscillation import UNSTABLE_RADPS
from selfright.vehicle.parameters.attribution import Harm
from selfright.vehicle.sampling.sample import AUTOMATIC, GYRO, TICK_S, Sample

_LINGERS_S = 3.0  # a weaving vehicle crosses its course between signs
_SWING_S = 7.0  # longer than any corner of a mission
_SWING_GAIN = TICK_S / 2
_MAX_ENERGY = (2 * UNSTABLE_RADPS) ** 2  # so that one hard manoeuvre is soon forgotten


class IncidentDetector:
    def __init__(self, autopilot: str, machine: str) -> None:
        self._course, self._copter = CrossTrack(VehicleInfo("", autopilot, machine)), machine == "copter"
        self._energies, self._swinging_s = np.zeros(2), math.inf  # of roll and of pitch

    def step(self, sample: Sample, evidence: Evidence) -> Harm | None:
        time_s, course = float(sample.time_s), self._course
        course.step(sample, evidence, {})
        self._follow_the_swing(time_s, sample, evidence)
        for watch in (OSCILLATION, THRUST_LOSS):
            if evidence.verdict.form[watch] > 0:
                return Harm(WATCHES[watch], time_s - float(evidence.verdict.age_s[watch]), time_s)
        if time_s - self._swinging_s > _SWING_S:
            return Harm(WATCHES[OSCILLATION], self._swinging_s, time_s)
        showing = (name for name, seen_s in course.signs.items() if time_s - seen_s < _LINGERS_S)
        return next((Harm(name, course.open[name].start, time_s) for name in showing), None)

    def _follow_the_swing(self, time_s: float, sample: Sample, evidence: Evidence) -> None:
        """An unstable position loop commands its swing, so the guard excuses it. After a change it is suspect."""
        alone = self._copter and sample.mode == AUTOMATIC and not evidence.verdict.form[: SPARES.start].any()
        energies = np.minimum(np.square(sample.readings[GYRO, 0, :2]), _MAX_ENERGY)
        if alone and evidence.under_way and np.isfinite(energies).all():
            self._energies += _SWING_GAIN * (energies - self._energies)
        else:
            self._energies[:] = 0
        # Each axis by itself, as the limit is meant: a winding route keeps both busy, and their sum passes it.
        self._swinging_s = min(self._swinging_s, time_s) if self._energies.max() > UNSTABLE_RADPS**2 else math.inf
