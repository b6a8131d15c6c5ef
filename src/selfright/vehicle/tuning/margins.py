"""Stability of nested loops, by Nyquist's criterion.

A cascade is given by its return differences: `1 + L` at the actuator, with one more loop closed in each. Those are
smooth however lightly an inner loop is damped, and the ratio of two in a row is `1 + L` of the outer loop alone.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.tuning.verdict import Margin

FREQUENCIES_RADPS = np.r_[np.geomspace(1e-3, 0.15, 12, endpoint=False), np.geomspace(0.15, 600, 108)]
S = (1j * FREQUENCIES_RADPS).astype(np.complex64)
_ROCKING_RADPS = 25.0  # a judgement: above 4 Hz only the rate loop has any gain, and its ringing is a buzz
MAX_DB = 60.0  # reported where no change of gain brings instability


class Cascade(NamedTuple):
    loops: tuple[str, ...]  # from the inside out
    differences: tuple[Array, ...]  # each (..., frequencies)


def sampled(step_s: float) -> Array:
    """What stands for `S` in a controller that takes backward differences."""
    return ((1 - np.exp(-1j * FREQUENCIES_RADPS * step_s)) / step_s).astype(np.complex64)


def is_stable(difference: Array) -> Array:
    """For a loop with no unstable pole of its own: whether `1 + L` ends its curve with no turn about zero."""
    first, second = np.abs(difference[..., 0]), np.abs(difference[..., 1])
    integrators = np.log((first + 1e-30) / (second + 1e-30)) / np.log(FREQUENCIES_RADPS[1] / FREQUENCIES_RADPS[0])
    turns_at_first = (-np.pi / 2 * integrators - np.angle(difference[..., 0])) / (2 * np.pi)
    x, y = difference.real, difference.imag
    above = (y >= 0).astype(np.int8)
    sinking = above[..., :-1] - above[..., 1:]
    anticlockwise = x[..., :-1] * y[..., 1:] > y[..., :-1] * x[..., 1:]
    turns = np.sum(sinking * (anticlockwise == (sinking > 0)), axis=-1)  # crossings of the negative real axis
    # Half a turn is left over where the feedback is positive.
    return (np.abs(turns_at_first + turns) < 0.3) & (np.abs(difference[..., -1] - 1) < 1)


def clearances(cascade: Cascade) -> list[Array]:
    """For each loop the least distance of `L` from -1, negative where closing that loop leaves it all unstable."""
    sizes = [np.abs(difference) for difference in cascade.differences]
    least = [np.min(outer / (inner + 1e-20), axis=-1) for inner, outer in pairwise([1, *sizes])]
    return [np.where(is_stable(each), 1, -1) * size for each, size in zip(cascade.differences, least, strict=True)]


def whole_clearance(cascade: Cascade) -> Array:
    """That distance for all loops at once, in slow swings: loops that ring alike leave only the product of theirs."""
    return np.abs(cascade.differences[-1][..., FREQUENCIES_RADPS < _ROCKING_RADPS]).min(axis=-1)


def classical(cascade: Cascade) -> list[Margin]:
    """Gain and phase margins of a single cascade. Those outside an unstable loop mean nothing, and are left out."""
    margins, inner = [], 1
    for loop, difference in zip(*cascade, strict=True):
        L, inner = np.nan_to_num(difference / inner - 1).ravel(), difference
        stable = bool(is_stable(difference).all())
        if np.abs(L).max() > 1e-6:
            margins.append(_margin(loop, L, 1 if stable else -1))
        if not stable:
            break
    return margins


def _margin(loop: str, L: Array, sign: int) -> Margin:
    gain_db, phase = 20 * np.log10(np.abs(L) + 1e-30), np.unwrap(np.angle(L))

    def where_zero(level: Array, values: Array, wanted: Array = True) -> Array:
        at = np.flatnonzero((level[:-1] * level[1:] < 0) & wanted)
        return values[at] + (values[at + 1] - values[at]) * level[at] / (level[at] - level[at + 1])

    gains_db = np.abs(where_zero(np.sin(phase), gain_db, np.cos(phase[1:]) < 0))
    phases_deg = np.abs(np.degrees(where_zero(gain_db, phase)) % 360 - 180)
    crossovers_hz = np.exp(where_zero(gain_db, np.log(FREQUENCIES_RADPS))) / (2 * np.pi)
    phase_deg, crossover_hz = min(zip(phases_deg, crossovers_hz, strict=True), default=(180.0, 0.0))
    return Margin(loop, sign * float(gains_db.min(initial=MAX_DB)), sign * float(phase_deg), float(crossover_hz))
