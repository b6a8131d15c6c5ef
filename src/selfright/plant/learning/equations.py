"""Finds the two equations of each tag."""

from typing import NamedTuple

import numpy as np

from selfright.core.inputs.table import BLOCK_CELLS
from selfright.plant import twin as tw
from selfright.plant.learning.training_set import MIN_ROWS
from selfright.plant.twin import regression
from selfright.plant.twin.control_limits import known_mean
from selfright.plant.twin.regression import Term

SMOOTHING = 8  # rows
WELL_FILLED = 0.9  # the share of rows in which a feature must be known, to be used


class Equation(NamedTuple):
    terms: list[Term]  # the constant first
    weights: np.ndarray
    errors: np.ndarray  # on rows that the weights were not fitted to


class Equations:
    def __init__(self, features: np.ndarray, switch: np.ndarray) -> None:
        self.features, self.switch, self.tags = features, switch, len(switch)
        self.known = ~np.isnan(features)
        filled = np.count_nonzero(self.known, axis=1) > WELL_FILLED * features.shape[1]
        self.gram = _covariances(features, self.known[filled].all(axis=0))
        self.allowed = (np.diag(self.gram) > 0) & filled

    def find(self, equation: int, tag: int) -> Equation:
        now, own = tw.feature(tw.NOW, tag, self.tags), tw.feature(tw.LAST, tag, self.tags)
        usable = self.known[now] & self.known[own]
        allowed = self.allowed.copy()
        allowed[now] = False
        if equation == tw.FORECAST:  # without its own speed, or it would carry on with whatever a fault began
            allowed[1 : 1 + self.tags] &= self.switch
            allowed[[tw.feature(when, tag, self.tags) for when in (tw.BEFORE, tw.AVERAGE)]] = False
        if np.count_nonzero(usable) < MIN_ROWS // 2 or not self.gram[now, now] > 0:
            return Equation([(0,)], np.zeros(1), np.where(usable, self.features[now] - self.features[own], np.nan))
        cross = self.gram[now] - self.gram[own]
        needed = np.where(allowed, regression.min_gain(usable.sum()), np.inf)
        linear = regression.select(self.gram, cross, cross[now] - cross[own], needed)
        # The same tags at other moments: with products in play, one of them may serve better.
        others = dict.fromkeys(int(tw.tag_of(index, self.tags)) for index in linear[:4])
        spare = [i for other in others for when in range(4) if allowed[i := tw.feature(when, other, self.tags)]]
        used = sorted({0, own, *linear, *spare})
        usable &= self.known[used].all(axis=0)
        if np.count_nonzero(usable) < MIN_ROWS // 2:
            used, linear, spare, usable = [0, own], [], [], self.known[now] & self.known[own]
        local = [self.features[index] if usable.all() else self.features[index][usable] for index in used]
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


def _covariances(features: np.ndarray, complete: np.ndarray) -> np.ndarray:
    """Over the complete rows, if there are enough of those. A missing value counts as its feature's mean."""
    if complete.sum() < max(MIN_ROWS, 0.05 * len(complete)):
        complete = np.ones_like(complete)
    means, size = np.array([known_mean(feature) for feature in features]), max(1024, BLOCK_CELLS // len(features))
    products, sums = np.zeros((len(features), len(features))), np.zeros(len(features))
    for start in range(0, len(complete), size):
        centred = features[:, start : start + size].compress(complete[start : start + size], axis=1) - means[:, None]
        centred[np.isnan(centred)] = 0
        products += centred @ centred.T
        sums += centred.sum(axis=1)
    products -= np.outer(sums, sums / complete.sum())
    return products / complete.sum()
