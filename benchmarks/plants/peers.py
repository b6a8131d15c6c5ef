"""The methods that ours is held against. Each learns from a table and returns a function from a table to alarms."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from selfright.core.inputs.table import Table

Alarms = Callable[[Table], np.ndarray]
Method = Callable[[Table], Alarms]
GECO_INPUTS = 3
RIDGE = 1e-9


def always(normal: Table) -> Alarms:
    return lambda table: np.ones(len(table), bool)


def ours(method: str, seed: int) -> Method:
    from selfright.plant.model import learn  # late, so that timing a peer does not import it

    def fit(normal: Table) -> Alarms:
        model = learn([normal], method=method, seed=seed)
        return lambda table: model.check(table).scores["alarm"].to_numpy()

    return fit


def _scaler(normal: Table) -> Callable[[Table], np.ndarray]:
    mean, spread = normal.values.mean(axis=0), normal.values.std(axis=0)
    return lambda table: (table.values - mean) / np.where(spread > 1e-9, spread, 1)


def pca(normal: Table) -> Alarms:
    """Components for 90% of the variance, fitted on 80% of the rows; 99% limits on T² and Q from the rest."""
    scaled, split = _scaler(normal), int(0.8 * len(normal))
    _, singular, axes = np.linalg.svd(scaled(normal)[:split], full_matrices=False)
    kept = 1 + np.searchsorted(np.cumsum(singular**2) / np.sum(singular**2), 0.9)

    def statistics(x: np.ndarray) -> np.ndarray:
        t = x @ axes[:kept].T
        return np.column_stack([((t / singular[:kept]) ** 2).sum(axis=1), ((x - t @ axes[:kept]) ** 2).sum(axis=1)])

    limits = np.quantile(statistics(scaled(normal)[split:]), 0.99, axis=0)
    return lambda table: (statistics(scaled(table)) > limits).any(axis=1)


def _best(fitted: np.ndarray, whole: np.ndarray) -> tuple[float, int, np.ndarray]:
    """Of many regressions, given as Gram matrices with the target last, the one with the least error on all rows."""
    weights = np.linalg.solve(fitted[:, :-1, :-1] + RIDGE * np.eye(fitted.shape[1] - 1), fitted[:, :-1, -1:])[..., 0]
    signed = np.column_stack([weights, -np.ones(len(weights))])
    errors = np.einsum("ni,nij,nj->n", signed, whole, signed)
    best = int(np.argmin(errors))
    return errors[best], best, weights[best]


def _geco_equations(x: np.ndarray) -> list[tuple[bool, np.ndarray, np.ndarray]]:
    """For each tag: whether its inputs are multiplied, which they are, and the weights of [1, itself, inputs].

    The search is exhaustive, as published, but through Gram matrices, which is far quicker than fitting each in turn.
    """
    tags, split = x.shape[1], int(0.8 * len(x))
    base = np.column_stack([np.ones(len(x) - 1), x[:-1], x[1:]])
    parts = (slice(split), slice(split, None))
    grams = np.cumsum([base[rows].T @ base[rows] for rows in parts], axis=0)
    best: list[tuple] = [(np.inf,)] * tags
    for size in range(1, GECO_INPUTS + 1):
        sets = np.array(list(combinations(range(tags), size)))
        crosses, squares, past = np.zeros((2, len(sets), base.shape[1])), np.zeros((2, len(sets))), x[:-1].T.copy()
        for start in range(0, len(sets), 256):
            products = past[sets[start : start + 256]].prod(axis=1)
            crosses[:, start : start + 256] = np.cumsum([products[:, rows] @ base[rows] for rows in parts], axis=0)
            squares[:, start : start + 256] = np.cumsum(
                [(products[:, rows] ** 2).sum(axis=1) for rows in parts], axis=0
            )
        for tag in range(tags):
            others = np.flatnonzero((sets != tag).all(axis=1))
            frame = np.tile([0, 1 + tag, 1 + tags + tag], (len(others), 1))
            summed = np.column_stack([frame[:, :2], 1 + sets[others], frame[:, 2]])
            places = [0, 1 + tag, 0, 1 + tags + tag]
            multiplied = np.repeat(grams[:, places][:, None, :, places], len(others), axis=1)
            multiplied[..., 2, :] = multiplied[..., :, 2] = crosses[:, :, places][:, others]
            multiplied[..., 2, 2] = squares[:, others]
            for product, pair in ((False, grams[:, summed[:, :, None], summed[:, None, :]]), (True, multiplied)):
                error, index, weights = _best(*pair)
                if error < best[tag][0]:
                    best[tag] = (error, product, sets[others[index]], weights)
    return [equation[1:] for equation in best]


def geco(normal: Table) -> Alarms:
    """Wolsing et al., USENIX Security 2025: the best small equation for each tag, and a capped CUSUM of its error."""
    size = np.maximum(np.abs(normal.values).max(axis=0), 1e-9)
    equations = _geco_equations(normal.values / size)

    def errors(table: Table) -> np.ndarray:
        x = table.values / size
        found = np.zeros(x.shape)
        for tag, (product, inputs, weights) in enumerate(equations):
            z = x[:-1, inputs].prod(axis=1, keepdims=True) if product else x[:-1, inputs]
            found[1:, tag] = x[1:, tag] - weights[0] - weights[1] * x[:-1, tag] - z @ weights[2:]
        return found

    clean = errors(normal)
    drift = np.abs(clean).mean(axis=0) + clean.std(axis=0) + 1e-9

    def sums(errors: np.ndarray, cap: np.ndarray | float) -> np.ndarray:
        totals = np.abs(errors) - drift
        totals[0] = 0
        for row in range(1, len(totals)):
            totals[row] = np.minimum(np.maximum(totals[row - 1] + totals[row], 0), cap)
        return totals

    limit = 1.1 * sums(clean, np.inf).max(axis=0)
    return lambda table: (sums(errors(table), limit + 2 * drift) > limit).any(axis=1)
