"""The test course: a target that goes round a triangle in a gusty wind, waits for a vehicle that lags, and halts."""

from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.tuning.pid import closing_speed, follow

TICKS = 400
HALT_TICK = 280  # then it stops, so that an oscillation can be told from a manoeuvre
WIND_MPS = 3.0  # a light breeze, with which any vehicle must cope
_GUST_SHARE = 0.2  # of the wind
_GUST_S = 2.0
_LEASH_M = 2.0  # the target stops for a vehicle that is this far behind: PX4's MPC_XY_ERR_MAX
_JERK_MPS3 = 2.0  # between ArduPilot's default and PX4's
# North, east and down. After a short climb the first leg is into the wind; the others climb and descend.
_CORNERS_M = np.array([[0, 0, 0], [0, 0, -2], [35, 0, -2], [35, 30, -6], [0, 0, -2]], np.float32)
NOISE_ROWS = 40  # for each tick


class TrialCourse(NamedTuple):
    corners_m: Array
    wind_mps: Array  # (TICKS, 3)
    wander: Array  # (TICKS, 3): jumps of one unit that die away, as the errors of an estimate do
    noise: Array  # (TICKS, NOISE_ROWS, 4), standard normal


class Pace(NamedTuple):
    """What the parameters allow on a mission."""

    speed_mps: Array
    climb_mps: Array
    descent_mps: Array
    takeoff_mps: Array
    acceleration_mps2: Array


class Target(NamedTuple):
    position_m: Array
    velocity_mps: Array  # at full pace
    leg: Array
    along_m: Array  # the place on the leg of the point that the target follows smoothly
    speed_mps: Array
    pace: Array  # from 0, waiting, to 1
    covered_m: Array
    time_s: Array


class Trajectory(NamedTuple):
    """One flight at 10 Hz, or several along a first axis."""

    attitude_rad: Array  # (TICKS, 3): roll, pitch and yaw
    rate_radps: Array
    gyro_radps: Array  # as the autopilot reads it
    accel_mps2: Array
    error_m: Array  # (TICKS, 3): from the target to the vehicle
    unwanted_radps: Array  # (TICKS, 3): the rate, less the turn that was asked for
    heave_mps2: Array  # (TICKS,): the true acceleration, downward
    covered_m: Array  # (TICKS,): of the course
    starved: Array  # (TICKS,): more thrust was wanted than the motors had left


@lru_cache(maxsize=4)
def draw_course(seed: int = 0) -> TrialCourse:
    """Seed 0 is the course that verdicts are given on; the others vary its size and the wind."""
    random = np.random.default_rng(seed)
    size, strength, bearing = random.uniform([0.7, 0, 0], [1.5, 2, 2 * np.pi]) if seed else (1, 1, 0)
    decay = np.exp(-np.arange(100) * TICK_S / _GUST_S)
    rows = np.transpose([np.convolve(row, decay, "valid") for row in random.normal(size=(6, TICKS + 99))])
    steady = -np.array([np.cos(bearing), np.sin(bearing), 0])
    wind = strength * WIND_MPS * (steady + _GUST_SHARE * rows[:, :3] / np.linalg.norm(decay) * [1, 1, 0.5])
    corners = _CORNERS_M * [size, size * (-1) ** seed, 1]
    noise = random.standard_normal((TICKS, NOISE_ROWS, 4), np.float32)
    return TrialCourse(corners.astype(np.float32), wind.astype(np.float32), rows[:, 3:].astype(np.float32), noise)


def start(leg: int) -> Target:
    zero = jnp.zeros(())
    return Target(jnp.zeros(3), jnp.zeros(3), jnp.array(leg), zero, zero, zero + 1, zero, zero)


def advance(
    corners_m: Array, allowed: Pace, last: Target, position_m: Array, may_go_on: Array, step_s: float
) -> tuple[Target, Array, Array, Array]:
    """The target a step later, its velocity and acceleration, and the direction of its leg."""
    origin = corners_m[last.leg]
    leg = corners_m[last.leg + 1] - origin
    length_m = jnp.sqrt(jnp.sum(leg**2))
    way = leg / length_m
    vertical_mps = jnp.where(way[2] < 0, allowed.climb_mps, allowed.descent_mps)
    fastest = jnp.minimum(allowed.speed_mps, vertical_mps / (jnp.abs(way[2]) + 1e-6))
    fastest = jnp.where(last.leg == 0, allowed.takeoff_mps, fastest)
    fastest = jnp.where(last.time_s < HALT_TICK * TICK_S, fastest, 0)
    braking = jnp.maximum(allowed.acceleration_mps2, 1e-3)

    behind_m = jnp.sum((last.position_m - position_m) * way)
    pace = follow(last.pace, jnp.clip(1.25 - 1.25 * behind_m / _LEASH_M, 0, 1), 0.5, step_s)
    passed_s = pace * step_s
    wanted = jnp.minimum(fastest, closing_speed(length_m - last.along_m, 2.0, braking))
    speed = jnp.clip(wanted, last.speed_mps - 1.1 * braking * passed_s, last.speed_mps + braking * passed_s)
    along_m = last.along_m + speed * passed_s

    # A critically damped follower rounds the corners, and keeps the jerk near its limit.
    lag_s = jnp.clip(0.37 * braking / _JERK_MPS3, 0.2, 1)
    acceleration = (origin + way * along_m - last.position_m - 2 * lag_s * last.velocity_mps) / lag_s**2
    velocity = last.velocity_mps + acceleration * passed_s
    arrived = (along_m > length_m - 0.3) & may_go_on
    target = Target(
        position_m=last.position_m + velocity * passed_s,
        velocity_mps=velocity,
        leg=jnp.where(arrived, last.leg % (len(corners_m) - 2) + 1, last.leg),
        along_m=jnp.where(arrived, 0, along_m),
        speed_mps=jnp.where(arrived, 0, speed),
        pace=pace,
        covered_m=last.covered_m + speed * passed_s,
        time_s=last.time_s + step_s,
    )
    return target, velocity * pace, acceleration * pace**2, way
