"""Runs the default twin's step over rows in the plant's units."""

from functools import cache
from itertools import pairwise

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.plant import step
from selfright.plant import twin as tw
from selfright.plant.echoes import Echoes
from selfright.plant.marks import Marks
from selfright.plant.rounding import Rounding, blur

CALL_CELLS = 2**13  # few enough that a call for one live row stays cheap


@cache
def _program(tags: int) -> Program:
    return Program(step.steps, (step.start(tags), 0))


class TwinDetector:
    def __init__(self, twin: tw.Twin) -> None:
        self._twin, tags = twin, len(twin.low)
        self._on_device = jax.device_put((twin, step.wire(twin)))
        self._state, self._rounding = step.start(tags), Rounding(twin.decimals)
        self._program, self._call_rows = _program(tags), max(1, CALL_CELLS // tags)
        near = tw.neighbours(twin).astype(np.float32)
        self.linked = near @ near > 0
        self._steps, self._blur = np.zeros(tags), np.zeros((3, tags), np.float32)
        self._echoes = Echoes(twin.echo_rows)
        self._call(
            np.zeros((0, tags), np.float32), np.zeros((0, tags), np.int8), self._steps, np.zeros(0, bool)
        )  # compile now, not at the first row

    def sources(self, tag: int) -> list[int]:
        return tw.parents(self._twin, self._twin.runs_on[tag], tag)

    def advance(self, values: np.ndarray, gaps: np.ndarray) -> Marks:
        low, width = self._twin.low, self._twin.width
        scaled = np.clip((values - low) / width, -step.LARGEST, step.LARGEST).astype(np.float32)
        steps = self._rounding.steps(values) / width
        echoes = self._echoes.heard(values)
        refined = 1 + np.flatnonzero((steps[1:] != steps[:-1]).any(axis=1))
        edges = np.unique(np.r_[0 : len(values) : self._call_rows, refined, len(values)]).tolist()
        marks = np.concatenate([self._call(scaled[a:b], echoes[a:b], steps[a], gaps[a:b]) for a, b in pairwise(edges)])
        held, blamed, health, suspicion, expected, evidence, age, actuator = marks.swapaxes(0, 1)
        return Marks(held > 0, blamed > 0, health, suspicion, low + width * expected, evidence, age, actuator)

    def _call(self, scaled: np.ndarray, echoes: np.ndarray, steps: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        if not np.array_equal(steps, self._steps):
            self._steps, self._blur = steps, blur(self._twin, steps)
        padded = [np.zeros((self._call_rows, *like.shape[1:]), like.dtype) for like in (scaled, echoes, gaps)]
        count = len(scaled)
        padded[0][:count], padded[1][:count], padded[2][:count] = scaled, echoes, gaps
        self._state, marks = self._program(*self._on_device, self._state, *padded, self._blur, np.int32(count))
        return np.asarray(marks)[:count]
