"""The one guard of a plant: a file gives it many rows at a time, a live link one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from typing import NamedTuple

import numpy as np

from selfright.core.finding import Clock, Finding, note
from selfright.core.parallel import pipelined
from selfright.plant.detection.interface import Detector, RowScores
from selfright.plant.findings.episodes import Episodes
from selfright.plant.readings.dropouts import Dropouts, Screen, Screened, runs
from selfright.plant.readings.pacing import Pace, Pacer

SLOW_ROWS = 20  # so many gaps in a row are no accident


class Scores(NamedTuple):
    score: np.ndarray
    alarm: np.ndarray
    culprit: np.ndarray  # the index of a tag, or -1


class _Block(NamedTuple):
    time_s: np.ndarray
    taken: np.ndarray  # the rows that keep the model's pace; the other fields are of those alone
    values: np.ndarray
    screened: Screened
    gaps: np.ndarray


class Guard:
    """After each step, `expected`, `blamed` and `health` describe the latest row."""

    def __init__(
        self,
        source: str,
        clock: Clock,
        ranges: dict[str, tuple[float, float]],
        pace: Pace,
        detector: Detector,
        silences: Mapping[str, float],
    ) -> None:
        self._source, self._clock, self._tags, self._pace = source, clock, tuple(ranges), pace
        self._pacer, self._detector = Pacer(pace), detector
        self._episodes = Episodes(source, clock, ranges, detector)
        self._screen = Screen(ranges)
        self._dropouts = Dropouts(source, clock, self._tags, silences)
        self._latest: RowScores | None = None
        self._scores = Scores(np.zeros(1, np.float32), np.zeros(1, bool), np.full(1, -1, np.int16))
        self._gaps_in_a_row = 0

    @property
    def expected(self) -> dict[str, float]:
        return dict(zip(self._tags, self._latest.expected.tolist(), strict=True)) if self._latest else {}

    @property
    def health(self) -> dict[str, float]:
        return dict(zip(self._tags, self._latest.health.tolist(), strict=True)) if self._latest else {}

    @property
    def blamed(self) -> tuple[str, ...]:
        if self._latest is None:
            return ()
        blamed = np.flatnonzero(self._latest.blamed)
        return tuple(self._tags[tag] for tag in blamed[np.argsort(-self._latest.suspicion[blamed])])

    def step(self, time_s: float, values: Mapping[str, float]) -> list[Finding]:
        """A tag that is left out, or is not a finite number, counts as missing."""
        row = np.array([[values.get(tag) for tag in self._tags]], np.float64)
        return self.advance(np.array([time_s], np.float64), np.where(np.isfinite(row), row, np.nan))[0]

    def advance(self, time_s: np.ndarray, values: np.ndarray) -> tuple[list[Finding], Scores]:
        """Rows with the tags in the model's order. A row that comes too soon shares the score of the one before."""
        return self._conclude(*self._prepare(time_s, values)())

    def through(self, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[tuple[list[Finding], Scores]]:
        """What `advance` gives for each block, on two cores."""
        return starmap(self._conclude, pipelined(starmap(self._prepare, blocks)))

    def finish(self) -> list[Finding]:
        return self._episodes.finish() + self._dropouts.finish()

    def _prepare(self, time_s: np.ndarray, values: np.ndarray) -> Callable[[], tuple[_Block, RowScores | None]]:
        taken, gaps = self._pacer.take(time_s)
        values = values if len(taken) == len(values) else values[taken]
        block = _Block(time_s, taken, values, self._screen(values), gaps)
        job = self._detector.prepare(block.screened.values, gaps) if len(taken) else None
        return lambda: (block, job() if job else None)

    def _conclude(self, block: _Block, row_scores: RowScores | None) -> tuple[list[Finding], Scores]:
        findings: list[Finding] = []
        scores = self._scores
        if row_scores:
            time_s = block.time_s[block.taken]
            findings, shown = self._dropouts.take(time_s, block.values, block.screened, row_scores)
            findings += self._episodes.take(time_s, shown, row_scores) + self._too_slow(time_s, block.gaps)
            self._latest = RowScores(*(array[-1] for array in row_scores))
            scores = Scores(*(np.concatenate(pair) for pair in zip(scores, _scores(row_scores), strict=True)))
            self._scores = Scores(*(array[-1:] for array in scores))
        latest = np.searchsorted(block.taken, np.arange(len(block.time_s)), side="right")
        return findings, Scores(*(array[latest] for array in scores))

    def _too_slow(self, time_s: np.ndarray, gaps: np.ndarray) -> list[Finding]:
        run = runs(gaps, self._gaps_in_a_row)
        self._gaps_in_a_row = int(run[-1])
        message = (
            f"Rows come more slowly than the {self._pace.interval_s or 0:g} s that the model was learned at, "
            "so only each tag's range is checked"
        )
        advice = "Poll at the model's pace, or learn a model at this one"
        times = time_s[run == SLOW_ROWS].tolist()
        return [note(self._source, "link", at, message, advice, clock=self._clock) for at in times]


def _scores(row_scores: RowScores) -> Scores:
    alarm = row_scores.held.any(axis=1)
    tag = np.where(row_scores.held, row_scores.suspicion, -1).argmax(axis=1)
    actuator = row_scores.actuator[np.arange(len(tag)), tag]
    culprit = np.where(alarm, np.where(actuator >= 0, actuator, tag), -1)
    return Scores(row_scores.health.max(axis=1).astype(np.float32), alarm, culprit.astype(np.int16))
