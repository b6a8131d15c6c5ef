"""The twin: how one vehicle answers its outputs, and how well its sensors measure it.

Everything is an array of fixed shape, so that one compiled guard serves every vehicle. The functions take NumPy's
arrays when the twin is fitted and JAX's when it is used.
"""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.sample import CHANNELS, MAX_MOTORS, SENSORS, TICK_S

MARKOV_S = 3.0  # how long a gust of pressure or a swing of multipath lasts
THRUST_EXPO = 0.65  # the share of a propeller's thrust that goes with the square of its output: ArduPilot's default


class Copter(NamedTuple):
    known: Array = np.False_
    motors: Array = np.zeros(MAX_MOTORS)  # 1 for each motor that exists
    layout: Array = np.zeros((3, MAX_MOTORS))  # the roll, pitch and yaw of each; zero if the frame is unknown
    lag_s: Array = np.zeros(())  # from an output to its thrust
    hover: Array = np.ones(())  # the mean thrust that carries the weight, as a share of full thrust
    thrust_mps2: Array = np.zeros(())  # the acceleration that one more unit of mean thrust adds
    drag_ps: Array = np.zeros(3)  # deceleration for each m/s of air speed along each body axis
    lift_pm: Array = np.zeros(())  # the rotors lift more in forward flight: m/s^2 for each (m/s)^2
    torque_radps2: Array = np.ones(3)  # angular acceleration for one unit of mean differential thrust
    torque_fitted: Array = np.zeros(3, bool)  # else it is a guess
    trim: Array = np.zeros(3)  # the differential thrust that steady flight takes, as a share of the mean
    torque_noise: Array = np.ones(3)  # how much that varies from second to second


class Rover(NamedTuple):
    known: Array = np.False_
    speed_mps: Array = np.zeros(())  # at full throttle
    speed_lag_s: Array = np.zeros(())
    turn_pm: Array = np.zeros(())  # curvature at full steering
    pivot_radps: Array = np.zeros(())  # rate of turn at full steering that needs no speed: skid steering
    turn_lag_s: Array = np.zeros(())


class Noise(NamedTuple):
    """Errors in the units of each channel. `motion` is what the airframe model predicts: see `ekf`."""

    white: Array = np.ones((len(CHANNELS), 3))  # of one reading
    walk: Array = np.ones((len(CHANNELS), 3))  # growth in one second of the error that does not average out
    sway: Array = np.ones((len(CHANNELS), 3))  # the same for the error that swings back within `MARKOV_S`
    delay_s: Array = np.zeros(len(CHANNELS))  # behind the IMU
    compass_misfit: Array = np.zeros(())  # the share of each turn that the compass gets wrong
    compass_interference: Array = np.zeros(())  # gauss for one motor's full thrust
    split: Array = np.ones((len(CHANNELS), 3))  # how far the instances of a channel wander apart
    motion_white: Array = np.ones(4)
    motion_walk: Array = np.ones(4)
    # The share of the way travelled by which the GPS's position leaves the sum of its velocity. The autopilots' own
    # simulators take the earth for a sphere, which gives up to 0.35%; a real receiver gives none.
    gps_scale: Array = np.zeros(())


class Twin(NamedTuple):
    is_copter: Array = np.False_
    is_rover: Array = np.False_
    copter: Copter = Copter()
    rover: Rover = Rover()
    noise: Noise = Noise()
    caution: Array = np.ones(len(SENSORS))  # each sensor needs this many times the usual evidence against it


def thrust_curve(outputs: Array) -> Array:
    return (1 - THRUST_EXPO) * outputs + THRUST_EXPO * outputs**2


def lag_gain(lag_s: Array) -> Array:
    """How far a first-order lag closes on its input in one tick; its mean delay is then exactly `lag_s`."""
    return TICK_S / (TICK_S + lag_s)


def wrench(copter: Copter, thrusts: Array) -> Array:
    """The mean thrust, then the mean differential thrust about roll, pitch and yaw."""
    xp = thrusts.__array_namespace__()
    mixer = xp.concat([copter.motors[None], copter.layout])
    return thrusts @ mixer.T / xp.maximum(xp.sum(copter.motors), 1)


def specific_force(copter: Copter, thrust: Array, airspeed_mps: Array) -> Array:
    """What a true accelerometer reads, less its reading in a still hover."""
    xp = airspeed_mps.__array_namespace__()
    lift = copter.thrust_mps2 * (thrust - copter.hover) + copter.lift_pm * xp.sum(airspeed_mps[..., :2] ** 2, axis=-1)
    return -copter.drag_ps * airspeed_mps - lift[..., None] * xp.asarray([0, 0, 1], dtype=airspeed_mps.dtype)


def turn_rate(rover: Rover, steering: Array, speed_mps: Array) -> Array:
    return steering * (rover.turn_pm * speed_mps + rover.pivot_radps)
