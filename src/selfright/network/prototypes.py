"""A few points that stand for many."""

import numpy as np

MAX_POINTS = 20_000  # more barely move the centres


def prototypes(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    points = np.random.default_rng(seed).permutation(points)[:MAX_POINTS]
    distinct = np.unique(points, axis=0)
    if len(distinct) <= count:
        return distinct
    return KMeans(count, n_init=1, max_iter=20, random_state=seed).fit(points).cluster_centers_


def squared_distances(points: np.ndarray, centres: np.ndarray, nearest: bool = False) -> np.ndarray:
    """From each point to each centre, or to the nearest only."""
    partial = (-2 * centres) @ points.T
    partial += np.einsum("ij,ij->i", centres, centres)[:, None]
    return np.maximum((partial.min(axis=0) if nearest else partial) + np.einsum("ij,ij->i", points, points), 0).T
