"""Gives a guard that starts in mid-flight the lies that an earlier one had found."""

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation import states
from selfright.vehicle.estimation.fault_modes import LIES
from selfright.vehicle.guard import State
from selfright.vehicle.sampling.sample import ACCEL, BARO, GPS_POSITION, GPS_VELOCITY, GYRO, SENSOR_OF_CHANNEL

# By channel: the least that counts, and how well it is known.
_SIZES = {GPS_POSITION: (0, 1), GPS_VELOCITY: (0.1, 0.1), GYRO: (0, 0.05), ACCEL: (0, 0.3), BARO: (0, 1)}


def resumed(state: State, false_parts: Array) -> State:
    """Each lie is taken for a step. It runs once, so in NumPy, which needs no compiling."""
    x, P = np.array(state.navigation.x), np.array(state.navigation.P)
    excluded = type(state.isolation.exclusion)(*map(np.array, state.isolation.exclusion))
    blame = type(state.isolation.blame)(*map(np.array, state.isolation.blame))
    for channel, (least, doubt) in _SIZES.items():
        if (size := np.linalg.norm(false_parts[channel])) <= least:
            continue
        kind, lie = next((kind, lie) for kind, lie in enumerate(LIES) if lie.channel == channel and not lie.grows)
        # The filter has been following the readings, lie included, so it is the true part that moves.
        direction = lie.direction.copy()
        direction[states.POSITION] = direction[states.HEIGHT] = 0
        direction[states.VELOCITY.start : states.VELOCITY.start + 2] = -direction[states.GPS_DRAG]
        x += direction @ false_parts[channel]
        P += doubt**2 * direction @ direction.T
        blame.told[kind], blame.first[SENSOR_OF_CHANNEL[channel]], blame.largest[channel] = True, kind, size
        excluded.error[channel] = false_parts[channel]
        blame.rival[SENSOR_OF_CHANNEL[channel]], blame.stepped[SENSOR_OF_CHANNEL[channel]] = -1, True
    isolation = state.isolation._replace(blame=blame, exclusion=excluded)
    return state._replace(navigation=state.navigation._replace(x=x, P=P), isolation=isolation)
