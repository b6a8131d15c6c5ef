"""Learns a twin from normal rows."""

from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from selfright.core.parallel import thread_map
from selfright.plant import twin as tw
from selfright.plant.learning.equations import Equation, Equations
from selfright.plant.learning.features import features_of
from selfright.plant.twin import rounding
from selfright.plant.twin.control_limits import SPANS, Spread, averaged, known_mean, or_zero
from selfright.plant.twin.regression import FACTORS, TERMS
from selfright.plant.twin.replay import telling_lengths

FINEST_NOISE = 3e-4  # of a tag's range: no instrument is trusted further
DRIVING = 0.6  # the least correlation of a switch with what it is taken to drive
SWITCH_LIMITS = (np.inf, 0.55, 0.25, 0.12)  # for each span: a switch may be a row or two early or late
PAIRED = ("terms", "weights", "noise_terms", "noise_weights")  # fields of the twin with one entry for each equation


class Scales(NamedTuple):
    low: np.ndarray
    width: np.ndarray
    switch: np.ndarray
    moving: np.ndarray  # is not constant
    step: np.ndarray  # its resolution, scaled
    rest: np.ndarray


@threadpool_limits.wrap(1, "blas")  # the tags fill the cores, and its threads would only get in their way
def learn_twin(values: np.ndarray, gaps: np.ndarray, false_alarms: float) -> tw.Twin:
    """`values` is (rows, tags) at an even pace, and `gaps` marks the rows that do not follow the one before."""
    scaled = np.array(values.T, order="C")
    scales, echo_rows = Scales(*map(np.array, zip(*map(_scale, scaled), strict=True))), telling_lengths(scaled)
    scaled -= scales.low[:, None]
    scaled /= scales.width[:, None]
    chance = false_alarms / (2 * len(SPANS) * (tw.SIGNALS * np.count_nonzero(scales.moving) + 1))
    still = [_longest_still(column, rest, chance) for column, rest in zip(scaled, scales.rest, strict=True)]
    learner = _TagLearner(*features_of(scaled, gaps), scales)
    del scaled

    def learn_tag(tag: int) -> tuple[dict[str, Any], Spread, np.ndarray]:
        learned, signals = learner.learn(tag)
        return learned, Spread.of(signals, chance), np.minimum(signals[tw.SCATTER], tw.LARGEST_SURPRISE) ** 2

    each, spreads = [], []
    squares = np.zeros(len(learner.now[0]))
    for learned, own_spread, surprise in thread_map(learn_tag, range(len(scales.low))):
        each.append(learned)
        spreads.append(own_spread)
        squares += or_zero(surprise)
    fields = {name: np.stack([one[name] for one in each], axis=int(name in PAIRED)) for name in each[0]}
    spread = Spread.joined(spreads, Spread.of(squares[None] / len(each), chance))
    step_errors = scales.step / fields["noise_weights"][..., 0]
    return tw.Twin(
        low=scales.low,
        width=scales.width,
        decimals=rounding.decimals(values[:: max(1, len(values) // 2000)]).max(axis=0),
        switch=scales.switch,
        centres=spread.centre,
        limits=_limits(spread, np.stack([*step_errors, scales.step, step_errors[1]]), scales.switch),
        settling=np.array(2 / len(values)),
        rest=scales.rest,
        longest_still=np.where(scales.switch, np.inf, np.array(still).T),
        echo_rows=echo_rows,
        **fields,
    )


def _scale(column: np.ndarray) -> tuple[float, float, bool, bool, float, float]:
    """One tag's part of `Scales`."""
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    low, high, switch = distinct[0], distinct[-1], len(distinct) <= 2
    width = high - low if high > low else max(0.1 * abs(low), 1e-3 + (low == 0))
    step = 0 if switch else np.diff(distinct).min()
    return low, width, switch, high > low, step / width, (distinct[np.argmax(counts)] - low) / width


class _TagLearner:
    def __init__(self, features: np.ndarray, upset: np.ndarray, scales: Scales) -> None:
        self._equations, self._upset, self._scales = Equations(features, scales.switch), upset, scales
        self.now, self._last = features[1 : 1 + 2 * len(upset)].reshape(2, *upset.shape)

    def learn(self, tag: int) -> tuple[dict[str, Any], np.ndarray]:
        """Its part of the twin's fields, and its four signals in each row."""
        tags, switch = len(self.now), self._scales.switch
        pair = [self._equations.find(equation, tag) for equation in (tw.FORECAST, tw.RELATION)]
        floor = max(FINEST_NOISE, 0.3 * self._scales.step[tag])
        involved = tw.tag_of(np.array([index for found in pair for term in found.terms for index in term]), tags)
        switches = [other for other in sorted(set(involved.tolist()) - {-1, tag}) if switch[other]]
        causes = np.array([0, *(1 + part * tags + other for other in switches for part in range(3))])
        doings = [(self._upset[other], self.now[other] > 0.5, self.now[other] <= 0.5) for other in switches]
        activity = np.array([np.ones(len(self.now[tag])), *(doing for three in doings for doing in three)])
        terms, weights = np.zeros((2, TERMS, FACTORS), np.int32), np.zeros((2, TERMS))
        noise_terms, noise_weights = np.zeros((2, tw.NOISE_TERMS), np.int32), np.zeros((2, tw.NOISE_TERMS))
        signals = np.empty((tw.SIGNALS, activity.shape[1]))
        for equation, found in enumerate(pair):
            for place, term in enumerate(found.terms):
                terms[equation, place, : len(term)] = term
            weights[equation, : len(found.weights)] = found.weights
            chosen, sizes = ([0], np.full(1, 0.5)) if switch[tag] else _noise(found.errors, activity, floor)
            noise_terms[equation, : len(chosen)], noise_weights[equation, : len(chosen)] = causes[chosen], sizes
            signals[equation] = tw.beyond(found.errors, 0.5 * switch[tag]) / np.dot(sizes, activity[chosen])
        signals[tw.LEVEL] = self.now[tag]
        signals[tw.SCATTER] = tw.scatter(signals[tw.RELATION], averaged(or_zero(signals[tw.RELATION]), tw.SCATTER_SPAN))
        learned: dict[str, Any] = dict(zip(PAIRED, (terms, weights, noise_terms, noise_weights), strict=True))
        learned |= _free_running(
            pair, floor, [tw.feature(when, tag, tags) for when in (tw.LAST, tw.BEFORE, tw.AVERAGE)]
        )
        change = self.now[tag] - self._last[tag]
        store = bool(not switch[tag] and learned["memory"] > 0.9 and not (np.abs(change) >= 0.5).any())
        driving = _drivers(change if store else self.now[tag], self.now, [] if switch[tag] else switches)
        return learned | driving | {"store": store}, signals


def _free_running(pair: list[Equation], floor: float, own: list[int]) -> dict[str, Any]:
    """How a tag's twin runs. `own` are the features of its past."""
    spread = [max(np.sqrt(known_mean(found.errors**2)), floor) for found in pair]
    best = int(spread[tw.RELATION] < 0.4 * spread[tw.FORECAST])
    terms, weights, errors = pair[best]
    wander = max(averaged(or_zero(errors), span).var() * (2 * span - 1) for span in SPANS[2:])
    pull = sum(weight for weight, term in zip(weights, terms, strict=True) if len(term) == 1 and term[0] in own)
    gain = np.clip(0.05 * np.sqrt(wander) / spread[best], 1 / 128, 1 / 4)
    return {"runs_on": np.int32(best), "wander": wander, "gain": gain, "memory": np.clip(1.0 + pull, 0, 1)}


def _noise(errors: np.ndarray, activity: np.ndarray, floor: float) -> tuple[list[int], np.ndarray]:
    """The usual size of an error, as a sum over what the switches are doing: a pump's start is no surprise."""
    known = ~np.isnan(errors)
    if not known.any():
        return [0], np.ones(1)
    size = 1.25 * np.abs(errors[known])  # a normal variable's deviation is 1.25 times its mean size
    chosen, weights = [0], np.array([size.mean()])
    if len(activity) > 1 and size.any():
        values = activity.compress(known, axis=1)
        gram, cross = values @ values.T + 1e-6 * np.eye(len(values)), values @ size
        shares = _not_negative(gram, cross) * np.sqrt(np.diag(gram))
        chosen += [1 + index for index in np.argsort(-shares[1:])[: tw.NOISE_TERMS - 1] if shares[1 + index] > 0]
        weights = _not_negative(gram[np.ix_(chosen, chosen)], cross[chosen])
    weights[0] = max(weights[0], 0.3 * size.mean(), floor)
    return chosen, weights


def _not_negative(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls  # slow to import, and only a plant with switches needs it

    root = np.linalg.cholesky(gram)
    return nnls(root.T, np.linalg.solve(root, cross))[0]


def _longest_still(values: np.ndarray, rest: float, chance: float) -> list[float]:
    """A tag that often stands still for long cannot be called frozen, so that test is off for it."""
    values = values[~np.isnan(values)]  # the guard too counts on through missing samples
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths, resting = np.diff(starts, append=len(values)), values[starts] == rest
    stretch = max(2.0, np.log(chance) / -np.log(len(starts) + 1))  # if the lengths have a geometric tail
    longest = [lengths[~resting].max(initial=0), lengths.max()]
    return [1.5 * stretch * length + 3 if len(starts) > max(30, 3 * length) else np.inf for length in longest]


def _drivers(moved: np.ndarray, now: np.ndarray, switches: list[int]) -> dict[str, np.ndarray]:
    """Those of the switches that account for much of what a tag does, and which way they move it."""
    known, found = ~np.isnan(moved), []
    for switch in switches:
        on = now[switch, known] > 0.5
        if 6 <= np.count_nonzero(np.diff(on)) < on.sum() / 2 and moved[known].std() > 0:
            found.append((switch, np.corrcoef(on, moved[known])[0, 1]))
    strong = sorted((pair for pair in found if abs(pair[1]) > DRIVING), key=lambda pair: -abs(pair[1]))
    drivers, (effects, showing) = np.zeros(tw.DRIVERS, np.int32), np.zeros((2, tw.DRIVERS))
    for place, (driver, effect) in enumerate(strong[: tw.DRIVERS]):
        on = now[driver] > 0.5
        drivers[place], effects[place] = driver, np.sign(effect)
        showing[place] = np.clip(2 / 3 * on.sum() / np.count_nonzero(np.diff(on)), 2, 16)
    return {"drivers": drivers, "effects": effects, "showing_rows": showing}


def _limits(spread: Spread, steps: np.ndarray, switch: np.ndarray) -> np.ndarray:
    """`steps` is (kinds, tags): what one step of a tag's resolution makes of each signal."""
    spans, kinds = np.array(SPANS)[:, None], np.arange(len(spread.centre)) // len(switch)
    bounds = spread.limits + np.r_[steps.ravel(), 0] / spans
    # Errors that were all but zero earn no finer limit than the noise that is always allowed for.
    faint = np.isin(kinds, (tw.FORECAST, tw.RELATION, tw.SCATTER)) & (spread.deviation < 0.5)
    switched = np.r_[np.tile(switch, tw.SIGNALS), False] & (kinds != tw.LEVEL)
    least = np.where(switched, np.array(SWITCH_LIMITS)[:, None], faint * (0.5 + 4 / spans))
    bounds = np.maximum(bounds + 5 * FINEST_NOISE, least)
    bounds[..., switched & (kinds == tw.SCATTER)] = np.inf
    bounds[1, :, -1] = np.maximum(bounds[1, :, -1], 0.2)
    bounds[0, :, kinds >= tw.SCATTER] = np.inf  # a calm tag is no fault, until it is frozen
    bounds[..., ~spread.seen] = np.inf
    return bounds
