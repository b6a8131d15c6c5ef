"""Checks one recording by PID-Piper alone: each recovery that it would have flown is a finding."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from selfright.core.chunks import replay
from selfright.core.finding import Finding, Result, Trace, finding_id
from selfright.core.open_findings import OpenFindings
from selfright.vehicle.checking import result_of, vehicle_name
from selfright.vehicle.checks import notes
from selfright.vehicle.checks.coverage import MIN_UNDER_WAY_S
from selfright.vehicle.pid_piper import monitor
from selfright.vehicle.pid_piper.monitor import AXES, PidPiper, Seen
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import Sample, ticks
from selfright.vehicle.twin.airframe import motor_count

_SAME_EPISODE = ticks(5)  # recoveries that follow each other this closely are one finding
_SHOWN_S = 10.0  # before and after it
_ADVICE = "PID-Piper does not say which part is at fault; check the log without this model to find out."
_watch = jax.jit(monitor.watch)


def check_flight(flight: Flight, piper: PidPiper, basis: str) -> Result:
    recording = flight.recording
    findings, watched = list(notes.on_file(recording)), np.zeros(3, bool)
    if len(flight):
        seen = replay(monitor.watch, piper, monitor.start(), flight.samples)
        watched = np.sum(np.isfinite(seen.controller_rad), axis=0) >= ticks(MIN_UNDER_WAY_S)
        findings += _recoveries(flight, piper, seen)
    wanted = {f"{AXES[axis]} target": watched[axis] for axis in ((2,) if piper.is_rover else range(3))}
    about = [vehicle_name(recording.machine, motor_count(flight)), recording.firmware]
    checked = tuple(name for name, done in wanted.items() if done)
    unseen = {name: "not logged with a position while under way" for name in wanted if name not in checked}
    return result_of(recording, about, tuple(findings), checked, unseen, basis)


class Guard:
    """The same findings, one tick at a time."""

    def __init__(self, piper: PidPiper, source: str) -> None:
        self._piper, self._state, self._recoveries = piper, monitor.start(), _Recoveries(piper, source)
        self.health: dict[str, float] = {}

    def step(self, sample: Sample) -> list[Finding]:
        self._state, seen = _watch(self._piper, self._state, Sample(*sample))
        seen = jax.tree.map(np.asarray, seen)
        shares = (seen.total_rad / self._piper.threshold_rad).tolist()
        self.health = {f"{axis} target": share for axis, share in zip(AXES, shares, strict=True)}
        return self._recoveries.step(float(sample.time_s), *_rows(seen))

    def finish(self) -> list[Finding]:
        return self._recoveries.finish()


class _Recoveries:
    """A finding runs from the CUSUM's last zero before an alarm to the last tick of recovery."""

    def __init__(self, piper: PidPiper, source: str) -> None:
        self.axes: dict[str, int] = {}  # by each finding's id
        self._source, self._threshold_rad, self._open = source, piper.threshold_rad, OpenFindings()
        self._onsets_s: np.ndarray | None = None  # by axis
        self._gaps_rad = np.zeros(3)  # the largest since each onset
        self._axis, self._quiet, self._last_s, self._gap_rad, self._lately_rad = 0, 0, 0.0, 0.0, 0.0

    def step(self, time_s: float, alarm: bool, total_rad: np.ndarray, gap_rad: np.ndarray) -> list[Finding]:
        time_s, self._quiet = round(time_s, 1), self._quiet + 1
        onsets_s = np.full(3, time_s) if self._onsets_s is None else self._onsets_s
        self._gaps_rad = np.maximum(self._gaps_rad, gap_rad)
        self._lately_rad = max(self._lately_rad, gap_rad[self._axis])
        if alarm:
            if not self._open:
                self._raise(time_s, int(np.argmax(total_rad / self._threshold_rad)), onsets_s)
            self._quiet, self._last_s, self._gap_rad = 0, time_s, self._lately_rad
        elif self._quiet >= _SAME_EPISODE:
            self._end()
        self._onsets_s = np.where(total_rad == 0, time_s, onsets_s)
        self._gaps_rad = np.where(total_rad == 0, gap_rad, self._gaps_rad)
        return self._open.take()

    def finish(self) -> list[Finding]:
        self._end()
        return self._open.take()

    def _raise(self, time_s: float, axis: int, onsets_s: np.ndarray) -> None:
        self._axis, start_s = axis, float(onsets_s[axis])
        self._gap_rad = self._lately_rad = self._gaps_rad[axis]
        finding = Finding(
            source=self._source,
            severity="alarm",
            kind="sensor",
            start=start_s,
            raised=time_s,
            message=self._message(start_s),
            advice=_ADVICE,
            id=finding_id(time_s, AXES[axis]),
        )
        self.axes[finding.id] = axis
        self._open.begin("recovery", finding)

    def _end(self) -> None:
        if self._open:
            self._open.revise("recovery", message=self._message(self._open["recovery"].start))
            self._open.end("recovery", self._last_s)

    def _message(self, start_s: float) -> str:
        gap = f"by up to {np.degrees(self._gap_rad):.0f}° from {start_s:.1f} s"
        return f"The autopilot's {AXES[self._axis]} target left PID-Piper's prediction {gap}"


def _rows(seen: Seen) -> tuple[Any, np.ndarray, np.ndarray]:
    return seen.action.alarm, seen.total_rad, np.nan_to_num(np.abs(seen.controller_rad - seen.copy_rad))


def _recoveries(flight: Flight, piper: PidPiper, seen: Seen) -> Iterator[Finding]:
    recoveries, time_s = _Recoveries(piper, flight.recording.source), flight.time_s
    found = [each for row in zip(time_s.tolist(), *_rows(seen), strict=True) for each in recoveries.step(*row)]
    for finding in found + recoveries.finish():
        if finding.end is not None:
            axis, shown = (
                recoveries.axes[finding.id],
                (time_s > finding.start - _SHOWN_S) & (time_s < finding.end + _SHOWN_S),
            )
            curves = (np.degrees(angles[shown, axis]) for angles in (seen.controller_rad, seen.copy_rad))
            yield replace(finding, traces=(Trace(f"{AXES[axis].capitalize()} target", "°", time_s[shown], *curves),))
