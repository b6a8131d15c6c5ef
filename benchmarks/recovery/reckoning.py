"""How far plain inertial dead reckoning drifts: the same measure for simulated logs and real ones."""

import numpy as np

from selfright import Recording
from selfright.core.inputs.recording import Floats
from selfright.core.rotation import GRAVITY_MPS2, from_euler, from_rotvec
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.sampling.sample import ACCEL, GYRO, TICK_S, ticks

APART_S = 10.0


def drifts_m(recording: Recording, seconds: float = 30.0) -> Floats:
    """From the autopilot's state at several moments in the air, on the first IMU alone, against its later position."""
    samples, length = to_flight(recording).samples, ticks(seconds)
    imu = samples.readings[:, [GYRO, ACCEL], 0].astype(float)
    state = np.hstack([samples.attitude, samples.position, samples.velocity]).astype(float)
    usable = samples.armed & ~samples.landed & ~samples.restart
    usable &= np.isfinite(imu).all(axis=(1, 2)) & np.isfinite(state).all(axis=1)
    starts = np.array(
        [k for k in range(0, len(usable) - length, ticks(APART_S)) if usable[k : k + length + 1].all()], int
    )
    angles, position, velocity = np.hsplit(state[starts], 3)
    R = from_euler(angles)
    for step in range(1, length + 1):
        half_turn = from_rotvec(imu[starts + step, 0] * TICK_S / 2)
        change = (
            np.einsum("nij,nj->ni", R @ half_turn, imu[starts + step, 1]) + np.array([0, 0, GRAVITY_MPS2])
        ) * TICK_S
        R, position, velocity = (
            R @ half_turn @ half_turn,
            position + (velocity + change / 2) * TICK_S,
            velocity + change,
        )
    return np.linalg.norm((position - samples.position[starts + length])[:, :2], axis=1)
