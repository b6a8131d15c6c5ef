"""Brings rows to the pace that a model was learned at."""

from dataclasses import dataclass

import numpy as np

from selfright.core.inputs.table import Table

# Of rows that are at least this many intervals apart, each is taken, but perhaps for the first few.
UNHURRIED = 0.7
SETTLING_ROWS = 3


@dataclass(frozen=True)
class Pace:
    interval_s: float | None  # None: learned without times, so every row is one step
    gap_s: float = np.inf  # after a longer wait, a row cannot be compared with the one before

    @staticmethod
    def of(tables: list[Table], interval_s: float | None, min_gap: float) -> "Pace":
        """`min_gap` is in intervals."""
        intervals = [table.interval_s for table in tables]
        if None in intervals:
            return Pace(None)
        interval_s = interval_s or max(each for each in intervals if each)
        steps = np.concatenate([np.diff(table.time_s) for table in tables])
        return Pace(interval_s, max(min_gap * interval_s, 1.2 * float(np.quantile(steps, 0.9))))


class Pacer:
    """Takes one row for each interval, and knows which of them follow a gap."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._due_s = self._taken_s = self._seen_s = -np.inf
        self._repeats = 0

    def take(self, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the rows to use, and for each whether it follows a gap."""
        interval_s = self._pace.interval_s
        if interval_s is None:
            return np.arange(len(time_s)), np.zeros(len(time_s), bool)
        steps_s = np.diff(time_s[SETTLING_ROWS - 1 :])
        if not len(steps_s) or np.diff(time_s).min() < UNHURRIED * interval_s:
            return self._one_by_one(time_s, interval_s)
        taken, gaps = self._one_by_one(time_s[:SETTLING_ROWS], interval_s)
        self._taken_s = self._seen_s = float(time_s[-1])
        self._due_s = self._taken_s + interval_s
        return np.r_[taken, SETTLING_ROWS : len(time_s)], np.r_[gaps, steps_s > self._pace.gap_s]

    def _one_by_one(self, time_s: np.ndarray, interval_s: float) -> tuple[np.ndarray, np.ndarray]:
        taken, gaps = [], []
        for index, now_s in enumerate(time_s.tolist()):
            if now_s < self._seen_s:  # the clock was set back
                self._due_s = self._taken_s = -np.inf
            repeated = now_s == self._seen_s
            # Slower rows wait for the very moment; rows at the right pace may come a little early.
            early_s = min(0.45 * (now_s - self._seen_s), 0.45 * interval_s)
            self._seen_s = now_s
            if repeated:  # as in the hour that comes twice each autumn: what follows is not what came next
                self._repeats += 1
            elif now_s >= self._due_s - early_s:
                taken.append(index)
                gaps.append(now_s - self._taken_s > self._pace.gap_s or self._repeats > 0)
                on_time = now_s - self._due_s < early_s < 0.3 * interval_s
                self._due_s = (self._due_s if on_time else now_s) + interval_s
                self._taken_s, self._repeats = now_s, 0
        return np.array(taken, int), np.array(gaps, bool)
