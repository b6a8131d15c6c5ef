"""What a check found, and what it could and could not look at."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from selfright.core.inputs.recording import Event, Floats, MissionItem, ParameterChange

if TYPE_CHECKING:
    import polars as pl

Severity = Literal["alarm", "note"]
Kind = Literal["sensor", "actuator", "config", "control", "process", "intrusion", "link"]
# What a time counts: seconds since boot, seconds since 1970, or rows.
Clock = Literal["boot", "calendar", "row"]

JSON_FIELDS = (
    "source",
    "severity",
    "kind",
    "culprit",
    "instance",
    "suspects",
    "start",
    "raised",
    "end",
    "message",
    "id",
)
EPOCH = datetime(1970, 1, 1)


def stamp(time: float, clock: Clock) -> float | str:
    """A time as JSON gives it. A calendar time names no zone: it is UTC, or the input's own where that names none."""
    if clock == "calendar":
        moment = EPOCH + timedelta(milliseconds=round(time * 1000))
        return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    return round(time) if clock == "row" else time


def moment(time: float, clock: Clock) -> str:
    """A time as a sentence gives it."""
    if clock == "calendar":
        return str(stamp(time // 1, clock)).replace("T", " ")
    return f"row {stamp(time, clock)}" if clock == "row" else f"{time:.1f} s"


def finding_id(*key: object) -> str:
    """The key must follow from the input alone, and hold for as long as the finding lasts."""
    return hashlib.blake2s("\0".join(map(str, key)).encode(errors="backslashreplace"), digest_size=6).hexdigest()


@dataclass(frozen=True)
class Trace:
    """One plot of evidence: what was read against what it should have been. NaN is a gap."""

    title: str  # such as "GPS north"
    unit: str
    time_s: Floats
    measured: Floats
    expected: Floats


@dataclass(frozen=True, kw_only=True)
class Finding:
    source: str
    severity: Severity
    kind: Kind
    culprit: str | None = None  # None when the evidence does not decide
    instance: int | None = None  # None when every instance lies alike, or the culprit has none
    suspects: tuple[str, ...] = ()  # likeliest first
    start: float  # the estimated onset
    raised: float
    end: float | None = None  # None while it lasts
    message: str  # one sentence, with no full stop
    advice: str = ""  # what to inspect next
    traces: tuple[Trace, ...] = field(default=(), repr=False, compare=False)
    clock: Clock = "boot"
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)  # JSON values; a `rule` is shown as code
    muted: str | None = None  # the reason that the mute file gives
    lost: bool = False  # it tells of data that should have been checked and was not
    # The same when it is raised and when it ends. `replace` keeps it; a finding that is worded anew must be given one.
    id: str = ""

    def __post_init__(self) -> None:
        if not self.id:
            key = self.raised, self.kind, self.culprit, self.instance, self.message
            object.__setattr__(self, "id", finding_id(*key))

    @property
    def grade(self) -> str:
        """How much attention it asks for: its severity, unless it is muted."""
        return self.severity if self.muted is None else "muted"

    def to_json(self) -> dict[str, Any]:
        times = {"start": self.start, "raised": self.raised, "end": self.end}
        fields = {name: getattr(self, name) for name in JSON_FIELDS} | {"suspects": list(self.suspects)}
        fields |= {name: stamp(time, self.clock) for name, time in times.items() if time is not None}
        if self.muted is not None:
            fields["muted"] = self.muted
        if self.lost:
            fields["lost"] = True
        return fields | {name: value for name, value in self.details.items() if name not in fields}


def note(
    source: str,
    kind: Kind,
    time: float,
    message: str,
    advice: str = "",
    *,
    culprit: str | None = None,
    clock: Clock = "boot",
    **others: Any,
) -> Finding:
    """A note about one moment, unless `others` give it another `start` or `end`."""
    usual: dict[str, Any] = {"severity": "note", "start": time, "end": time, "suspects": (culprit,) if culprit else ()}
    return Finding(
        source=source, kind=kind, culprit=culprit, raised=time, message=message, advice=advice, clock=clock,
        **usual | others,
    )  # fmt: skip


def loss(
    source: str, message: str, start: float, end: float | None, clock: Clock, advice: str = "", part: str | None = None
) -> Finding:
    """The note that data which should have been checked was lost. No result with one counts as clear."""
    return note(source, "link", start, message, advice, culprit=part, clock=clock, end=end, lost=True)


@dataclass(frozen=True)
class Track:
    time_s: Floats
    position_m: Floats  # (samples, 3): north, east and up from `Result.origin_deg`. NaN is a gap.


@dataclass(frozen=True)
class Airframe:
    """Tells the vehicles of a fleet apart."""

    key: str  # the same in every log of the vehicle
    name: str
    unique: bool  # by a serial number; else vehicles of one make and one system id look alike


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
    parameter_changes: tuple[ParameterChange, ...] = ()  # without what the autopilot learns or calibrates
    own_changes: frozenset[ParameterChange] = frozenset()  # those of them that `watch --act` made
    origin_deg: tuple[float, float] | None = None  # latitude and longitude
    reported_track: Track | None = field(default=None, repr=False)  # by the GPS
    estimated_track: Track | None = field(default=None, repr=False)  # by the guard
    other_tracks: Mapping[str, Track] = field(default_factory=dict, repr=False)  # by name, such as "unguarded"
    clock: Clock = "boot"
    # One row for each row of a table or connection log: time (a float on `clock`), score (1 is the threshold),
    # alarm (boolean) and culprit (text or null).
    scores: "pl.DataFrame | None" = field(default=None, repr=False, compare=False)
    airframe: Airframe | None = None  # None when the log does not say
    flown_s: float | None = None  # when it set off, in seconds since 1970; None when the log does not say
    vitals: Mapping[str, float] = field(default_factory=dict)  # hover_thrust, motor_imbalance, vibration_mps2

    @property
    def alarms(self) -> tuple[Finding, ...]:
        """The alarms that are not muted."""
        return tuple(finding for finding in self.findings if finding.grade == "alarm")

    @property
    def losses(self) -> tuple[Finding, ...]:
        """The findings of lost data that are not muted."""
        return tuple(finding for finding in self.findings if finding.lost and finding.muted is None)

    def to_frame(self) -> "pl.DataFrame":
        """One row a finding, with the fields that all findings have, as `--json` gives them."""
        import polars as pl

        time = {"boot": pl.Float64, "calendar": pl.String, "row": pl.Int64}[self.clock]
        types = {"instance": pl.Int64, "suspects": pl.List(pl.String), "start": time, "raised": time, "end": time}
        schema: dict[str, Any] = dict.fromkeys((*JSON_FIELDS, "muted"), pl.String) | types
        return pl.DataFrame([finding.to_json() for finding in self.findings], schema)
