"""Measures each sensor's noise, wander and delay from its disagreement with the others.

Every disagreement is looked at through second differences, in which an offset or a steady drift leaves no trace.
That is what keeps a fault from being learned as normal.
"""

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
    aliasing,
    ticks,
)
from selfright.vehicle.twin import Noise, thrust_curve
from selfright.vehicle.twin.airframe import TrainingFlight
from selfright.vehicle.twin.fitting import (
    Mask,
    band,
    bend,
    filled,
    integral,
    shrunk,
    smoothed,
    usual_level,
    without_jumps,
)


def _table(**rows: float | tuple[float, float, float]) -> Floats:
    return np.array([np.broadcast_to(row, 3) for row in rows.values()], np.float64)


# No real sensor is better than this, whatever a simulator's does.
_BEST = Noise(
    white=_table(position=0.08, velocity=0.04, gyro=0.003, accel=0.03, compass=0.004, baro=0.1),
    walk=_table(position=0.07, velocity=0.0, gyro=0.0015, accel=0.03, compass=0.001, baro=0.07),
    sway=np.zeros((len(CHANNELS), 3)),
    delay_s=np.full(len(CHANNELS), -TICK_S),
    compass_misfit=np.float64(0.03),
    compass_interference=np.float64(0.0),
    split=_table(position=0.5, velocity=0.05, gyro=0.002, accel=0.05, compass=0.005, baro=0.2),
    motion_white=np.full(4, 0.05),
    motion_walk=np.full(4, 0.05),
    gps_scale=np.float64(0),
)
# For what a flight gives no way to measure: cheap parts on a shaking frame.
_POOR = Noise(
    white=_table(position=0.7, velocity=0.3, gyro=0.05, accel=0.7, compass=0.02, baro=0.7),
    walk=_table(position=(0.6, 0.6, 1.0), velocity=0.0, gyro=0.0015, accel=0.3, compass=0.015, baro=0.8),
    sway=_table(position=0.5, velocity=0, gyro=0, accel=0, compass=0.015, baro=0.5),
    delay_s=_table(position=0.1, velocity=0.1, gyro=0, accel=0, compass=0, baro=0)[:, 0],
    compass_misfit=np.float64(0.1),
    compass_interference=np.float64(0.1),
    split=_table(position=2, velocity=0.3, gyro=0.02, accel=0.3, compass=0.03, baro=1),
    motion_white=np.full(4, 0.7),
    motion_walk=np.full(4, 0.7),
    gps_scale=np.float64(0),
)
_WHITE_BY_S = 0.3
_LASTING_SHARE = 0.25  # one flight is too short to show that less of an error than this stays
_STRETCH_S, _MIN_STRETCHES = 5.0, 6
_LARGEST_SCALE = 0.007  # the flattening of the earth explains no more; more than this is a drag
_GPS_DELAYS_S = np.arange(-0.05, 0.55, 0.025)
_COMPASS_DELAYS_S = np.arange(-0.05, 0.2, 0.02)


def settle(measured: list[Noise]) -> Noise:
    """One set of figures for several flights: nearly the worst seen, within what real sensors do."""

    def combine(name: str) -> Floats:
        values = np.sort([getattr(noise, name) for noise in measured] or [np.nan * getattr(_POOR, name)], axis=0)
        share = 0.5 if name == "delay_s" else 0.8
        rank = np.ceil(share * (np.isfinite(values).sum(axis=0) - 1)).clip(0).astype(int)  # NaN sorts last
        chosen = np.take_along_axis(values, rank[None], axis=0)[0]
        return np.where(np.isnan(chosen), getattr(_POOR, name), np.maximum(chosen, getattr(_BEST, name)))

    return Noise(*map(combine, Noise._fields))


