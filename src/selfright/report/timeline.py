"""Lays out the timeline: one lane each for modes, time under way, findings, parameters and the autopilot's warnings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selfright.core.finding import Finding, Result
from selfright.core.inputs.recording import ParameterChange
from selfright.report import wording
from selfright.report.time_axis import TimeAxis

WARNING_SLOTS = 200  # warnings closer than a 200th of the axis share one mark
MAX_LANES = 12  # of findings; the parts that are blamed least often share the last


@dataclass(frozen=True)
class Bar:
    start_s: float
    end_s: float
    style: str  # a class of the style sheet
    hint: str
    text: str = ""
    finding: int | None = None  # the number of the finding that it links to


def axis_of(result: Result) -> TimeAxis:
    """Keeps the time under way and the findings to scale. Holes and long waits on the ground may be folded."""
    moments = [*result.span_s, *np.ravel(result.active_s)]
    moments += [time for f in result.findings for time in (f.start, f.raised, f.end) if time is not None]
    moments += [change.time_s for change in result.parameter_changes]
    if not wording.is_vehicle(result):
        return TimeAxis.plain(moments, result.clock, wording.time_unit(result))
    tracks = [
        track for track in (result.reported_track, result.estimated_track, *result.other_tracks.values()) if track
    ]
    sampled = np.concatenate([[], *(t.time_s[np.isfinite(t.position_m).any(axis=1)] for t in tracks)])
    if not result.active_s:
        return TimeAxis.around(np.concatenate([moments, sampled, [mode.time_s for mode in result.modes]]))
    under_way = [sampled[(sampled >= start) & (sampled <= end)] for start, end in result.active_s]
    # With no samples to tell a hole by, a whole flight counts as recorded.
    untracked = [stretch for stretch, times in zip(result.active_s, under_way, strict=True) if not len(times)]
    return TimeAxis.around(np.concatenate([moments, *under_way]), untracked)


def _parameter_marks(result: Result, axis: TimeAxis) -> list[Bar]:
    slots: dict[tuple[int, bool], list[ParameterChange]] = {}
    for change in result.parameter_changes:
        slots.setdefault((round(axis.share(change.time_s) * WARNING_SLOTS), change in result.own_changes), []).append(
            change
        )
    marks = []
    for (_, own), changes in slots.items():
        at_s, more = changes[0].time_s, f" and {len(changes) - 1} more" * (len(changes) > 1)
        hint = f"{at_s:.1f} s: {changes[0].name}{more}{', by selfright' * own}"
        marks.append(Bar(at_s, at_s, "change own" if own else "change", hint))
    return marks


def lanes(result: Result, findings: Sequence[Finding], axis: TimeAxis) -> dict[str, list[Bar]]:
    """The lanes that have something to show, by label. Findings that blame the same part share a lane."""
    last_s = result.span_s[1]
    changes_s = [*(mode.time_s for mode in result.modes), last_s]
    by_label = {
        "Mode": [
            Bar(mode.time_s, end, "mode", f"{mode.text} from {mode.time_s:.1f} s", mode.text)
            for mode, end in zip(result.modes, changes_s[1:], strict=True)
        ],
        "Under way": [Bar(*span, "active", "{:.1f} s to {:.1f} s".format(*span)) for span in result.active_s],
    }
    named = dict(Counter(map(wording.part, findings)).most_common(MAX_LANES))
    for number, finding in sorted(enumerate(findings, 1), key=lambda item: wording.part(item[1]) not in named):
        end = last_s if finding.end is None else finding.end
        hint = f"{finding.message} ({wording.times(finding)})"
        bars = by_label.setdefault(wording.part(finding) if wording.part(finding) in named else "Other parts", [])
        bars.append(Bar(finding.start, finding.raised, f"{finding.grade} onset", hint, finding=number))
        bars.append(Bar(finding.raised, end, finding.grade, hint, finding=number))
    by_label["Parameters"] = _parameter_marks(result, axis)
    warnings = {round(axis.share(m.time_s) * WARNING_SLOTS): m for m in reversed(result.messages) if m.warning}
    by_label["Autopilot warnings"] = [
        Bar(m.time_s, m.time_s, "warning", f"{m.time_s:.1f} s: {m.text}") for m in warnings.values()
    ]
    return {label: bars for label, bars in by_label.items() if bars}


def parameter_rows(result: Result) -> list[tuple[ParameterChange, str]]:
    """Each change in order, with "alarm" if one blames it, "own" if selfright made it, and else ""."""
    blamed: dict[str, list[Finding]] = {}
    for alarm in result.alarms:
        for name in alarm.suspects if alarm.kind == "config" else ():
            blamed.setdefault(name, []).append(alarm)
    rows = []
    for change in result.parameter_changes:
        starts_s = [alarm.start for alarm in blamed.get(change.name, ()) if alarm.start <= change.time_s + 0.1]
        rows.append((change, "own" if change in result.own_changes else "alarm" if starts_s else ""))
        if starts_s:  # a later change of the same name is another matter
            blamed[change.name] = [alarm for alarm in blamed[change.name] if alarm.start not in starts_s]
    return rows
