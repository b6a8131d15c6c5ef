"""Runs the default twin's step over rows in the plant's units."""

from functools import cache

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.plant import step
from selfright.plant import twin as tw
from selfright.plant.marks import Marks
from selfright.plant.rounding import Rounding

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
        self._call(np.zeros((0, tags)), np.zeros((0, tags)), np.zeros(0, bool))  # compile now, not at the first row

    def sources(self, tag: int) -> list[int]:
        return tw.parents(self._twin, self._twin.runs_on[tag], tag)

    def advance(self, values: np.ndarray, gaps: np.ndarray) -> Marks:
        low, width = self._twin.low, self._twin.width
        scaled = np.clip((values - low) / width, -step.LARGEST, step.LARGEST)
        rounding = np.minimum(self._rounding.steps(values) / width, step.LARGEST)
        calls = [slice(start, start + self._call_rows) for start in range(0, len(values), self._call_rows)]
        marks = np.concatenate([self._call(scaled[rows], rounding[rows], gaps[rows]) for rows in calls])
        held, blamed, health, suspicion, expected, evidence, age, actuator = marks.swapaxes(0, 1)
        return Marks(held > 0, blamed > 0, health, suspicion, low + width * expected, evidence, age, actuator)

    def _call(self, scaled: np.ndarray, rounding: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        count = len(scaled)
        padded, breaks = np.zeros((2, self._call_rows, scaled.shape[1]), np.float32), np.zeros(self._call_rows, bool)
        padded[0, :count], padded[1, :count], breaks[:count] = scaled, rounding, gaps
        self._state, marks = self._program(*self._on_device, self._state, *padded, breaks, np.int32(count))
        return np.asarray(marks)[:count]
