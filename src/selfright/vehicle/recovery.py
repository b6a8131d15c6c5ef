"""The default recovery: the guard's findings turned into actions, tick by tick.

When the guard blames a sensor it adopts the observer that has distrusted it since the onset, so what leaked in before
the alarm is already gone, and it keeps estimating the false part. That leaves three jobs here: cancel the lie, undo
the error that the autopilot has already made of it, and hand back gently.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.evidence import follow
from selfright.core.rotation import Array, from_euler, to_rotvec
from selfright.vehicle import guard, pilot
from selfright.vehicle import navigation as nav
from selfright.vehicle.action import Action
from selfright.vehicle.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
    TICK_S,
    Sample,
    ticks,
)
from selfright.vehicle.twin import Twin
from selfright.vehicle.verdict import CRASH, Form

LOST_M = 12.0  # one standard deviation of the position: beyond this the mission cannot be flown safely
# By channel, in its unit a second: how fast a correction is withdrawn once the sensor agrees again.
_RELEASE = np.array([0.5, 0, 0.01, 0.2, 0.03, 0.5], np.float32)[:, None] * TICK_S
_UNWIND_PS = 2.0  # of the autopilot's attitude error, through the gyro offset; slower than the tick by five
_UNWIND_LIMIT_RADPS = 0.5
_UNWIND_TICKS = ticks(15)  # it goes on after the lie, while the autopilot unlearns the bias that it took for true
_ASTRAY_M, _ASTRAY_RAD = 5.0, 0.2  # the autopilot's position and attitude against the guard's
_BACK_SHARE = 0.5  # of those, to get the controls back
_STANDING_GAIN = 0.3  # a vehicle that stands does not turn, so all that its gyro reads is false
_SETTLE_TICKS = ticks(2)
_OFFSETTABLE = np.isin(np.arange(CHANNELS), (GYRO, ACCEL, COMPASS, BARO))[:, None]
_GPS, _GYRO = SENSORS.index("gps"), SENSORS.index("gyro")


class Recovery(NamedTuple):
    guard: guard.State
    pilot: pilot.State
    correction: Array  # (CHANNELS, 3): the false parts being cancelled
    unwinding: Array  # ticks left
    astray: Array  # ticks for which the autopilot must still agree with the guard to get the controls back
    take_over: Array
    give_up: Array


def start() -> Recovery:
    zero = np.float32(0)
    return Recovery(guard.start(), pilot.start(), np.zeros((CHANNELS, 3), np.float32), zero, zero, np.False_, np.False_)


def uncertainty_m(state: nav.Navigation) -> Array:
    """One standard deviation of the level position, with what is unknown of the GPS's lie."""
    P = state.P
    covariance = P[nav.POSITION, nav.POSITION] + P[nav.GPS_OFFSET, nav.GPS_OFFSET] - 2 * P[nav.POSITION, nav.GPS_OFFSET]
    return jnp.sqrt(jnp.maximum(covariance[0, 0] + covariance[1, 1], 0))


def _false_parts(evidence: guard.Evidence, sample: Sample, last: Array) -> Array:
    """A frozen compass or barometer has no steady offset: all that it reads beyond the expected is false."""
    expected = jnp.zeros((CHANNELS, 3)).at[COMPASS].set(evidence.expected[nav.COMPASS_ROWS])
    expected = expected.at[BARO, :1].set(evidence.expected[nav.BARO_ROW])
    beyond = sample.readings[:, 0] - expected + evidence.false_part
    unsteady = (evidence.verdict.form[np.array(SENSOR_OF_CHANNEL)] == Form.FROZEN) & (np.arange(CHANNELS) >= COMPASS)
    return jnp.where(unsteady[:, None], jnp.where(jnp.isnan(beyond), last, beyond), evidence.false_part)


def step(params: tuple[Twin, pilot.Pilot], state: Recovery, sample: Sample) -> tuple[Recovery, Action]:
    twin, copy = params
    watched, evidence = guard.step(twin, state.guard, sample)
    form = evidence.verdict.form[: len(SENSORS)]
    lying = (form > 0) & (evidence.verdict.form[CRASH] == 0)

    released = state.correction - state.correction.clip(-_RELEASE, _RELEASE)
    following = lying[np.array(SENSOR_OF_CHANNEL)][:, None]
    correction = jnp.where(following, _false_parts(evidence, sample, state.correction), released)
    # On the ground the guard rests, but the autopilot still needs honest sensors to see that it has landed.
    standing = state.correction.at[GYRO].set(
        follow(state.correction[GYRO], sample.readings[GYRO, 0], _STANDING_GAIN * state.correction[GYRO].any())
    )
    correction = jnp.where(evidence.under_way, correction, standing) * (sample.armed & (_RELEASE > 0))
    # Once the GPS is trusted again the estimate rests on it, so the last of the offset is let out by hand.
    # A landing is no agreement: the filter then still holds the offset, and the GPS stays replaced.
    held = watched.navigation.x[nav.GPS_OFFSET].any() & sample.armed
    replace_gps = lying[_GPS] | held | correction[GPS_POSITION].any()
    position_m = evidence.position_m - jnp.where(lying[_GPS] | held, 0, correction[GPS_POSITION])

    unwinding = jnp.where(lying[_GYRO], _UNWIND_TICKS, jnp.maximum(state.unwinding - 1, 0)) * sample.armed
    believed = from_euler(jnp.nan_to_num(sample.attitude))
    # A lie may end just as the legs touch. Standing, the accelerometer shows which way is down.
    force = sample.readings[ACCEL, 0] - correction[ACCEL]
    on_ground = jnp.cross(force / jnp.linalg.norm(force), believed[2])
    in_air = to_rotvec(watched.navigation.attitude.T @ believed)
    error = jnp.nan_to_num(jnp.where(evidence.under_way, in_air, on_ground)) * evidence.inertial
    unwind = (_UNWIND_PS * error * unwinding / _UNWIND_TICKS).clip(-_UNWIND_LIMIT_RADPS, _UNWIND_LIMIT_RADPS)
    offsets = (correction * _OFFSETTABLE).at[GYRO].add(unwind)
    alarm = lying.any() | replace_gps | correction.any() | (unwinding > 0)

    # Where the autopilot will not be corrected, the pilot flies from the clean state in its place.
    apart_m = jnp.linalg.norm((sample.position - position_m)[:2])
    apart = jnp.maximum(apart_m / _ASTRAY_M, jnp.linalg.norm(error) / _ASTRAY_RAD)
    astray = jnp.where(apart > jnp.where(state.take_over, _BACK_SHARE, 1), _SETTLE_TICKS, state.astray - 1) * alarm
    take_over = copy.known & evidence.under_way & (astray > 0) & jnp.isfinite(sample.position_target).all()
    flying, targets = pilot.step(
        copy, state.pilot, sample, position_m, evidence.velocity_mps, evidence.attitude_rad, ~alarm
    )

    no_imu = (form[np.array([_GYRO, SENSOR_OF_CHANNEL[ACCEL]])] == Form.FROZEN).any()
    lost = lying[_GPS] & (uncertainty_m(watched.navigation) > LOST_M)
    give_up = evidence.under_way & (state.give_up | lost | no_imu)
    action = Action(
        alarm, replace_gps, position_m, evidence.velocity_mps, offsets, take_over & ~give_up, targets, give_up
    )
    action = Action(*(part if part.dtype == bool else jnp.nan_to_num(part, posinf=0, neginf=0) for part in action))
    return Recovery(watched, flying, correction, unwinding, astray, take_over, give_up), action
