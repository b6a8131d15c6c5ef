"""The state predictor, a temporal convolutional network, and the deviations from it. For NumPy and JAX alike."""

from typing import Any, NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import wrap
from selfright.vehicle.confix.ranges import MOST
from selfright.vehicle.sampling.sample import TICK_S

HISTORY = {"ardupilot": 4, "px4": 5}  # h, the paper's best
SEGMENT = 30  # m
SECOND = 10  # ticks; the paper's window is this less h
STATES, SENSED = 6, 12  # u is the angles and their rates; s adds the gyro and the accelerometer
YAW = 2
CHANNELS, HIDDEN = 32, 64  # the paper gives no sizes
DILATIONS = (1, 2)  # with two taps and two layers each, they reach back over all h ticks
SHAPES = {
    "entry": (SENSED + MOST, CHANNELS),
    **{f"dilation{d}_{layer}": (2 * CHANNELS, CHANNELS) for d in DILATIONS for layer in "ab"},
    "dense": (CHANNELS, HIDDEN),
    "output": (HIDDEN, STATES),
}
_BLANK = {name: np.zeros((rows + 1, columns), np.float32) for name, (rows, columns) in SHAPES.items()}  # bias last


class ConFix(NamedTuple):
    known: Array = np.False_
    weights: Any = _BLANK
    centre: Array = np.zeros(SENSED, np.float32)  # of each input
    scale: Array = np.ones(SENSED, np.float32)
    step_scale: Array = np.ones(STATES, np.float32)  # of each state's change in a tick
    threshold: Array = np.float32(0)  # TH


def entries(attitude_rad: Array, gyro_radps: Array, accel_mps2: Array) -> Array:
    """{u, s} of each tick but the first, which only gives the rates their start. Ticks are the last axis but one."""
    rates = wrap(np.diff(attitude_rad, axis=-2)) / TICK_S
    parts = [attitude_rad[..., 1:, :], rates, gyro_radps[..., 1:, :], accel_mps2[..., 1:, :]]
    return np.concatenate(parts, axis=-1).astype(np.float32)


def windows(rows: Array, history: int) -> tuple[Array, Array]:
    """Each run of h entries, with yaw counted from its newest, and the change of state that followed it."""
    runs = np.lib.stride_tricks.sliding_window_view(rows, history + 1, axis=-2).swapaxes(-1, -2).copy()
    runs[..., YAW] = wrap(runs[..., YAW] - runs[..., -2:-1, YAW])
    return runs[..., :-1, :], runs[..., -1, :STATES] - runs[..., -2, :STATES]


def forecast(confix: ConFix, past: Array, shares: Array, kept: Any = 1) -> Array:
    """The change of state after each window (..., h, SENSED) under a configuration (..., MOST). `kept` is dropout's."""
    xp, weights = confix.weights["entry"].__array_namespace__(), confix.weights

    def affine(name: str, x: Array) -> Array:
        flat = x.reshape(-1, x.shape[-1]) @ weights[name][:-1] + weights[name][-1]
        return flat.reshape(*x.shape[:-1], -1)

    def convolved(name: str, x: Array, dilation: int) -> Array:
        earlier = xp.concatenate([xp.zeros_like(x[..., :dilation, :]), x[..., :-dilation, :]], axis=-2)
        return xp.maximum(affine(name, xp.concatenate([earlier, x], axis=-1)), 0)

    entry = weights["entry"]
    x = (past - confix.centre) / confix.scale @ entry[:SENSED] + (shares @ entry[SENSED:-1] + entry[-1])[..., None, :]
    for d in DILATIONS:
        x = xp.maximum(x + convolved(f"dilation{d}_b", convolved(f"dilation{d}_a", x, d), d), 0)
    return affine("output", xp.maximum(affine("dense", x[..., -1, :] * kept), 0)) * confix.step_scale


def deviations(confix: ConFix, segment: Array, shares: Array, history: int) -> Array:
    """Equations 1 and 6: d(i) = |u(i) - u'(i)|, for the m - h ticks of a segment (..., m, SENSED)."""
    past, followed = windows(segment, history)
    return np.linalg.norm(followed - forecast(confix, past, shares[..., None, :]), axis=-1)


def trend(d: Array, history: int) -> Array:
    """The deviation trend value: midway between the greatest and the least of equation 2's sums."""
    sums = np.lib.stride_tricks.sliding_window_view(d, SECOND - history, axis=-1).sum(axis=-1)
    return (sums.max(axis=-1) + sums.min(axis=-1)) / 2
