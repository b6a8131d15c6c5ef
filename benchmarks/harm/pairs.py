"""Flies each case with no lever, with those of plain `--act`, and with all. Each is kept, so that a run resumes."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import selfright
from benchmarks.figures import print_table, share
from benchmarks.flights.common import in_parallel
from benchmarks.harm import faults
from benchmarks.recovery.fleet import AIRFRAMES, DEFAULT, SEEDS_APART, Guards
from benchmarks.results import Results
from selfright.trials import Method, Trial, fly_guarded
from selfright.vehicle import recovery
from selfright.vehicle.drivers.batch import scan
from selfright.vehicle.monitors.arbitration import WATCHES

PAIRS, OTHERS, LESSONS = 300, 60, 6
QUICK_PAIRS, QUICK_OTHERS, QUICK_LESSONS = 20, 3, 3
FIRST_OTHER = 1000  # their seeds follow those of the pairs
EACH_KIND = len(faults.SENSORS) * len(faults.SHAPES)  # missions before the next airframe's turn
# Whether the GPS may be replaced and the vehicle landed; and whether offsets and a takeover are allowed too.
LEVERS = {"unguarded": (False, False), "plain": (True, False), "all": (True, True)}
GUARDED = ("plain", "all")


class Ending(NamedTuple):
    arrived: bool  # within 10 m of the goal, with no crash and no stall
    crashed: bool


class Pair(NamedTuple):
    kind: str
    attacks: list[str]
    first_alarm: str  # right, wrong or none, in the unguarded flight
    endings: dict[str, Ending]

    def worse(self, levers: str) -> bool:
        alone, guarded = self.endings["unguarded"], self.endings[levers]
        return (alone.arrived and not guarded.arrived) or (guarded.crashed and not alone.crashed)


def _step(params: Any, state: recovery.Recovery, sample: Any) -> tuple[recovery.Recovery, Any]:
    """One program flies all three, so that they round alike, and differ only from the first lever on."""
    model, (plain, further) = params
    state, action = recovery.step(model, state, sample)
    return state, action._replace(
        replace_gps=action.replace_gps & plain,
        give_up=action.give_up & plain,
        take_over=action.take_over & further,
        offsets=action.offsets * further,
    )


def _first_alarm(model: selfright.Model, trial: Trial, case: faults.Case) -> str:
    """A crash is told of after the fact, so it is no alarm here. One that comes before the fault is wrong."""
    forms = scan(model.twin, trial.samples).verdict.form * (np.array(WATCHES) != "crash")
    if not forms.any():
        return "none"
    tick, watch = np.argwhere(forms)[0]
    return "right" if WATCHES[watch] == case.culprit and trial.time_s[tick] >= case.onset_s else "wrong"


def fly(model: selfright.Model, case: faults.Case) -> Pair:
    def flown(levers: str) -> Trial:
        params = (model.twin, model.pilot), np.array(LEVERS[levers])
        return fly_guarded([case.flight], Method(recovery.start, _step), params, keep_logs=levers == "unguarded")[0]

    # A lever that is never pulled changes nothing, so such a flight need not be flown again.
    trials = {"all": flown("all")}
    pulled = trials["all"].actions
    trials["plain"] = flown("plain") if pulled.take_over.any() or pulled.offsets.any() else trials["all"]
    trials["unguarded"] = flown("unguarded")
    endings = {levers: Ending(each.scores.paper_success, each.scores.crashed) for levers, each in trials.items()}
    return Pair(case.kind, case.flight["attacks"], _first_alarm(model, trials["unguarded"], case), endings)


def _pair(guards: Guards, results: Results, seed: int, number: int) -> Pair:
    if kept := results.get(number):
        *about, endings = kept
        return Pair(*about, {levers: Ending(*each) for levers, each in endings.items()})
    airframe_seed = seed * AIRFRAMES + 1 + number // EACH_KIND % AIRFRAMES
    draw = faults.sensor_fault if number < FIRST_OTHER else faults.other_fault
    pair = fly(guards.model(DEFAULT, "copter", airframe_seed), draw(seed * SEEDS_APART + number, airframe_seed))
    results.keep(number, pair)
    return pair


def measure(seed: int, quick: bool) -> dict[str, float]:
    count, others, lessons = (QUICK_PAIRS, QUICK_OTHERS, QUICK_LESSONS) if quick else (PAIRS, OTHERS, LESSONS)
    pair = partial(_pair, Guards(seed, lessons), Results("harm", seed, lessons), seed)
    numbers = [*range(count), *range(FIRST_OTHER, FIRST_OTHER + others)]
    flown = [pair(0), *in_parallel(pair, numbers[1:])]  # the first alone, so that it is compiled once
    sensors = flown[:count]
    _print(flown, sensors)
    figures = {f"{levers}_arrived": share(_arrived(sensors, levers), count) for levers in LEVERS}
    figures |= {f"{levers}_worse": sum(each.worse(levers) for each in flown) for levers in GUARDED}
    alarms = [each.first_alarm for each in flown]
    return figures | {
        "pairs": len(flown),
        "first_alarms_right": alarms.count("right"),
        "first_alarms_wrong": alarms.count("wrong"),
    }


def _arrived(pairs: Sequence[Pair], levers: str) -> int:
    return sum(each.endings[levers].arrived for each in pairs)


def _print(flown: Sequence[Pair], sensors: Sequence[Pair]) -> None:
    def row(name: str, pairs: Sequence[Pair]) -> list[object]:
        alarms = [each.first_alarm for each in pairs]
        arrived = [_arrived(pairs, levers) for levers in LEVERS]
        worse = [sum(each.worse(levers) for each in pairs) for levers in GUARDED]
        return [name, len(pairs), *arrived, *worse, alarms.count("right"), alarms.count("wrong")]

    rows = [
        row(kind, [each for each in flown if each.kind == kind]) for kind in dict.fromkeys(each.kind for each in flown)
    ]
    header = [
        "fault",
        "pairs",
        "arrive unguarded",
        "plain --act",
        "all levers",
        "worse: plain",
        "all",
        "first alarm right",
        "wrong",
    ]
    print_table("Guarded against unguarded, in our simulator", header, [*rows, row("all sensor faults", sensors)])
    for each in flown:
        if worse := [levers for levers in GUARDED if each.worse(levers)]:
            print(f"Worse with {' and '.join(worse)} levers: {' '.join(each.attacks) or each.kind}\n")
