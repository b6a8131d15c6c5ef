"""The autopilot's estimator, after ArduPilot's EKF3: one Kalman filter for each IMU, and the better one flies.

Like the stock ones, it ignores a measurement that is far from what it expects, and adopts it if it stays there.
The errors that it tracks are position, velocity, attitude (in world axes), gyro bias and accelerometer bias.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import from_rotvec, orthonormalise, skew
from selfright.sim.autopilot.levers import Levers, as_used
from selfright.sim.body.physics import GRAVITY, Body
from selfright.sim.clock import FUSION_TICKS, TICK_S
from selfright.sim.sensors import EARTH_FIELD_GAUSS, GPS_DELAY_TICKS, Readings

FUSION_S = FUSION_TICKS * TICK_S
POSITION, HEIGHT, VELOCITY, COMPASS = range(4)  # the groups of measurements, each accepted or rejected whole
_GROUP = np.array([POSITION] * 2 + [HEIGHT] + [VELOCITY] * 3 + [COMPASS] * 3)
_MEMBERS = np.float32(np.arange(4)[:, None] == _GROUP)

# EKF3's defaults: EK3_POSNE_M_NSE, ALT_M_NSE, VELNE_M_NSE, VELD_M_NSE and MAG_M_NSE, in m, m/s and gauss.
MEASUREMENT_NOISE = np.array([0.5, 0.5, 2.0, 0.3, 0.3, 0.5, 0.05, 0.05, 0.05], np.float32)
GATES = np.array([5, 5, 5, 3], np.float32)  # EK3_*_I_GATE, in standard deviations
# EK3_ACC_P_NSE, GYRO_P_NSE, GBIAS_P_NSE and ABIAS_P_NSE, which EKF3 applies at each of its 12 ms steps.
PROCESS_VARIANCE_PS = np.repeat(np.array([0, 0.35, 0.015, 0.001, 0.02], np.float32), 3) ** 2 * 0.012
INITIAL_ERROR = np.repeat(np.array([0.5, 0.3, 0.03, 0.002, 0.1], np.float32), 3)  # guesses, for a settled filter
BIAS_LIMITS = np.repeat(np.array([0.5, 1.0], np.float32), 3)  # rad/s as in EKF3, and m/s2 as EK3_ACC_BIAS_LIM
RESET_AFTER_S = 10.0  # EKF3's wait before it adopts a position that it has been rejecting
RESET_VARIANCE = 1e4  # so large that the next measurement replaces the state
OUTPUT_LAG_S = 0.25  # EK3_TAU_OUTPUT: corrections reach the controller smoothly
# When barometer and GPS both say that the height is running away, EKF3 believes them over the accelerometer.
RUNAWAY_M, RUNAWAY_MPS = 1.0, 1.5  # set so that a bias of 2 m/s2 leaves it flying, as stock is
DISTRUST_S = 10.0
DISTRUSTED_VARIANCE_PS = np.float32(np.arange(15) == 5) * 5.0**2 * 0.012
SWITCH_ABOVE = 0.4  # the score from which a lane gives way to one twice as good; set to take about 1 s, as stock does


class Lane(NamedTuple):
    motion: Array  # position and velocity in the last ticks, newest first, to compare with the late GPS
    withheld: Array  # the part of the corrections to both that the controller has yet to see
    attitude: Array
    bias: Array  # gyro, then accelerometer
    force_mps2: Array  # specific force in world axes, over the last tick
    covariance: Array
    ratios: Array  # for each group, its last squared innovation over its gate: above 1 it was rejected
    unused_s: Array  # for each group, since it was last accepted
    distrust_s: Array  # how much longer the vertical accelerometer is in doubt


class Estimator(NamedTuple):
    lanes: Lane  # with a leading axis
    primary: Array
    second_gps: Array  # the receiver that it last fused


class Estimate(NamedTuple):
    """What the primary lane believes."""

    position_m: Array
    velocity_mps: Array
    acceleration_mps2: Array
    attitude: Array
    gyro_bias_radps: Array
    ratios: Array
    unused_s: Array
    lane: Array


def align(body: Body) -> Estimator:
    lane = Lane(
        motion=np.zeros((GPS_DELAY_TICKS + 1, 6)),
        withheld=np.zeros(6),
        attitude=body.attitude,
        bias=np.zeros(6),
        force_mps2=-GRAVITY,
        covariance=np.diag(INITIAL_ERROR**2),
        ratios=np.zeros(4),
        unused_s=np.zeros(4),
        distrust_s=0.0,
    )
    return Estimator(jax.tree.map(lambda value: np.stack([value, value]), lane), primary=0, second_gps=False)


def believe(estimator: Estimator) -> Estimate:
    lane = jax.tree.map(lambda both: jnp.where(estimator.primary == 0, both[0], both[1]), estimator.lanes)
    position, velocity = (lane.motion[0] - lane.withheld).reshape(2, 3)
    acceleration = lane.force_mps2 + GRAVITY
    return Estimate(
        position, velocity, acceleration, lane.attitude, lane.bias[:3], lane.ratios, lane.unused_s, estimator.primary
    )


def advance(estimator: Estimator, readings: Readings, levers: Levers, tick: Array) -> Estimator:
    """One tick, from each IMU's mean readings in it and the other sensors' newest."""
    used = as_used(readings, levers)
    estimator = estimator._replace(lanes=jax.vmap(_reckon)(estimator.lanes, used.gyro_radps, used.accel_mps2))
    return jax.lax.cond(tick % FUSION_TICKS == 0, _correct, lambda same, *_: same, estimator, used, levers.second_gps)


def _correct(estimator: Estimator, readings: Readings, second_gps: Array) -> Estimator:
    """Fuse the GPS, the first barometer and the first compass, then choose the lane."""
    new_receiver = readings.gps_new & readings.gps_fix & (second_gps != estimator.second_gps)
    lanes = jax.vmap(_fuse, in_axes=(0, None, None))(estimator.lanes, readings, new_receiver)
    scores = lanes.ratios.sum(axis=1)
    own, other = scores[estimator.primary], scores[1 - estimator.primary]
    switch = (own > SWITCH_ABOVE) & (other < own / 2)
    primary = jnp.where(switch, 1 - estimator.primary, estimator.primary)
    return Estimator(lanes, primary, estimator.second_gps ^ new_receiver)


def _reckon(lane: Lane, gyro_radps: Array, accel_mps2: Array) -> Lane:
    attitude = lane.attitude @ from_rotvec((gyro_radps - lane.bias[:3]) * TICK_S)
    force = (lane.attitude + attitude) @ (accel_mps2 - lane.bias[3:]) / 2
    position, velocity = lane.motion[0, :3], lane.motion[0, 3:]
    change = (force + GRAVITY) * TICK_S
    now = jnp.append(position + (velocity + change / 2) * TICK_S, velocity + change)
    motion, withheld = jnp.vstack([now, lane.motion[:-1]]), lane.withheld * (1 - TICK_S / OUTPUT_LAG_S)
    return lane._replace(motion=motion, withheld=withheld, attitude=attitude, force_mps2=force)


def _spread(lane: Lane) -> Array:
    """The covariance, grown by the dead reckoning since the last correction."""
    R, zero, eye = lane.attitude, jnp.zeros((3, 3)), jnp.eye(3)
    A = jnp.block(
        [
            [zero, eye, zero, zero, zero],
            [zero, zero, -skew(lane.force_mps2), zero, -R],
            [zero, zero, zero, -R, zero],
            [jnp.zeros((6, 15))],
        ]
    )
    F = jnp.eye(15) + A * FUSION_S
    Q = (PROCESS_VARIANCE_PS + DISTRUSTED_VARIANCE_PS * (lane.distrust_s > 0)) * FUSION_S
    return F @ lane.covariance @ F.T + jnp.diag(Q)


def _fuse(lane: Lane, readings: Readings, new_receiver: Array) -> Lane:
    R, P = lane.attitude, _spread(lane)
    # The compass corrects heading alone. In EKF3, states for the field keep its errors out of the tilt.
    H = jnp.eye(9, 15).at[6:, 6:9].set(R.T @ skew(EARTH_FIELD_GAUSS) * np.array([0, 0, 1], np.float32))
    late = (readings.gps[0] - lane.motion[-1]).at[2].set(-readings.baro_m[0, 0] - lane.motion[0, 2])
    y = jnp.append(late, readings.compass_gauss[0] - EARTH_FIELD_GAUSS @ R)
    S = ((H @ P) * H).sum(axis=1) + MEASUREMENT_NOISE**2
    has_gps = readings.gps_new & readings.gps_fix
    present = jnp.array([has_gps, True, has_gps, True])
    ratios = jnp.where(present, (_MEMBERS @ y**2) / (_MEMBERS @ S * GATES**2), lane.ratios)
    reset = (present & (ratios > 1) & (lane.unused_s > RESET_AFTER_S)).at[COMPASS].set(False)
    # EKF3 takes another receiver's position at once, which is why a spoof that is still running wins on the way back.
    reset |= new_receiver & (np.arange(4) == POSITION)
    ratios = jnp.where(new_receiver & (np.arange(4) == POSITION), 0, ratios)
    accepted = present & ((ratios <= 1) | reset)
    running_away = has_gps & (y[2] * y[5] > 0) & (jnp.abs(y[2]) > RUNAWAY_M) & (jnp.abs(y[5]) > RUNAWAY_MPS)
    running_away |= jnp.abs(lane.bias[5]) > 0.95 * BIAS_LIMITS[5]  # more than the bias state can take up
    P += jnp.diag(jnp.pad(RESET_VARIANCE * reset[_GROUP[:6]], (0, 9)))

    def update(carry: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[tuple[Array, Array], None]:
        """Kalman's update for one measurement, which needs no matrix inverse."""
        (x, P), (h, innovation, variance, used) = carry, row
        Ph = P @ h
        K = used * Ph / (h @ Ph + variance)
        return (x + K * (innovation - h @ x), P - jnp.outer(K, Ph)), None

    (x, P), _ = jax.lax.scan(update, (jnp.zeros(15), P), (H, y, MEASUREMENT_NOISE**2, accepted[_GROUP]))
    return lane._replace(
        motion=lane.motion + x[:6],
        withheld=lane.withheld + x[:6],
        attitude=orthonormalise(from_rotvec(x[6:9]) @ R),
        bias=jnp.clip(lane.bias + x[9:], -BIAS_LIMITS, BIAS_LIMITS),
        covariance=(P + P.T) / 2,
        ratios=ratios,
        unused_s=jnp.where(accepted, 0, lane.unused_s + FUSION_S),
        distrust_s=jnp.where(running_away, DISTRUST_S, lane.distrust_s - FUSION_S),
    )
