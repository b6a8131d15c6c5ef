"""What a guard asks of the vehicle on one tick. Every method of recovery answers in these terms."""

from typing import NamedTuple

import numpy as np

from selfright.core.rotation import Array
from selfright.vehicle.sample import CHANNELS

_ZERO = np.zeros(3, np.float32)


class Action(NamedTuple):
    """The defaults ask for nothing. Frames and units are those of `Sample`, and every value is finite."""

    alarm: Array = np.False_  # a recovery is under way
    # Navigate on this, valid at the end of the tick, in place of the GPS.
    replace_gps: Array = np.False_
    position_m: Array = _ZERO
    velocity_mps: Array = _ZERO
    # (CHANNELS, 3): subtract this from every instance of the gyro, accelerometer, compass and barometer.
    offsets: Array = np.zeros((CHANNELS, 3), np.float32)
    # Fly these in place of the position controller's output. A copter: roll, pitch and yaw, while the autopilot
    # holds the height. A rover: speed in m/s, nothing, and heading.
    take_over: Array = np.False_
    targets: Array = _ZERO
    give_up: Array = np.False_  # the estimate no longer allows the mission: land, or stop