def measure(example: TrainingFlight, motion_residual: Floats | None) -> Noise:
    """NaN for whatever this flight cannot show."""
    flight, usable, inertial = example.flight, example.usable, example.inertial
    white, walk, sway = np.full((3, len(CHANNELS), 3), np.nan)
    delay_s = np.full(len(CHANNELS), np.nan)

    change = np.nansum(flight.samples.roughness[:, :, 0], axis=-1)
    frozen = smoothed(1.0 * (change > 0), 3) < 1e-9  # a frozen sensor must not pass for a quiet one

    def disagreement(channel: int, expected: Floats, late_s: float = 0) -> Floats:
        """Each reading less what `expected`, known at the ends of ticks, was when the reading was taken."""
        index = np.arange(len(expected))
        taken = index - (np.nan_to_num(flight.samples.age_s[:, channel, 0]) + late_s) / TICK_S
        errors = flight.channel(channel) - np.stack([np.interp(taken, index, column) for column in expected.T], axis=1)
        return np.where(frozen[:, channel, None], np.nan, errors)

    def delay(channel: int, expected: Floats, candidates_s: Floats) -> float:
        known = _reported(flight.channel(channel), inertial)
        if known.sum() < ticks(5):
            return np.nan
        misfits = [
            np.abs(np.nan_to_num(bend(filled(disagreement(channel, expected, late_s)), 6))[known]).mean()
            for late_s in candidates_s
        ]
        # A flight with too little motion fits every delay alike.
        return float(candidates_s[np.argmin(misfits)]) if min(misfits) < 0.85 * max(misfits) else np.nan

    acceleration = np.einsum("tij,tj->ti", _mid_tick(example.attitude), example.force_mps2)
    acceleration[:, 2] += GRAVITY_MPS2
    delay_s[:2] = delay(GPS_VELOCITY, integral(acceleration), _GPS_DELAYS_S)
    gained = disagreement(GPS_VELOCITY, integral(acceleration), np.nan_to_num(delay_s[0]))
    white[GPS_VELOCITY], walk[ACCEL] = _white_and_walk(gained, inertial, (1, 1.5))
    # The filter allows for aliasing tick by tick, so it must not be counted again here.
    aliased = usual_level(np.sqrt(aliasing(flight.samples).reshape(len(flight), -1)), inertial).reshape(-1, 3) ** 2
    level = np.mean(walk[ACCEL, :2] ** 2) - np.mean(aliased[ACCEL, :2])
    walk[ACCEL] = np.sqrt(np.array([level, level, np.fmax(level, walk[ACCEL, 2] ** 2 - aliased[ACCEL, 2])]).clip(0))

    velocity = flight.channel(GPS_VELOCITY)
    has_climb_rate = np.isfinite(velocity[:, 2]).any()
    # The velocity as it was at the middle of each tick, from readings that are each a little old.
    age_s = np.nan_to_num(flight.samples.age_s[:, GPS_VELOCITY, 0])[:, None]
    velocity = filled(velocity + np.gradient(filled(velocity), TICK_S, axis=0) * (age_s - TICK_S / 2))
    travelled = integral(velocity)
    if not has_climb_rate:
        travelled[:, 2] = -smoothed(filled(flight.channel(BARO))[:, 0], 1)
    climbed = -(travelled if has_climb_rate else filled(flight.channel(GPS_POSITION)))[:, [2, 2, 2]]
    risen = integral(integral(band(acceleration, 0.1, 15)))[:, [2, 2, 2]] * -1
    for channel, expected, by_imu in ((GPS_POSITION, travelled, -risen), (BARO, climbed, risen)):
        errors = disagreement(channel, expected if example.has_gps else by_imu)
        white[channel], brief = _white_and_walk(errors, usable if example.has_gps else inertial, (1, 2, 4))
        if not has_climb_rate:  # the two heights were compared with each other: ask the IMU whose error it was
            vertical = 2 if channel == GPS_POSITION else 0
            alone = _white_and_walk(disagreement(channel, by_imu), inertial, (1, 2))[1]
            brief[vertical] = np.fmin(brief[vertical], 1.3 * alone[vertical])
        walk[channel], sway[channel] = _walk_and_markov(errors, usable, brief)

    gps_scale = _gps_scale(disagreement(GPS_POSITION, travelled), travelled, usable)

    field = filled(flight.channel(COMPASS))
    turned = integral(np.cross(_mid_tick(field), example.rate_radps))
    delay_s[COMPASS] = delay(COMPASS, turned, _COMPASS_DELAYS_S)
    unexplained = disagreement(COMPASS, turned, np.nan_to_num(delay_s[COMPASS]))
    white[COMPASS], walk[COMPASS] = _white_and_walk(unexplained, inertial, (1, 2))
    by_gyro = np.mean(aliased[GYRO]) * np.median(np.sum(field**2, axis=1)) * 2 / 3
    brief = np.sqrt(np.maximum(np.mean(walk[COMPASS] ** 2) - by_gyro, 0))
    walk[COMPASS], sway[COMPASS] = _walk_and_markov(unexplained, inertial, brief)

    for channel, values in ((GYRO, example.rate_radps), (ACCEL, example.force_mps2)):
        white[channel] = usual_level(
            np.sqrt(flight.samples.spread[:, channel, 0] + band(values, 0.1, 0.5) ** 2), inertial
        )

    motion_white, motion_walk = np.full((2, 4), np.nan)
    if motion_residual is not None:
        motion_white, motion_walk = _white_and_walk(motion_residual, example.driven, (1, 2))
    misfit, interference = _compass_errors(example, unexplained, turned, field)
    return Noise(
        white, walk, sway, delay_s, misfit, interference, _split(example), motion_white, motion_walk, gps_scale
    )


