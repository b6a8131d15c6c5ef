"""From marks on rows to findings: one for each trouble, however many tags it shows in."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from selfright.core.finding import Clock, Finding, Trace
from selfright.plant import twin as tw
from selfright.plant.marks import Detector, Marks
from selfright.plant.wiring import LONGEST_LULL
from selfright.plant.wording import Reading, describe

JOINING_ROWS = 10  # tags that go wrong this close together share a cause, linked or not
LEAD_ROWS = 256  # kept from before an alarm, for its onset and its plots
TRACE_ROWS = 512
MOST_PLOTTED = 500  # findings; later ones go without plots, so that memory stays bounded
SUSPECTS = 5


@dataclass
class _Episode:
    start: float
    raised: float
    joined_row: int
    members: np.ndarray
    suspicion: np.ndarray
    plot: np.ndarray  # rows of [row number, time, readings, expected values]
    stride: int = 1
    readings: dict[int, Reading] = field(default_factory=dict)
    lies: dict[int, Reading] = field(default_factory=dict)  # when it was first seen frozen or replayed
    jumped: set[int] = field(default_factory=set)
    actuators: dict[int, int] = field(default_factory=dict)
    cleared: float | None = None  # the time since which none of its tags has been held
    lull_rows: int = 0

    def is_over(self, marks: Marks, time_s: float) -> bool:
        """Takes rows in which it is not held. While its evidence stays high, an alarm that comes back is the same."""
        self.cleared = time_s if self.cleared is None else self.cleared
        self.lull_rows += len(marks.age)
        return self.lull_rows >= LONGEST_LULL or not marks.age[:, self.members].any(axis=1).all()

    def note(self, marks: Marks, values: np.ndarray, plot: np.ndarray, constants: np.ndarray) -> None:
        """`constants` has the value of each tag that never moved, and NaN for the others."""
        self.cleared, self.lull_rows = None, 0
        for tag in np.flatnonzero(self.members & marks.held[0]).tolist():
            self.suspicion[tag] = max(self.suspicion[tag], marks.suspicion[:, tag].max())
            usual = marks.expected[:, tag] if np.isnan(constants[tag]) else constants[tag]
            apart = np.nan_to_num(np.abs(values[:, tag] - usual))
            telling = np.minimum(marks.health[:, tag], 1) ** 4 * (apart + 1e-12)
            row = int(np.argmax(telling))
            if tag not in self.readings or telling[row] > self.readings[tag].weight:
                numbers = (telling[row], values[row, tag], marks.expected[row, tag])
                self.readings[tag] = Reading(int(marks.evidence[row, tag]), *map(float, numbers))
            for lie in (tw.FROZEN, tw.REPLAYED):
                if (rows := np.flatnonzero(marks.evidence[:, tag] == lie)).size and tag not in self.lies:
                    self.lies[tag] = Reading(lie, 1, float(values[rows[0], tag]), float(marks.expected[rows[0], tag]))
            if ((marks.evidence[:, tag] == tw.JUMPED) & (marks.age[:, tag] > JOINING_ROWS)).any():
                self.jumped.add(tag)
            if (named := marks.actuator[marks.actuator[:, tag] >= 0, tag]).size:
                self.actuators[tag] = int(named[-1])
        self.plot = np.concatenate([self.plot, plot[plot[:, 0] % self.stride == 0]])
        while len(self.plot) > TRACE_ROWS:
            self.stride *= 2
            self.plot = self.plot[self.plot[:, 0] % self.stride == 0]


class Episodes:
    def __init__(self, source: str, clock: Clock, ranges: dict[str, tuple[float, float]], detector: Detector) -> None:
        self._source, self._clock, self._ranges, self._detector = source, clock, ranges, detector
        self._tags = list(ranges)
        self._constants = np.array([low if low == high else np.nan for low, high in ranges.values()])
        self._open: list[_Episode] = []
        self._held = np.zeros(len(ranges), bool)
        self._lead = np.zeros((0, 2 + 2 * len(ranges)))
        self._rows = self._count = 0

    def take(self, time_s: np.ndarray, values: np.ndarray, marks: Marks) -> list[Finding]:
        """Each finding when it is raised, and again when it ends."""
        numbers = self._rows + np.arange(len(time_s))
        plot = np.concatenate([self._lead, np.column_stack([numbers, time_s, values, marks.expected])])
        lead, findings = len(self._lead), []
        changes = np.flatnonzero((marks.held != np.vstack([self._held, marks.held[:-1]])).any(axis=1))
        for first, last in pairwise(np.unique(np.r_[0, changes, changes + 1, len(time_s)]).tolist()):
            part = Marks(*(array[first:last] for array in marks))
            raised = self._admit(part, self._rows + first, plot[max(0, lead + first - LEAD_ROWS) : lead + first + 1])
            self._held = part.held[0]
            for episode in list(self._open):
                if (episode.members & self._held).any():
                    episode.note(part, values[first:last], plot[lead + first : lead + last], self._constants)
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
        return findings

    def _admit(self, marks: Marks, row: int, lead: np.ndarray) -> list[_Episode]:
        """Puts each newly held tag with the trouble that it belongs to, and returns the troubles that are new."""
        new, raised = np.flatnonzero(marks.held[0] & ~self._held), []
        for tag in new[np.argsort(-marks.suspicion[0, new])].tolist():
            general = marks.evidence[0, tag] == tw.TOGETHER
            homes = [episode for episode in self._open if episode.members[tag]] or [
                episode
                for episode in self._open
                if general
                or row - episode.joined_row <= JOINING_ROWS
                or self._detector.linked[tag, episode.members].any()
            ]
            if not homes:
                onset = lead[-min(len(lead), max(1, int(marks.age[0, tag]))), 1]
                nobody, nothing = np.zeros_like(self._held), np.zeros(len(self._held))
                homes = [_Episode(float(onset), float(lead[-1, 1]), row, nobody, nothing, lead[-LEAD_ROWS // 2 : -1])]
                self._open += homes
                raised += homes
            homes[0].members[tag], homes[0].joined_row = True, row
        return raised

    def _finding(self, episode: _Episode, end: float | None) -> Finding:
        ranked = [tag for tag in np.argsort(-episode.suspicion, kind="stable").tolist() if episode.members[tag]]
        tag = max(episode.readings, key=lambda member: episode.suspicion[member])
        sources, actuator = self._detector.sources(tag), None if tag in episode.lies else episode.actuators.get(tag)
        suspects = [self._tags[each] for each in dict.fromkeys([actuator, tag, *ranked, *sources]) if each is not None]
        reading, name = episode.lies.get(tag, episode.readings[tag]), self._tags[tag]
        if tag in episode.jumped and tag not in episode.lies:
            reading = replace(reading, evidence=tw.JUMPED)
        named = None if actuator is None else self._tags[actuator]
        kind, message, advice = describe(
            name, reading, [self._tags[each] for each in sources], self._ranges[name], named
        )
        self._count += end is not None
        plot, tags = episode.plot, len(self._tags)
        traces = tuple(
            Trace(self._tags[each], "", *(plot[:, column].copy() for column in (1, 2 + each, 2 + tags + each)))
            for each in list(dict.fromkeys([tag, *ranked]))[: 3 * (self._count <= MOST_PLOTTED)]
        )
        facts = (self._source, "alarm", kind, suspects[0], None, tuple(suspects[:SUSPECTS]))
        return Finding(*facts, episode.start, episode.raised, end, message, advice, traces, self._clock)  # type: ignore[arg-type]
