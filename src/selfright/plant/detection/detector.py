"""Runs the default twin's step over rows in the plant's units."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Final

import numpy as np

from selfright.plant import twin as tw
from selfright.plant.detection.interface import RowScores
from selfright.plant.detection.layout import start, wire
from selfright.plant.detection.replay_index import ReplayIndex
from selfright.plant.detection.step import steps
from selfright.plant.twin.rounding import Rounding, blur

LAYOUT: Final = ("C", "W")  # the step is compiled for this one alone
MARK_TYPES = RowScores(bool, bool, np.float32, np.float32, np.float64, np.int8, np.int32, np.int16, bool, np.int8, bool)


class TwinDetector:
    def __init__(self, twin: tw.Twin) -> None:
        self._twin, tags = twin, len(twin.low)
        self._layout, self._state = wire(twin), start(tags)
        self._rounding, self._blur = Rounding(twin.decimals), np.zeros((3, tags))
        self._echoes = ReplayIndex(twin.echo_rows)
        near = tw.neighbours(twin).astype(np.float32)
        self.linked = near @ near > 0
        self.prepare(np.zeros((0, tags)), np.zeros(0, bool))()  # load the program now, not at the first row

    def sources(self, tag: int) -> list[int]:
        return tw.parents(self._twin, self._twin.runs_on[tag], tag)

    def prepare(self, values: np.ndarray, gaps: np.ndarray) -> Callable[[], RowScores]:
        values, gaps = np.require(values, np.float64, LAYOUT), np.require(gaps, bool, LAYOUT)
        return partial(self._scores, values, gaps, self._echoes.heard(values), self._rounding.changes(values))

    def _scores(
        self, values: np.ndarray, gaps: np.ndarray, echoes: np.ndarray, changes: dict[int, np.ndarray]
    ) -> RowScores:
        scores = RowScores(*(np.empty(values.shape, kind) for kind in MARK_TYPES))
        for first, last in pairwise([0, *changes, len(values)]):
            if first in changes:
                self._blur = blur(self._twin, changes[first] / self._twin.width)
            rows = slice(first, last)
            part = RowScores(*(array[rows] for array in scores))
            steps(self._layout, self._state, values[rows], echoes[rows], gaps[rows], self._blur, part)
        return scores
