"""Flagged connections, gathered into incidents: those that share two of source, target and service belong together."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from selfright.core.finding import finding_id
from selfright.network.scoring import REASONS

MAX_OPEN = 500  # beyond this, further incidents are told as one
MAX_NAMES = 10_000  # of an incident's sources, targets, services and aliases
RANK = {reason: rank for rank, reason in enumerate(REASONS)}
# The count of the connections that led up to an alarm, and belong to its incident.
LEAD_INS = {"ports": "ports", "targets": "targets", "rate": "rate", "failures": "failures", "unfamiliar": "repeats"}
DOUBTING_ROWS = 1000  # a judgement: so many in a row that lag far behind the latest time show that it was wrong
OVERFLOW = ("overflow",)

KEY = ("reason", "source", "target", "service", "function", "culprit")  # rows that share these are alike

Alias = tuple[Any, ...]


@dataclass(slots=True, eq=False)
class Episode:
    id: str
    start: float
    raised: float
    last: float
    heard: float = 0.0  # on the log's clock, which never goes back
    count: int = 0
    weight: tuple[int, float, int] = (-len(REASONS), 0.0, 0)  # of the row that tells its story best, the earliest
    row: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, None] = field(default_factory=dict)
    targets: dict[str, None] = field(default_factory=dict)
    services: dict[str, None] = field(default_factory=dict)
    culprits: Counter[str] = field(default_factory=Counter)
    aliases: list[Alias] = field(default_factory=list)


def _aliases(
    reason: str, source: str | None, target: str, service: str, function: int | None, culprit: str
) -> list[Alias]:
    """The names under which a row looks for its incident, best first."""
    if source is None:  # KDD records have no hosts
        return [(culprit,)]
    if reason == "master":
        return [(reason, source)]
    if reason in ("function", "read"):
        return [(reason, source, function)]
    pairs: list[Alias] = [("hosts", source, target), ("client", source, service), ("server", target, service)]
    return [("scanner", source), *pairs[:2]] if reason in ("ports", "targets") else pairs


class _Clock:
    """The latest time in the log so far. It never goes back, yet goes on after a line that was dated far ahead."""

    def __init__(self, lag: float) -> None:
        self._lag, self._recent = lag, np.zeros(0)
        self._latest = self._ahead = 0.0

    def __call__(self, times: np.ndarray) -> np.ndarray:
        known = np.append(self._recent, times)
        recent = pl.Series(known).rolling_max(DOUBTING_ROWS, min_samples=1).to_numpy()[-len(times) :]
        self._recent, parts = known[-DOUBTING_ROWS:], []
        while len(times):
            latest = np.maximum(np.maximum.accumulate(times), self._latest)
            end = int(np.argmax(np.append(latest - recent > self._lag, True)))
            parts.append(latest[:end] + self._ahead)
            self._latest = latest[-1] if end == len(times) else recent[end]
            self._ahead += latest[min(end, len(times) - 1)] - self._latest
            times, recent = times[end:], recent[end:]
        return np.concatenate(parts)


class Episodes:
    """An incident ends when the log has gone on for `quiet` without it."""

    def __init__(self, quiet: float) -> None:
        self._quiet = quiet
        self._by_alias: dict[Alias, Episode] = {}
        self.open: list[Episode] = []
        self._clock, self._due = _Clock(quiet), 0.0
        self._flagged = 0

    def step(self, rows: pl.DataFrame) -> Iterator[tuple[Episode, bool]]:
        """Each incident as it is raised (False) and as it ends (True), as it stands at that moment."""
        rows = rows.with_columns(clock=self._clock(rows["time"].to_numpy()))
        now = rows["clock"][-1]
        rows = rows.filter(pl.col("reason").is_not_null())
        best: dict[Episode, int] = {}  # fetching a whole row is slow, so it waits until it is needed

        def settled(episode: Episode) -> Episode:
            if episode in best:
                episode.row = rows.row(best.pop(episode), named=True)
            return episode

        for first, clock, time, count, heard, last, highest, score, *key in self._alike(rows):
            if clock > self._due:
                yield from ((settled(ended), True) for ended in self._end(clock - self._quiet))
            episode = self._find(key, time)
            if not episode.count:
                row, lead_in = rows.row(first, named=True), LEAD_INS.get(key[0])
                episode.row, episode.count, episode.culprits[key[-1]] = row, 1, 1
                if f"{lead_in}_since" in row:
                    episode.start, episode.count = row[f"{lead_in}_since"], int(row[str(lead_in)])
                yield episode, False
                count -= 1
            episode.count += count
            episode.culprits[key[-1]] += count
            episode.heard, episode.last = max(episode.heard, heard), max(episode.last, last)
            if (weight := (-RANK[key[0]], score, -self._flagged - highest)) > episode.weight:
                episode.weight, best[episode] = weight, highest
        self._flagged += rows.height
        for episode in list(best):
            settled(episode)
        yield from ((ended, True) for ended in self._end(now - self._quiet))

    def finish(self) -> list[Episode]:
        return self._end(float("inf"))

    def _alike(self, rows: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
        """Rows that are alike, within a span too short for their incident to end, are taken at once with the first."""
        rows = rows.with_row_index().with_columns(pl.lit(None).alias(name) for name in KEY if name not in rows)
        groups = rows.group_by(*KEY, span=pl.col("clock") // self._quiet, maintain_order=True).agg(
            pl.col("index", "clock", "time").first(),
            count=pl.len(),
            heard=pl.col("clock").max(),
            last=pl.col("time").max(),
            highest=pl.col("index").filter(pl.col("score") == pl.col("score").max()).first(),
            score=pl.col("score").max(),
        )
        return groups.select(pl.exclude(*KEY, "span"), *KEY).iter_rows()

    def _find(self, key: list[Any], time: float) -> Episode:
        sought = _aliases(*key)
        if self._by_alias.keys().isdisjoint(sought) and len(self.open) >= MAX_OPEN:
            sought.append(OVERFLOW)
        episode = next((self._by_alias[alias] for alias in sought if alias in self._by_alias), None)
        if episode is None:
            self.open.append(episode := Episode(finding_id(time, *sought[0]), time, time, time))
        for alias in sought:
            if alias not in self._by_alias and (len(episode.aliases) < MAX_NAMES or alias[0] in ("scanner", *OVERFLOW)):
                self._by_alias[alias] = episode
                episode.aliases.append(alias)
        for names, name in zip((episode.sources, episode.targets, episode.services), key[1:4], strict=True):
            if name is not None and len(names) < MAX_NAMES:
                names[name] = None
        return episode

    def _end(self, heard_before: float) -> list[Episode]:
        ended = sorted((episode for episode in self.open if episode.heard < heard_before), key=lambda one: one.heard)
        for episode in ended:
            self.open.remove(episode)
            for alias in episode.aliases:
                del self._by_alias[alias]
        now = heard_before + self._quiet  # an open incident may be heard up to later, but the next one begins now
        self._due = min([now, *(episode.heard for episode in self.open)]) + self._quiet
        return ended
