"""Joins the monitors into one verdict for each thing that can go wrong, so that a cause is blamed once."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation.fault_record import FaultRecord
from selfright.vehicle.estimation.misfit import Misfit
from selfright.vehicle.estimation.redundancy import Instances
from selfright.vehicle.monitors import crash as crashes
from selfright.vehicle.monitors.motors import Motors
from selfright.vehicle.monitors.oscillation import Oscillation
from selfright.vehicle.monitors.stuck import Stuck
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, GPS_VELOCITY, SENSORS, TICK_S, Sample

# A watch is one row of the verdict: each sensor as navigated on, each sensor's spares, then the vehicle itself.
WATCHES = (*SENSORS, *SENSORS, "motor", "oscillation", "thrust-loss", "crash", "unexplained")
SPARES = slice(len(SENSORS), 2 * len(SENSORS))
MOTOR, OSCILLATION, THRUST_LOSS, CRASH, UNEXPLAINED = range(SPARES.stop, len(WATCHES))
EVERY_SLOT, UNDECIDED = -1, -2

_GPS, _GYRO, _ACCEL, _COMPASS, _BARO = range(len(SENSORS))
_CHANNEL = np.array(CHANNEL_OF_SENSOR)
_DECISIVE = 4.0  # log-likelihood ratio, for or against the navigating instance
_PATIENCE_S = 6.0


class Form(IntEnum):
    """How a sensor fails. The forms from `ADDITIVE` on are the rows of `fault_modes.FAULT_MODES`."""

    NONE = 0
    LOST = 1
    FROZEN = 2
    SHAKING = 3
    APART = 4
    ADDITIVE = 5


def _symptoms() -> np.ndarray:
    """`[cause, watch]`: while the cause stands, the watch would only be reporting its effects."""
    table = np.zeros((len(WATCHES), len(WATCHES)), bool)
    table[np.ix_([_GYRO, _ACCEL], [MOTOR, OSCILLATION, THRUST_LOSS])] = True
    table[MOTOR, [OSCILLATION, THRUST_LOSS]] = True
    table[[_GPS, _COMPASS, _BARO, THRUST_LOSS], OSCILLATION] = True
    table[[_GPS, _BARO], THRUST_LOSS] = True
    table[[OSCILLATION, THRUST_LOSS], MOTOR] = True
    table[OSCILLATION, THRUST_LOSS] = True
    table[CRASH, :CRASH] = True
    table[[MOTOR, OSCILLATION, THRUST_LOSS, CRASH], UNEXPLAINED] = True
    return table


_SYMPTOMS = _symptoms()


class Verdict(NamedTuple):
    """One element for each watch."""

    form: Array  # 0 while all is well; for a crash, as in `crash`
    age_s: Array  # since the onset
    which: Array  # the slot, `EVERY_SLOT` or `UNDECIDED`; for a motor its index; for an oscillation the axis
    fading: Array  # the signs have gone, and the watch is only waiting to be sure

    @property
    def troubled(self) -> Array:
        """Something is wrong with more than a spare."""
        return self.form[: SPARES.start].any() | self.form[SPARES.stop :].any()

    @property
    def unfollowed(self) -> Array:
        """The same, of the faults that no hypothesis follows."""
        sensors = self.form[: SPARES.start]
        return ((sensors > 0) & (sensors < Form.ADDITIVE)).any() | self.form[SPARES.stop :].any()


def start() -> Verdict:
    zeros = np.zeros(len(WATCHES), np.int32)
    return Verdict(zeros, zeros.astype(np.float32), zeros, zeros > 0)


def _first(*options: tuple[Array, ...]) -> Array:
    """Of (holds, form, age, which, fading), the rest of the first that holds."""
    chosen = jnp.zeros((4, len(SENSORS)))
    for holds, *values in reversed(options):
        chosen = jnp.where(holds, jnp.stack(jnp.broadcast_arrays(holds, *values)[1:]), chosen)
    return chosen


def _sensors(
    last: Verdict,
    sample: Sample,
    record: FaultRecord,
    freezes: Stuck,
    pairs: Instances,
    shaking: Oscillation,
    against_first: Array,
) -> Array:
    present = jnp.isfinite(sample.age_s[_CHANNEL])
    spares = present[:, 1:]
    split, split_s = pairs.split.alarm[_CHANNEL], pairs.split.age[_CHANNEL].max(axis=1) * TICK_S + TICK_S
    frozen, frozen_s = freezes.frozen[_CHANNEL], freezes.age_s[_CHANNEL]
    repeating = (frozen & (sample.roughness[_CHANNEL, :, 0] == 0))[:, 1:].any(axis=1)
    gps = (np.arange(len(SENSORS)) == _GPS)[:, None]
    lost, lost_s = freezes.lost.alarm & gps, freezes.lost.age * TICK_S

    def slots(alike: Array) -> Array:
        return jnp.where(spares.any(axis=1) & (alike | ~spares).all(axis=1), EVERY_SLOT, 0)

    # When two instances part, the hypotheses say whether the first has moved; if they shake apart, the noisier has.
    restless = pairs.restless[_CHANNEL]
    by_noise = jnp.where(restless[:, 0] > jnp.where(split, restless[:, 1:], 0).max(axis=1), np.inf, -np.inf)
    fluttering = (pairs.shaking[_CHANNEL] & split).any(axis=1)
    against = jnp.where(fluttering, by_noise, against_first)
    outvoted = split.any(axis=1) & (spares & (pairs.split.total[_CHANNEL] == 0)).any(axis=1)
    parted = split.any(axis=1) & (freezes.surprise[_CHANNEL] < 3).all(axis=1)
    first_held, spare_held = last.form[: len(SENSORS)] > 0, last.form[SPARES] > 0
    first_apart = parted & ~outvoted & ~spare_held & (first_held | (against > _DECISIVE))
    cleared = outvoted | (against < -_DECISIVE)
    spare_apart = parted & (
        spare_held | (~first_held & ~first_apart & ~record.blamed & (cleared | (split_s > _PATIENCE_S)))
    )

    shakes = shaking.sensors.alarm[_CHANNEL] | (shaking.sensors.alarm[GPS_VELOCITY] & gps[:, 0])
    closing = (pairs.split.falling[_CHANNEL] | ~split).all(axis=1)
    shaking_s = jnp.maximum(shaking.sensors.age[_CHANNEL], shaking.sensors.age[GPS_VELOCITY] * gps[:, 0]) * TICK_S + 0.5
    apart_form = jnp.where(fluttering, Form.SHAKING, Form.APART)
    first = _first(
        (lost[:, 0], Form.LOST, lost_s[0], slots(lost[:, 1:]), freezes.lost.falling[0]),
        (frozen[:, 0], Form.FROZEN, frozen_s[:, 0], slots(frozen_s[:, 1:] > 0), False),
        (
            shakes,
            Form.SHAKING,
            shaking_s,
            slots(~split),
            shaking.sensors.falling[_CHANNEL],
        ),
        (
            record.blamed,
            Form.ADDITIVE + record.first,
            record.age_s,
            slots(~split & ~record.alone[:, None]),
            record.agreeing > 0,
        ),
        (first_apart, apart_form, split_s, 0, closing),
    )
    # A slower spare may be a reading or two behind the first in coming back to life.
    thawing = ~spare_held & ((last.form[: len(SENSORS)] == Form.FROZEN) | ~repeating)
    spare = _first(
        (
            lost[:, 1:].any(axis=1) & ~lost[:, 0],
            Form.LOST,
            lost_s[1:].max(),
            jnp.argmax(lost[:, 1:], axis=1) + 1,
            freezes.lost.falling[1:].all(),
        ),
        (
            frozen[:, 1:].any(axis=1) & (frozen_s[:, 0] == 0) & ~thawing,
            Form.FROZEN,
            frozen_s.max(axis=1),
            jnp.argmax(frozen, axis=1),
            False,
        ),
        (spare_apart, apart_form, split_s, jnp.where(cleared, jnp.argmax(split, axis=1) + 1, UNDECIDED), closing),
    )
    return jnp.hstack([first, spare])


def step(
    last: Verdict,
    sample: Sample,
    record: FaultRecord,
    freezes: Stuck,
    pairs: Instances,
    shaking: Oscillation,
    motors: Motors,
    crash: crashes.Crash,
    misfit: Misfit,
    against_first: Array,
) -> Verdict:
    """`against_first` is, for each sensor, the evidence that its first instance has moved away from its spares."""
    motor = jnp.argmax(motors.weak.total + motors.weak.alarm)
    vehicle = jnp.array(
        [
            [motors.weak.alarm[motor], (motors.weak.age[motor] + 2) * TICK_S, motor, motors.weak.falling[motor]],
            [shaking.vehicle.alarm, (shaking.vehicle.age + 3) * TICK_S, shaking.axis, shaking.vehicle.falling],
            [motors.thrust_loss.alarm, motors.thrust_loss.age * TICK_S, 0, motors.thrust_loss.falling],
            [crash.form, crash.age_s, 0, False],
            [misfit.test.alarm, misfit.test.age * TICK_S, 0, misfit.test.falling],
        ]
    )
    form, age_s, which, fading = jnp.hstack(
        [_sensors(last, sample, record, freezes, pairs, shaking, against_first), vehicle.T]
    )
    standing = last.form > 0
    explained = (standing[:, None] & _SYMPTOMS).any(axis=0) & ~standing
    form = jnp.where(explained | (standing[CRASH] & (np.arange(len(WATCHES)) != CRASH)), 0, form)
    return Verdict(form.astype(jnp.int32), age_s, which.astype(jnp.int32), fading > 0)
