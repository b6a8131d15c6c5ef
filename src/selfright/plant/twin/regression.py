"""Sparse least squares: a few terms, each a product of features, that explain one target."""

from itertools import combinations_with_replacement, pairwise

import numpy as np

TERMS = 16  # the constant included
FACTORS = 3
FOLDS = 5
EVIDENCE = 13.0  # the squared t statistic that a linear term must reach; the best of 200 useless ones reaches 10
MIN_GAIN = 0.004  # of the remaining variance: below it a term is real but not worth having
PRODUCT_PRICE = 4.0  # products extrapolate badly, so they must earn this many times more
RIDGE = 1e-7  # on features that span 0 to 1: no relation rests on differences under 0.03% of a range
PIECE_ROWS = 4096  # few enough to stay in the processor's cache
Term = tuple[int, ...]  # indices of features, the first of which is the constant


def select(gram: np.ndarray, cross: np.ndarray, variance: float, needed: np.ndarray) -> list[int]:
    """Forward selection, then backward pruning, from covariances. `needed` is each candidate's least gain."""
    left, cross_left, unexplained = np.diag(gram) + RIDGE, cross.copy(), variance
    basis = np.zeros((TERMS - 1, len(cross)))
    chosen: list[int] = []
    for k in range(TERMS - 1):
        worth = cross_left**2 / np.maximum(left, RIDGE) / needed
        worth[chosen] = 0
        best = int(np.argmax(worth))
        if worth[best] <= unexplained + RIDGE:
            break
        length = np.sqrt(max(left[best], RIDGE))
        basis[k] = (gram[best] - basis[:k, best] @ basis[:k]) / length
        share = cross_left[best] / length
        cross_left -= share * basis[k]
        left -= basis[k] ** 2
        unexplained = max(unexplained - share**2, 0)
        chosen.append(best)
    while chosen:
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)] + RIDGE * np.eye(len(chosen)))
        weights = inverse @ cross[chosen]
        worth = weights**2 / np.diag(inverse) / needed[chosen]
        if worth.min() > max(variance - weights @ cross[chosen], 0) + RIDGE:
            break
        del chosen[int(np.argmin(worth))]
    return chosen


def min_gain(rows: float) -> float:
    return max(EVIDENCE / rows, MIN_GAIN)


def columns(features: list[np.ndarray], terms: list[Term]) -> np.ndarray:
    """(terms, rows)."""
    values = np.empty((len(terms), len(features[0])))
    for row, term in zip(values, terms, strict=True):
        np.multiply(features[term[0]], features[term[1]] if term[1:] else 1.0, out=row)
        for index in term[2:]:
            row *= features[index]
    return values


def smoothed(values: np.ndarray, width: int) -> np.ndarray:
    """Means over `width` rows, along the last axis."""
    if width == 1:
        return values
    count = values.shape[-1] // width
    return values[..., : count * width].reshape(*values.shape[:-1], count, width) @ np.full(width, 1 / width)


def _covariances(features: list[np.ndarray], terms: list[Term], width: int) -> np.ndarray:
    """Of the terms' means over `width` rows."""
    products = np.zeros((1 + len(terms), 1 + len(terms)))
    for start in range(0, len(features[0]), PIECE_ROWS):
        piece = [feature[start : start + PIECE_ROWS] for feature in features]
        values = smoothed(columns(piece, [(0,), *terms]), width)
        products += values @ values.T
    means = products[0, 1:] / products[0, 0]
    return products[1:, 1:] / products[0, 0] - np.outer(means, means)


def with_products(
    features: list[np.ndarray], target: np.ndarray, terms: list[Term], spare: list[int], own: int, width: int
) -> list[Term]:
    """Chooses again, among the terms, some spare features, and products of what was chosen and the target's past."""
    rows = len(target) // width
    if rows * MIN_GAIN * 4 < EVIDENCE:
        return terms  # too few rows to tell a curve from chance
    for size in range(2, FACTORS + 1):
        pool = list(dict.fromkeys([own, *(index for term in terms for index in term)]))[:9]
        grown = [tuple(sorted((*term, index))) for term in terms[:6] if len(term) == 2 for index in pool[:6]]
        products = [tuple(sorted(pair)) for pair in combinations_with_replacement(pool, 2)] if size == 2 else grown
        if not products:
            break
        candidates = list(dict.fromkeys([*terms, *((index,) for index in pool + spare), *products]))
        covariances = _covariances([*features, target], [*candidates, (len(features),)], width)
        needed = min_gain(rows) * np.array([PRODUCT_PRICE if len(term) > 1 else 1 for term in candidates])
        chosen = select(covariances[:-1, :-1], covariances[-1, :-1], covariances[-1, -1], needed)
        terms = [candidates[index] for index in chosen]
    return terms


def fit(values: np.ndarray, target: np.ndarray, width: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The weights of `values`, whose first row is the constant, and each row's error when its stretch is left out."""
    edges = np.linspace(0, len(target), FOLDS + 1).astype(int)
    stretches = [slice(*edge) for edge in pairwise(edges)]
    parts = [(smoothed(values[:, rows], width), smoothed(target[rows], width)) for rows in stretches]
    grams, crosses = np.array([x @ x.T for x, _ in parts]), np.array([x @ y for x, y in parts])
    ridge = RIDGE * len(target) / width * np.diag(np.arange(len(values)) > 0)
    gram, cross = grams.sum(axis=0) + ridge, crosses.sum(axis=0)
    without = np.linalg.solve(gram - grams, (cross - crosses)[..., None])[..., 0]
    errors = [target[rows] - weights @ values[:, rows] for rows, weights in zip(stretches, without, strict=True)]
    return np.linalg.solve(gram, cross), np.concatenate(errors)
