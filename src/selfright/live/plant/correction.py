"""Offers each writable tag's corrected value and its flag to the gate, and says what came of it."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection
from typing import Any

from selfright.core.finding import note
from selfright.core.open_findings import OpenFindings
from selfright.links.gate import Gate, Journal, Lever, Outcome
from selfright.links.modbus.client import Link, RegisterPort
from selfright.links.modbus.registers import Register
from selfright.links.modbus.tagmap import TagMap
from selfright.live.plant.timing import Poll
from selfright.live.watcher import Act
from selfright.plant.compensation.compensator import AMBIGUOUS, Advice, Compensator
from selfright.plant.compensation.indicators import ONSET_SAMPLES
from selfright.plant.compensation.open_loop import FreeTwin, trusting_detector

LARGEST_FLAG = 32767  # fits a PLC's signed word
MAX_ACTS = 20  # kept for the dashboard
_PASSED = (Outcome.CONFIRMED, Outcome.READ_ONLY)


class Actor:
    def __init__(
        self,
        source: str,
        tag_map: TagMap,
        model: Any,
        link: Link,
        journal: Journal,
        findings: OpenFindings,
        *,
        act: bool,
        stale_s: float,
        now: Callable[[], float],
    ) -> None:
        self._compensators, levers = {}, []
        registers: dict[str, Register] = {}
        for tag, entry in tag_map.writable.items():
            if model and tag in model.tags:
                twin, bounds = FreeTwin(tag, model.tags, lambda: trusting_detector(model)), (entry.low, entry.high)
                self._compensators[tag] = Compensator(tag, twin, bounds, model.ranges[tag], entry.ramps)
                levers.append(Lever(_value(tag), entry.low, entry.high, entry.pace_s))
                levers.append(Lever(_flag(tag), 1, LARGEST_FLAG, entry.pace_s / 2, rest=0))  # the value sets the pace
                registers |= {_value(tag): entry.value, _flag(tag): entry.flag}
        self._gate = Gate(levers, RegisterPort(link, registers), journal, stale_s=stale_s, act=act, now=now)
        self._source, self._open, self._act = source, findings, act
        self._count = 0
        self._told: dict[str, str] = {}
        self._yielded: set[str] = set()
        self._declined_samples: Counter[str] = Counter()
        self.acts: deque[Act] = deque(maxlen=MAX_ACTS)
        self.corrections = 0

    @property
    def unproven(self) -> list[str]:
        return [tag for tag, compensator in self._compensators.items() if not compensator.fits]

    def step(self, sample: Poll, blamed: Collection[str], missed: int, *, latest: bool) -> None:
        """Only the `latest` sample of a poll is acted on."""
        self._count = self._count % LARGEST_FLAG + 1
        hidden = {tag: math.nan for tag, compensator in self._compensators.items() if compensator.suspicious}
        for tag, compensator in self._compensators.items():
            advice = compensator.step(sample.values | hidden | {tag: sample.values[tag]}, tag in blamed, missed)
            if advice is None:
                self._declined_samples[tag] = 0
                self._withdraw(tag, sample.time_s, "nothing speaks against it any more")
                if not compensator.suspicious:
                    self._yielded.discard(tag)
                    self._gate.forget(_value(tag))
                    self._gate.forget(_flag(tag))
            elif latest:
                self._follow(tag, advice, sample)

    def withdraw_all(self, time_s: float, reason: str) -> None:
        for tag in self._compensators:
            self._withdraw(tag, time_s, reason)

    def _follow(self, tag: str, advice: Advice, sample: Poll) -> None:
        why_not = advice.why
        if tag in self._yielded:
            why_not = Outcome.OVERRIDDEN.value
        elif advice.value is not None:
            reason = f"{tag} reads {sample.values[tag]:g}, and {advice.why}"
            outcome = self._gate.write(_value(tag), advice.value, data_at_s=sample.asked_s, reason=reason)
            if outcome in _PASSED:  # the flag vouches for the value, so it goes second
                outcome = self._gate.write(_flag(tag), self._count, data_at_s=sample.asked_s, reason=reason)
            if outcome is Outcome.TOO_SOON:
                return
            if outcome in _PASSED:
                self.corrections += outcome is Outcome.CONFIRMED
                self._declined_samples[tag] = 0
                verb = "is being corrected" if self._act else "would be corrected with --act"
                detail = f" (from {sample.values[tag]:.4g} to {advice.value:.4g} at first), since {advice.why}"
                self._tell(tag, sample.time_s, f"{tag} {verb}", detail, sent=self._act)
                return
            if outcome is Outcome.OVERRIDDEN:  # whoever took one of the two registers has both
                self._yielded.add(tag)
            why_not = outcome.value
        self._declined_samples[tag] += 1
        # A sign that the sensor lies takes some samples to show, and is worth waiting for before saying no.
        waiting = why_not == AMBIGUOUS and self._declined_samples[tag] <= ONSET_SAMPLES
        self._withdraw(tag, sample.time_s, why_not, say_why=not waiting)

    def _withdraw(self, tag: str, time_s: float, reason: str, *, say_why: bool = False) -> None:
        if not self._gate.withdraw(_flag(tag), reason):
            self._tell(tag, time_s, f"{tag}'s flag could not be withdrawn", ", so the PLC must drop it by its age")
        elif say_why:
            self._tell(tag, time_s, f"{tag} is not corrected, since {reason}")
        elif self._told.pop(tag, None):
            self._open.end(_value(tag), time_s)
            self.acts.append(Act(time.time(), f"{tag} is left to its sensor: {reason}", self._act))

    def _tell(self, tag: str, time_s: float, headline: str, detail: str = "", *, sent: bool = False) -> None:
        if self._told.get(tag) != headline:
            self._told[tag] = headline
            self._open.end(_value(tag), time_s)
            correction = note(self._source, "control", time_s, headline + detail, culprit=tag, clock="calendar")
            self._open.begin(_value(tag), correction)
            self.acts.append(Act(time.time(), headline + detail, sent))


def _value(tag: str) -> str:
    return f"{tag} value"


def _flag(tag: str) -> str:
    return f"{tag} flag"
