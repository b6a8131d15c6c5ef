"""The nominal filter: an error-state extended Kalman filter that believes the twin and every sensor in use.

    predict    x <- f(x)             P <- F P F^T + Q
    innovate   y = z - h(x)          S = H P H^T + R          K = P H^T S^-1
               P <- (I - K H) P (I - K H)^T + K R K^T         Joseph's form, which stays positive in float32
    correct    x <- x + K y

`process_model` gives f, F and Q, and `measurement_model` gives h, H and R. The state is corrected last, since
`isolation` may add a fault's estimate to K y.

The states `POSITION` and `HEIGHT` are what the GPS and the barometer should read, any fault included. The fault itself
is kept in states that no measurement touches, which keeps the covariance well conditioned in float32.
"""

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import from_rotvec
from selfright.vehicle.estimation import measurement_model, process_model, wind
from selfright.vehicle.estimation.filter_state import Innovation, Motion, Navigation, start
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.states import (
    CHANNEL_OF_ROW,
    GPS_OFFSET,
    POSITION,
    ROWS,
    ROWS_OF_CHANNEL,
    STATES,
    TILT,
    VELOCITY,
)
from selfright.vehicle.sampling.sample import (
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    TICK_S,
    Sample,
)
from selfright.vehicle.twin import Twin

_HUBER_SIGMAS = 8.0  # a reading further off than this moves the estimate no more than one that is this far off
_TURNS_ATTITUDE = np.isin(np.arange(len(CHANNELS)), (GPS_POSITION, GPS_VELOCITY, COMPASS))


def predict(
    twin: Twin, nav: Navigation, sample: Sample, phase: Phase, fault_noise: Array, shocked: Array, left_out: Array
) -> tuple[Navigation, Motion]:
    """`fault_noise` is the process noise, for each second, that lets the state follow the faults that are known."""
    imu = process_model.strapdown(twin, nav, sample, phase, left_out)
    coasting, climb_mps = process_model.coasting(sample, left_out), -nav.x[VELOCITY][2]
    air, by_wind, wind_growth = wind.dynamics(twin, nav.wind, nav.x, imu.attitude, phase, climb_mps, coasting)
    x = process_model.advance(nav.x, imu, by_wind)
    A, F = process_model.transition(imu, by_wind)
    Q = jnp.diag(process_model.process_noise(twin, nav, sample, phase, imu, wind_growth, shocked))
    P = F @ nav.P @ F.T + Q + fault_noise * TICK_S
    accelerations = jnp.concat([imu.acceleration_mps2[None], nav.accelerations[:-1]])
    nav = nav._replace(x=x, P=P, attitude=imu.attitude, accelerations=accelerations, regaining=imu.regaining, wind=air)
    return process_model.with_allowances(nav, phase, imu), Motion(A, F, imu.rate_radps, imu.invalid)


def innovate(
    twin: Twin, nav: Navigation, motion: Motion, sample: Sample, phase: Phase, distrust: Array
) -> tuple[Navigation, Innovation]:
    """`distrust` is the variance to add to each channel's readings: infinite for one that is left out."""
    h, every_H, field = measurement_model.expected(twin, nav, motion, sample, phase)
    residual = measurement_model.measured(twin, sample, phase, motion.imu_invalid) - h
    change, used = residual - nav.last_innovation, jnp.isfinite(residual + distrust[CHANNEL_OF_ROW])
    R, jitter = measurement_model.variances(twin, nav, motion, field, change, distrust)
    # The shapes are fixed, so a row with no reading stays, with no effect.
    R, y, H = jnp.where(used, R, 1), jnp.where(used, residual, 0), jnp.where(used[:, None], every_H, 0)

    PHt = nav.P @ H.T
    S = H @ PHt + jnp.diag(R)
    W = _whitener(S)  # S^-1 = W^T W
    sigmas = jnp.sqrt(ROWS_OF_CHANNEL @ (y**2 / S.diagonal()))
    K = PHt @ W.T @ W * _huber_weights(sigmas)[CHANNEL_OF_ROW]
    I_KH = jnp.eye(STATES) - K @ H
    P = I_KH @ nav.P @ I_KH.T + (K * R) @ K.T

    last = jnp.where(jnp.isnan(residual), nav.last_innovation, residual)
    nav = nav._replace(P=(P + P.T) / 2, last_innovation=last, jitter=jitter)
    return nav, Innovation(y, residual, change, used, sigmas, h, every_H, H, W, K)


def _huber_weights(sigmas: Array) -> Array:
    """By channel. A hypothesis can only take out of the estimate what has left it near enough to be linear."""
    return _HUBER_SIGMAS / jnp.maximum(sigmas * _TURNS_ATTITUDE, _HUBER_SIGMAS)


def _whitener(S: Array) -> Array:
    """The inverse of S's Cholesky factor, by elimination, so that the step needs no LAPACK."""
    below = np.arange(ROWS)

    def eliminate(i: Array, rows: Array) -> Array:
        pivot = rows[i] * jax.lax.rsqrt(rows[i, i])
        multiples = jnp.where(below > i, pivot[:ROWS], 0)
        return jnp.where((below == i)[:, None], pivot, rows - multiples[:, None] * pivot)

    return jax.lax.fori_loop(0, ROWS, eliminate, jnp.hstack([S, jnp.eye(ROWS)]))[:, ROWS:]


def renewed(nav: Navigation, lost: Array) -> Navigation:
    """Start afresh when told to, or when damaged readings have driven the filter out of float32's range."""
    lost |= ~jnp.isfinite(nav.x.sum() + nav.P.trace() + nav.attitude.sum())
    return jax.tree.map(lambda new, old: jnp.where(lost, new, old), start(), nav)


def correct(nav: Navigation, change: Array) -> Navigation:
    return nav._replace(x=(nav.x + change).at[TILT].set(0), attitude=from_rotvec(change[TILT]) @ nav.attitude)


def uncertainties(nav: Navigation) -> Array:
    """By channel: one standard deviation of the true position and velocity over the ground; zero for the rest."""
    P = nav.P
    position = P[POSITION, POSITION] + P[GPS_OFFSET, GPS_OFFSET] - 2 * P[POSITION, GPS_OFFSET]
    variances = jnp.stack([position[:2, :2].trace(), P[VELOCITY, VELOCITY][:2, :2].trace()])
    return jnp.pad(jnp.sqrt(jnp.maximum(variances, 0)), (0, len(CHANNELS) - 2))
