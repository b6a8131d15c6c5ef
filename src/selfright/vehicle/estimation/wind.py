"""The wind, as a copter needs it to navigate without GPS: a steady mean, and gusts that die away.

While the GPS tells the speed over the ground, the filter lets the wind wander freely and only keeps its mean. Without
GPS it holds to that mean, and so the drag that the accelerometer feels bounds the error in velocity:

    with GPS      d mean / dt = (wind - mean) / T
    without it    d wind / dt = (mean - wind) / tau + gusts       Dryden's model, to first order
    always        mean is proportional to height ^ (1/7)          the usual law over open ground
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.states import MEAN_WIND, MOTION_BIAS, STATES, WIND, block
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.twin import Twin

_MEAN_S = 40.0  # T
_GUST_S = 5.0  # tau: Dryden's length scale at 20 m, over a usual air speed, is 5 to 15 s
_MIN_GUST_MPS = 0.3
_MEAN_WALK_MPS = 0.06  # in one second; about 0.5 m/s in a minute
_HEIGHT_EXPONENT = 1 / 7
_LOWEST_M = 2.0  # below this the barometer cannot tell the height well enough for that law
_MIN_DRAG_PS, _TELLING_DRAG_PS = 0.05, 0.15
_LEVEL_BIAS = slice(MOTION_BIAS.start, MOTION_BIAS.start + 2)
_EYE = np.eye(2, dtype=np.float32)


class Wind(NamedTuple):
    averaged_s: Array  # for how long the mean has been taken
    gust_variance: Array  # (m/s)², on each level axis


def start() -> Wind:
    return Wind(np.float32(0), np.float32(0))


def dynamics(
    twin: Twin, wind: Wind, x: Array, attitude: Array, phase: Phase, climb_mps: Array, coasting: Array
) -> tuple[Wind, Array, Array]:
    """The wind's part of d(state)/dt by state, and the growth of each state's variance. NaN leaves one as it is."""
    # A level bias of the twin's force is more wind by another name.
    as_wind = attitude[:2, :2] / jnp.maximum(twin.copter.drag_ps[:2], _MIN_DRAG_PS)
    gust = x[WIND] + as_wind @ x[_LEVEL_BIAS] - x[MEAN_WIND]
    flying = twin.copter.known & phase.under_way
    averaging, coasting = flying & ~coasting & ~phase.in_downwash, flying & coasting & (wind.averaged_s > _GUST_S)
    averaged_s = jnp.minimum(wind.averaged_s + averaging * TICK_S, _MEAN_S) * phase.under_way
    rate_ps = averaging / (averaged_s + 1)
    variance = ewma(wind.gust_variance, jnp.mean(gust**2), rate_ps * TICK_S)
    gusts = jnp.maximum(variance, _MIN_GUST_MPS**2)

    height_m = jnp.nan_to_num(jnp.nanmean(phase.height_m))
    shear_ps = _HEIGHT_EXPONENT * climb_mps / jnp.maximum(height_m, _LOWEST_M) * (height_m > _LOWEST_M) * flying
    decay_ps = coasting / _GUST_S
    A = (
        block(MEAN_WIND, WIND, rate_ps * _EYE)
        + block(MEAN_WIND, _LEVEL_BIAS, rate_ps * as_wind)
        + block(MEAN_WIND, MEAN_WIND, (shear_ps - rate_ps) * _EYE)
        + block(WIND, MEAN_WIND, (decay_ps + shear_ps * coasting) * _EYE)
        - block(WIND, WIND, decay_ps * _EYE)
        - block(_LEVEL_BIAS, _LEVEL_BIAS, decay_ps * _EYE)
    )
    # A mean over T seconds of gusts is off by a variance of 2 tau / T times theirs.
    mean_growth = (
        _MEAN_WALK_MPS**2 + 4 * _GUST_S * gusts * rate_ps**2 + _GUST_S * jnp.sum((shear_ps * x[MEAN_WIND]) ** 2)
    )
    growth = jnp.full(STATES, np.nan).at[MEAN_WIND].set(mean_growth)
    growth = growth.at[WIND].set(jnp.where(coasting, 2 * gusts / _GUST_S, np.nan))
    # A twin that has learned little drag cannot put its errors down to the wind.
    beyond_gusts = twin.noise.motion_walk[:2] ** 2 * jnp.maximum(1 - twin.copter.drag_ps[:2] / _TELLING_DRAG_PS, 0)
    growth = growth.at[_LEVEL_BIAS].set(jnp.where(coasting, beyond_gusts, np.nan))
    return Wind(averaged_s, variance), A, growth
