"""What a watch has seen so far. The guard's thread writes it, and others read a snapshot without ever locking it."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from selfright.core.finding import Finding
from selfright.live.mutes import Mutes
from selfright.live.watcher import Status

MAX_ENDED = 200  # findings kept for the page
HISTORY_S = 600  # of the highest evidence, one point a second
STILL_OPEN = "still_standing"  # among the details of a finding that ended only because the watch did


@dataclass(frozen=True)
class Snapshot:
    source: str
    started_s: float  # by the monotonic clock, as are its other times: the calendar may be set meanwhile
    updated_s: float
    status: Status = field(default_factory=lambda: Status(connected=False, state="starting"))
    active: tuple[Finding, ...] = ()
    ended: tuple[Finding, ...] = ()
    totals: Mapping[str, int] = field(default_factory=dict)  # findings since the start: alarm, note and muted
    losses: int = 0  # those of them that tell of lost data and are not muted
    recent_loss: Finding | None = None  # one that stands, or has ended within `HISTORY_S`
    history: tuple[tuple[int, float], ...] = ()  # a second, and the highest evidence in it

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.active if finding.grade == "alarm"]


@dataclass(frozen=True)
class News:
    finding: Finding
    fresh: bool  # not told before, or told only as muted


class WatchState:
    def __init__(self, source: str, mutes: Mutes) -> None:
        self.snapshot = Snapshot(source, time.monotonic(), time.monotonic())
        self._mutes = mutes
        self._active: dict[str, Finding] = {}  # by id
        self._ended: deque[Finding] = deque(maxlen=MAX_ENDED)
        self._totals: Counter[str] = Counter()
        self._history: deque[tuple[int, float]] = deque(maxlen=HISTORY_S)
        self._loss: tuple[Finding | None, float] = (None, 0.0)  # the latest, and when it last held

    def post(self, findings: Iterable[Finding], status: Status, last: bool = False) -> list[News]:
        """Take in one poll, or the `last` findings of a watcher that was closed. Returns what people should be told."""
        news = [*self._remuted(), *(self._take(self._mutes.mark(finding), last) for finding in findings)]
        self._totals.update(item.finding.grade for item in news if item.fresh)
        now_s = time.monotonic()
        losses = [item.finding for item in news if item.fresh and is_loss(item.finding)]
        if current := [*losses, *filter(is_loss, self._active.values())]:
            self._loss = (current[-1], now_s)
        loss, held_s = self._loss
        highest = max((level for level in status.health.values() if level >= 0), default=None)  # NaN fails the test
        if highest is not None and status.connected:
            if self._history and self._history[-1][0] == int(now_s):
                highest = max(highest, self._history.pop()[1])
            self._history.append((int(now_s), highest))
        self.snapshot = replace(
            self.snapshot,
            updated_s=now_s,
            status=status,
            active=tuple(self._active.values()),
            ended=tuple(self._ended),
            totals=dict(self._totals),
            losses=self.snapshot.losses + len(losses),
            recent_loss=loss if loss and now_s - held_s < HISTORY_S and is_loss(self._mutes.mark(loss)) else None,
            history=tuple(self._history),
        )
        return news

    def _remuted(self) -> Iterator[News]:
        """An alarm that outlasts its mute is raised again."""
        for before in list(self._active.values()):
            self._active[before.id] = now = self._mutes.mark(before)
            if now.grade != before.grade:
                yield News(now, fresh=now.muted is None)

    def _take(self, finding: Finding, last: bool) -> News:
        if finding.end is None:
            self._active[finding.id] = finding
            return News(finding, fresh=True)
        self._ended.append(finding)
        if not (raised := self._active.pop(finding.id, None)):
            return News(finding, fresh=True)
        if last and (finding.severity == "alarm" or finding.kind == "link"):
            finding = replace(finding, details={**finding.details, STILL_OPEN: True})
        return News(finding, fresh=finding.grade == "alarm" and raised.grade != "alarm")


def is_loss(finding: Finding) -> bool:
    return finding.lost and finding.muted is None
