"""Thresholds from normal data, for a stated rate of false alarms."""

import numpy as np


def level_exceeded(peaks: np.ndarray, count: int, expected: float, from_highest: bool = False) -> np.ndarray:
    """The level that is passed `expected` times in data as long as gave these peaks, by peaks over a threshold.

    The peaks lie along the last axis, the highest first. The excesses of the `count` highest over the next one, u,
    are taken to be exponential. With their mean b,

        level = u + b ln(count / expected)

    `from_highest` lays the same tail through the highest peak, so that a rare level lies above all that was seen.
    """
    u = peaks[..., count] if count < peaks.shape[-1] else np.zeros_like(peaks[..., 0])
    b = np.mean(peaks[..., :count] - u[..., None], axis=-1)
    return peaks[..., 0] + b * np.log(1 / expected) if from_highest else u + b * np.log(count / expected)
