"""Gives a guard that starts in mid-flight the faults that an earlier one had found."""

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation import states
from selfright.vehicle.estimation.fault_modes import FAULT_MODES
from selfright.vehicle.guard import State
from selfright.vehicle.sampling.sample import ACCEL, BARO, GPS_POSITION, GPS_VELOCITY, GYRO, SENSOR_OF_CHANNEL

# By channel: the least that counts, and how well it is known.
_SIZES = {GPS_POSITION: (0, 1), GPS_VELOCITY: (0.1, 0.1), GYRO: (0, 0.05), ACCEL: (0, 0.3), BARO: (0, 1)}


def resumed(state: State, fault_estimates: Array) -> State:
    """Each fault is taken for a step. It runs once, so in NumPy, which needs no compiling."""
    x, P = np.array(state.navigation.x), np.array(state.navigation.P)
    excluded = type(state.isolation.exclusion)(*map(np.array, state.isolation.exclusion))
    record = type(state.isolation.record)(*map(np.array, state.isolation.record))
    for channel, (least, process_noise) in _SIZES.items():
        if (size := np.linalg.norm(fault_estimates[channel])) <= least:
            continue
        kind, fault = next(
            (kind, fault) for kind, fault in enumerate(FAULT_MODES) if fault.channel == channel and not fault.grows
        )
        # The filter has been following the readings, fault included, so it is the true part that moves.
        direction = fault.direction.copy()
        direction[states.POSITION] = direction[states.HEIGHT] = 0
        direction[states.VELOCITY.start : states.VELOCITY.start + 2] = -direction[states.GPS_DRAG]
        x += direction @ fault_estimates[channel]
        P += process_noise**2 * direction @ direction.T
        record.isolated[kind], record.first[SENSOR_OF_CHANNEL[channel]], record.largest[channel] = True, kind, size
        excluded.error[channel] = fault_estimates[channel]
        record.rival[SENSOR_OF_CHANNEL[channel]], record.stepped[SENSOR_OF_CHANNEL[channel]] = -1, True
    isolation = state.isolation._replace(record=record, exclusion=excluded)
    return state._replace(navigation=state.navigation._replace(x=x, P=P), isolation=isolation)
