"""What a guard asks of the vehicle on one tick. Every method of recovery answers in these terms."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.sample import CHANNELS

_ZERO = np.zeros(3, np.float32)


class Reason(IntEnum):
    """Why a guard gives up the mission."""

    NONE = 0
    POSITION_UNKNOWN = 1
    GYRO_FROZEN = 2
    ACCEL_FROZEN = 3
    MOTOR_LOST = 4


CAUSES = {
    Reason.NONE: "the estimate no longer allows it",
    Reason.POSITION_UNKNOWN: "too long without a GPS to trust",
    Reason.GYRO_FROZEN: "the gyro is frozen, and the vehicle is leaving its route",
    Reason.ACCEL_FROZEN: "the accelerometer is frozen, and the vehicle is leaving its route",
    Reason.MOTOR_LOST: "a motor has failed, and the vehicle is leaving its route",
}


class Action(NamedTuple):
    """The defaults ask for nothing. Frames and units are those of `Sample`, and every value is finite."""

    alarm: Array = np.False_  # a recovery is under way
    # Navigate on this, valid at the end of the tick, in place of the GPS.
    replace_gps: Array = np.False_
    position_m: Array = _ZERO
    velocity_mps: Array = _ZERO
    # (channels, 3): subtract this from every instance of the gyro, accelerometer, compass and barometer.
    offsets: Array = np.zeros((len(CHANNELS), 3), np.float32)
    # The part of those that turns back the autopilot's error, at `recovery.UNWIND_PS`, and cancels no fault.
    unwinding: Array = np.zeros((len(CHANNELS), 3), np.float32)
    # Fly these in place of the position controller's output. A copter: roll, pitch and yaw, while the autopilot
    # holds the height. A rover: speed in m/s, nothing, and heading.
    take_over: Array = np.False_
    targets: Array = _ZERO
    give_up: Array = np.False_  # the estimate no longer allows the mission: land, or stop
    reason: Array = np.int32(Reason.NONE)  # for that, as a `Reason`
    uncertainty_m: Array = _ZERO[0]  # one standard deviation of `position_m` over the ground; zero if none is kept
    misled: Array = np.False_  # on this very tick the autopilot is astray in position or tilt, not in heading alone
    uncertainty_mps: Array = _ZERO[0]  # as `uncertainty_m`, of `velocity_mps`


def why_given_up(action: Action, rover: bool) -> str:
    """One tick's `give_up` as a clause for people; empty while the mission goes on."""
    if not action.give_up:
        return ""
    known_to = f" (position known to {float(action.uncertainty_m):.1f} m)" if action.uncertainty_m > 0 else ""
    cause = CAUSES[Reason(int(action.reason))]
    return f"giving up the mission and {'stopping' if rover else 'landing'} here: {cause}{known_to}"
