"""A log that ends in the air, or with the dump of a crashed processor: `log-ends`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from selfright.core.finding import Finding, Trace
from selfright.core.inputs.recording import Floats, Recording
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import BARO, GPS_POSITION, GPS_VELOCITY, ticks
from selfright.vehicle.twin.fitting import Mask

LOG_ENDS = "log-ends"
_ALOFT_M = 2.0  # above take-off; a barometer drifts by less in one flight
_FLYING_MPS = 4.0  # over the ground: faster than anything is carried, or taxis
_LAST_TICKS = ticks(1.5)
_CAUSE_S = 30.0  # an alarm that stood this lately may be why
_SHOWN_S = 30.0
_DUMP = "the autopilot's processor crashed, and left a hard-fault dump"
_ADVICE_DUMP = "Send the log to the firmware's makers, and do not fly that build again before the dump is explained."
_ADVICE = (
    "If the vehicle fell, check the battery, its connector and the flight controller's power supply. "
    "If it flew on, check the memory card, and that the whole log was copied."
)


def on_the_ground(recording: Recording) -> Iterator[Finding]:
    if recording.hard_fault:
        end_s = recording.span_s[1]
        message = f"The log ends at {end_s:.1f} s: {_DUMP}"
        yield flight_note(recording.source, "control", LOG_ENDS, [end_s], message, _ADVICE_DUMP)


def at_the_end(flight: Flight, under_way: Mask, found: Sequence[Finding]) -> Iterator[Finding]:
    """Telemetry that ends in the air is only a note: ground stations are closed, and radios go out of range."""
    recording, end_s = flight.recording, float(flight.time_s[-1])
    lately = [each for each in found if each.severity == "alarm" and (each.end or end_s) > end_s - _CAUSE_S]
    crashed = any(each.culprit == "crash" and (each.end or end_s) > end_s - 1 for each in lately)
    height_m = _height_m(flight, under_way)
    if crashed or recording.machine == "rover" or not under_way[-1] or not _is_aloft(flight, height_m):
        yield from on_the_ground(recording)
        return
    last_m = np.nan if any(each.culprit == "baro" for each in lately) else _last(height_m)
    where = f" at {end_s:.1f} s" + f", {last_m:.0f} m above the take-off" * bool(last_m > _ALOFT_M)
    shown = np.isfinite(height_m) & (flight.time_s > end_s - _SHOWN_S)
    trace = Trace("Height above the take-off", "m", flight.time_s[shown], height_m[shown], np.full(shown.sum(), np.nan))
    message = f"The recording ends in the air{where}, so the rest of the flight was not seen"
    finding = flight_note(recording.source, "link", LOG_ENDS, [end_s], message, traces=(trace,) * bool(shown.any()))
    if recording.onboard:
        finding = replace(
            finding,
            severity="alarm",
            kind="control",
            suspects=tuple(dict.fromkeys((LOG_ENDS, *(each.culprit for each in lately if each.culprit)))),
            message=f"The log ends in the air{where}" + f": {_DUMP}" * recording.hard_fault,
            advice=_ADVICE_DUMP if recording.hard_fault else _ADVICE,
        )
    yield finding


def _last(values: Floats) -> float:
    known = values[-_LAST_TICKS:][np.isfinite(values[-_LAST_TICKS:])]
    return float(np.median(known)) if len(known) else np.nan


def _height_m(flight: Flight, under_way: Mask) -> Floats:
    """Above the last take-off, or else the start of the log. NaN if the log has no height."""
    lifted = np.flatnonzero(np.diff(under_way, prepend=False) & under_way)
    for height_m in (flight.channel(BARO)[:, 0], -flight.channel(GPS_POSITION)[:, 2]):
        ground_m = _last(height_m[: max(lifted[-1], _LAST_TICKS)]) if len(lifted) else np.nan
        if np.isfinite(_last(height_m) - ground_m):
            return height_m - ground_m
    return np.full(len(flight), np.nan)


def _is_aloft(flight: Flight, height_m: Floats) -> bool:
    """A land detector that says so is believed at any height. With none, a vehicle may stand armed on the ground."""
    landed = flight.recording.first("landed")
    detected = landed is not None and not landed["landed"][-1]
    fast = _last(np.hypot(*flight.channel(GPS_VELOCITY)[:, :2].T)) > _FLYING_MPS
    return bool(detected or fast or abs(_last(height_m)) > _ALOFT_M)
