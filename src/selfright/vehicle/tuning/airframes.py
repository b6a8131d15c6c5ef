"""What the loops need to know of a vehicle's body. Each field has a first axis of airframes that might be the one."""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2

LEARNED = 16  # airframes in a model: the likeliest, then draws from what the logs leave open
THROTTLE_LAG_S = {"ardupilot": 1 / (2 * np.pi * 2), "px4": 0.0}  # ArduCopter filters its throttle at 2 Hz
_VAGUE_SHARE = 0.25  # a judgement: the deviation of the logarithm of their torque
_MAX_POSITION_DELAY_S = 0.01  # half a period at 50 Hz, the slowest that either firmware holds its position at
LOOP_S = 1 / 400  # ArduCopter's default, and PX4's


class CopterResponse(NamedTuple):
    """A multicopter as its controller sees it: outputs are the controller's, from -1 to 1 and from 0 to 1."""

    torque_radps2: Array = np.ones((LEARNED, 3))  # angular acceleration for full output
    damping_ps: Array = np.zeros((LEARNED, 3))  # of a rotation, by the air
    lead_s: Array = np.zeros((LEARNED, 3))  # speeding a rotor up yaws the body at once, before its drag does
    lag_s: Array = np.zeros(LEARNED)  # of the motors
    delay_s: Array = np.zeros(LEARNED)  # all else round the loop, except the filters that parameters set
    outer_delay_s: Array = np.zeros(LEARNED)  # added by the attitude loop, if slower, and by its estimate
    loop_s: Array = np.zeros(LEARNED)  # the period of the rate controller
    hover: Array = np.ones(LEARNED)
    thrust_mps2: Array = np.ones(LEARNED)  # for one more unit of throttle
    throttle_lag_s: Array = np.zeros(LEARNED)
    drag_ps: Array = np.zeros(LEARNED)
    gyro_noise_radps: Array = np.zeros(LEARNED)  # after the filter
    accel_noise_mps2: Array = np.zeros(LEARNED)
    velocity_noise_mps: Array = np.zeros(LEARNED)  # the jump of its estimate from one tick to the next


def position_delay_s(frames: CopterResponse) -> Array:
    """What the position loop and its estimate add. No log shows it, but it is short where the attitude loop's is."""
    return (2 * frames.outer_delay_s).clip(max=_MAX_POSITION_DELAY_S)


def is_vague(frames: CopterResponse) -> bool:
    """Whether they differ too much for the majority of them to speak for the vehicle."""
    return bool(np.log(frames.torque_radps2[:, :2]).std(axis=0).max() > _VAGUE_SHARE)


class Response(NamedTuple):
    """What a model keeps."""

    known: Array = np.False_
    calm: Array = np.False_  # the training flights did not oscillate, so their parameters are proven
    airframes: CopterResponse = CopterResponse()


class Chassis(NamedTuple):
    top_speed_mps: Array
    speed_lag_s: Array
    turn_pm: Array  # curvature at full steering
    pivot_radps: Array  # the rate of turn that needs no speed
    turn_lag_s: Array
    delay_s: Array


# Guesses at craft that fly on stock gains, from 5-inch to 15-inch propellers; the commonest is first.
# Torque in roll and pitch (rad/s2), motor lag (s), delay (s), drag (1/s).
_ORDINARY = np.array(
    [
        (110, 0.04, 0.006, 0.25),
        (60, 0.04, 0.006, 0.15),
        (60, 0.07, 0.008, 0.15),
        (110, 0.06, 0.008, 0.1),
        (180, 0.04, 0.006, 0.35),
        (220, 0.02, 0.005, 0.3),
        (170, 0.005, 0.003, 0.45),
    ]
)
ORDINARY_AIRFRAMES = len(_ORDINARY)
# The rest, from heavy lifters to racers. They are kindly drawn, since they only serve to acquit.
_UNUSUAL = np.array(
    [(torque, lag_s, 0.003, 0.45) for torque in np.geomspace(8, 1500, 9) for lag_s in (0.008, 0.03, 0.09)]
)


def spread_of_airframes(autopilot: str, hover: float) -> CopterResponse:
    """The ordinary ones come first. `hover` is the parameters' own, which the firmware learns."""
    torque, lag_s, delay_s, drag_ps = np.vstack([_ORDINARY, _UNUSUAL]).T
    ones = np.ones(len(torque))
    unusual = np.arange(len(torque)) >= ORDINARY_AIRFRAMES
    hovers = np.clip(hover, 0.1, 0.7) * ones
    return CopterResponse(
        torque_radps2=np.outer(torque, [1, 1, 0.1]),
        damping_ps=np.outer(np.where(unusual, 3, 0.5), [1, 1, 0.5]),
        lead_s=np.outer(lag_s, [0, 0, 1]),
        lag_s=lag_s,
        delay_s=delay_s,
        outer_delay_s=0 * ones,
        loop_s=LOOP_S * ones,
        hover=hovers,
        thrust_mps2=GRAVITY_MPS2 / hovers * np.where(unusual, np.resize([0.5, 1], len(ones)), 1),
        throttle_lag_s=THROTTLE_LAG_S[autopilot] * ones,
        drag_ps=drag_ps,
        gyro_noise_radps=0.005 * ones,
        accel_noise_mps2=0.1 * ones,
        velocity_noise_mps=0.005 * ones,
    )


# Guesses at hobby cars and skid-steered robots: top speed, its lag, curvature, pivot rate, the turn's lag.
_ORDINARY_CHASSIS = [(5, 0.8, 1.0, 0, 0.2), (10, 1.0, 0.6, 0, 0.2), (4, 0.5, 1.5, 0, 0.15), (3, 0.4, 0, 2.5, 0.2)]
ORDINARY_CHASSIS = len(_ORDINARY_CHASSIS)
_UNUSUAL_CHASSIS = [
    (speed, speed_lag_s, turn * steered, turn * (1 - steered), lag_s)
    for (speed, speed_lag_s), turn in zip([(1, 0.3), (3, 2), (8, 3), (25, 2)], (0.3, 0.8, 2, 6), strict=True)
    for steered in (0, 1)
    for lag_s in (0.05, 0.4)
]


def spread_of_chassis() -> Chassis:
    top_speed, speed_lag_s, turn, pivot, turn_lag_s = np.array(_ORDINARY_CHASSIS + _UNUSUAL_CHASSIS).T
    return Chassis(top_speed, speed_lag_s, turn, pivot, turn_lag_s, np.full(len(turn), 0.03))
