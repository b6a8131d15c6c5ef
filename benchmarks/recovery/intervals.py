"""Figures with their 95% confidence intervals, as text."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def share(outcomes: Sequence[bool]) -> str:
    """By Wilson's method, which holds at 0 and 1."""
    low, high = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.mean(outcomes):.3f} ({low:.2f}-{high:.2f})"


def mean(values: Sequence[float]) -> str:
    """By resampling, since a few missions that end far away make up much of a mean."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{np.mean(values):.1f} ({low:.1f}-{high:.1f})"
