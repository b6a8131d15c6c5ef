"""The plots that show each finding: what was read against what it should have been."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import jax
import numpy as np

from selfright.core.finding import Trace, Track
from selfright.core.inputs.recording import Floats
from selfright.core.rotation import GRAVITY_MPS2, lean
from selfright.vehicle.findings.episodes import Episode
from selfright.vehicle.findings.wording import AXES, NAMES, UNITS, impact_speed_mps
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import CRASH, MOTOR, OSCILLATION, SPARES, UNEXPLAINED, WATCHES, Form
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNEL_OF_SENSOR,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SENSORS,
    TICK_S,
)
from selfright.vehicle.twin.fitting import Mask, filled, smoothed

_BEFORE_S, _AFTER_S = 20.0, 10.0
_MARGIN_S = 3.0  # beyond what is shown, for smoothing; working on the whole flight would cost that for each finding
_BLOW_TICKS = 3
_COASTING_S = 5.0  # with no fix. A tilt of one degree has by then moved the estimate 2 m
_UNSURE_M = 10.0
_AIDING = {GPS_POSITION: "GPS position", GPS_VELOCITY: "GPS speed", COMPASS: "Compass", BARO: "Barometer"}
_UP = np.array([1, 1, -1])

Plot = tuple[str, str, Floats, Floats]  # title, unit, measured, expected


def _adrift(flight: Flight, evidence: Evidence, episodes: Iterable[Episode]) -> tuple[Mask, Mask]:
    """The ticks on which nothing holds the estimate of the place, and those on which its height is spoiled too."""
    time_s, spoiled = flight.time_s, np.zeros(len(flight), bool)
    fixed = np.isfinite(flight.channel(GPS_POSITION)[:, 0])
    for each in episodes:
        if each.watch == SENSORS.index("gps"):
            during = (time_s > each.start_s) & (time_s <= each.last_held_s)
            spoiled |= during & each.erratic
            fixed &= ~(during & (Form.FROZEN in each.forms))
    # A GPS that is left out holds nothing either, though its fault may stand well clear of the doubt.
    fault_m = np.linalg.norm(evidence.fault_estimate[:, GPS_POSITION], axis=1)
    unsure = (fault_m > 0) & (evidence.uncertainty_m > np.maximum(_UNSURE_M, fault_m / 2)) | evidence.two_sided
    return spoiled | unsure | (time_s - np.maximum.accumulate(np.where(fixed, time_s, -np.inf)) > _COASTING_S), spoiled


def silent_from_s(episode: Episode, flight: Flight) -> float | None:
    """The time of the last report, if the episode is of a GPS that stopped reporting."""
    if episode.watch >= SPARES.stop or episode.form != Form.LOST:
        return None
    tick, slot = flight.time_s.searchsorted(episode.raised_s), max(episode.which, 0)
    if np.isfinite(flight.samples.gps_fix[tick, slot]):
        return None
    heard_s = flight.recording.signals["gps"][flight.instances["gps"][slot]].time_s
    return float(heard_s[heard_s <= episode.raised_s].max(initial=heard_s[0]))


def tracks(flight: Flight, evidence: Evidence, episodes: Iterable[Episode]) -> tuple[Track, Track]:
    """As the GPS reported it, and as the guard estimates it, for as long as that estimate can be believed."""
    reported = flight.channel(GPS_POSITION)
    fixed = np.isfinite(reported[:, 0])
    estimated = np.where(
        (np.logical_or.accumulate(fixed) & (evidence.verdict.form[:, CRASH] == 0))[:, None], evidence.position_m, np.nan
    )
    adrift, spoiled = _adrift(flight, evidence, episodes)
    estimated[adrift, :2], estimated[spoiled] = np.nan, np.nan
    return Track(flight.time_s[fixed], reported[fixed] * _UP), Track(flight.time_s, estimated * _UP)


def traces(episode: Episode, flight: Flight, evidence: Evidence) -> tuple[Trace, ...]:
    first_s, last_s = episode.start_s - _BEFORE_S, episode.last_held_s + _AFTER_S
    near = slice(*np.searchsorted(flight.time_s, [first_s - _MARGIN_S, last_s + _MARGIN_S]))
    samples, evidence = jax.tree.map(lambda values: values[near], (flight.samples, evidence))
    flight, time_s = replace(flight, samples=samples), samples.time_s
    shown = (time_s > first_s) & (time_s < last_s)
    if episode.watch != CRASH:  # the blow would dwarf everything before it
        shown &= np.roll(evidence.verdict.form[:, CRASH], -_BLOW_TICKS) == 0
    plots = _sensor(episode, flight, evidence) if episode.watch < SPARES.stop else _vehicle(episode, flight, evidence)
    return tuple(
        Trace(title, unit, time_s[shown], _bridged(measured)[shown], _bridged(expected)[shown])
        for title, unit, measured, expected in plots
        if np.isfinite(measured[shown]).any()
    )


def _bridged(values: Floats) -> Floats:
    """Joins readings that come less often than ticks, and leaves real gaps open."""
    near = smoothed(np.isfinite(values) * 1.0, 1.2) > 0
    return np.where(near, filled(values[:, None].astype(np.float64))[:, 0], np.nan)


def _fault_estimate(episode: Episode, flight: Flight, evidence: Evidence, channel: int) -> Floats:
    """The fault, carried back from the alarm to the onset."""
    time_s, fault = flight.time_s, evidence.fault_estimate[:, channel].astype(np.float64)
    unseen = (time_s > episode.start_s) & (time_s < episode.raised_s)
    grown = (time_s[unseen] - episode.start_s) / (episode.raised_s - episode.start_s)
    fault[unseen] = episode.first.fault_estimate[channel] * (grown[:, None] if channel == GPS_POSITION else 1)
    return np.where((time_s <= episode.last_held_s)[:, None], fault, np.nan) if episode.form >= Form.ADDITIVE else fault


def _sensor(episode: Episode, flight: Flight, evidence: Evidence) -> Iterator[Plot]:
    sensor = WATCHES[episode.watch]
    channel, (unit, scale) = CHANNEL_OF_SENSOR[SENSORS.index(sensor)], UNITS[sensor]
    name = NAMES[sensor][0].upper() + NAMES[sensor][1:]
    readings = flight.samples.readings[:, channel].astype(np.float64)
    measured, fault = readings[:, 0], _fault_estimate(episode, flight, evidence, channel)
    if episode.watch >= SPARES.start or episode.form == Form.APART:
        spare = int(np.argmax(np.nan_to_num(np.linalg.norm(episode.worst.apart[channel], axis=-1)))) + 1
        suspect, other = (max(episode.which, spare * (episode.which < 0)), 0) if episode.which else (0, spare)
        measured, expected = readings[:, suspect], readings[:, other]
        before = (flight.time_s < episode.start_s) & (flight.time_s > episode.start_s - _BEFORE_S)
        expected = expected + (filled(measured) - filled(expected))[before].sum(axis=0) / max(before.sum(), 1)
        name += f" {flight.instances[sensor][suspect]} against {flight.instances[sensor][other]},"
    elif channel == GYRO:
        expected = measured - fault if episode.form >= Form.ADDITIVE else _commanded_rate(flight)
    elif channel == ACCEL:
        expected = measured - fault if episode.form >= Form.ADDITIVE else smoothed(filled(measured), 2)
    else:
        expected = evidence.expected[:, channel]
        if episode.form >= Form.ADDITIVE:
            expected = np.where((flight.time_s > episode.start_s)[:, None], filled(measured) - fault, expected)
    during = (flight.time_s >= episode.start_s) & (flight.time_s <= episode.last_held_s)
    misfit = np.nansum((measured - expected)[during] ** 2, axis=0)
    labels = {GPS_POSITION: ("north", "east", "down"), GYRO: AXES, BARO: ("height",)}.get(channel, "xyz")
    if channel == GPS_POSITION and episode.watch < SPARES.start and episode.form != Form.APART:
        expected = np.where(_adrift(flight, evidence, [episode])[0][:, None], np.nan, expected)
    for axis in sorted(range(len(labels)), key=lambda axis: -misfit[axis])[:2]:
        if misfit[axis] >= 0.2 * misfit[: len(labels)].max():
            yield f"{name} {labels[axis]}", unit, measured[:, axis] * scale, expected[:, axis] * scale
    if silent_from_s(episode, flight) is not None:
        age_s = flight.samples.age_s[:, GPS_POSITION, max(episode.which, 0)]
        yield "Time since the last GPS report", "s", age_s, np.full(len(age_s), np.nan)
    elif episode.form == Form.LOST:
        fix = flight.samples.gps_fix[:, max(episode.which, 0)]
        yield "GPS fix type (3 and up is a fix)", "", fix, np.full(len(fix), 3.0)
    elif episode.form >= Form.ADDITIVE and channel == GPS_POSITION and episode.first.fault_estimate[GPS_VELOCITY].any():
        axis, speed = int(np.argmax(misfit[:2])), flight.channel(GPS_VELOCITY)
        drag = np.nan if episode.erratic else _fault_estimate(episode, flight, evidence, GPS_VELOCITY)
        yield f"GPS speed {labels[axis]}", "m/s", speed[:, axis], (speed - drag)[:, axis]
    elif episode.form >= Form.ADDITIVE and channel == GYRO:
        axis = int(np.argmax(misfit))
        believed, estimated = _degrees(flight.samples.attitude[:, axis]), _degrees(evidence.attitude_rad[:, axis])
        yield f"The autopilot's {AXES[axis]} angle", "°", believed, estimated


def _degrees(angles_rad: Floats) -> Floats:
    return np.degrees(angles_rad.astype(np.float64))


def _commanded_rate(flight: Flight) -> Floats:
    target = np.unwrap(filled(flight.samples.attitude_target.astype(np.float64)), axis=0)
    return np.diff(target, axis=0, prepend=target[:1]) / TICK_S


def _vehicle(episode: Episode, flight: Flight, evidence: Evidence) -> Iterator[Plot]:
    samples, nothing = flight.samples, np.full(len(flight), np.nan)
    if episode.watch == MOTOR:
        outputs = 100 * samples.outputs[:, np.isfinite(samples.outputs).any(axis=0)]
        others = np.delete(outputs, episode.which, axis=1).mean(axis=1)
        yield (
            f"Motor {episode.which + 1} output, against the mean of the others",
            "%",
            outputs[:, episode.which],
            others,
        )
        yield (
            f"Thrust that motor {episode.which + 1} failed to give",
            "%",
            100 * evidence.weakness[:, episode.which],
            nothing,
        )
    elif episode.watch == OSCILLATION:
        axis = episode.which
        yield (
            f"Rate of {AXES[axis]}, against the commanded",
            "rad/s",
            flight.channel(GYRO)[:, axis],
            _commanded_rate(flight)[:, axis],
        )
        yield "Size of the oscillation, as root mean square", "rad/s", evidence.shake[:, GYRO], nothing
    elif episode.watch == UNEXPLAINED:
        for channel, name in _AIDING.items():
            if (off := np.sqrt(evidence.surprise[:, channel])).any():
                yield f"{name} against the other sensors", "standard deviations", off, np.ones(len(off))
    elif episode.watch == CRASH:
        asked = _degrees(lean(samples.attitude_target))
        yield "Lean from upright, against the commanded", "°", _degrees(evidence.tilt_rad), asked
        if np.isfinite(impact_speed_mps(episode)):
            velocity = evidence.velocity_mps.astype(np.float64)
            velocity[_adrift(flight, evidence, [])[0], :2] = 0
            before = flight.time_s < episode.raised_s  # the blow spoils the estimate
            yield "Estimated speed", "m/s", np.where(before, np.linalg.norm(velocity, axis=1), np.nan), nothing
        felt = np.linalg.norm(flight.channel(ACCEL), axis=1) / GRAVITY_MPS2
        yield "Acceleration felt", "g", felt, np.ones(len(felt))
        yield "Barometer height", "m", flight.channel(BARO)[:, 0], nothing
    else:
        yield "Climb rate, against the commanded", "m/s", -evidence.velocity_mps[:, 2], samples.climb_target
        yield "Throttle", "%", 100 * samples.throttle, nothing
