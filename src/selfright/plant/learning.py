"""Learns a twin from normal rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

from selfright.plant import regression, rounding
from selfright.plant import twin as tw
from selfright.plant.echoes import telling_lengths
from selfright.plant.limits import SPANS, averaged, limits
from selfright.plant.regression import FACTORS, TERMS, Term

FEWEST_ROWS = 50
FINEST_NOISE = 3e-4  # of a tag's range: no instrument is trusted further
DRIVING = 0.6  # the least correlation of a switch with what it is taken to drive
SWITCH_LIMITS = np.array(
    [[np.inf], [0.55], [0.25], [0.12]]
)  # for each span: a switch may be a row or two early or late
SMOOTHING = 8  # rows


class Equation(NamedTuple):
    terms: list[Term]  # the constant first
    weights: np.ndarray
    errors: np.ndarray  # on rows that the weights were not fitted to


def _features(scaled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(features, rows), as the guard forms them. NaN where one is not known."""
    rows, tags = scaled.shape
    features = np.full((1 + 4 * tags, rows), np.nan)
    features[0] = 1
    now, last, before, average = features[1:].reshape(4, tags, rows)
    now[:] = scaled.T
    last[:, 1:] = now[:, :-1]
    last[:, gaps] = np.nan
    before[:, 1:] = last[:, :-1]
    before[:, gaps] = np.nan
    mean = np.full(tags, np.nan)
    for row in range(rows):
        value = last[:, row]
        average[:, row] = mean = np.where(np.isnan(mean), value, mean + tw.AVERAGE_GAIN * (value - mean))
    average[:, np.arange(rows) - np.maximum.accumulate(np.arange(rows) * gaps) < tw.WARM_ROWS] = np.nan
    return features


class _Equations:
    """Finds the two equations of each tag."""

    def __init__(self, features: np.ndarray, switch: np.ndarray) -> None:
        self.features, self.switch, self.tags = features, switch, len(switch)
        self.known = ~np.isnan(features)
        self.patchy = ~self.known.all(axis=1)
        centred = np.where(self.known, features - np.nan_to_num(_mean(features))[:, None], 0)
        self.gram = centred @ centred.T / features.shape[1]
        if self.patchy.any():
            self.gram = _common_rows_gram(centred, self.known)

    def find(self, equation: int, tag: int) -> Equation:
        now, own = tw.feature(tw.NOW, tag, self.tags), tw.feature(tw.LAST, tag, self.tags)
        usable = self.known[now] & self.known[own]
        allowed = (np.diag(self.gram) > 0) & (self.known.mean(axis=1) > 0.9)
        allowed[now] = False
        if equation == tw.FORECAST:  # without its own speed, or it would carry on with whatever a fault began
            allowed[1 : 1 + self.tags] &= self.switch
            allowed[[tw.feature(when, tag, self.tags) for when in (tw.BEFORE, tw.AVERAGE)]] = False
        if usable.sum() < FEWEST_ROWS // 2 or not self.gram[now, now] > 0:
            return Equation([(0,)], np.zeros(1), np.where(usable, self.features[now] - self.features[own], np.nan))
        cross = self.gram[now] - self.gram[own]
        needed = np.where(allowed, regression.least_gain(usable.sum()), np.inf)
        linear = regression.select(self.gram, cross, cross[now] - cross[own], needed)
        # The same tags at other moments: with products in play, one of them may serve better.
        others = dict.fromkeys(int(tw.tag_of(index, self.tags)) for index in linear[:4])
        spare = [i for other in others for when in range(4) if allowed[i := tw.feature(when, other, self.tags)]]
        used = sorted({0, own, *linear, *spare})
        usable &= self.known[used].all(axis=0)
        if usable.sum() < FEWEST_ROWS // 2:
            used, linear, spare, usable = [0, own], [], [], self.known[now] & self.known[own]
        local = self.features[used] if usable.all() else self.features[used][:, usable]
        target = (self.features[now] - self.features[own])[usable]
        terms: list[Term] = [(used.index(index),) for index in linear]
        for width in (1, SMOOTHING):
            terms = regression.with_products(local, target, terms, list(map(used.index, spare)), used.index(own), width)
            weights, errors = regression.fit(regression.columns(local, [(0,), *terms]), target, width)
            # Errors that undo each other are a meter's noise on a store, such as a tank. Its equation is fitted again
            # over several rows, where that noise cancels and what would make a free twin drift does not.
            if equation == tw.RELATION or errors[1:] @ errors[:-1] > -0.2 * (errors @ errors) or len(errors) < 2000:
                break
        everywhere = np.full(len(usable), np.nan)
        everywhere[usable] = errors
        return Equation([tuple(used[index] for index in term) for term in [(0,), *terms]], weights, everywhere)


def _mean(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=-1) / np.maximum((~np.isnan(values)).sum(axis=-1), 1)


