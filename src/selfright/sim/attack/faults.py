"""Attacks turned into arrays with one row a tick: data to the compiled step, however many there are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.attack.attacks import Attack
from selfright.sim.attack.shapes import SHAPES
from selfright.sim.body.airframe import MAX_MOTORS
from selfright.sim.clock import SUBSTEP_S, SUBSTEPS, TICK_HZ
from selfright.sim.parameters import INDEX


class SensorFault(NamedTuple):
    offset: Array  # (instances, channels), added to the reading
    frozen: Array  # (instances, 1): the last reading repeats


class Faults(NamedTuple):
    gyro: SensorFault  # the IMU's have a further leading axis, for the substeps
    accel: SensorFault
    compass: SensorFault
    baro: SensorFault
    gps: SensorFault  # position, then velocity
    gps_lost: Array
    thrust_share: Array  # (MAX_MOTORS,): what is left of each motor's thrust
    parameter_writes: Array  # in the order of DEFAULTS; NaN where nothing is written


def schedule(attacks: Sequence[Attack], parameters: Array, ticks: int) -> Faults:
    """What the attacks do at each tick to a vehicle that starts with these parameter values."""
    time_s = np.arange(ticks) / TICK_HZ
    imu_time_s = time_s[:, None] + np.arange(1 - SUBSTEPS, 1) * SUBSTEP_S
    lost = np.zeros(ticks, bool)
    share = np.ones((ticks, MAX_MOTORS))
    columns = sorted({INDEX[name] for attack in attacks for name, _ in attack.parameters})
    values = np.tile(parameters[columns], (ticks, 1))
    for attack in sorted(attacks, key=lambda attack: attack.start_s):
        active = _active(attack, time_s)
        if attack.effect == "lost":
            lost |= active
        elif attack.part in ("motor", "thrust"):
            motors = slice(None) if attack.instance is None else attack.instance - 1
            share[active, motors] *= 0 if attack.effect == "dead" else 1 - attack.size
        for name, value in attack.parameters:
            values[active, columns.index(INDEX[name])] = value
    writes = np.full((ticks, len(parameters)), np.nan, np.float32)
    writes[:, columns] = np.where(np.diff(values, axis=0, prepend=parameters[None, columns]) != 0, values, np.nan)
    return Faults(
        gyro=_sensor_fault(attacks, "gyro", imu_time_s, 2, 3),
        accel=_sensor_fault(attacks, "accel", imu_time_s, 2, 3),
        compass=_sensor_fault(attacks, "compass", time_s, 2, 3),
        baro=_sensor_fault(attacks, "baro", time_s, 2, 1),
        gps=_sensor_fault(attacks, "gps", time_s, 1, 6),
        gps_lost=lost,
        thrust_share=share,
        parameter_writes=writes,
    )


def _active(attack: Attack, time_s: Array) -> Array:
    return (time_s >= attack.start_s) & (_age_s(attack, time_s) < attack.end_s - attack.start_s)


def _age_s(attack: Attack, time_s: Array) -> Array:
    """Since the start of the newest burst."""
    return np.fmod(time_s - attack.start_s, attack.every_s)


def _sensor_fault(attacks: Sequence[Attack], part: str, time_s: Array, instances: int, channels: int) -> SensorFault:
    shape = (*time_s.shape, instances)
    fault = SensorFault(np.zeros((*shape, channels), np.float32), np.zeros((*shape, 1), bool))
    for attack in attacks:
        if attack.part != part:
            continue
        active = _active(attack, time_s)
        chosen = slice(None) if attack.instance is None else slice(attack.instance, attack.instance + 1)
        fault.frozen[active, chosen] |= attack.effect == "freeze"
        if attack.effect not in SHAPES:
            continue
        value, slope = SHAPES[attack.effect].wave(_age_s(attack, time_s[active]), attack.frequency_hz, attack.smooth_s)
        offset = np.hstack(
            [np.outer(value, attack.direction), np.outer(slope * attack.moves_velocity, attack.direction)]
        )
        fault.offset[active, chosen] += attack.size * offset[:, None, :channels]
    return fault
