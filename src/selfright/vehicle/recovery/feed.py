"""When the autopilot is given a position and a velocity in place of the GPS's, and which.

The filter's estimate jumps: when a fix returns, and whenever it learns that the wind has been other than it thought.
An autopilot takes a position that does not follow from its velocity for a glitch, or chases it into the ground
sideways. So the feed is a track that could have been flown, which closes on the estimate at a limited rate.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation.exclusion import magnitude
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import UNEXPLAINED, Form
from selfright.vehicle.sampling.sample import GPS_POSITION, GPS_VELOCITY, SENSORS, TICK_S

# For position and velocity. Both are well inside the gates of EKF3 and EKF2.
_CLOSING = np.array([[1.0], [1.0]], np.float32)  # m/s and m/s²
_CLOSED = np.array([0.1, 0.1], np.float32)  # m and m/s
_FAR_M = 5.0  # this is not worth closing: both autopilots take a new receiver's position at once

# How far off the GPS must be to be replaced, in standard deviations of the guard's own position or velocity.
BETTER_SIGMAS = 4.0
_HARMLESS = np.array([3.5, 2.0], np.float32)  # m and m/s: an autopilot that is off by less does best to carry on
_LIKELY_SIGMAS, _FAST_DRAG_MPS = 2.5, 3.0  # less will do under a drag that is too fast to land in
_NO_BETTER_SIGMAS, _UNSURE_M = 1.5, 5.0  # within these, a guard that has grown this unsure knows no better than the GPS
_GPS = SENSORS.index("gps")


class Feed(NamedTuple):
    motion: Array  # (2, 3): position and velocity
    gap: Array  # (2,): how far those are from the estimate, over the ground

    @property
    def settled(self) -> Array:
        """The autopilot could go back to a GPS that agrees with the estimate."""
        closed = self.gap < _CLOSED
        return closed[1] & (closed[0] | (self.gap[0] > _FAR_M))


def start() -> Feed:
    return Feed(np.zeros((2, 3), np.float32), np.zeros(2, np.float32))


def step(feed: Feed, estimate: Array, acceleration_mps2: Array, in_use: Array, slack_m: Array) -> Feed:
    """`estimate` is the filter's position and velocity. A feed that is not in use is just that.

    A gap in position of up to `slack_m` is left open.
    """
    velocity_mps = feed.motion[1] + acceleration_mps2 * TICK_S / 2
    gap = estimate - feed.motion - jnp.stack([velocity_mps, acceleration_mps2]) * TICK_S
    size = jnp.linalg.norm(gap, axis=1, keepdims=True)
    closing = jnp.asarray(_CLOSING).at[0].multiply(size[0] > slack_m)
    gap *= in_use * jnp.maximum(1 - closing * TICK_S / jnp.maximum(size, 1e-6), 0)
    gap = jnp.nan_to_num(gap, posinf=0, neginf=0)
    return Feed(estimate - gap, jnp.linalg.norm(gap[:, :2], axis=1))


def wanted(feed: Feed, in_use: Array, evidence: Evidence, faulty: Array, held: Array, unsure: Array) -> Array:
    """Whether the GPS is to be replaced. `unsure` is the guard's own uncertainty in position and velocity.

    `held` says that the filter still takes an offset off the GPS, whose alarm has ended with a touchdown.
    """
    form, off = evidence.verdict.form, magnitude(evidence.fault_estimate)[: GPS_VELOCITY + 1]
    silent = (form[_GPS] == Form.LOST) | (form[_GPS] == Form.FROZEN)
    fast = off[GPS_VELOCITY] > jnp.maximum(_FAST_DRAG_MPS, _LIKELY_SIGMAS * unsure[GPS_VELOCITY])
    # If the IMU could as well be the liar, the estimate that rests on it is no better than the GPS.
    better = silent | (
        (evidence.rival[_GPS] < 0) & (fast | (off > jnp.maximum(_HARMLESS, BETTER_SIGMAS * unsure)).any())
    )
    no_better = (off < _NO_BETTER_SIGMAS * unsure).all() & (unsure[GPS_POSITION] > _UNSURE_M)
    no_better &= ~silent & ~evidence.erratic[_GPS]
    # A landing is no agreement, so the GPS stays replaced until the vehicle is disarmed.
    needed = jnp.where(faulty, ~no_better, held | ~feed.settled) | ~evidence.under_way
    return jnp.where(in_use, needed, faulty & better & (form[UNEXPLAINED] == 0)) & ~evidence.two_sided
