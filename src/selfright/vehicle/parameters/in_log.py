"""A recording's parameter changes as findings: an alarm where harm followed or the twin predicts it, else a note."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from selfright.core.finding import Finding
from selfright.core.inputs.recording import Floats, ParameterChange, Recording
from selfright.core.parameter_names import canonical, native
from selfright.vehicle.parameters import attribution
from selfright.vehicle.parameters.attribution import AFTER_UNDOING_S, MATTERS_S, Harm
from selfright.vehicle.parameters.ownership import (
    AUTOTUNED,
    autotuned_from_s,
    differences,
    in_bursts,
    is_armed,
    steers,
    timeline,
)
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.tuning.learned import Learned

if TYPE_CHECKING:
    from selfright.vehicle.tuning.verdict import Verdict

MAX_JUDGED = 20  # bursts in one recording; a session of tuning by hand may have hundreds
Predict = Callable[[Mapping[str, float], Sequence[ParameterChange]], "Verdict | None"]


def on_changes(
    recording: Recording,
    found: Sequence[Finding] = (),
    under_way_s: Floats | None = None,
    predict: Predict | None = None,
) -> tuple[Finding, ...]:
    """What the guard `found`, with the changes that may have caused it among its suspects, and a finding a burst."""
    changes = timeline(recording)
    times_s = np.empty(0) if under_way_s is None else under_way_s
    findings, tuned_s, judged = list(found), autotuned_from_s(recording), 0
    repaired_s = {each.time_s for each in recording.own_changes}
    for burst in in_bursts(each for each in changes if each not in recording.own_changes):
        tuned = burst[0].time_s >= tuned_s and all(AUTOTUNED.fullmatch(each.name) for each in burst)
        undone_s = _undone_s(burst, changes)
        harms = list(_harms(found, burst, undone_s, times_s))
        verdict = None
        if predict and not tuned and any(steers(each.name) for each in burst) and (harms or judged < MAX_JUDGED):
            verdict, judged = predict(recording.parameters_at(burst[0].time_s - 1e-6), burst), judged + 1
        if attribution.clears(verdict) and not _in_flight(recording, burst) and _all_judged(recording, burst):
            harms = []
        harm = harms[0][1] if harms else None
        finding = attribution.on_changes(recording.source, burst, verdict, harm, "The autotune" if tuned else "Someone")
        if finding.severity == "alarm" and undone_s < np.inf:
            finding = replace(finding, end=max(round(undone_s, 1), finding.raised))
        if undone_s in repaired_s:
            finding = replace(finding, message=f"{finding.message}; selfright undid it at {undone_s:.1f} s")
        for place, _ in harms:
            findings[place] = _with_suspects(findings[place], [name for name in finding.suspects if steers(name)])
        findings.append(finding)
    return tuple(findings)


def _in_flight(recording: Recording, burst: Sequence[ParameterChange]) -> bool:
    return any(is_armed(recording, each.time_s) for each in burst)


def _all_judged(recording: Recording, burst: Sequence[ParameterChange]) -> bool:
    from selfright.vehicle.tuning import judged

    names = canonical({each.name: each.new for each in burst if steers(each.name)}, recording.parameters)
    return names.keys() <= judged(recording.autopilot, recording.machine).keys()


def predictor(recording: Recording, model: Learned | None) -> Predict:
    def predict(before: Mapping[str, float], burst: Sequence[ParameterChange]) -> "Verdict | None":
        """None unless the twin can tell these changes from what stood before."""
        from selfright.vehicle import tuning

        kind = recording.autopilot, recording.machine
        old, new = canonical(before), canonical({each.name: each.new for each in burst}, before)
        if not new.keys() & tuning.judged(*kind).keys():
            return None
        twin = model if model and model.autopilot == recording.autopilot else None
        verdict = tuning.judge(twin, *kind, old | new)
        return None if verdict.verdict == "unsafe" and tuning.judge(twin, *kind, old).verdict == "unsafe" else verdict

    return predict


def against_model(finding: Finding, recording: Recording, model: Learned | None) -> Finding:
    """An incident with no change before it may come from one made between flights, if the twin calls that unsafe."""
    if not (model and _is_incident(finding)) or any(map(steers, finding.suspects)):
        return finding
    found = differences(model.parameters, values := recording.parameters_at(finding.start))
    made = [ParameterChange(0, name, old, new) for name, old, new in found if old is not None and new is not None]
    verdict = predictor(recording, model)(values | {each.name: each.old for each in made}, made) if made else None
    if not verdict or verdict.verdict != "unsafe":
        return finding
    names = [native(name, 0, values)[0] for name in verdict.suspects]
    names = [name for name in names if any(name == each.name for each in made)]
    return _with_suspects(finding, names, "since the model was learned") if names else finding


def _is_incident(finding: Finding) -> bool:
    """Not a crash that a sensor or a motor accounts for."""
    explained = finding.culprit == "crash" and not set(finding.suspects) <= set(attribution.HARMS)
    return finding.kind == "control" and not explained


def _harms(
    found: Sequence[Finding], burst: Sequence[ParameterChange], undone_s: float, under_way_s: Floats
) -> Iterator[tuple[int, Harm]]:
    """Once one has followed soon, the later ones count too."""
    soon = False
    for place, finding in enumerate(found):
        if finding.culprit and _is_incident(finding):
            harm = Harm(finding.culprit, finding.start, finding.raised)
            if harm.start_s < undone_s + AFTER_UNDOING_S and any(map(harm.follows, burst)):
                flown = (under_way_s > burst[-1].time_s) & (under_way_s < harm.start_s)
                soon |= TICK_S * int(flown.sum()) < MATTERS_S
                yield from [(place, harm)] if soon else []


def _undone_s(burst: Sequence[ParameterChange], changes: Sequence[ParameterChange]) -> float:
    """When the last of the values that steer gave way to another."""
    standing = {each.name: each.new for each in burst if steers(each.name)}
    own, first = set(burst), bisect_left(changes, burst[0].time_s, key=lambda change: change.time_s)
    for change in islice(changes, first, None) if standing else ():
        if change not in own and change.name in standing:
            del standing[change.name]
            if not standing:
                return change.time_s
    return np.inf


def _with_suspects(finding: Finding, names: Sequence[str], when: str = "") -> Finding:
    what = f"{names[0]} was" if len(names) == 1 else f"{len(names)} parameters were"
    suspects = tuple(dict.fromkeys((finding.suspects[0], *names, *finding.suspects[1:])))
    said = ", after " in finding.message
    message = finding.message if said else f"{finding.message}, after {what} changed {when}".rstrip()
    return replace(finding, suspects=suspects, message=message)
