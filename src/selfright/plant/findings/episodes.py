"""From marks on rows to findings: one for each trouble, however many tags it shows in."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from selfright.core.finding import Clock, Finding, Trace, finding_id, moment
from selfright.plant import twin as tw
from selfright.plant.detection.interface import ABRUPT, Detector, RowScores
from selfright.plant.detection.layout import LONGEST_LULL
from selfright.plant.findings.wording import Reading, describe

JOINING_ROWS = 10  # tags that go wrong this close together share a cause, linked or not
SPREADING_ROWS = 48  # and linked ones, unless the later one goes wrong abruptly
WIDESPREAD = 3  # tags with evidence of their own: such an upset of the process goes on spreading
LEAD_ROWS = 256  # kept from before an alarm, for its onset and its plots
TRACE_ROWS = 512
MAX_PLOTTED = 500  # findings; later ones go without plots, so that memory stays bounded
SUSPECTS = 5


@dataclass(eq=False)
class _Episode:
    id: str
    start: float
    raised: float
    joined_row: int
    members: np.ndarray
    suspicion: np.ndarray
    plot: np.ndarray  # rows of [row number, time, readings, expected values]
    stride: int = 1
    readings: dict[int, Reading] = field(default_factory=dict)
    faults: dict[int, Reading] = field(default_factory=dict)  # when it was first seen frozen or replayed
    jumped: set[int] = field(default_factory=set)
    actuators: dict[int, int] = field(default_factory=dict)
    cleared: float | None = None  # the time since which none of its tags has been held
    lull_rows: int = 0
    beside: bool = False  # it is a second trouble of a tag whose reading is false already

    spread: set[int] = field(default_factory=set)  # the tags that came to show it later, by evidence of their own

    @property
    def leader(self) -> int:
        return max(self.readings, key=lambda member: self.suspicion[member], default=-1)

    def holding(self, scores: RowScores) -> np.ndarray:
        """Its tags that are held for its sake, in the first of these rows."""
        return self.members & (scores.beside[0] if self.beside else scores.held[0])

    def accounts_for(self, tag: int, scores: RowScores, row: int) -> bool:
        """Whether what a linked tag begins to show in the first of these rows may be an effect of this trouble."""
        if not scores.own[0, tag]:
            return True
        if scores.news[0, tag] == ABRUPT and tag not in self.spread:
            return row - self.joined_row <= JOINING_ROWS
        others = np.count_nonzero(self.members & scores.own[0]) - self.members[tag]
        widespread = max(others, 1 + len(self.spread)) >= WIDESPREAD
        return row - self.joined_row <= SPREADING_ROWS or tag in self.spread or widespread

    def is_left_by(self, tag: int, scores: RowScores, row: int) -> bool:
        """Whether one of its tags begins to show another trouble."""
        if tag == self.leader:  # only if it showed a failing actuator, and now its reading turns false
            return tag in self.actuators and scores.news[0, tag] == ABRUPT and row - self.joined_row > SPREADING_ROWS
        return bool(scores.news[0, tag]) and not self.accounts_for(tag, scores, row)

    def is_over(self, scores: RowScores, time_s: float) -> bool:
        """Takes rows in which it is not held. While its evidence stays high, an alarm that comes back is the same."""
        self.cleared = time_s if self.cleared is None else self.cleared
        self.lull_rows += len(scores.age)
        return self.lull_rows >= LONGEST_LULL or not scores.age[:, self.members].any(axis=1).all()

    def note(self, scores: RowScores, values: np.ndarray, plot: np.ndarray) -> None:
        self.cleared, self.lull_rows = None, 0
        for tag in np.flatnonzero(self.holding(scores)).tolist():
            self.suspicion[tag] = max(self.suspicion[tag], scores.suspicion[:, tag].max())
            if scores.beside[0, tag] and not self.beside and tag in self.readings:
                continue  # what it reads now tells of its second trouble
            apart = np.nan_to_num(np.abs(values[:, tag] - scores.expected[:, tag]))
            telling = np.minimum(scores.health[:, tag], 1) ** 4 * (apart + 1e-12)
            row = int(np.argmax(telling))
            if tag not in self.readings or telling[row] > self.readings[tag].weight:
                self.readings[tag] = _reading(int(scores.evidence[row, tag]), telling[row], plot[row], tag)
            for fault in (tw.FROZEN, tw.REPLAYED):
                if (rows := np.flatnonzero(scores.evidence[:, tag] == fault)).size and tag not in self.faults:
                    self.faults[tag] = _reading(fault, 1, plot[rows[0]], tag)
            if not self.beside and ((scores.evidence[:, tag] == tw.JUMPED) & (scores.age[:, tag] > JOINING_ROWS)).any():
                self.jumped.add(tag)
            if (named := scores.actuator[scores.actuator[:, tag] >= 0, tag]).size:
                self.actuators[tag] = int(named[-1])
        self.plot = np.concatenate([self.plot, plot[plot[:, 0] % self.stride == 0]])
        while len(self.plot) > TRACE_ROWS:
            self.stride *= 2
            self.plot = self.plot[self.plot[:, 0] % self.stride == 0]


def _reading(evidence: int, weight: float, row: np.ndarray, tag: int) -> Reading:
    measured, expected = row[2:].reshape(2, -1)[:, tag].tolist()
    return Reading(evidence, float(weight), measured, expected, row.copy())


class Episodes:
    def __init__(self, source: str, clock: Clock, ranges: dict[str, tuple[float, float]], detector: Detector) -> None:
        self._source, self._clock, self._ranges, self._detector = source, clock, ranges, detector
        self._tags = list(ranges)
        # What is expected of a constant tag is that constant, and of one that is never negative, nothing negative.
        low, high = np.array(list(ranges.values())).T
        self._constant = np.flatnonzero(low == high)
        self._least = np.where(low == high, low, np.where(low >= 0, 0, -np.inf))
        self._open: list[_Episode] = []
        self._held = self._beside = np.zeros(len(ranges), bool)
        self._lead = np.zeros((0, 2 + 2 * len(ranges)))
        self._rows = self._count = 0

    def take(self, time_s: np.ndarray, values: np.ndarray, scores: RowScores) -> list[Finding]:
        """Each finding when it is raised, and again when it ends."""
        numbers = self._rows + np.arange(len(time_s))
        expected = np.maximum(scores.expected, self._least)
        expected[:, self._constant] = self._least[self._constant]
        scores = scores._replace(expected=expected)
        plot = np.concatenate([self._lead, np.column_stack([numbers, time_s, values, scores.expected])])
        lead, findings = len(self._lead), []
        states = np.vstack([self._held.view(np.int8) + self._beside, scores.held.view(np.int8) + scores.beside])
        changes = np.flatnonzero(((states[1:] != states[:-1]) | (scores.news > 0)).any(axis=1))
        for first, last in pairwise(np.unique(np.r_[0, changes, changes + 1, len(time_s)]).tolist()):
            part = RowScores(*(array[first:last] for array in scores))
            raised = self._admit(part, self._rows + first, plot[max(0, lead + first - LEAD_ROWS) : lead + first + 1])
            self._held, self._beside = part.held[0], part.beside[0]
            for episode in list(self._open):
                if episode.holding(part).any():
                    episode.note(part, values[first:last], plot[lead + first : lead + last])
                elif episode.is_over(part, float(time_s[first])):
                    findings.append(self._finding(episode, episode.cleared))
                    self._open = [other for other in self._open if other is not episode]
            findings += [self._finding(episode, None) for episode in raised]
        self._lead, self._rows = plot[-LEAD_ROWS:].copy(), self._rows + len(time_s)
        return findings

    def finish(self) -> list[Finding]:
        findings = [
            self._finding(episode, float(self._lead[-1, 1]) if episode.cleared is None else episode.cleared)
            for episode in self._open
        ]
        self._open, self._held = [], np.zeros_like(self._held)
        self._beside = self._held
        return findings

    def _admit(self, scores: RowScores, row: int, lead: np.ndarray) -> list[_Episode]:
        """Puts each tag that has something new with the trouble that it belongs to, and returns the new troubles."""
        besides, raised = scores.beside[0] & ~self._beside, []
        new = np.flatnonzero((scores.held[0] & ~self._held) | (scores.news[0] > 0) | besides)
        for tag in new[np.lexsort([-scores.suspicion[0, new], -scores.news[0, new]])].tolist():
            beside = bool(scores.beside[0, tag])
            peers = [episode for episode in self._open if episode.beside == beside]
            old = next((episode for episode in peers if episode.members[tag]), None)
            home = (
                old if beside or (old and not old.is_left_by(tag, scores, row)) else self._home(tag, scores, row, old)
            )
            if home is None:
                age = int(scores.age[0, tag])
                if self._held[tag]:  # its age is that of the earlier trouble
                    age = min(age, 1 if scores.news[0, tag] == ABRUPT else JOINING_ROWS)
                onset = lead[-min(len(lead), max(1, age)), 1]
                nobody, nothing = np.zeros_like(self._held), np.zeros(len(self._held))
                plot = lead[-LEAD_ROWS // 2 : -1]
                now = float(lead[-1, 1])
                home = _Episode(
                    finding_id(now, self._tags[tag]), float(onset), now, row, nobody, nothing, plot, beside=beside
                )
                self._open.append(home)
                raised.append(home)
            if old and home is not old:
                old.members[tag] = False
            if not home.members[tag] and scores.own[0, tag]:
                home.spread |= {tag} if home not in raised else set()
                home.joined_row = row
            home.members[tag] = True
        return raised

    def _home(self, tag: int, scores: RowScores, row: int, left: _Episode | None) -> _Episode | None:
        """Evidence of a tag's own belongs only to a trouble that is still spreading. The latest such one has it."""
        for episode in reversed(self._open):
            if episode is left:
                continue
            if row - episode.joined_row <= JOINING_ROWS or scores.evidence[0, tag] == tw.TOGETHER:
                return episode
            if self._detector.linked[tag, episode.members].any() and episode.accounts_for(tag, scores, row):
                return episode
        return None

    def _finding(self, episode: _Episode, end: float | None) -> Finding:
        ranked = [tag for tag in np.argsort(-episode.suspicion, kind="stable").tolist() if episode.members[tag]]
        tag = episode.leader
        sources, actuator = self._detector.sources(tag), None if tag in episode.faults else episode.actuators.get(tag)
        suspects = [self._tags[each] for each in dict.fromkeys([actuator, tag, *ranked, *sources]) if each is not None]
        reading, name = episode.faults.get(tag, episode.readings[tag]), self._tags[tag]
        if tag in episode.jumped and tag not in episode.faults:
            reading = replace(reading, evidence=tw.JUMPED)
        named = None if actuator is None else self._tags[actuator]
        read_s = float(reading.row[1])
        when = "" if read_s == episode.start else moment(read_s, self._clock)
        kind, message, advice = describe(
            name, reading, when, [self._tags[each] for each in sources], self._ranges[name], named
        )
        self._count += end is not None
        plot, tags = np.vstack([episode.plot, reading.row]), len(self._tags)
        plot = plot[np.unique(plot[:, 0], return_index=True)[1]]
        traces = tuple(
            Trace(self._tags[each], "", *(plot[:, column].copy() for column in (1, 2 + each, 2 + tags + each)))
            for each in list(dict.fromkeys([tag, *ranked]))[: 3 * (self._count <= MAX_PLOTTED)]
        )
        return Finding(
            source=self._source,
            severity="alarm",
            kind=kind,
            culprit=suspects[0],
            suspects=tuple(suspects[:SUSPECTS]),
            start=episode.start,
            raised=episode.raised,
            end=end,
            message=message,
            advice=advice,
            traces=traces,
            clock=self._clock,
            id=episode.id,
        )
