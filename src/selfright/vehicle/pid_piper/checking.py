"""Checks one recording by PID-Piper alone: each recovery that it would have flown is a finding."""

from collections.abc import Iterator

import numpy as np

from selfright.core.chunks import replay
from selfright.core.finding import Finding, Result, Trace
from selfright.vehicle.checking import result_of, vehicle_name
from selfright.vehicle.checks import notes
from selfright.vehicle.checks.coverage import LEAST_UNDER_WAY_S
from selfright.vehicle.pid_piper import monitor
from selfright.vehicle.pid_piper.monitor import AXES, PidPiper, Seen
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ticks
from selfright.vehicle.twin.airframe import motor_count

_SAME_EPISODE = ticks(5)  # recoveries that follow each other this closely are one finding
_SHOWN = ticks(10)  # before and after it
_ADVICE = "PID-Piper does not say which part is at fault; check the log without this model to find out."


def check_flight(flight: Flight, piper: PidPiper, basis: str) -> Result:
    recording = flight.recording
    findings, watched = list(notes.on_file(recording)), np.zeros(3, bool)
    if len(flight):
        seen = replay(monitor.watch, piper, monitor.start(), flight.samples)
        watched = np.sum(np.isfinite(seen.controller_rad), axis=0) >= ticks(LEAST_UNDER_WAY_S)
        findings += _recoveries(flight, piper, seen)
    wanted = {f"{AXES[axis]} target": watched[axis] for axis in ((2,) if piper.is_rover else range(3))}
    about = [vehicle_name(recording.machine, motor_count(flight)), recording.firmware]
    checked = tuple(name for name, done in wanted.items() if done)
    unseen = {name: "not logged with a position while under way" for name in wanted if name not in checked}
    return result_of(recording, about, tuple(findings), checked, unseen, basis)


def _recoveries(flight: Flight, piper: PidPiper, seen: Seen) -> Iterator[Finding]:
    rows, time_s = np.flatnonzero(seen.action.alarm), flight.time_s.round(1).tolist()
    for episode in np.split(rows, np.flatnonzero(np.diff(rows) > _SAME_EPISODE) + 1) if len(rows) else ():
        first, last = episode[0], episode[-1]
        axis = int(np.argmax(seen.total_rad[first] / piper.threshold_rad))
        onset = np.flatnonzero(seen.total_rad[:first, axis] == 0).max(initial=0)
        gap = np.nanmax(np.abs(seen.controller_rad - seen.copy_rad)[onset : last + 1, axis])
        shown = slice(max(onset - _SHOWN, 0), last + _SHOWN)
        curves = (np.degrees(angles[shown, axis]) for angles in (seen.controller_rad, seen.copy_rad))
        yield Finding(
            source=flight.recording.source,
            severity="alarm",
            kind="sensor",
            start=time_s[onset],
            raised=time_s[first],
            end=time_s[last],
            message=(
                f"The autopilot's {AXES[axis]} target left PID-Piper's prediction by up to {np.degrees(gap):.0f}° "
                f"from {time_s[onset]:.1f} s"
            ),
            advice=_ADVICE,
            traces=(Trace(f"{AXES[axis].capitalize()} target", "°", flight.time_s[shown], *curves),),
        )
