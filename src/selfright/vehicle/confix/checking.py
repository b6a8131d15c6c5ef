"""Checks one recording by ConFix alone: each run of unstable segments is a finding."""

from collections import deque
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from selfright.core.finding import Finding, Result, Trace
from selfright.vehicle.checking import result_of, vehicle_name
from selfright.vehicle.checks import notes
from selfright.vehicle.confix.policy import LearnedWithConFix, Rectifier
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import Sample
from selfright.vehicle.twin.airframe import motor_count

_CHECK = "instability"
_SHOWN_S = 30.0  # before and after a finding


class Guard:
    """It only reports. It takes the parameters to be those of the training flights."""

    def __init__(self, model: LearnedWithConFix, source: str) -> None:
        self._rectifier = Rectifier(model, model.autopilot, model.machine, source, _no_search)
        self._threshold = float(model.confix.threshold)

    @property
    def health(self) -> dict[str, float]:
        trends = self._rectifier.trends
        return {_CHECK: trends[-1][1] / self._threshold} if trends else {}

    def step(self, sample: Sample) -> list[Finding]:
        return list(self._rectifier.tick(sample).findings)

    def finish(self) -> list[Finding]:
        return list(self._rectifier.finish().findings)


def check_flight(flight: Flight, model: LearnedWithConFix, basis: str) -> Result:
    recording = flight.recording
    rectifier = Rectifier(model, recording.autopilot, recording.machine, recording.source, _no_search)
    changes, found = deque(recording.parameter_changes), list[Finding]()
    for name, value in recording.parameters.items():
        rectifier.hear(0, name, value)
    for sample in map(Sample._make, zip(*flight.samples, strict=True)):
        while changes and changes[0].time_s <= sample.time_s:
            change = changes.popleft()
            rectifier.hear(change.time_s, change.name, change.new)
        found += rectifier.tick(sample).findings
    found += rectifier.finish().findings
    trends = np.array(rectifier.trends)
    findings = [_with_trace(each, each.end, trends, model) for each in found if each.end is not None]
    reason = (
        "the log has no 3 s of flight with the attitude and an IMU"
        if rectifier.names
        else f"the model is of a {model.machine} on {model.autopilot}"
    )
    about = [vehicle_name(recording.machine, motor_count(flight)), recording.firmware]
    checked, unseen = ((_CHECK,), {}) if len(trends) else ((), {_CHECK: reason})
    return result_of(recording, about, (*notes.on_file(recording), *findings), checked, unseen, basis)


def _no_search(_: object) -> Future[dict[str, float]]:
    """A log cannot be repaired."""
    nothing: Future[dict[str, float]] = Future()
    nothing.set_result({})
    return nothing


def _with_trace(finding: Finding, end_s: float, trends: np.ndarray, model: LearnedWithConFix) -> Finding:
    time_s, trend = trends[(trends[:, 0] > finding.start - _SHOWN_S) & (trends[:, 0] < end_s + _SHOWN_S)].T
    threshold = np.full_like(trend, model.confix.threshold)
    return replace(finding, traces=(Trace("Deviation trend, and its threshold", "", time_s, trend, threshold),))
