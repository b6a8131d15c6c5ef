"""The index of a folder of reports: a row for each run, and each airframe's trend from flight to flight."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from selfright.core.finding import Airframe, Result
from selfright.report import page, wording

# The gravest first. What was not checked may hide anything.
SEVERITIES = {
    "alarm": "Alarm",
    "unchecked": "Not checked",
    "partial": "Partly checked",
    "note": "Note",
    "muted": "Muted",
    "clear": "No alarm",
}


class Vital(NamedTuple):
    title: str
    layout: str  # of a value
    min_span: float  # of its plot, so that the scatter of a healthy vehicle does not look like wear


VITALS = {
    "hover_thrust": Vital("Hover thrust", "{:.1%}", 0.1),
    "motor_imbalance": Vital("Motor imbalance", "{:.0%}", 0.3),
    "vibration_mps2": Vital("Vibration", "{:.2f} m/s²", 0.4),
}


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    severity: str
    verdict: str
    link: str | None = None
    culprits: tuple[str, ...] = ()  # of the gravest findings
    airframe: Airframe | None = None
    date: str = ""  # to the second, so that it sorts as text; empty when unknown
    vitals: Mapping[str, float] = field(default_factory=dict)


class Point(NamedTuple):
    row: Row
    value: str
    x: float  # percent of the plot's width
    y: float  # percent of its height, from the top


class Trend(NamedTuple):
    title: str
    points: list[Point]
    earlier: str  # the median of all flights but the last
    low: str
    high: str


class History(NamedTuple):
    airframe: Airframe
    flights: int
    undated: int
    trends: list[Trend]


def row(result: Result, name: str, link: str) -> Row:
    gravest = next((finding.grade for finding in wording.alarms_first(result)), "clear")
    culprits = (finding.culprit or "undecided" for finding in result.findings if finding.grade == gravest)
    status = wording.status(result)
    date_s = result.span_s[0] if result.clock == "calendar" else result.flown_s
    return Row(
        name,
        gravest if status == "clear" else status,
        wording.verdict(result),
        link,
        tuple(dict.fromkeys(culprits)),
        result.airframe,
        "" if date_s is None else wording.moment(date_s, "calendar"),
        result.vitals,
    )


def index(rows: Sequence[Row]) -> bytes:
    ranks = {severity: rank for rank, severity in enumerate(SEVERITIES)}
    newest_first = sorted(rows, key=lambda row: row.date, reverse=True)
    histories = sorted(_histories(newest_first[::-1]), key=lambda history: history.airframe.name)
    return page.scripted(
        "fleet",
        title=wording.counted(len(rows), "run"),
        rows=sorted(newest_first, key=lambda row: ranks[row.severity]),
        severities=SEVERITIES,
        ranks=ranks,
        counts=Counter(row.severity for row in rows),
        culprits=sorted({culprit for row in rows for culprit in row.culprits}, key=str.casefold),
        histories=histories,
        names={history.airframe.key: history.airframe.name for history in histories},
    )


def _histories(oldest_first: Sequence[Row]) -> Iterator[History]:
    flights: dict[str, list[Row]] = defaultdict(list)
    airframes = {}
    for each in oldest_first:
        if each.airframe:
            flights[each.airframe.key].append(each)
            airframes[each.airframe.key] = each.airframe  # another firmware may give the board another name
    for key, rows in flights.items():
        dated = [each for each in rows if each.date]
        trends = (_trend(name, [each for each in dated if name in each.vitals]) for name in VITALS)
        yield History(airframes[key], len(rows), len(rows) - len(dated), list(filter(None, trends)))


def _trend(name: str, rows: Sequence[Row]) -> Trend | None:
    """Flights are evenly spaced, since parts wear by the flight and not by the day."""
    if len(rows) < 2:
        return None
    vital, values = VITALS[name], [each.vitals[name] for each in rows]
    span, spelled = max(max(values) - min(values), vital.min_span), vital.layout.format
    low = max((min(values) + max(values) - span) / 2, 0)
    points = [
        Point(each, spelled(value), round(100 * place / (len(rows) - 1), 2), round(100 - 100 * (value - low) / span, 1))
        for place, (each, value) in enumerate(zip(rows, values, strict=True))
    ]
    return Trend(vital.title, points, spelled(median(values[:-1])), spelled(low), spelled(low + span))
