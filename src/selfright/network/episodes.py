"""Flagged connections, gathered into incidents: those that share two of source, target and service belong together."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from selfright.network.judge import REASONS

MOST_OPEN = 500  # beyond this, further incidents are told as one
MOST_NAMES = 10_000  # of an incident's sources, targets, services and aliases
RANK = {reason: rank for rank, reason in enumerate(REASONS)}
# The count of the connections that led up to an alarm, and belong to its incident.
LEAD_INS = {"ports": "ports", "targets": "targets", "rate": "rate", "failures": "failures", "unfamiliar": "repeats"}
OVERFLOW = ("overflow",)

Alias = tuple[Any, ...]


@dataclass(slots=True, eq=False)
class Episode:
    start: float
    raised: float
    last: float
    heard: float = 0.0  # on the log's clock, which never goes back
    count: int = 0
    weight: tuple[int, float] = (-len(REASONS), 0.0)  # of the row that tells its story best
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


class Episodes:
    """An incident ends when the log has gone on for `quiet` without it."""

    def __init__(self, quiet: float) -> None:
        self._quiet = quiet
        self._by_alias: dict[Alias, Episode] = {}
        self.open: list[Episode] = []
        self._clock = self._due = 0.0

    def step(self, rows: pl.DataFrame) -> Iterator[tuple[Episode, bool]]:
        """Each incident as it is raised (False) and as it ends (True), as it stands at that moment."""
        rows = rows.with_columns(clock=pl.col("time").cum_max().clip(lower_bound=self._clock))
        self._clock = rows["clock"][-1]
        rows = rows.filter(pl.col("reason").is_not_null())
        names = ("clock", "time", "score", "reason", "source", "target", "service", "function", "culprit")
        columns = [rows[name].to_list() if name in rows else [None] * rows.height for name in names]
        best: dict[Episode, int] = {}  # fetching a whole row is slow, so it waits until it is needed
        known: dict[Alias, Episode] = {}  # saves the search for a row like an earlier one, until an incident ends

        def settled(episode: Episode) -> Episode:
            if episode in best:
                episode.row = rows.row(best.pop(episode), named=True)
            return episode

        keys = zip(*columns[3:], strict=True)
        for index, (clock, time, score, key) in enumerate(zip(*columns[:3], keys, strict=True)):
            if clock > self._due:
                for ended in self._end(clock - self._quiet):
                    known.clear()
                    yield settled(ended), True
            episode = known.get(key) or self._find(key, time, known)
            episode.count += 1
            episode.heard = clock
            episode.culprits[key[-1]] += 1
            if time > episode.last:
                episode.last = time
            if (weight := (-RANK[key[0]], score)) > episode.weight:
                episode.weight, best[episode] = weight, index
            if episode.count == 1:
                row, count = settled(episode).row, LEAD_INS.get(key[0])
                if f"{count}_since" in row:
                    episode.start, episode.count = row[f"{count}_since"], int(row[str(count)])
                yield episode, False
        for episode in list(best):
            settled(episode)
        yield from ((ended, True) for ended in self._end(self._clock - self._quiet))

    def finish(self) -> list[Episode]:
        return self._end(float("inf"))

    def _find(self, key: Alias, time: float, known: dict[Alias, Episode]) -> Episode:
        sought = _aliases(*key)
        if self._by_alias.keys().isdisjoint(sought) and len(self.open) >= MOST_OPEN:
            sought = [OVERFLOW]
        episode = next((self._by_alias[alias] for alias in sought if alias in self._by_alias), None)
        if episode is None:
            self.open.append(episode := Episode(time, time, time))
        for alias in sought:
            if alias not in self._by_alias and (len(episode.aliases) < MOST_NAMES or alias[0] == "scanner"):
                self._by_alias[alias] = episode
                episode.aliases.append(alias)
        for names, name in zip((episode.sources, episode.targets, episode.services), key[1:4], strict=True):
            if name is not None and len(names) < MOST_NAMES:
                names[name] = None
        if self._by_alias.get(sought[0]) is episode:  # no incident can come before its first choice
            known[key] = episode
        return episode

    def _end(self, heard_before: float) -> list[Episode]:
        ended = sorted((episode for episode in self.open if episode.heard < heard_before), key=lambda one: one.heard)
        for episode in ended:
            self.open.remove(episode)
            for alias in episode.aliases:
                del self._by_alias[alias]
        self._due = min((episode.heard for episode in self.open), default=heard_before) + self._quiet
        return ended
