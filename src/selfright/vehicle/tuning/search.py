"""The smallest change that is safe with margin.

The cost is nearly a sum over loops, and a good answer leaves most parameters alone. So the search starts from a
setting that works, tries many moves of one parameter in a batch, and then takes as many of the good ones as agree.
"""

import re
from collections.abc import Collection

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.tuning.fitness import PENALTY, Fitness
from selfright.vehicle.tuning.judging import try_out
from selfright.vehicle.tuning.rig import Rig

_ROUNDS = 8
_WORTH_A_ROUND = 0.02  # of the cost
_SHARES_BACK = np.array([1, 0.6, 0.3, 0.12, 0.04])  # of the way to the value in force
_STEPS = np.array([-1.2, -0.4, 0.4, 1.2])  # logarithms of the factors tried while margin is lacking
_INNER = re.compile(r"(ATC_RAT_(RLL|PIT)|MC_(ROLL|PITCH)RATE)_[PID]|ATC_STR_RAT_(P|I|D|FF)")
_OUTER = re.compile(r"ATC_ANG_(RLL|PIT)_P|MC_(ROLL|PITCH)_P|PSC_(VEL|POS)XY_[PI]|MPC_XY_(P|VEL_[PI]_ACC)|ATC_STR_ANG_P")
_GAIN = re.compile(r".*_([PID](_ACC)?|FF)")
_FILTER = re.compile(r".*_(FLT[TED]|FILTER|CUTOFF)")
_FILTERS_AT_FAULT = 0.5  # a shortfall that no scaling of the gains removes
_EASED = 0.6  # a judgement: what is left of a mission's pace, once the vehicle has rocked at it
# In each one's own unit: 3 m/s, at which no mission drags, and 1 m/s2 or the least that PX4 documents.
EASIEST = {"WPNAV_SPEED": 300, "WPNAV_ACCEL": 100, "MPC_XY_CRUISE": 3, "MPC_ACC_HOR": 2}
_WHOLE_FROM = 100  # a parameter whose range reaches this may be an integer in the firmware


def search(fitness: Fitness) -> Array:
    """The best row that was found. It has not been flown."""
    return _descend(fitness, _foothold(fitness))


def repaired(fitness: Fitness) -> dict[str, float] | None:
    """The changes that the search finds, or failing that bolder ones, once the twin has flown them safely."""
    rig = fitness.rig
    if not fitness.names:
        return {} if try_out(rig, rig.gains(fitness.setting)).verdict == "safe" else None
    foothold = _foothold(fitness)
    best = _descend(fitness, foothold)
    for row in (best, _written(fitness, _between(fitness, best, foothold, 0.5)), foothold, fitness.reference):
        setting = fitness.settings(row)[0]
        if (rig.proven and np.array_equal(setting, rig.reference)) or try_out(
            rig, rig.gains(setting)
        ).verdict == "safe":
            return {fitness.names[index]: float(row[index]) for index in np.flatnonzero(row != fitness.start)}
    return None


def eased(rig: Rig, setting: Array, free: Collection[str] | None) -> dict[str, float]:
    """A slower mission. Margins say nothing of corners that ask more than the motors can give."""
    present = dict(zip(rig.names, setting, strict=True))
    return {
        name: max(float(f"{_EASED * present[name]:.2g}"), least)
        for name, least in EASIEST.items()
        if present.get(name, 0) > least and (free is None or name in free)
    }


def _between(fitness: Fitness, one: Array, other: Array, share: Array) -> Array:
    near, far = np.arcsinh(one / fitness.unit), np.arcsinh(other / fitness.unit)
    return np.where((share == 1) | (one == other), other, np.sinh(near + share * (far - near)) * fitness.unit)


def _written(fitness: Fitness, rows: Array) -> Array:
    """New values as a person would write them: in range, and to three digits."""
    inside = np.clip(rows, *fitness.allowed.T)
    scale = 10 ** (2 - np.floor(np.log10(np.maximum(np.abs(inside), 1e-4))))
    scale = np.where((fitness.allowed[:, 1] >= _WHOLE_FROM) & (np.abs(inside) >= 5), np.minimum(scale, 1), scale)
    return np.where((rows == fitness.start) | (rows == fitness.reference), rows, np.round(inside * scale) / scale)


def _matching(fitness: Fitness, pattern: re.Pattern[str]) -> Array:
    return np.array([bool(pattern.fullmatch(name)) for name in fitness.names])


def _foothold(fitness: Fitness) -> Array:
    """The reference, with its gains scaled to the vehicle if they do not suit it."""
    # A filter's default says nothing of how much this vehicle vibrates, so its own is kept if that will do.
    own = (
        fitness.reference
        if fitness.rig.proven
        else np.where(_matching(fitness, _FILTER), fitness.start, fitness.reference)
    )
    if not fitness.shortfall(own)[0]:
        return own
    inner, outer = _matching(fitness, _INNER), _matching(fitness, _OUTER)
    factors = [
        np.where(inner, a, 1) * np.where(outer, b, 1) for a in 2 ** np.arange(-3, 3.1, 0.5) for b in (1, 0.7, 0.5)
    ]
    rows = _written(fitness, own * np.array(factors))
    shortfalls = fitness.shortfall(rows)
    if shortfalls.min() > _FILTERS_AT_FAULT and np.any(own != fitness.reference):
        rows = np.vstack([rows, _written(fitness, fitness.reference * np.array(factors))])
        shortfalls = np.r_[shortfalls, fitness.shortfall(rows[len(shortfalls) :])]
    return rows[np.argmin(fitness.distances(rows).sum(axis=1) + PENALTY * shortfalls)]


def _descend(fitness: Fitness, row: Array) -> Array:
    cost, unchanged = fitness(np.stack([row, fitness.start]))
    if not unchanged:
        return fitness.start
    gains = _matching(fitness, _GAIN)
    for _ in range(_ROUNDS):
        lacking = cost > fitness.distances(row).sum() + 1e-4 * PENALTY
        moves: Array = _between(fitness, row, fitness.start, _SHARES_BACK[:, None])
        if lacking:
            scaled = np.sinh(np.arcsinh(row / fitness.unit) + _STEPS[:, None]) * fitness.unit
            moves = np.vstack([moves, np.where((gains & (row != 0)) | (row != fitness.start), scaled, row)])
        moves = np.where(moves == row, row, _written(fitness, moves))
        tried, which = np.nonzero(moves != row)
        rows = np.tile(row, (len(which), 1))
        rows[np.arange(len(which)), which] = moves[tried, which]
        costs = np.full(moves.shape, np.inf)
        costs[tried, which] = fitness(rows) if len(rows) else 0
        good = [index for index in np.argsort(costs.min(axis=0)) if costs[:, index].min() < cost]
        if not good:
            break
        before = cost
        row, cost = _take(fitness, row, cost, good, moves[costs.argmin(axis=0), np.arange(len(row))])
        if before - cost < _WORTH_A_ROUND * cost:
            break
    return row


def _take(fitness: Fitness, row: Array, cost: float, order: list[int], values: Array) -> tuple[Array, float]:
    """Makes those moves in turn, skipping each that the earlier ones have spoiled."""
    while order:
        rows = np.tile(row, (len(order), 1))
        rows[:, order] = np.where(np.tri(len(order), dtype=bool), values[order], row[order])
        costs = fitness(rows)
        taken = int(np.argmin(np.append(np.diff(costs, prepend=cost) < 0, False)))
        if taken:
            row, cost = rows[taken - 1], costs[taken - 1]
        order = order[taken + 1 :]
    return row, cost
