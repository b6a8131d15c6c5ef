"""The link between a simulated autopilot and its guard, inside the compiled loop.

Down, it gives the sampler what the flight's tlog would hold, at the same rates and resolution. Up, it turns an `Action`
into the autopilot's levers.
"""

from typing import NamedTuple

import jax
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
from selfright.vehicle.sampling import from_loop, sample
from selfright.vehicle.sampling.sample import ACCEL, BARO, CHANNELS, COMPASS, GYRO, SLOTS, Sample

TICKS = round(sample.TICK_S * TICK_HZ)  # of the simulator, in one of the guard's

# Ticks between the messages that carry each channel's instances. The GPS's rows are not used: it says when it is new.
_PERIOD = np.array([[1, 1, 1], [1, 1, 1], [1, 2, 1], [1, 2, 1], [1, 2, 1], [5, 10, 1]])
_IS_GPS = (np.arange(len(CHANNELS)) < GYRO)[:, None]
_NO_FIX = 1  # MAVLink's GPS_FIX_TYPE


class Link(NamedTuple):
    heard: from_loop.Heard
    origin_m: Array  # the first fix, from home


def connect() -> Link:
    return Link(from_loop.start(), np.full(3, np.nan, np.float32))


def _rounded(values: Array, step: float) -> Array:
    return jnp.round(values / step) * step


def _padded(values: Array, length: int) -> Array:
    """With NaN for the instances or outputs, along the second axis, that the simulator does not have."""
    return jnp.pad(values, [(0, 0), (0, length - values.shape[1]), (0, 0)][: values.ndim], constant_values=np.nan)


def _messages(seen: Telemetry, ticks: Array, origin_m: Array, rover: bool) -> from_loop.Inputs:
    """A row for each of the simulator's ticks, at the resolution of MAVLink."""
    readings = seen.readings
    channels = (
        readings.gps[..., :3] - origin_m,
        readings.gps[..., 3:].at[..., 2].set(np.nan),  # GPS_RAW_INT has no vertical speed
        _rounded(readings.gyro_radps, 1e-3),
        _rounded(readings.accel_mps2, 1e-3 * GRAVITY_MPS2),
        _rounded(readings.compass_gauss, 1e-3),
        (readings.baro_m + telemetry.HOME[2]) * np.array([1, 0, 0], np.float32),
    )
    reported = (readings.gps_new & (ticks >= 0))[:, None, None] & (np.arange(SLOTS) == 0)
    has_fix = readings.gps_fix[:, None]
    return from_loop.Inputs(
        values=jnp.stack([_padded(channel, SLOTS) for channel in channels], axis=1),
        new=jnp.where(_IS_GPS, reported, ticks[:, None, None] % _PERIOD == 0),
        gps_fix=_padded(jnp.where(has_fix, sample.FIX_3D, _NO_FIX).astype(np.float32), SLOTS),
        gps_accuracy=jnp.where(has_fix, np.array(telemetry.CLAIMED_ACCURACY, np.float32), np.nan),
        outputs=_padded(_rounded(seen.outputs, 2e-3 if rover else 1e-3), sample.MAX_MOTORS),  # whole microseconds
    )


def listen(link: Link, seen: Telemetry, ticks: Array, rover: bool) -> tuple[Link, Sample]:
    """One tick of the guard, from the TICKS rows of telemetry that end with it."""
    now, phase, readings, unsent = ticks[-1], seen.phase[-1], seen.readings, jnp.float32(np.nan)
    first_fix = jnp.isnan(link.origin_m) & readings.gps_new[-1] & readings.gps_fix[-1] & (now >= 0)
    origin_m = jnp.where(first_fix, readings.gps[-1, 0, :3], link.origin_m)
    heard, _ = jax.lax.scan(
        lambda heard, inputs: (from_loop.hear(heard, inputs, np.float32(TICK_S)), None),
        link.heard,
        _messages(seen, ticks, origin_m, rover),
        unroll=True,
    )
    # A sum of ticks in float32 falls to either side of a limit that a log's exact times meet.
    heard = heard._replace(age_s=_rounded(heard.age_s, TICK_S), interval_s=_rounded(heard.interval_s, TICK_S))
    target_row = TICKS - 1 - now % 2  # ATTITUDE_TARGET comes every other tick
    position_target = seen.setpoint_m[-1] - origin_m
    heard, closed = from_loop.close(
        heard,
        time_s=now * np.float32(TICK_S),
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
    return Link(heard, origin_m), closed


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
