"""What a check found, and what it could and could not look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from selfright.core.recording import Event, Floats, MissionItem

Severity = Literal["alarm", "note"]
Kind = Literal["sensor", "actuator", "config", "control", "process", "intrusion", "link"]

JSON_FIELDS = ("source", "severity", "kind", "culprit", "instance", "suspects", "start", "raised", "end", "message")


@dataclass(frozen=True)
class Trace:
    """One plot of evidence: what was read against what it should have been. NaN is a gap."""

    title: str  # such as "GPS north"
    unit: str
    time_s: Floats
    measured: Floats
    expected: Floats


@dataclass(frozen=True)
class Finding:
    source: str
    severity: Severity
    kind: Kind
    culprit: str | None  # None when the evidence does not decide
    instance: int | None  # None when every instance lies alike, or the culprit has none
    suspects: tuple[str, ...]  # likeliest first
    start: float  # the estimated onset
    raised: float
    end: float | None  # None while it lasts
    message: str  # one sentence, with no full stop
    advice: str = ""  # what to inspect next
    traces: tuple[Trace, ...] = field(default=(), repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in JSON_FIELDS} | {"suspects": list(self.suspects)}


@dataclass(frozen=True)
class Track:
    time_s: Floats
    position_m: Floats  # (samples, 3): north, east and up from `Result.origin_deg`. NaN is a gap.


@dataclass(frozen=True)
class Result:
    """The outcome of checking one recording."""

    source: str
    subject: str  # such as "quadcopter, ArduCopter V4.5.7, 87 s in the air"
    span_s: tuple[float, float]
    findings: tuple[Finding, ...]  # in the order they were raised
    checked: tuple[str, ...]  # the checks that ran; empty when nothing could be checked
    not_checked: Mapping[str, str]  # check -> why it could not run
    basis: str = ""  # what "expected" rests on: a model, or the log itself
    active_s: tuple[tuple[float, float], ...] = ()  # the stretches in the air, or under way
    modes: tuple[Event, ...] = ()
    messages: tuple[Event, ...] = ()
    mission: tuple[MissionItem, ...] = ()
    origin_deg: tuple[float, float] | None = None  # latitude and longitude
    reported_track: Track | None = field(default=None, repr=False)  # by the GPS
    estimated_track: Track | None = field(default=None, repr=False)  # by the guard

    @property
    def alarms(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "alarm")
