"""When a parameter change is to blame, and how that is put. A log's check and a live watch share it."""

from collections.abc import Sequence
from typing import NamedTuple

from selfright.core.finding import Finding, finding_id, note
from selfright.core.inputs.recording import ParameterChange
from selfright.core.parameter_names import spellings
from selfright.vehicle.parameters.ownership import size_of, steers
from selfright.vehicle.tuning.verdict import Verdict

MATTERS_S = 60.0  # under way; about a mission's leg with its corners, by which bad gains have shown
AFTER_UNDOING_S = 3.0  # an upset outlasts its cause
_ONSET_ERROR_S = 2.0
_NAMED = 4  # parameters in one sentence
HARMS = {
    "oscillation": "oscillated from",
    "thrust-loss": "lost thrust from",
    "trajectory-offset": "strayed from its course from",
    "freeze": "made no headway from",
    "crash": "crashed at",
}


class Harm(NamedTuple):
    """An incident that the flight itself showed."""

    incident: str
    start_s: float
    raised_s: float

    def follows(self, change: ParameterChange) -> bool:
        """A change made once the trouble had begun is an answer to it."""
        return steers(change.name) and change.time_s < min(self.start_s + _ONSET_ERROR_S, self.raised_s)


def clears(verdict: Verdict | None) -> bool:
    """Whether values that were set before take-off are beyond suspicion, whatever the flight then shows."""
    return verdict is not None and verdict.verdict == "safe" and not verdict.lively


def listed(changes: Sequence[ParameterChange]) -> str:
    more = f" and {len(changes) - _NAMED} more" if len(changes) > _NAMED else ""
    return ", ".join(f"{c.name} from {c.old:.6g} to {c.new:.6g}" for c in changes[:_NAMED]) + more


def ranked(changes: Sequence[ParameterChange], verdict: Verdict | None) -> list[ParameterChange]:
    """One for each name, from its first value to its last: the twin's suspects, then the largest."""
    merged: dict[str, ParameterChange] = {}
    for change in changes:
        merged[change.name] = merged.get(change.name, change)._replace(new=change.new)
    places = {name: place for place, each in enumerate(verdict.suspects if verdict else ()) for name in spellings(each)}
    return sorted(
        merged.values(), key=lambda c: (places.get(c.name, len(places)), -steers(c.name), -size_of(c.old, c.new))
    )


def on_changes(
    source: str,
    changes: Sequence[ParameterChange],
    verdict: Verdict | None = None,
    harm: Harm | None = None,
    who: str = "Someone",
) -> Finding:
    """An alarm if the twin's `verdict` is unsafe, or `harm` followed; else a note."""
    first_s, last_s = round(changes[0].time_s, 1), round(changes[-1].time_s, 1)
    changes = ranked(changes, verdict)
    names = tuple(change.name for change in changes)
    message = f"{who} changed {listed(changes)} at {first_s:.1f} s"
    if not harm and not (verdict and verdict.verdict == "unsafe"):
        advice = "Make sure that the change of parameters was meant."
        key = finding_id(first_s, "change")
        return note(source, "config", first_s, message, advice, culprit=names[0], suspects=names, end=last_s, id=key)
    return alarm(source, names, message, first_s, first_s, verdict, harm)


def alarm(
    source: str,
    names: tuple[str, ...],
    cause: str,
    start_s: float,
    judged_s: float,
    verdict: Verdict | None,
    harm: Harm | None,
) -> Finding:
    predicted = verdict.incident or "trouble" if verdict and verdict.verdict == "unsafe" else None
    outcomes = [f"the twin predicts {'a ' * (predicted == 'crash')}{predicted}"] if predicted else []
    outcomes += [f"the vehicle {HARMS[harm.incident]} {harm.start_s:.1f} s"] if harm else []
    raised_s = round(harm.raised_s if harm and not predicted else judged_s, 1)
    message, advice = f"{cause}: {', and '.join(outcomes)}", "Put the old values back, or try `selfright vet --fix`."
    return Finding(
        source=source,
        severity="alarm",
        kind="config",
        culprit=names[0] if names else None,
        suspects=names,
        start=round(start_s, 1),
        raised=raised_s,
        message=message,
        advice=advice,
        id=finding_id(round(start_s, 1), "harmful change"),  # a watch raises it only when the twin has answered
    )