def _common_rows_gram(centred: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Covariances over the rows where all well-filled features are known, if there are enough of those."""
    complete = known[known.mean(axis=1) > 0.9].all(axis=0)
    if complete.sum() >= max(FEWEST_ROWS, 0.05 * len(complete)):
        centred = centred[:, complete]
        centred -= centred.mean(axis=1, keepdims=True)
    return centred @ centred.T / centred.shape[1]


def _noise(errors: np.ndarray, activity: np.ndarray, causes: list[int], floor: float) -> tuple[list[int], np.ndarray]:
    """The usual size of an error, as a sum over what the switches are doing: a pump's start is no surprise."""
    known = ~np.isnan(errors)
    if not known.any():
        return [0], np.ones(1)
    size = 1.25 * np.abs(errors[known])  # a normal variable's deviation is 1.25 times its mean size
    chosen, weights = [0], np.array([size.mean()])
    if causes and size.any():
        values = activity[[0, *causes]][:, known]
        gram, cross = values @ values.T + 1e-6 * np.eye(len(values)), values @ size
        root = np.linalg.cholesky(gram)
        shares = nnls(root.T, np.linalg.solve(root, cross))[0] * np.sqrt(np.diag(gram))
        best = [0, *(1 + index for index in np.argsort(-shares[1:])[: tw.NOISE_TERMS - 1] if shares[1 + index] > 0)]
        root = np.linalg.cholesky(gram[np.ix_(best, best)])
        chosen, weights = [[0, *causes][index] for index in best], nnls(root.T, np.linalg.solve(root, cross[best]))[0]
    weights[0] = max(weights[0], 0.3 * size.mean(), floor)
    return chosen, weights


def _longest_still(values: np.ndarray, rest: float, chance: float) -> list[float]:
    """A tag that often stands still for long cannot be called frozen, so that test is off for it."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths, resting = np.diff(starts, append=len(values)), values[starts] == rest
    stretch = max(2.0, np.log(chance) / -np.log(len(starts) + 1))  # if the lengths have a geometric tail
    longest = [lengths[~resting].max(initial=0), lengths.max()]
    return [1.5 * stretch * length + 3 if len(starts) > max(30, 3 * length) else np.inf for length in longest]


def _drivers(moved: np.ndarray, now: np.ndarray, switches: list[int]) -> list[tuple[int, float]]:
    """Those of the switches that account for much of what a tag does, and which way they move it."""
    known, found = ~np.isnan(moved), []
    for switch in switches:
        on = now[switch, known] > 0.5
        if 6 <= np.count_nonzero(np.diff(on)) < on.sum() / 2 and moved[known].std() > 0:
            found.append((switch, np.corrcoef(on, moved[known])[0, 1]))
    return sorted((pair for pair in found if abs(pair[1]) > DRIVING), key=lambda pair: -abs(pair[1]))[: tw.DRIVERS]


def learn_twin(values: np.ndarray, gaps: np.ndarray, false_alarms: float) -> tw.Twin:
    """`values` is (rows, tags) at an even pace, and `gaps` marks the rows that do not follow the one before."""
    tags = values.shape[1]
    levels = [np.unique(column[~np.isnan(column)], return_counts=True) for column in values.T]
    low, high = (np.array([distinct[end] for distinct, _ in levels]) for end in (0, -1))
    width = np.where(high > low, high - low, np.maximum(0.1 * np.abs(low), 1e-3 + (low == 0)))
    switch = np.array([len(distinct) <= 2 for distinct, _ in levels])
    step = np.array([np.diff(distinct).min() if len(distinct) > 2 else 0 for distinct, _ in levels]) / width
    rest = (np.array([distinct[np.argmax(counts)] for distinct, counts in levels]) - low) / width
    scaled = (values - low) / width
    features = _features(scaled, gaps)
    now, last = features[1 : 1 + 2 * tags].reshape(2, tags, -1)
    upset = lfilter([1], [1, -tw.SETTLING], np.nan_to_num(np.abs(now - last)))
    activity = np.concatenate([features[:1], upset, now > 0.5, now <= 0.5])
    whole = ~np.isnan(features[1 + 2 * tags : 1 + 3 * tags]).all(axis=0)  # not just after a gap
    features, activity = features[:, whole], activity[:, whole]
    now, last = features[1 : 1 + 2 * tags].reshape(2, tags, -1)
    store = np.zeros(tags, bool)
    equations = _Equations(features, switch)
    chance = false_alarms / (2 * len(SPANS) * (tw.SIGNALS * np.count_nonzero(high > low) + 1))

    terms, weights = np.zeros((2, tags, TERMS, FACTORS), np.int32), np.zeros((2, tags, TERMS))
    noise_terms, noise_weights = np.zeros((2, tags, tw.NOISE_TERMS), np.int32), np.zeros((2, tags, tw.NOISE_TERMS))
    drivers, (effects, showing) = np.zeros((tags, tw.DRIVERS), np.int32), np.zeros((2, tags, tw.DRIVERS))
    signals = np.zeros((tw.SIGNALS, tags, features.shape[1]))
    runs_on, (gain, memory, wander) = np.zeros(tags, np.int32), np.zeros((3, tags))
    for tag in range(tags):
        pair = [equations.find(equation, tag) for equation in (tw.FORECAST, tw.RELATION)]
        floor = max(FINEST_NOISE, 0.3 * step[tag])
        involved = tw.tag_of(np.array([index for found in pair for term in found.terms for index in term]), tags)
        moving = [other for other in np.unique(involved) if other not in (-1, tag) and switch[other]]
        causes = [1 + part * tags + other for other in moving for part in range(3)]
        for equation, found in enumerate(pair):
            for place, term in enumerate(found.terms):
                terms[equation, tag, place, : len(term)] = term
            weights[equation, tag, : len(found.weights)] = found.weights
            chosen, sizes = ([0], np.full(1, 0.5)) if switch[tag] else _noise(found.errors, activity, causes, floor)
            noise_terms[equation, tag, : len(chosen)], noise_weights[equation, tag, : len(chosen)] = chosen, sizes
            signals[equation, tag] = tw.beyond(found.errors, 0.5 * switch[tag]) / (sizes @ activity[chosen])
        spread = [max(np.sqrt(_mean(found.errors**2)), floor) for found in pair]
        runs_on[tag] = best = int(spread[tw.RELATION] < 0.4 * spread[tw.FORECAST])
        wander[tag] = max(averaged(np.nan_to_num(pair[best].errors), span).var() * (2 * span - 1) for span in SPANS[2:])
        gain[tag] = np.clip(0.05 * np.sqrt(wander[tag]) / spread[best], 1 / 128, 1 / 4)
        own = [tw.feature(when, tag, tags) for when in (tw.LAST, tw.BEFORE, tw.AVERAGE)]
        pull = sum(
            w for w, term in zip(pair[best].weights, pair[best].terms, strict=True) if len(term) == 1 and term[0] in own
        )
        memory[tag] = np.clip(1 + pull, 0, 1)
        store[tag] = not switch[tag] and memory[tag] > 0.9 and np.nanmax(np.abs(now[tag] - last[tag]), initial=0) < 0.5
        moved = now[tag] - last[tag] if store[tag] else now[tag]
        for place, (driver, effect) in enumerate([] if switch[tag] else _drivers(moved, now, moving)):
            drivers[tag, place], effects[tag, place] = driver, np.sign(effect)
            on = now[driver] > 0.5
            showing[tag, place] = np.clip(2 / 3 * on.sum() / np.count_nonzero(np.diff(on)), 2, 16)
    signals[tw.LEVEL] = features[1 : 1 + tags]
    bias = averaged(np.nan_to_num(signals[tw.RELATION]), tw.SCATTER_SPAN)
    signals[tw.SCATTER] = tw.scatter(signals[tw.RELATION], bias)
    together = _mean(np.minimum(signals[tw.SCATTER].T, tw.LARGEST_SURPRISE) ** 2)
    step_errors = step / noise_weights[..., 0]
    centres, bounds = _calibrate(
        np.concatenate([signals.reshape(tw.SIGNALS * tags, -1), [together]]),
        np.stack([*step_errors, step, step_errors[1]]),
        switch,
        chance,
    )
    still = [_longest_still(scaled[:, tag], rest[tag], chance) for tag in range(tags)]
    places = rounding.decimals(values[:: max(1, len(values) // 2000)]).max(axis=0)
    return tw.Twin(
        *(
            low,
            width,
            places,
            switch,
            store,
            terms,
            weights,
            noise_terms,
            noise_weights,
            centres,
            bounds,
            np.array(2 / len(values)),
            rest,
        ),
        *(
            np.where(switch, np.inf, np.array(still).T),
            telling_lengths(values),
            runs_on,
            gain,
            memory,
            wander,
            drivers,
            showing,
            effects,
        ),
    )


def _calibrate(
    signals: np.ndarray, steps: np.ndarray, switch: np.ndarray, chance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and limits. `steps` is (kinds, tags): what one step of a tag's resolution makes of each signal."""
    spans, kinds = np.array(SPANS)[:, None], np.repeat(np.arange(tw.SIGNALS + 1), steps.shape[1])[: len(signals)]
    centres = _mean(signals)
    centred = np.nan_to_num(signals - centres[:, None])
    bounds = limits(centred, chance) + np.r_[steps.ravel(), 0] / spans
    # Errors that were all but zero earn no finer limit than the noise that is always allowed for.
    faint = np.isin(kinds, (tw.FORECAST, tw.RELATION, tw.SCATTER)) & (centred.std(axis=1) < 0.5)
    switched = np.r_[np.tile(switch, tw.SIGNALS), False] & (kinds != tw.LEVEL)
    least = np.where(switched, SWITCH_LIMITS, faint * (0.5 + 4 / spans))
    bounds = np.maximum(bounds + 5 * FINEST_NOISE, least)
    bounds[..., switched & (kinds == tw.SCATTER)] = np.inf
    bounds[1, :, -1] = np.maximum(bounds[1, :, -1], 0.2)
    bounds[0, :, kinds >= tw.SCATTER] = np.inf  # a calm tag is no fault, until it is frozen
    bounds[..., np.isnan(signals).all(axis=1)] = np.inf
    return centres, bounds
