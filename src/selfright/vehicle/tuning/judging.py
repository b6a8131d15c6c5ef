"""The verdict on a setting: from the margins on every body that the vehicle might have, and flights on a few."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.tuning.cascade import Gains
from selfright.vehicle.tuning.fitness import FAIR_WHOLE_CLEARANCE, Fitness
from selfright.vehicle.tuning.incidents import Outcome, assess, is_restless
from selfright.vehicle.tuning.margins import classical
from selfright.vehicle.tuning.rig import Rig
from selfright.vehicle.tuning.verdict import Incident, Margin, Verdict

_UNSAFE_SHARE = 0.75  # of a model's bodies must be unstable
_SAFE_SHARE = 0.125  # at most may be
_RINGING_CLEARANCE = 0.3  # with less, gusts and manoeuvres may keep a stable loop swinging
_DOUBTFUL_CLEARANCE = 0.1  # of a whole cascade: 6 degrees of phase, which fits of our simulator's craft can be off by
_MIN_INTEGRAL = 0.01  # a tenth of ArduCopter's default, in SI units
_MINOR_BLAME = 0.05  # of the first suspect's


class Trial(NamedTuple):
    verdict: Literal["safe", "unsafe", "unknown"]
    unstable: float  # the share of the bodies
    outcome: Outcome  # of the flight that decided
    body: int  # of that flight
    lively: bool = False


def try_out(rig: Rig, gains: Any) -> Trial:
    standing = rig.standing(gains)
    clearances = standing.clearances[0]
    least = clearances.min(axis=1)
    track = rig.fly(gains)
    flown: Callable[[int], Outcome] = cache(lambda body: assess(rig.fly(gains, body) if body else track))
    unstable = float(np.mean(least[: rig.ordinary or None] < 0))
    ranked = np.argsort(least[: rig.ordinary or None])
    if unstable <= (0 if rig.ordinary else _SAFE_SHARE) and least[0] > 0 and flown(0).clean:
        whole = float(standing.whole_clearances[0, 0].min())
        if whole < _DOUBTFUL_CLEARANCE:
            account = "its loops together are barely stable, and the vehicle may rock"
            return Trial("unknown", 0, Outcome("oscillation", flown(0).severity, account), 0)
        if least[0] < _RINGING_CLEARANCE and is_restless(track):
            return Trial("unknown", 0, Outcome("oscillation", flown(0).severity, "it rings after every manoeuvre"), 0)
        if rig.ordinary and _trusts_its_hover(gains):
            account = "no integral makes up for a wrong hover throttle, and the vehicle may climb or sink without end"
            return Trial("unknown", 0, Outcome("trajectory offset", flown(0).severity, account), 0)
        weak = int(ranked[0 if rig.ordinary else round(_SAFE_SHARE * len(ranked))])
        lively = whole < FAIR_WHOLE_CLEARANCE
        return Trial("unknown" if flown(weak).failed else "safe", unstable, flown(weak), weak, lively)

    if rig.ordinary and _is_helicopters(gains):
        hopeless, kindest = False, []
    elif rig.ordinary:
        cascades = (clearances[:, standing.cascade_of_loop == each] for each in np.unique(standing.cascade_of_loop))
        hopeless = any(np.all(each.min(axis=1) < 0) for each in cascades)
        kindest = [int(body) for body in np.argsort(-least)[:3] if least[body] > 0]
    else:
        dissenters = 0 if rig.vague else round((1 - _UNSAFE_SHARE) * len(ranked))
        kindest = [int(ranked[-1 - dissenters])]
        hopeless = bool(least[kindest[0]] < 0)
    if hopeless or (kindest and all(flown(body).failed for body in [0, *kindest])):
        body = kindest[0] if rig.ordinary and not hopeless else 0
        return Trial("unsafe", float(np.mean(least < 0)), flown(body), body)
    body = int(ranked[0]) if least[0] > 0 and (unstable or flown(0).clean) else 0
    return Trial("unknown", unstable, flown(body), body)


def _trusts_its_hover(gains: Any) -> bool:
    """The ordinary bodies hover at just the throttle that the parameters say, which hides this."""
    return isinstance(gains, Gains) and bool(max(gains.lift.i[0], gains.velocity.i[0, 2]) < _MIN_INTEGRAL)


def _is_helicopters(gains: Any) -> bool:
    """A helicopter has the same parameters, but steers by feedforward: no multicopter can speak for it."""
    return isinstance(gains, Gains) and bool(np.all(gains.rate.ff[0, :2] > np.abs(gains.rate.p[0, :2])))


@lru_cache(maxsize=8)
def is_discredited(rig: Rig) -> bool:
    """Whether the twin fails on values that are known to fly well."""
    return rig.proven and try_out(rig, rig.gains(rig.reference)).verdict == "unsafe"


def verdict_on(rig: Rig, setting: Array) -> Verdict:
    gains = rig.gains(setting)
    trial, margins = try_out(rig, gains), _margins(rig, gains, 0)
    where = "ordinary vehicles" if rig.ordinary else "the twin"
    if trial.verdict == "safe":
        tightest = min(margins, key=lambda margin: margin.gain_db)
        message = f"Safe on {where}: the tightest loop, {tightest.loop}, has {tightest.gain_db:.1f} dB of gain margin"
        return Verdict("safe", None, (), margins, message, trial.lively)
    if rig.proven and np.allclose(setting, rig.reference, rtol=1e-4):
        return Verdict("safe", None, (), margins, "Safe: the training flights flew well on these values")

    incident, trouble = _trouble(trial, _margins(rig, gains, trial.body) if trial.body else margins)
    suspects = _suspects(rig, setting)
    if trial.verdict == "unsafe" and not is_discredited(rig):
        where = "every vehicle tried, large or small" if rig.ordinary else where
        return Verdict("unsafe", incident, suspects, margins, f"Unsafe on {where}: {trouble}")
    if trial.verdict == "unsafe":
        message = f"Cannot tell: {trouble}, but the twin also fails on values that flew well; learn from more flights"
    elif rig.ordinary:
        message = f"Cannot tell without a model of the vehicle: on some ordinary ones {trouble}"
    elif trial.unstable:
        message = f"Too near the limit to tell: in {trial.unstable:.0%} of the fits that the logs allow, {trouble}"
    else:
        message = f"Too near the limit to tell: on the twin {trouble}"
    return Verdict("unknown", incident, suspects, margins, message)


def _margins(rig: Rig, gains: Any, body: int) -> tuple[Margin, ...]:
    with np.errstate(all="ignore"):
        return tuple(
            {margin.loop: margin for each in rig.cascades(gains, [body]) for margin in classical(each)}.values()
        )


def _trouble(trial: Trial, margins: tuple[Margin, ...]) -> tuple[Incident, str]:
    unstable = [margin.loop for margin in margins if margin.gain_db < 0]
    if not unstable:
        return trial.outcome.incident, trial.outcome.account
    *others, last = unstable
    cause = f"the {', '.join(others)} and {last} loops are unstable" if others else f"the {last} loop is unstable"
    if trial.outcome.failed:
        return trial.outcome.incident, f"{cause}, and {trial.outcome.account}"
    return "oscillation", cause


def _suspects(rig: Rig, setting: Array) -> tuple[str, ...]:
    """Of the parameters that differ from the reference: by the harm each does alone, and the good of undoing it."""
    changed = [rig.names[index] for index in np.flatnonzero(~np.isclose(setting, rig.reference))]
    if len(changed) == 1:
        return tuple(changed)
    fitness = Fitness(rig, setting, changed or None, rough=not rig.ordinary)
    start, reference, one = fitness.start, fitness.reference, np.eye(len(fitness.names), dtype=bool)
    if changed:
        rows = np.vstack([start, np.where(one, reference, start), reference, np.where(one, start, reference)])
        undone, alone = np.split(fitness.shortfall(rows), 2)
        blame = np.maximum(undone[0] - undone[1:], 0) + np.maximum(alone[1:] - alone[0], 0)
    else:  # the reference itself does not suit the vehicle
        lacking = fitness.shortfall(
            np.vstack([start, np.where(one, start / 3, start), np.where(one, start * 3, start)])
        )
        blame = np.maximum(lacking[0] - lacking[1:].reshape(2, -1).min(axis=0), 0)
    if not blame.any():
        blame = fitness.distances(reference)[0]
    return tuple(fitness.names[index] for index in np.argsort(-blame) if blame[index] > _MINOR_BLAME * blame.max())
