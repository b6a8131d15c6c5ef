"""Which segments each detector calls unstable, and which harmless changes each method undoes.

Both replay unguarded flights: up to its first write, a policy sees just the same with or without a closed loop.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from benchmarks.repair.cases import Case, Fleet
from benchmarks.repair.policies import CONFIX, DEFAULT, METHODS, Guarded, policy_for
from selfright.trials.incidents import SHAKING_RADPS
from selfright.trials.tuning import Heard, fly_tuned, tell
from selfright.vehicle.confix.policy import Rectifier
from selfright.vehicle.confix.predictor import SEGMENT
from selfright.vehicle.sampling.sample import GYRO

ALONE, RULE, ALWAYS = "default, from the flight alone", "two thresholds", "always unstable"
LAGGING_M = 3.0  # from the setpoint


class Replayed(NamedTuple):
    unstable: dict[str, bool]  # what each detector says of the segment
    undone: dict[str, bool]  # whether each method ever wanted to write; the others' only for a harmless change


def replayed(fleet: Fleet, case: Case) -> Replayed:
    heard = fly_tuned(case.flight).heard
    end = _segment_end(case, heard)
    default, alarm, seen, wrote = Guarded(fleet.model(case.craft)), False, False, False
    for number, each in enumerate(heard[: end if case.unguarded.incident else None]):
        wrote |= bool(tell(default, each))
        if end - SEGMENT <= number < end:
            alarm, seen = alarm or default.alarm, seen or bool(default.policy.incident)
    unstable = {DEFAULT: alarm or seen, ALONE: seen, CONFIX: _by_confix(fleet, case, heard[:end])}
    unstable |= {RULE: _by_rule(heard[end - SEGMENT - 1 : end]), ALWAYS: True}
    others = {method: policy_for(method, fleet, case) for method in METHODS[1:] if not case.unguarded.incident}
    undone = {method: any(tell(policy, each) for each in heard) for method, policy in others.items()}
    return Replayed(unstable, {DEFAULT: wrote} | undone)


def _segment_end(case: Case, heard: Sequence[Heard]) -> int:
    """The tick of the incident, as the paper has it; in a flight with none, any in the air after the change."""
    time_s, landed = np.array([(each.sample.time_s, each.sample.landed) for each in heard]).T
    if case.unguarded.incident:
        return int(np.searchsorted(time_s, case.unguarded.incident_s))
    random = np.random.default_rng(case.flight["seed"])
    return int(random.choice(np.flatnonzero((time_s > case.changed_s + 3) & (landed == 0))))


def _by_confix(fleet: Fleet, case: Case, heard: Sequence[Heard]) -> bool:
    """On just that segment, however its own would have been cut."""
    model = fleet.with_confix(case.craft)
    rectifier = Rectifier(model, model.autopilot, model.machine, submit=lambda _: Future[Any]())
    for echo in (echo for each in heard for echo in each.echoes):
        rectifier.hear(*echo)
    for each in heard[-SEGMENT - 1 :]:
        rectifier.tick(each.sample)
    return rectifier.unstable


def _by_rule(segment: Sequence[Heard]) -> bool:
    """The trivial baseline: the gyro shakes, or the vehicle is far from its setpoint."""
    samples = [each.sample for each in segment]
    squares = np.mean([each.readings[GYRO, 0, :2] ** 2 + each.spread[GYRO, 0, :2] for each in samples], axis=0)
    lagging_m = max(np.linalg.norm(each.position - each.position_target) for each in samples)
    return bool(squares.max() > SHAKING_RADPS**2 or lagging_m > LAGGING_M)


def f1(truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return 2 * (truth & said).sum(axis=-1) / np.maximum(truth.sum(axis=-1) + said.sum(axis=-1), 1)


def f1_interval(truth: np.ndarray, said: np.ndarray) -> str:
    """By resampling the segments."""
    picks = np.random.default_rng(0).integers(len(truth), size=(2000, len(truth)))
    low, high = np.percentile(f1(truth[picks], said[picks]), [2.5, 97.5])
    return f"{f1(truth, said):.3f} ({low:.2f}-{high:.2f})"
