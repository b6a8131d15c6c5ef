"""The default repair of bad parameters: values and ticks in, findings and wanted writes out. It does no I/O."""

import math
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial

from selfright.core.finding import Finding
from selfright.core.inputs.recording import ParameterChange
from selfright.core.parameter_names import canonical, canonical_one, native, same_value
from selfright.vehicle import tuning
from selfright.vehicle.guard import Evidence
from selfright.vehicle.parameters import attribution
from selfright.vehicle.parameters.attribution import MATTERS_S, Harm
from selfright.vehicle.parameters.ownership import AUTOTUNE_SWITCH, AUTOTUNED, BURST_S, is_deliberate, is_self_made
from selfright.vehicle.parameters.repair_requests import RepairRequests, Submit, at_once
from selfright.vehicle.repair.incident import IncidentDetector
from selfright.vehicle.repair.known_good import KnownGood, Values, changed
from selfright.vehicle.repair.pending_verdict import PendingVerdict
from selfright.vehicle.repair.recent_changes import MAX_CHANGES, RecentChanges
from selfright.vehicle.sampling.sample import TICK_S, Sample
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.tuning.search import EASIEST
from selfright.vehicle.tuning.verdict import Verdict

MAX_TRIES = 5  # in one flight. Whoever sets the values once more after that has the last word
CALM_S = 5.0  # with no incident, after which a repair has worked
PATIENCE_S = {"oscillation": 10.0, "thrust-loss": 10.0, "trajectory-offset": 25.0, "freeze": 25.0}
_LISTING_S = 0.5  # the first values are judged once they have stopped coming
_SECOND_POLL_S = 0.5  # after a change; PX4 drops the echo of a write that closely follows another
_AUTOTUNE_S = 15.0  # its twitches are no incident for this long after its last word
_LEARNED = "the values that the model was learned with"

Plan = tuple[Values, str] | None  # values to write, and where they are from


@dataclass
class _Case:
    """From an alarm to the recovery."""

    finding: Finding
    verdict: Verdict | None
    harm: Harm | None
    changes: list[ParameterChange]
    target: Values | None = None
    origin: str = ""  # of the target
    plan: Future[Plan] | None = None
    restored: set[str] = field(default_factory=set)  # the names that have been heard back
    mended_s: float | None = None  # since when the values have been ones to fly with
    stopped: bool = False


