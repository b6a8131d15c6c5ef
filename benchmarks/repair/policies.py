"""Each method as a policy for the simulator's loop, and the paper's four outcomes."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from benchmarks.repair.cases import Case, Fleet
from selfright import Model
from selfright.core.finding import Finding
from selfright.core.parameter_names import same_value
from selfright.sim.parameters import DEFAULTS
from selfright.trials.tuning import TunedTrial, fly_tuned
from selfright.vehicle.confix.policy import Rectifier
from selfright.vehicle.confix.ranges import RANGES
from selfright.vehicle.drivers.packed import PackedRecovery
from selfright.vehicle.repair import Mender, at_once
from selfright.vehicle.sampling.sample import Sample

DEFAULT, CONFIX, RESTORE, RESET = METHODS = ("default", "confix", "restore", "reset")
REMEMBERING, OWNERS = "default, with its model's values", "the owner's values at once"
RECTIFIED, FAILED, MISSED, INTERRUPTED = OUTCOMES = ("rectified", "failed", "missed", "interrupted")
# What each job is taken to last: a verdict takes about 0.02 s, and a search 0.05-0.12 s. Timing them would make the
# outcomes depend on the machine.
JOB_S = 0.05


class Guarded:
    """The product's own policy for a model, fed as `watch --act` feeds it."""

    def __init__(self, model: Model) -> None:
        kind = Rectifier if model.method == CONFIX else Mender
        self.policy, self.thought_s = kind(model, model.autopilot, model.machine, submit=self._submit), 0.0
        self.alarmed = self.alarm = False  # ever, and now
        self._guard = PackedRecovery(model.twin, model.pilot) if kind is Mender else None  # ConFix has no use for it
        self.hear = self.policy.hear

    def tick(self, sample: Sample) -> Mapping[str, float]:
        orders = self.policy.tick(sample, self._guard and self._guard.step(sample).evidence)
        for finding in filter(_is_alarm, orders.findings):
            self.alarmed, self.alarm = True, finding.end is None
        return orders.writes

    def _submit(self, job: Callable[[], Any]) -> Future[Any]:
        self.thought_s += JOB_S
        return at_once(job)


def _is_alarm(finding: Finding) -> bool:
    return finding.severity == "alarm"


class Pinning:
    """Writes fixed values, or else the first that it heard, once any parameter changes. `at_once` does not wait."""

    thought_s = 0.0

    def __init__(self, values: Mapping[str, float] | None = None, at_once: bool = False) -> None:
        self.alarmed = at_once
        self._given, self._first, self._now = values, dict[str, float](), dict[str, float]()

    def hear(self, time_s: float, name: str, value: float) -> None:
        self.alarmed |= self._first.setdefault(name, value) != value
        self._now[name] = value

    def tick(self, sample: Sample) -> Mapping[str, float]:
        wanted = (self._given or self._first) if self.alarmed else {}
        return {name: value for name, value in wanted.items() if not same_value(self._now[name], value)}


def policy_for(method: str, fleet: Fleet, case: Case) -> Guarded | Pinning:
    craft, from_boot = case.craft, not case.changed_s
    if method == RESTORE:
        return Pinning()
    if method == RESET:
        return Pinning({name: DEFAULTS[name] for name in RANGES[craft.autopilot]}, from_boot)
    if method == OWNERS:
        return Pinning(fleet.owners(craft), from_boot)
    if method == CONFIX:
        return Guarded(fleet.with_confix(craft))
    forgets = from_boot and method != REMEMBERING
    guarded = Guarded(fleet.amnesic(craft) if forgets else fleet.model(craft))
    if forgets:
        guarded.policy.forget()
    return guarded


def outcome(fleet: Fleet, case: Case, method: str, joins_s: float) -> tuple[str, str]:
    """One of OUTCOMES, and for a mission that was lost, how."""
    policy = policy_for(method, fleet, case)
    trial = fly_tuned(case.flight, policy, joins_s=joins_s, clock=lambda: policy.thought_s)
    wrote = f"its first write at {trial.writes[0][0]:.1f} s" if trial.writes else "no write"
    return label(trial, policy.alarmed), f"{trial.incident} at {trial.incident_s:.0f} s, {wrote}"


def label(trial: TunedTrial, alarmed: bool) -> str:
    if trial.incident is None:
        return RECTIFIED
    if any(time_s < trial.incident_s for time_s, _, _ in trial.writes):
        return FAILED
    return INTERRUPTED if alarmed else MISSED
