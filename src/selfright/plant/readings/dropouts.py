"""Keeps numbers that are no readings from the twin, and tells of tags that have no reading."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from selfright.core.finding import Clock, Finding, finding_id, loss, moment, note
from selfright.plant import twin as tw
from selfright.plant.detection.interface import ABRUPT, RowScores
from selfright.plant.findings.wording import listed
from selfright.plant.readings import wild_values

DEAD_ROWS = 10  # without a reading, after which a tag is told as lost
QUIET_ROWS = 1024  # without a bad sample of a tag, after which the next one is told anew
HABIT_OUTAGES, HABIT_SHARE = 3, 0.1  # so many, in so much of the normal rows, and a tag is one that is often off
HABIT_MARGIN = 1.5  # times its longest silence
ADVICE = "Check the transmitter, its wiring and its path to the historian or the PLC"


class Screened(NamedTuple):
    """Each is (rows, tags)."""

    values: np.ndarray  # with NaN for what is no reading
    codes: np.ndarray
    far: np.ndarray


class Screen:
    """Judges each value by itself, so it may run ahead of the twin."""

    def __init__(self, ranges: dict[str, tuple[float, float]]) -> None:
        low, high = np.array(list(ranges.values())).T
        margin, reach = wild_values.CODE_MARGIN * (high - low), wild_values.reach(low, high)
        self._near, self._far = (low - margin, high + margin), (low - reach, high + reach)

    def __call__(self, values: np.ndarray) -> Screened:
        outside = (values < self._near[0]) | (values > self._near[1])
        if not outside.any():
            return Screened(values, outside, outside)
        codes = outside.copy()
        codes[outside] = wild_values.is_code(values[outside])
        far = ((values < self._far[0]) | (values > self._far[1])) & ~codes
        return Screened(np.where(codes | far, np.nan, values), codes, far)


def runs(flags: np.ndarray, before: np.ndarray | int) -> np.ndarray:
    """For how many rows each flag has been set, given that count for the row before the first."""
    rows = np.arange(len(flags)).reshape(-1, *[1] * (flags.ndim - 1))
    return rows - np.maximum.accumulate(np.where(flags, -1 - before, rows))


def habitual_silences(tags: tuple[str, ...], values: np.ndarray) -> dict[str, int]:
    """For each tag that is often off in these normal rows, as a set point at night, how many rows that may last."""
    found = {}
    for tag in np.flatnonzero(np.isnan(values).mean(axis=0) >= HABIT_SHARE).tolist():
        lengths = runs(np.isnan(values[:, tag]), 0)
        if np.count_nonzero(lengths == DEAD_ROWS) >= HABIT_OUTAGES:
            found[tags[tag]] = int(HABIT_MARGIN * lengths.max())
    return found


@dataclass(eq=False)
class _Outage:
    tags: list[int]  # that fell silent together
    start: float
    raised: float
    code: float  # what the first of them gives instead, or NaN


@dataclass
class _BadSamples:
    start: float
    raised: float
    end: float = 0.0
    row: int = 0  # of the latest
    count: int = 0
    values: list[float] = field(default_factory=list)


class Dropouts:
    def __init__(self, source: str, clock: Clock, tags: tuple[str, ...], silences: Mapping[str, float]) -> None:
        """`silences` has the rows after which a tag is lost, if they are not `DEAD_ROWS`. They may be infinite."""
        self._source, self._clock, self._tags = source, clock, tags
        self._limits = np.array([max(silences.get(tag, 0), DEAD_ROWS) for tag in tags])
        self._since = np.zeros(len(tags))  # when each silence began
        self._silent, self._far = np.zeros((2, len(tags)), int)  # rows, up to the latest
        self._times, self._wild = np.zeros(0), np.zeros((0, len(tags)))  # of the latest rows; NaN is no wild value
        self._outages: list[_Outage] = []
        self._bad: dict[int, _BadSamples] = {}
        self._rows = 0

    def take(
        self, time_s: np.ndarray, values: np.ndarray, screened: Screened, scores: RowScores
    ) -> tuple[list[Finding], np.ndarray]:
        """Each finding when it is raised and again when it ends, and the values that count as readings.

        A far value that lasts is one, and is marked as an alarm.
        """
        silent, findings, readings = np.isnan(screened.values) & np.isfinite(self._limits), [], screened.values
        times, odd = np.concatenate([self._times, time_s]), screened.codes | screened.far
        if odd.any() or self._silent.any() or self._far.any() or silent[-1].any() or _may_die(silent):
            far = runs(screened.far, self._far)
            lasting, self._far = far > wild_values.BURST_ROWS, far[-1]
            _hold(scores, odd, lasting, far)
            findings = self._follow(times, np.where(odd, values, np.nan), silent, lasting)
            readings = np.where(lasting, values, readings)
        self._times, self._rows = times[-DEAD_ROWS:], self._rows + len(time_s)
        return findings + self._settled(self._rows - 1), readings

    def finish(self) -> list[Finding]:
        end = float(self._times[-1]) if len(self._times) else 0.0
        for tag in np.flatnonzero((self._silent > 0) & (self._silent < DEAD_ROWS)):
            rows = slice(-self._silent[tag], None)
            self._count(int(tag), self._times[rows], self._wild[rows, tag], end, self._rows)
        findings = [replace(self._lost(outage, None), end=end) for outage in self._outages]
        self._outages, self._silent = [], np.zeros_like(self._silent)
        return findings + self._settled(self._rows + QUIET_ROWS)

    def _follow(self, times: np.ndarray, odd: np.ndarray, silent: np.ndarray, lasting: np.ndarray) -> list[Finding]:
        """`odd` has the wild values, and NaN for all others."""
        lead, findings = len(self._times), []
        counts = np.vstack([self._silent, runs(silent & ~lasting, self._silent)])
        earlier = np.vstack([np.full((lead, len(self._tags)), np.nan), self._wild])[len(self._wild) :]
        wild_values = np.vstack([earlier, odd])
        dies, ends = counts[1:] == self._limits, (counts[1:] == 0) & (counts[:-1] > 0)
        revives = ends & (counts[:-1] >= self._limits)
        since_wild = runs(np.isnan(wild_values), DEAD_ROWS)
        since_wild = np.vstack([np.full_like(self._far, DEAD_ROWS), since_wild])[lead:-1]
        passes = ends & (counts[:-1] < DEAD_ROWS) & ~lasting & (since_wild < counts[:-1])
        for row in np.flatnonzero((dies | revives | passes).any(axis=1)).tolist():
            at, now = lead + row, float(times[lead + row])
            findings += self._settled(self._rows + row - 1) + self._revive(revives[row], now)
            for tag in np.flatnonzero(passes[row]).tolist():
                rows = slice(at - counts[row, tag], at)
                findings += self._count(tag, times[rows], wild_values[rows, tag], now, self._rows + row)
            for limit in np.unique(self._limits[dies[row]]).astype(int).tolist():
                tags = np.flatnonzero(dies[row] & (self._limits == limit)).tolist()
                start = times[at - limit + 1] if limit <= row + 1 else self._since[tags[0]]
                self._outages.append(_Outage(tags, float(start), now, wild_values[at, tags[0]]))
                findings.append(self._lost(self._outages[-1], None))
        begun = (counts[-1] > 0) & (counts[-1] < len(counts))
        self._since[begun] = times[-counts[-1, begun]]
        self._silent, self._wild = counts[-1], wild_values[-DEAD_ROWS:].copy()
        return findings

    def _revive(self, back: np.ndarray, now: float) -> list[Finding]:
        """Tags that stay silent when others of their outage come back are told anew."""
        findings = []
        for outage in [outage for outage in self._outages if back[outage.tags].any()]:
            self._outages.remove(outage)
            findings.append(self._lost(outage, now))
            if rest := [tag for tag in outage.tags if not back[tag]]:
                self._outages.append(_Outage(rest, outage.start, now, np.nan))
                findings.append(self._lost(self._outages[-1], None))
        return findings

    def _lost(self, outage: _Outage, end: float | None) -> Finding:
        names, since = [self._tags[tag] for tag in outage.tags], moment(outage.start, self._clock)
        if end is None:
            message = f"{listed(names, 5)} {'have' if names[1:] else 'has'} had no reading since {since}"
        else:
            message = f"{listed(names, 5)} had no reading from {since} until {moment(end, self._clock)}"
        message += "" if np.isnan(outage.code) or names[1:] else f", only the value {outage.code:g}"
        finding = loss(self._source, message, outage.start, end, self._clock, ADVICE, None if names[1:] else names[0])
        return replace(
            finding, raised=outage.raised, suspects=tuple(names), id=finding_id(outage.raised, "lost", *names)
        )

    def _count(self, tag: int, times: np.ndarray, values: np.ndarray, now: float, row: int) -> list[Finding]:
        """Takes a short stretch with no reading, in which some values were wild."""
        times, values, new = times[~np.isnan(values)], values[~np.isnan(values)], tag not in self._bad
        if not len(values):
            return []
        bad = self._bad.setdefault(tag, _BadSamples(float(times[0]), now))
        bad.end, bad.row, bad.count = now, row, bad.count + len(values)
        bad.values = list(dict.fromkeys([*bad.values, *values.tolist()]))[:4]
        return [self._note(tag, bad, None)] * new

    def _settled(self, row: int) -> list[Finding]:
        over = [tag for tag, bad in self._bad.items() if row - bad.row >= QUIET_ROWS]
        return [self._note(tag, bad := self._bad.pop(tag), bad.end) for tag in over]

    def _note(self, tag: int, bad: _BadSamples, end: float | None) -> Finding:
        name = self._tags[tag]
        message = f"Left out {wild_values.samples(name, bad.count, bad.values)}"
        finding = note(self._source, "link", bad.raised, message, culprit=name, clock=self._clock)
        return replace(finding, start=bad.start, end=end, id=finding_id(bad.raised, "wild", name))


def _may_die(silent: np.ndarray) -> bool:
    """A quick way past rows with only a missing sample here and there: a long silence shows at any shorter stride."""
    sampled = silent[:: DEAD_ROWS // 2]
    return bool((sampled[1:] & sampled[:-1]).any())


def _hold(scores: RowScores, odd: np.ndarray, lasting: np.ndarray, age: np.ndarray) -> None:
    """The twin has not seen these values. None of them is trusted, and one that lasts is an alarm."""
    scores.blamed[odd] = True
    scores.held[lasting] = scores.own[lasting] = True
    scores.evidence[lasting], scores.age[lasting] = tw.LEVEL, age[lasting]
    scores.health[lasting] = scores.suspicion[lasting] = wild_values.FAR
    scores.news[age == wild_values.BURST_ROWS + 1] = ABRUPT
