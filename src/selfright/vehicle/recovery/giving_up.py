"""When to give up the mission, and land or stop.

That costs the mission for certain, so a fault is no reason by itself: the vehicle must be lost, or leaving its route.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.action import Reason
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import MOTOR, Form
from selfright.vehicle.sampling.sample import AUTOMATIC, CHANNEL_OF_SENSOR, SENSORS, Sample
from selfright.vehicle.twin import Twin

LOST_M = 50.0  # one standard deviation of the position, which 30 to 60 s without GPS bring about
_LEAVING_M = 25.0  # further from its target than it has been. A healthy copter in a gale strays by up to 18 m
_NEW_TARGET_M = 5.0  # no moving setpoint goes this far in a tick
_GYRO, _ACCEL = map(SENSORS.index, ("gyro", "accel"))


class GivingUp(NamedTuple):
    target_m: Array  # (2,): the autopilot's, over the ground
    nearest_m: Array  # the least distance to it since the fault began
    reason: Array


def start() -> GivingUp:
    return GivingUp(np.full(2, np.nan, np.float32), np.float32(np.nan), np.int32(Reason.NONE))


def step(twin: Twin, state: GivingUp, sample: Sample, evidence: Evidence, lost: Array) -> GivingUp:
    """The first reason stands until the vehicle has come to rest."""
    verdict, sensors = evidence.verdict, slice(len(SENSORS))
    spared = (verdict.which[sensors] == 0) & (sample.age_s[np.array(CHANNEL_OF_SENSOR), 1] < 1)
    # A copter needs its IMU to land as much as to fly on, and hits the ground the sooner for trying.
    frozen = (verdict.form[sensors] == Form.FROZEN) & ~spared & twin.is_rover
    faults = {
        Reason.GYRO_FROZEN: frozen[_GYRO],
        Reason.ACCEL_FROZEN: frozen[_ACCEL],
        Reason.MOTOR_LOST: verdict.form[MOTOR] > 0,
    }
    target_m = sample.position_target[:2]
    away_m = jnp.linalg.norm(sample.position[:2] - target_m)
    same_leg = jnp.linalg.norm(target_m - state.target_m) < _NEW_TARGET_M
    watching = same_leg & (sample.mode == AUTOMATIC) & jnp.stack(list(faults.values())).any()
    nearest_m = jnp.where(watching, jnp.fmin(state.nearest_m, away_m), away_m)
    leaving = away_m > nearest_m + _LEAVING_M
    reasons = {reason: holds & leaving for reason, holds in faults.items()} | {Reason.POSITION_UNKNOWN: lost}
    reason = jnp.select([state.reason != Reason.NONE, *reasons.values()], [state.reason, *map(np.int32, reasons)])
    return GivingUp(target_m, nearest_m, reason * evidence.under_way)
