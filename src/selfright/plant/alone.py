"""Guarding a plant that there is no model of."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from selfright.core.cores import beside
from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.core.table import BLOCK_CELLS, Table
from selfright.plant.guard import Guard
from selfright.plant.lessons import FEWEST_ROWS, Lesson, gather
from selfright.plant.model import Model, learn_lesson

SEED_SHARE = 0.35  # of the rows: the first model is learned from these
NEARLY_ALL = 0.98  # of the rows: with so many kept, the last model is as good as one more in between
MARGIN_ROWS = 16  # on both sides of an alarm, which are not learned from either
FIRST_ROWS = 600  # a live guard with no model listens to so many before it judges
MOST_ROWS = 9600  # and learns again each time that it has twice as many, up to these


def _only(lesson: Lesson, kept: np.ndarray) -> Lesson:
    """A tag with no sample in those rows keeps the one that comes first, so that the tags stay the same."""
    values = lesson.values[kept]
    for tag in np.flatnonzero(np.isnan(values).all(axis=0)):
        values[0, tag] = lesson.values[np.argmax(~np.isnan(lesson.values[:, tag])), tag]
    return replace(lesson, values=values, gaps=(lesson.gaps | ~np.r_[False, kept[:-1]])[kept])


def _agreeing(lesson: Lesson, kept: np.ndarray, rows: int) -> np.ndarray:
    """Which of the first so many rows a model of the kept ones finds nothing in."""
    detector = learn_lesson(_only(lesson, kept)).detector()
    size = max(1, BLOCK_CELLS // len(lesson.tags))
    parts = (slice(start, start + size) for start in range(0, min(rows + MARGIN_ROWS, len(kept)), size))
    marked = beside(detector.prepare(lesson.values[part], lesson.gaps[part]) for part in parts)
    held = np.concatenate([marks.held.any(axis=1) for marks in marked])
    return ~np.convolve(held, np.ones(2 * MARGIN_ROWS + 1, bool), "same")[:rows]


def robust_model(table: Table) -> Model:
    """Starts from the beginning and adds what agrees with it; then what was added judges the beginning in turn."""
    lesson = gather([replace(table, abnormal=None)])
    rows = len(lesson.values)
    seed = np.arange(rows) < max(SEED_SHARE * rows, FEWEST_ROWS)
    kept = seed | _agreeing(lesson, seed, rows)
    if kept.mean() < NEARLY_ALL:
        kept |= _agreeing(lesson, kept, rows)
    later = kept & ~seed
    if later.sum() >= seed.sum():
        kept[seed] = _agreeing(lesson, later, int(seed.sum()))
    return learn_lesson(_only(lesson, kept))


class SelfCalibratingGuard:
    """Learns from the first rows that it is given, and again as more come, but never from rows under alarm."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._guard: Guard | None = None
        self._rows: list[tuple[float, Mapping[str, float]]] = []
        self._due, self._open = FIRST_ROWS, 0

    @property
    def expected(self) -> dict[str, float]:
        return self._guard.expected if self._guard else {}

    @property
    def health(self) -> dict[str, float]:
        return self._guard.health if self._guard else {}

    @property
    def blamed(self) -> tuple[str, ...]:
        return self._guard.blamed if self._guard else ()

    def step(self, time_s: float, values: Mapping[str, float]) -> list[Finding]:
        findings = self._guard.step(time_s, values) if self._guard else []
        alarms = [finding for finding in findings if finding.severity == "alarm"]
        self._open += sum(1 if alarm.end is None else -1 for alarm in alarms)
        onset_s = min((alarm.start for alarm in alarms if alarm.end is None), default=np.inf)
        while self._rows and self._rows[-1][0] >= onset_s:
            self._rows.pop()
        if not self._open and self._due <= MOST_ROWS:
            self._rows.append((time_s, dict(values)))
            if len(self._rows) >= self._due:
                findings += self._learn(time_s)
        return findings

    def finish(self) -> list[Finding]:
        return self._guard.finish() if self._guard else []

    def _learn(self, now_s: float) -> list[Finding]:
        tags = tuple(dict.fromkeys(tag for _, values in self._rows for tag in values))
        cells = np.array([[values.get(tag) for tag in tags] for _, values in self._rows], np.float64)
        time_s = np.maximum.accumulate([time_s for time_s, _ in self._rows])
        table = Table(self._source, tags, time_s, np.where(np.isfinite(cells), cells, np.nan), "calendar")
        self._due *= 2
        try:
            model = learn_lesson(gather([table]))
        except InputError as error:
            message = f"Could not learn the plant yet: {error}"
        else:
            self._guard, message = model.guard(self._source), f"Now guarding a {model.subject}"
        advice = "A model learned from a long recording knows more of the plant's normal states"
        facts = (now_s, now_s, now_s, message, advice)
        return [Finding(self._source, "note", "process", None, None, (), *facts, clock="calendar")]