def _gps_scale(errors: Floats, travelled: Floats, mask: Mask) -> Floats:
    """The larger of the north and the east scale, by least squares over short stretches. Zero unless it is sure."""
    ends = slice(None, None, ticks(_STRETCH_S))
    gained, way = (np.diff(values[ends, :2], axis=0) for values in (smoothed(filled(errors), 1), travelled))
    whole = shrunk(_reported(errors, mask), _STRETCH_S)[ends][1:]
    if whole.sum() < _MIN_STRETCHES:
        return np.array(np.nan)
    gained, way = gained[whole], way[whole]
    weight = np.sum(way**2, axis=0) + 1
    scale = np.sum(gained * way, axis=0) / weight
    error = np.sqrt(np.sum((gained - scale * way) ** 2, axis=0) / (len(way) - 1) / weight)
    return np.max(np.abs(scale) * (np.abs(scale) > 3 * error) * (np.abs(scale) < _LARGEST_SCALE))


def _mid_tick(values: Floats) -> Floats:
    return (values + np.concatenate([values[:1], values[:-1]])) / 2


def _reported(readings: Floats, mask: Mask) -> Mask:
    """The part of the mask in which readings keep coming."""
    return mask & shrunk(smoothed(np.isfinite(readings[:, 0]) * 1.0, 1.5) > 0, 1)


def _white_and_walk(errors: Floats, mask: Mask, lags_s: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Split an error into white noise and a random walk, the largest that any of these lags shows."""
    white, brief, walks = _variances(errors, mask, lags_s)
    walk = np.fmax.reduce(walks)
    return np.sqrt(np.fmax(white, (brief - 2 * walk * _WHITE_BY_S) / 6)), np.sqrt(walk)


def _variances(errors: Floats, mask: Mask, lags_s: tuple[float, ...]) -> tuple[Floats, Floats, list[Floats]]:
    """A second difference has variance 6 r + 2 q lag. Gives r, that variance over a few ticks, and q by each lag."""
    present = np.isfinite(errors[:, 0])
    mask = _reported(errors, mask)
    errors = without_jumps(errors, mask)
    from_neighbours = np.full(errors.shape, np.nan)
    from_neighbours[present] = bend(errors[present], 1)
    white = usual_level(from_neighbours, mask) / np.sqrt(6)
    bridged = np.where(np.isfinite(errors).any(axis=0), filled(errors), np.nan)

    def variance(lag_s: float) -> Floats:
        return usual_level(bend(bridged, ticks(lag_s)), shrunk(mask, lag_s / 2)) ** 2

    # Filtered noise is only white from a few ticks on, so the walk is what grows beyond that.
    brief = np.maximum(variance(_WHITE_BY_S), 6 * white**2)
    return white**2, brief, [np.maximum(variance(lag_s) - brief, 0) / (2 * (lag_s - _WHITE_BY_S)) for lag_s in lags_s]


def _walk_and_markov(errors: Floats, mask: Mask, brief: Floats) -> tuple[Floats, Floats]:
    """Of what looks like a random walk over a few seconds, the part that stays and the part that swings back."""
    lasting = np.sqrt(np.fmin.reduce(_variances(errors, mask, (8, 12, 16))[2]))
    walk = np.maximum(np.fmin(lasting, brief), _LASTING_SHARE * brief)
    return walk, np.sqrt(brief**2 - walk**2)


def _share_missed(missed: Floats, cause: Floats, least: Floats | float, mask: Mask) -> Floats:
    """The compass's error for one unit of its cause, where the cause is strong.

    The first few occasions set a ceiling, before a fault could pass for a poor compass.
    """
    strong = mask & (cause > least)
    if strong.sum() < ticks(0.5):
        return np.array(np.nan)
    ratios = np.sqrt(np.maximum(missed[strong] ** 2 - np.median(missed[mask]) ** 2, 0)) / cause[strong]
    return np.minimum(np.median(ratios), 2 * np.median(ratios[: ticks(4)]))


def _compass_errors(
    example: TrainingFlight, unexplained: Floats, turned: Floats, field: Floats
) -> tuple[Floats, Floats]:
    """How much of a turn the compass gets wrong, and how much the motors' current bends it."""

    def swing(values: Floats, seconds: float) -> Floats:
        return np.nan_to_num(np.linalg.norm(bend(values, ticks(seconds)), axis=1))

    mask, missed = _reported(unexplained, example.inertial), filled(unexplained)
    misfit = _share_missed(swing(missed, 1), swing(turned, 1), 0.15 * np.linalg.norm(field, axis=1), mask)
    return misfit, _share_missed(swing(missed, 0.3), swing(thrust_curve(example.outputs), 0.3), 0.2, mask)


def _split(example: TrainingFlight) -> Floats:
    readings = example.flight.samples.readings.astype(np.float64)
    split = np.full((len(CHANNELS), 3), np.nan)
    for channel in range(len(CHANNELS)):
        first = readings[:, channel, 0]
        for other in readings[:, channel, 1:].transpose(1, 0, 2):
            if np.isfinite(other).any():
                apart = band(filled(other) - filled(first), 1, 10)
                split[channel] = np.fmax(split[channel], usual_level(apart, _reported(other, example.usable)))
    return split
