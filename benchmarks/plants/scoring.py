"""Scores of alarms against the truth, row by row. There is no point adjustment."""

import numpy as np


def stretches(flags: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[0, flags.astype(int), 0])).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def f1(alarm: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (alarm & truth).sum() / (alarm.sum() + truth.sum()))


def false_alarms(alarm: np.ndarray, truth: np.ndarray) -> int:
    """Alarms that touch no attack."""
    return sum(not truth[rows].any() for rows in stretches(alarm))


def batadal_score(alarm: np.ndarray, truth: np.ndarray) -> float:
    """Taormina et al. 2018: the mean of a score for the time to detection and of the balanced accuracy."""
    late = [alarm[rows].argmax() / (len(alarm[rows]) - 1) if alarm[rows].any() else 1 for rows in stretches(truth)]
    return float((1 - np.mean(late) + (alarm[truth].mean() + 1 - alarm[~truth].mean()) / 2) / 2)