class Mender:
    """`submit` runs the twin's work, which takes too long for a live link's own thread."""

    def __init__(
        self, model: Learned | None, autopilot: str, machine: str, source: str = "", submit: Submit = at_once
    ) -> None:
        self.names = tuple(name for name in tuning.judged(autopilot, machine) if not is_self_made(name))
        self.harm: Harm | None = None  # what the flight itself shows now
        self._judge = partial(tuning.judge, model, autopilot, machine)
        self._search = partial(tuning.repair, model, autopilot, machine)
        self._source, self._submit = source, submit
        self._incidents = IncidentDetector(autopilot, machine)
        learned = canonical(model.parameters) if model else {}
        self._good = KnownGood({name: learned[name] for name in self.names if name in learned})
        self._told: dict[str, float] = {}  # all, as the vehicle spells them
        self._values: Values = {}  # the judged ones, in canonical names
        self._pending = PendingVerdict(self._judge, self._is_autotuned, submit)  # of those
        self._changes = RecentChanges()
        self._poll_s: list[float] = []
        self._case: _Case | None = None
        self._time_s = self._flown_s = 0.0
        self._harmed_s = self._autotune_s = -math.inf
        self._armed, self._tries = False, 0
        self._setbacks = 0  # tries in this flight that answered an oscillation
        self._written: dict[str, ParameterChange] = {}
        self._doubted: set[str] = set()  # canonical names that were changed in this flight, or that the twin condemned
        self._set_off_s = math.inf
        self._findings: list[Finding] = []
        self._news: list[str] = []

    @property
    def incident(self) -> str | None:
        return self.harm.incident if self.harm else None

    @property
    def origin(self) -> str:
        """Where the values of the wanted writes are from."""
        return self._case.origin if self._case else ""

    def forget(self) -> None:
        """Do without the values that the model was learned with."""
        self._good = KnownGood({})

    def autotuning(self, time_s: float) -> None:
        """The firmware is tuning itself. Until the flight ends, its gains are judged by the flight alone."""
        self._autotune_s = time_s

    def hear(self, time_s: float, name: str, value: float, ours: bool = False) -> None:
        """A value as the vehicle told it, for the first time or anew. A wanted value needs no `ours`."""
        old, self._told[name] = self._told.get(name), value
        if old is not None and same_value(old, value):
            return
        if name == AUTOTUNE_SWITCH and (value or old):
            self.autotuning(time_s)
        known, amount = canonical_one(name, value, self._told)
        change = ParameterChange(time_s, name, math.nan if old is None else old, value)
        if known in self.names:
            self._values = self._values | {known: amount}
            if old is None:
                pending = self._pending
                pending.due_s = min(pending.due_s, time_s) if self._changes.burst else time_s + _LISTING_S
            elif not self._is_our_write(change, known, ours):
                self._remember(change)
                self._suspect(time_s, known)
        elif old is not None and not ours and is_deliberate(change, self._armed):
            self._remember(change)

    def tick(self, sample: Sample, evidence: Evidence) -> RepairRequests:
        self.watch(sample, evidence)
        return self.decide(float(sample.time_s), bool(sample.armed))

    def watch(self, sample: Sample, evidence: Evidence) -> None:
        time_s = float(sample.time_s)
        harm = self._incidents.step(sample, evidence)
        self.harm = None if time_s - self._autotune_s < _AUTOTUNE_S else harm
        self._harmed_s = time_s if self.harm else self._harmed_s
        if evidence.under_way and sample.armed:
            self._flown_s += TICK_S
            if not self.harm:
                self._good.fly(self._values, TICK_S)

    def decide(self, time_s: float, armed: bool) -> RepairRequests:
        """It may be called at any moment: between ticks, and on the ground, where there are none."""
        self._time_s = time_s
        if self._armed and not armed:
            self._landed()
        self._armed, self._set_off_s = armed, min(self._set_off_s, time_s) if armed else math.inf
        if self._pending.step(time_s, self._values, self._good) and not self._case:
            self._open(list(self._changes.burst), None)
        if self._changes.burst_is_over(time_s) and not self.undecided:
            self._end_burst()
        if self.harm and not self._case:
            self._blame(self.harm)
        if self._case:
            self._pursue(self._case)
        elif not (self._changes.burst or self.undecided):
            self._good.add(self._values)
        poll = any(due_s <= time_s for due_s in self._poll_s)
        self._poll_s = [due_s for due_s in self._poll_s if due_s > time_s]
        requests = RepairRequests(self._findings, self._writes(), self._news, poll)
        self._findings, self._news = [], []
        return requests

    def finish(self) -> RepairRequests:
        """The watch is over: say what has not been said."""
        self._end_burst()
        self._landed()
        if self._case:
            self._close(self._case)
        return RepairRequests(self._findings, {}, self._news, False)

    @property
    def undecided(self) -> bool:
        """The twin's verdict on the present values is not in yet."""
        return self._pending.undecided

    def _is_our_write(self, change: ParameterChange, name: str, ours: bool) -> bool:
        case = self._case
        if not (case and case.target and name in case.target):
            return False
        value, wanted = self._values[name], case.target[name]
        if not (same_value(value, wanted) or (ours and value == round(wanted))):
            return False
        case.target = case.target | {name: self._values[name]}  # the vehicle may have rounded it
        case.restored.add(name)
        self._written[name] = self._written.get(name, change)._replace(new=change.new)
        self._pending.verdict = None
        return True

    def _remember(self, change: ParameterChange) -> None:
        if self._changes.burst_is_over(change.time_s):
            self._end_burst()
        self._changes.add(change, self._flown_s)

    def _suspect(self, time_s: float, name: str) -> None:
        """Someone else has changed a judged value."""
        case = self._case
        self._poll_s = [time_s + _SECOND_POLL_S] if self._poll_s else [time_s, time_s + _SECOND_POLL_S]
        self._written.pop(name, None)
        self._doubted |= {name} if self._armed else set()
        if case:
            same_go = bool(case.changes) and time_s - case.changes[-1].time_s < BURST_S
            case.changes = [*case.changes[-MAX_CHANGES:], self._changes.burst[-1]]
            case.mended_s = None
            if case.target and same_go and name not in case.restored:
                return  # more of what is being put back already
            case.target, case.plan = None, None
        self._pending.due_s, self._pending.verdict = time_s, None

    def _is_autotuned(self, values: Values) -> bool:
        names = changed(values, self._good.newest())
        return self._armed and self._autotune_s > -math.inf and all(map(AUTOTUNED.fullmatch, names))

    def _end_burst(self) -> None:
        rest = [change for change in self._changes.take_burst() if not (self._case and change in self._case.changes)]
        if rest:
            tuned = self._autotune_s > -math.inf and all(AUTOTUNED.fullmatch(change.name) for change in rest)
            self._findings.append(
                attribution.on_changes(self._source, rest, who="The autotune" if tuned else "Someone")
            )

    def _blame(self, harm: Harm) -> None:
        """An incident is the parameters' doing if they were new when it began. Wind and faults cause the same ones."""
        onset_s, verdict = self._flown_s - (self._time_s - harm.start_s), self._pending.verdict
        cleared = attribution.clears(verdict) or self._good.is_proven(self._values)
        changes = [
            change
            for change in self._changes.new_at(onset_s)
            if harm.follows(change)
            and self._told[change.name] == change.new
            and not (cleared and change.time_s < self._set_off_s and self._known(change) in self.names)
        ]
        answered = self._changes.any_after(harm.start_s)
        young = self._good.flown_s(self._values) < MATTERS_S and not answered and not self.undecided
        if changes or (young and self._written):  # a repair is on trial too, after its alarm has ended
            self._open(changes, harm)

    def _known(self, change: ParameterChange) -> str:
        return canonical_one(change.name, 0, self._told)[0]

    def _open(self, changes: list[ParameterChange], harm: Harm | None) -> None:
        verdict = self._pending.verdict
        case = self._case = _Case(self._worded(changes, verdict, harm), verdict, harm, changes)
        case.finding = replace(case.finding, raised=round(self._time_s, 1))
        self._findings.append(case.finding)

    def _worded(self, changes: list[ParameterChange], verdict: Verdict | None, harm: Harm | None) -> Finding:
        if changes:
            return attribution.on_changes(self._source, changes, verdict, harm)
        suspects = verdict.suspects if verdict and verdict.verdict == "unsafe" else tuple(self._written)
        values = dict(native(name, self._values[name], self._told) for name in suspects if name in self._values)
        shown = ", ".join(f"{name} {value:.6g}" for name, value in list(values.items())[:4]) or "these parameters"
        cause = f"{'The vehicle is under way' if self._armed else 'Do not set off'} with {shown}"
        return attribution.alarm(self._source, tuple(values), cause, self._time_s, self._time_s, verdict, harm)

    def _pursue(self, case: _Case) -> None:
        if self.undecided:
            return
        idle = case.plan is None and case.target is None and self._armed and not case.stopped
        if idle and (self._pending.unsafe or (case.harm and not case.origin)):
            self._try(case)
        if case.plan and case.plan.done():
            self._adopt(case, case.plan.result())
        if case.plan or self._pending.unsafe or (case.target and changed(self._values, case.target)):
            return
        case.mended_s = self._time_s if case.mended_s is None else case.mended_s
        if not self._armed or self._time_s - max(case.mended_s, self._harmed_s) > CALM_S:
            if self._armed and case.restored:
                self._news.append(f"confirm that the flight is steady on {case.origin}")
            self._close(case)
        elif self.harm and not case.stopped and self._time_s - case.mended_s > PATIENCE_S[self.harm.incident]:
            case.harm = case.harm or self.harm
            self._try(case)

    def _try(self, case: _Case) -> None:
        if self._tries >= MAX_TRIES:
            self._stop(case, f"{MAX_TRIES} tries are all that one flight gets")
            return
        if case.harm and not self._pending.unsafe and self._good.flown_s(self._values) >= MATTERS_S:
            self._stop(case, "the values that it can write have flown well")
            return
        self._tries += 1
        self._setbacks += self.incident == "oscillation"
        condemned = self._pending.verdict if self._pending.unsafe else None
        self._doubted |= {*map(self._known, case.changes), *self._written, *(condemned.suspects if condemned else ())}
        doubted = self._doubted & self._values.keys()
        back = self._good.retreat(self._values, not condemned, self._values.keys() if condemned else doubted)
        case.mended_s = None
        origin = _LEARNED if back is self._good.learned else "the last good values"
        if back is not None and (not condemned or doubted.issuperset(changed(self._values, back))):
            self._adopt(case, ({name: back[name] for name in doubted & back.keys()}, origin))
            return
        if back is None:
            plan = partial(self._searched, self._values, doubted, bool(condemned), self._setbacks)
        else:
            plan = partial(self._least_of, self._values, back, doubted, origin)
        case.target, case.plan = None, self._submit(plan)

    def _least_of(self, values: Values, good: Values, doubted: set[str], origin: str) -> Plan:
        """Of good values it takes only those that it must: the others may have been changed for a reason."""
        few = {name: good[name] for name in doubted & good.keys()}
        if self._judge(values | few).verdict == "safe":
            return few, origin
        taken = {name: good[name] for name in changed(values, good)}
        for name in sorted(taken.keys() - doubted):
            fewer = {each: value for each, value in taken.items() if each != name}
            taken = fewer if self._judge(values | fewer).verdict == "safe" else taken
        return taken, origin

    def _searched(self, values: Values, doubted: set[str], unsafe: bool, setbacks: int) -> Plan:
        """The cure of unsafe values may need any gain. The mission's pace is the owner's, unless it is in doubt."""
        free = doubted | (values.keys() - EASIEST.keys() if unsafe else set())
        found = self._search(values, [name for name in self.names if name in free], setbacks) if free else None
        return (dict(found), "values that were found on the twin") if found else None

    def _adopt(self, case: _Case, plan: Plan) -> None:
        case.plan, case.restored = None, set()
        if plan is None:
            self._stop(case, "no better values are known, and the twin finds none")
            return
        case.target, case.origin = {name: plan[0].get(name, now) for name, now in self._values.items()}, plan[1]

    def _stop(self, case: _Case, why: str) -> None:
        case.stopped, case.target = True, None
        self._news.append(f"give up the repair, so land or take over: {why}")

    def _writes(self) -> dict[str, float]:
        case = self._case
        if not (case and case.target and self._armed):
            return {}
        first = case.verdict.suspects if case.verdict else ()
        names = sorted(changed(self._values, case.target), key=lambda name: name not in first)
        return dict(native(name, case.target[name], self._told) for name in names)

    def _close(self, case: _Case) -> None:
        worded = self._worded(case.changes, case.verdict, case.harm) if case.changes else case.finding
        end_s = round(max(self._time_s, case.finding.raised + TICK_S), 1)
        self._findings.append(
            replace(
                case.finding,
                suspects=tuple(dict.fromkeys(case.finding.suspects + worded.suspects)),
                message=worded.message,
                end=end_s,
            )
        )
        self._changes.drop(case.changes)
        self._case = None

    def _landed(self) -> None:
        if self._written:
            self._news.append(f"leave the repair on the vehicle: {attribution.listed(list(self._written.values()))}")
        if self._case:
            self._case.target, self._case.plan, self._case.stopped = None, None, False
            self._pending.due_s = self._time_s
        self._written, self._tries, self._setbacks, self._autotune_s, self.harm = {}, 0, 0, -math.inf, None
        self._doubted = set()
