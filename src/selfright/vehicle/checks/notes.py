"""Notes on a whole recording: worth knowing, but no alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from selfright.core.finding import Finding, Kind, Trace, note
from selfright.core.inputs.recording import Floats, Recording
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.guard import Evidence
from selfright.vehicle.parameters.in_log import on_changes
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ACCEL, COMPASS, GPS_POSITION, GYRO, ticks
from selfright.vehicle.twin import Copter, Twin
from selfright.vehicle.twin.fitting import Mask

_GROUND_SHIFT_GAUSS = 0.06  # of the field's strength, between the ground and the air
_UNEVEN_SHARE = 0.25  # a calibrated compass reads the same strength whichever way it faces
_MISFIT_SHARE = 0.6  # of each turn
_EARTH_GAUSS = (0.18, 0.8)  # the earth's field is 0.22 to 0.67 gauss
_IMBALANCE = 0.35  # of one motor's hover thrust
_REST_GYRO_RADPS, _REST_ACCEL_SHARE = 0.05, 0.1  # far beyond any calibrated IMU
_STILL_RADPS = 0.01  # the variation of a gyro that nobody touches


def flight_note(
    source: str,
    kind: Kind,
    culprit: str | None,
    span_s: Sequence[float] | Floats,
    message: str,
    advice: str = "",
    instance: int | None = None,
    suspects: tuple[str, ...] = (),
    traces: tuple[Trace, ...] = (),
) -> Finding:
    """With its times rounded to the tick."""
    start, end = round(float(span_s[0]), 1), round(float(span_s[-1]), 1)
    suspects = suspects or ((culprit,) if culprit else ())
    return note(
        source,
        kind,
        start,
        message,
        advice,
        culprit=culprit,
        end=end,
        instance=instance,
        suspects=suspects,
        traces=traces,
    )


def on_defects(recording: Recording) -> Iterator[Finding]:
    for defect in recording.defects:
        text = defect.text[0].upper() + defect.text[1:].rstrip(".")
        yield replace(flight_note(recording.source, "link", None, [defect.time_s], text), lost=defect.warning)


def on_file(recording: Recording) -> tuple[Finding, ...]:
    """For a method that judges no parameters."""
    return *on_defects(recording), *on_changes(recording)


def still_ticks(flight: Flight) -> Mask:
    return (np.linalg.norm(flight.samples.spread[:, GYRO, 0], axis=1) < _STILL_RADPS**2) & np.isfinite(
        flight.channel(ACCEL)[:, 0]
    )


def at_rest(flight: Flight) -> Iterator[Finding]:
    """For a vehicle that never moved: whether its IMU reads what it should when still."""
    still, source = still_ticks(flight), flight.recording.source
    span_s = flight.time_s[still]
    rate = np.linalg.norm(np.median(flight.channel(GYRO)[still], axis=0))
    gravity = np.median(np.linalg.norm(flight.channel(ACCEL)[still], axis=1))
    if rate > _REST_GYRO_RADPS:
        yield flight_note(
            source, "sensor", "gyro", span_s, f"The gyro reads {rate:.2f} rad/s at rest", "Calibrate the gyros."
        )
    if abs(gravity / GRAVITY_MPS2 - 1) > _REST_ACCEL_SHARE:
        message = f"The accelerometer reads {gravity:.1f} m/s² at rest, not {GRAVITY_MPS2:.1f}"
        yield flight_note(source, "sensor", "accel", span_s, message, "Calibrate the accelerometers.")


def on_flight(flight: Flight, twin: Twin, evidence: Evidence, healthy: Mask) -> Iterator[Finding]:
    """`healthy` is the ticks before any alarm."""
    source, span_s = flight.recording.source, flight.time_s[evidence.under_way]
    if np.isnan(flight.channel(GPS_POSITION)).all():
        yield flight_note(
            source, "sensor", "gps", span_s, "There was no GPS fix at any time", "Outdoors, check the antenna."
        )
    yield from _compass(flight, twin, evidence, healthy)
    if twin.copter.known and (motor := _overworked(twin.copter)) is not None:
        message = f"Motor {motor + 1} worked much harder than the one opposite from the start"
        advice = "Check the balance point, and that motor's propeller and alignment."
        yield flight_note(source, "actuator", "motor", span_s, message, advice, motor + 1)


def _overworked(copter: Copter) -> int | None:
    surplus = copter.trim[:2] @ copter.layout[:2] * copter.motors.sum()
    return int(np.argmax(surplus)) if surplus.max() > _IMBALANCE else None


def _compass(flight: Flight, twin: Twin, evidence: Evidence, healthy: Mask) -> Iterator[Finding]:
    strength = np.linalg.norm(flight.channel(COMPASS), axis=1)
    read = np.isfinite(strength)
    aloft = read & healthy & evidence.under_way & ~evidence.near_ground
    if aloft.sum() < ticks(2):
        return
    source, time_s, instance = flight.recording.source, flight.time_s, flight.instances["compass"][0]
    low, usual, high = np.percentile(strength[aloft], [5, 50, 95])
    trace = Trace(
        "Strength of the magnetic field", "mG", time_s[read], 1000 * strength[read], np.full(read.sum(), 1000 * usual)
    )
    faults = {
        f"its strength varied by {(high - low) / max(usual, 1e-6):.0%}": high - low > _UNEVEN_SHARE * usual,
        "it did not turn as the vehicle did": twin.noise.compass_misfit > _MISFIT_SHARE,
        f"it read {1000 * usual:.0f} mG, unlike any place on earth": not _EARTH_GAUSS[0] < usual < _EARTH_GAUSS[1],
    }
    if reasons := [reason for reason, holds in faults.items() if holds]:
        message = f"The compass was poorly calibrated from the start: {' and '.join(reasons)}"
        advice = "Check the compass's orientation setting, and calibrate it away from steel."
        yield flight_note(source, "sensor", "compass", time_s[aloft], message, advice, instance, traces=(trace,))
    before = read & ~twin.is_rover & ~np.logical_or.accumulate(evidence.under_way)
    if (
        before.any()
        and abs(shift := np.median(strength[before]) - np.median(strength[aloft][: ticks(5)])) > _GROUND_SHIFT_GAUSS
    ):
        message = f"The magnetic field on the ground differed from that in the air by {1000 * abs(shift):.0f} mG"
        advice = "Take off away from steel and reinforced concrete."
        yield flight_note(source, "sensor", "compass", time_s[before], message, advice, instance, traces=(trace,))
