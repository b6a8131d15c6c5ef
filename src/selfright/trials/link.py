"""The link between a simulated autopilot and its guard, inside the compiled loop.

Down, it makes the same `Sample` that `sampling.from_log` makes of the flight's tlog. Up, it turns an `Action` into
the autopilot's levers.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, to_euler, wrap
from selfright.sim.autopilot.levers import Levers
from selfright.sim.autopilot.navigator import WAITING, is_armed, is_flying
from selfright.sim.clock import TICK_HZ, TICK_S
from selfright.sim.copter import Telemetry
from selfright.sim.mavlink import telemetry
from selfright.sim.sensors import GPS_DELAY_TICKS
from selfright.vehicle.action import Action
from selfright.vehicle.sampling import sample
from selfright.vehicle.sampling.sample import ACCEL, BARO, CHANNELS, COMPASS, GYRO, SLOTS, Sample

TICKS = round(sample.TICK_S * TICK_HZ)  # of the simulator, in one of the guard's

_PAIR = 2  # the simulator has at most two of each sensor
# Ticks between the messages that carry each channel's instances. The GPS's rows are not used: it says when it is new.
_PERIOD = np.array([[1, 1], [1, 1], [1, 2], [1, 2], [1, 2], [5, 10]])
_IS_GPS = (np.arange(len(CHANNELS)) < GYRO)[:, None]
_IS_AVERAGED = np.isin(np.arange(len(CHANNELS)), (GYRO, ACCEL))[:, None, None]
_NO_FIX = 1  # MAVLink's GPS_FIX_TYPE


class Link(NamedTuple):
    """What has been heard so far. Each channel's arrays have a row for each instance."""

    held: Array  # (channels, _PAIR, 3): the newest reading
    heard_tick: Array  # (channels, _PAIR): when it came
    before_tick: Array  # and the one before it
    outputs: Array
    origin_m: Array  # the first fix, from home


def connect(outputs: int) -> Link:
    def unknown(*shape: int) -> Array:
        return np.full(shape, np.nan, np.float32)

    ticks = unknown(len(CHANNELS), _PAIR)
    return Link(unknown(len(CHANNELS), _PAIR, 3), ticks, ticks, np.zeros(outputs, np.float32), unknown(3))


def _rounded(values: Array, step: float) -> Array:
    return jnp.round(values / step) * step


def _channels(seen: Telemetry, origin_m: Array) -> Array:
    """(TICKS, CHANNELS, _PAIR, 3), at the resolution of their messages."""
    readings = seen.readings
    gps = jnp.concatenate([readings.gps, jnp.full_like(readings.gps, np.nan)], axis=1)
    channels = (
        gps[..., :3] - origin_m,
        gps[..., 3:].at[..., 2].set(np.nan),  # GPS_RAW_INT has no vertical speed
        _rounded(readings.gyro_radps, 1e-3),
        _rounded(readings.accel_mps2, 1e-3 * GRAVITY_MPS2),
        _rounded(readings.compass_gauss, 1e-3),
        (readings.baro_m + telemetry.HOME[2]) * np.array([1, 0, 0], np.float32),
    )
    return jnp.stack(channels, axis=1)


def listen(link: Link, seen: Telemetry, ticks: Array, rover: bool) -> tuple[Link, Sample]:
    """One tick of the guard, from the TICKS rows of telemetry that end with it."""
    now, readings = ticks[-1], seen.readings
    fixed = readings.gps_new & readings.gps_fix & (ticks >= 0)
    origin_m = jnp.where(jnp.isnan(link.origin_m) & fixed[-1], readings.gps[-1, 0, :3], link.origin_m)
    sent = jnp.where(_IS_GPS, fixed[:, None, None] & (np.arange(_PAIR) == 0), ticks[:, None, None] % _PERIOD == 0)
    held, heard_tick, before_tick = [link.held], link.heard_tick, link.before_tick
    for values, arrived, tick in zip(_channels(seen, origin_m), sent, ticks, strict=True):
        held.append(jnp.where(arrived[..., None], values, held[-1]))
        heard_tick, before_tick = jnp.where(arrived, tick, heard_tick), jnp.where(arrived, heard_tick, before_tick)
    history, count = jnp.stack(held), sent.sum(axis=0)[..., None]
    newest = jnp.where(count > 0, held[-1], np.nan)
    changes = (jnp.diff(history, axis=0) ** 2).sum(axis=0)
    pulses = _rounded(seen.outputs, 2e-3 if rover else 1e-3)  # whole microseconds
    outputs = jnp.vstack([link.outputs, pulses[:-1]])
    target_row = TICKS - 1 - now % 2  # ATTITUDE_TARGET comes every other tick

    def slots(values: Array) -> Array:
        padding = [(0, 0), (0, SLOTS - _PAIR), (0, 0)][: values.ndim]
        return jnp.pad(values, padding, constant_values=np.nan)

    def padded(values: Array) -> Array:
        return jnp.pad(values, (0, sample.MAX_MOTORS - len(values)), constant_values=np.nan)

    phase, has_fix, unsent = seen.phase[-1], readings.gps_fix[-1], jnp.float32(np.nan)
    position_target = seen.setpoint_m[-1] - origin_m
    return Link(held[-1], heard_tick, before_tick, pulses[-1], origin_m), Sample(
        time_s=now * np.float32(TICK_S),
        readings=slots(jnp.where(_IS_AVERAGED, history[:-1].mean(axis=0), newest)),
        spread=slots(jnp.where(_IS_AVERAGED, history[:-1].var(axis=0), np.nan)),
        roughness=slots(jnp.where(count > 0, changes / count, np.nan)),
        age_s=slots((now - heard_tick) * TICK_S),
        interval_s=slots((heard_tick - before_tick) * TICK_S),
        gps_accuracy=jnp.where(has_fix, np.array(telemetry.CLAIMED_ACCURACY, np.float32), np.nan),
        gps_fix=jnp.full(SLOTS, unsent).at[0].set(jnp.where(has_fix, sample.FIX_3D, _NO_FIX)),
        outputs=padded(outputs.mean(axis=0)),
        output_spread=padded(outputs.var(axis=0)),
        throttle=unsent if rover else seen.throttle[target_row],
        attitude=to_euler(seen.estimate.attitude[-1]),
        attitude_target=jnp.full(3, unsent) if rover else wrap(seen.target_rad[target_row]),
        climb_target=unsent,
        position=seen.estimate.position_m[-1] - origin_m,
        velocity=seen.estimate.velocity_mps[-1],
        position_target=position_target.at[2].set(unsent) if rover else position_target,
        mode=jnp.where(phase == WAITING, sample.PILOTED, sample.AUTOMATIC).astype(np.float32),
        armed=is_armed(phase),
        landed=~is_flying(phase) & (not rover),
        restart=jnp.array(False),
    )


def pull(action: Action, link: Link) -> Levers:
    """The levers for the next TICKS ticks."""
    # The autopilot fuses the fix a tick of the guard from now and takes it to be as late as any, so it is dated back.
    position_m = action.position_m + link.origin_m - action.velocity_mps * (GPS_DELAY_TICKS - TICKS) * TICK_S
    return Levers(
        second_gps=action.replace_gps,
        gps=jnp.append(position_m, action.velocity_mps),
        gyro_offset_radps=action.offsets[GYRO],
        accel_offset_mps2=action.offsets[ACCEL],
        compass_offset_gauss=action.offsets[COMPASS],
        baro_offset_m=action.offsets[BARO, 0],
        guided=action.take_over,
        targets=action.targets,
        abort=action.give_up,
    )
