"""A live guard for a plant that there is no model of. It learns as it goes, and trusts only what has held.

A few minutes may show only some of a plant's states, and each of the others would then be an alarm for ever.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from selfright.core.errors import InputError
from selfright.core.finding import Finding, loss, note
from selfright.core.inputs.table import Table
from selfright.plant.guard import Guard
from selfright.plant.learning.training_set import gather
from selfright.plant.model import Model, learn_from

FIRST_ROWS = 600  # it listens to so many before it judges
MAX_ROWS = 9600  # and learns again each time that it has twice as many, up to these
# A step that no new state excuses: so many times the tag's largest, and this share of its range. Both are judgements.
JUMP_STEPS, JUMP_SHARE = 2.0, 0.25
JUMP_ROWS = 10  # within which an alarm is put down to a jump
PROVISIONAL = "It may be a normal state that the guard had not seen, and is learned as one. If it is not, start afresh"


def _model_of(table: Table) -> Model:
    return learn_from(gather([table]))


def _suspects_across_halves(table: Table) -> set[str]:
    """Cross-validation: the tags that a model of either half of the rows finds fault with in the other."""
    halves = table.part(0, len(table) // 2), table.part(len(table) // 2, len(table))
    alarms = [alarm for one, other in (halves, halves[::-1]) for alarm in _model_of(one).check(other).alarms]
    return {tag for alarm in alarms for tag in alarm.suspects}


def _only_scatters(values: np.ndarray) -> bool:
    """It is noise about one level, whatever the plant does. The steps of white noise are 1.4 times its spread."""
    values = values[~np.isnan(values)]
    return len(values) > 2 and bool(np.diff(values).std() > values.std())


class SelfCalibratingGuard:
    """Learns from the first rows that it is given, and again as more come, but never from rows under alarm.

    Until the plant is seen to repeat itself, what a new state could explain is a note and no alarm.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._guard: Guard | None = None
        self._rows: list[tuple[float, Mapping[str, float]]] = []
        self._due = FIRST_ROWS
        self._agreements_owed = 1  # cross-validations in a row; two once one has failed, since one may be luck
        self._doubted: dict[str, float] = {}  # tag -> the step that would be a jump
        self._latest: Mapping[str, float] = {}
        self._time_s = 0.0  # of that row
        self._since_jump = JUMP_ROWS
        self._alarms: set[str] = set()  # the ids of those that are open
        self._excused: set[str] = set()  # likewise
        self._noted: set[str | None] = set()
        self._unlearned: list[Finding] = []  # the loss of tags that have had no reading, if any

    @property
    def expected(self) -> dict[str, float]:
        return self._guard.expected if self._guard else {}

    @property
    def health(self) -> dict[str, float]:
        return self._guard.health if self._guard else {}

    @property
    def blamed(self) -> tuple[str, ...]:
        return self._guard.blamed if self._guard else ()

    @property
    def state(self) -> str:
        """Empty once every tag is guarded."""
        progress = f"still calibrating, {len(self._rows):,} of {self._due:,} samples"
        if self._guard is None:
            return f"{progress}; nothing is checked yet"
        doubts = f"{progress}; {len(self._doubted)} of {len(self._latest)} tags alarm only if they jump"
        return doubts if self._doubted else ""

    def step(self, time_s: float, values: Mapping[str, float]) -> list[Finding]:
        steps = ((abs(values.get(t, np.nan) - self._latest.get(t, np.nan)), jump) for t, jump in self._doubted.items())
        self._since_jump = 0 if any(step > jump for step, jump in steps) else self._since_jump + 1
        self._time_s, self._latest = time_s, dict(values)
        findings = self._sifted(self._guard.step(time_s, values)) if self._guard else []
        if self._guard and self._excused and not self._alarms and self._is_inexcusable():
            findings += self._sifted(self._guard.finish())  # it has joined an excused trouble, and is raised anew
        onset_s = min((f.start for f in findings if f.severity == "alarm" and f.end is None), default=np.inf)
        while self._rows and self._rows[-1][0] >= onset_s:
            self._rows.pop()
        if not self._alarms and self._due <= MAX_ROWS:
            self._rows.append((time_s, self._latest))
            if len(self._rows) >= self._due:
                findings += self._learn(time_s)
        return findings

    def finish(self) -> list[Finding]:
        unlearned, self._unlearned = self._unlearned, []
        ended = [replace(finding, end=max(self._time_s, finding.raised)) for finding in unlearned]
        return ended + (self._sifted(self._guard.finish()) if self._guard else [])

    def _is_inexcusable(self) -> bool:
        health = self.health
        return self._since_jump < JUMP_ROWS or any(t not in self._doubted and health[t] >= 1 for t in self.blamed)

    def _sifted(self, findings: list[Finding]) -> list[Finding]:
        return [told for finding in findings for told in self._told(finding)]

    def _told(self, finding: Finding) -> list[Finding]:
        if finding.severity != "alarm":
            return [finding]
        if finding.end is not None:
            if finding.id in self._alarms:
                self._alarms.remove(finding.id)
                return [finding]
            self._excused.discard(finding.id)
        elif finding.culprit not in self._doubted or self._is_inexcusable():
            self._alarms.add(finding.id)
            return [finding]
        else:
            self._excused.add(finding.id)
            if finding.culprit not in self._noted:
                self._noted.add(finding.culprit)
                message = f"While calibrating: {finding.message}"
                return [replace(finding, severity="note", end=finding.raised, message=message, advice=PROVISIONAL)]
        return []

    def _learn(self, now_s: float) -> list[Finding]:
        tags = tuple(dict.fromkeys(tag for _, values in self._rows for tag in values))
        cells = np.array([[values.get(tag) for tag in tags] for _, values in self._rows], np.float64)
        time_s = np.maximum.accumulate([time_s for time_s, _ in self._rows])
        table = Table(self._source, tags, time_s, np.where(np.isfinite(cells), cells, np.nan), "calendar")
        self._due *= 2
        try:
            model = _model_of(table)
        except InputError as error:
            self._due = min(self._due, MAX_ROWS)
            del self._rows[: max(0, len(self._rows) - self._due // 2)]
            return [self._note(now_s, f"Could not learn the plant yet: {error}")]
        findings, self._noted = self.finish(), set()
        values = table.values[:, [tags.index(tag) for tag in model.tags]]
        self._doubted = self._doubts(table, model, values)
        self._guard = model.guard(self._source)
        self._guard.advance(time_s, values)  # so that the very next row has a past to be judged by
        self._guard.finish()
        if silent := [tag for tag in tags if tag not in model.tags]:
            message = f"Not guarded, for want of a reading so far: {', '.join(silent)}"
            self._unlearned = [loss(self._source, message, now_s, None, "calendar", part=silent[0])]
        verb = "Still calibrating, with" if self._doubted else "Now guarding"
        return [*findings, self._note(now_s, f"{verb} a {model.subject}"), *self._unlearned]

    def _doubts(self, table: Table, model: Model, values: np.ndarray) -> dict[str, float]:
        if not self._agreements_owed or self._due > MAX_ROWS:
            return {}
        try:
            suspects = _suspects_across_halves(table)
        except InputError:  # one half has too few rows in sequence
            suspects = set(model.tags)
        self._agreements_owed = 2 if suspects else self._agreements_owed - 1
        doubted = {}
        for tag, column in zip(model.tags, values.T, strict=True):
            if self._agreements_owed and (tag in suspects or not _only_scatters(column)):
                low, high = model.ranges[tag]
                largest = np.nan_to_num(np.abs(np.diff(column))).max()
                doubted[tag] = max(JUMP_STEPS * largest, JUMP_SHARE * (high - low)) if high > low else np.inf
        return doubted

    def _note(self, now_s: float, message: str) -> Finding:
        advice = "A model learned from a long recording knows more of the plant's normal states"
        return note(self._source, "process", now_s, message, advice, clock="calendar")
