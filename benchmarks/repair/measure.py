"""Flies every part of the benchmark, and prints its tables."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.figures import print_table
from benchmarks.recovery.intervals import share
from benchmarks.repair import detection, speed
from benchmarks.repair.cases import JOINS_S, Case, Fleet
from benchmarks.repair.policies import CONFIX, DEFAULT, METHODS, OUTCOMES, OWNERS, RECTIFIED, REMEMBERING, outcome
from benchmarks.sweep import Sweep, workers_at

UNSUITED = ("nimble", "heavy")


class Size(NamedTuple):
    counts: Mapping[str, tuple[int, ...]]  # of parameters, for each autopilot
    builds: tuple[str, ...]  # in turn
    sets: int  # for each count
    others: int  # how many of them the other methods fly too
    from_the_start: int  # for each autopilot and unsuited build
    tuned: int  # for each autopilot
    wild: int  # at most this many of the random settings that flew calmly
    searches: int

    def scaled(self, share: float) -> "Size":
        return Size(self.counts, self.builds, *(math.ceil(number * share) for number in self[2:]))


PAPERS_COUNTS = {"ardupilot": (2, 4, 8, 12, 16, 20), "px4": (2, 4, 8, 12, 14)}
FULL = Size(PAPERS_COUNTS, ("ordinary", "nimble", "heavy", "ordinary"), 10, 3, 6, 30, 20, 8)
QUICK = Size({"ardupilot": (2, 20)}, ("nimble",), 3, 2, 3, 4, 2, 1)


def measure(seed: int, size: Size, cluster: str | None = None) -> dict[str, float]:
    """With the address of a Dask scheduler, its workers fly the missions. The search is timed here."""
    with workers_at(cluster) as workers:
        return _parts(Sweep(workers, Fleet, seed), size)


def _parts(sweep: Sweep[Fleet], size: Size) -> dict[str, float]:
    names = [(autopilot, count) for autopilot, counts in size.counts.items() for count in counts]
    changed, calm = zip(*sweep.map(partial(Fleet.changed, builds=size.builds, wanted=size.sets), names), strict=True)
    figures = _in_flight(sweep, dict(zip(names, changed, strict=True)), size.others)
    crafts = [sweep.shared.craft(each, build) for each in size.counts for build in UNSUITED if build in size.builds]
    starts = sweep.map(partial(Fleet.from_the_start, wanted=size.from_the_start), crafts)
    figures |= _from_the_start(sweep, starts, math.ceil(size.others / 2))
    tuned = _joined(sweep.map(partial(Fleet.tuned, builds=size.builds, wanted=size.tuned), size.counts))
    failing, wild = _joined(changed, 2 * size.others), _joined(calm)
    figures |= _detection(sweep, failing, tuned, wild[:: math.ceil(len(wild) / size.wild) or 1])
    return figures | speed.measure(sweep.shared, _joined(zip(*starts, strict=True))[: size.searches])


def _joined(rows: Iterable[Sequence[Any]], most_of_each: int | None = None) -> list[Any]:
    return [each for row in rows for each in row[:most_of_each]]


def _outcomes(sweep: Sweep[Fleet], method: str, cases: Sequence[Case], joins_s: float = 0) -> list[str]:
    flown = sweep.map(partial(outcome, method=method, joins_s=joins_s), cases)
    for case, (label, how) in zip(cases, flown, strict=True):
        if method == DEFAULT and label != RECTIFIED:
            print(f"The default lost {case.flight}: {how}.\n", flush=True)
    return [label for label, _ in flown]


def _saved(outcomes: Sequence[str]) -> list[bool]:
    return [each == RECTIFIED for each in outcomes]


def _in_flight(sweep: Sweep[Fleet], rows: Mapping[tuple[str, int], list[Case]], others: int) -> dict[str, float]:
    flown = {
        method: {
            row: _outcomes(sweep, method, cases[: None if method == DEFAULT else others]) for row, cases in rows.items()
        }
        for method in METHODS
    }
    print_table(
        "Missions saved after a change in flight",
        ["autopilot", "parameters", "unguarded, they end in", *METHODS],
        [
            [*row, _tally([case.unguarded.incident for case in cases]), *(_of(flown[each][row]) for each in METHODS)]
            for row, cases in rows.items()
        ],
    )
    pooled = {method: _joined(flown[method].values()) for method in METHODS}
    _print_outcomes("All those missions", pooled)
    figures = {}
    for method in METHODS:
        prefix = "" if method == DEFAULT else f"{method}_"
        figures[f"{prefix}rectified_worst"] = min(np.mean(_saved(row)) for row in flown[method].values())
        figures[f"{prefix}rectified"] = np.mean(_saved(pooled[method]))
    return figures


def _from_the_start(sweep: Sweep[Fleet], starts: Sequence[list[Case]], others: int) -> dict[str, float]:
    def flown(method: str, joins_s: float = JOINS_S) -> list[str]:
        most = None if method in (DEFAULT, OWNERS) and joins_s else others
        return _outcomes(sweep, method, _joined(starts, most), joins_s)

    outcomes = {method: flown(method) for method in (*METHODS, REMEMBERING, OWNERS)}
    outcomes["default, watching from boot"] = flown(DEFAULT, 0)
    _print_outcomes(f"Bad values from boot on unsuited airframes, with a guard that joins at {JOINS_S:.0f} s", outcomes)
    return {
        f"{'' if method == DEFAULT else f'{method}_'}rectified_no_history": np.mean(_saved(outcomes[method]))
        for method in METHODS
    }


def _detection(sweep: Sweep[Fleet], failing: list[Case], tuned: list[Case], wild: list[Case]) -> dict[str, float]:
    cases = [*failing, *tuned, *wild]
    replays = sweep.map(detection.replayed, cases)
    for case, (unstable, undone) in zip(cases, replays, strict=True):
        if unstable[DEFAULT] != bool(case.unguarded.incident) or (undone[DEFAULT] and case.calm):
            print(f"The default misjudged {case.flight}, which ended in {case.unguarded.incident or 'no incident'}.\n")
    truth = np.arange(len(cases)) < len(failing)
    calls = {name: np.array([each.unstable[name] for each in replays]) for name in replays[0].unstable}
    print_table(
        f"{len(failing)} unstable segments and {len(tuned) + len(wild)} stable ones",
        ["detector", "F1", "unstable ones found", "stable ones accused"],
        [
            [name, detection.f1_interval(truth, each), _count(each[truth]), _count(each[~truth])]
            for name, each in calls.items()
        ],
    )
    undone = {method: [each.undone[method] for each in replays[len(failing) :]] for method in METHODS}
    print_table(
        "Harmless changes undone",
        ["method", f"{len(tuned)} ordinary retunings", f"{len(wild)} random settings that flew calmly"],
        [
            [method, share(each[: len(tuned)]), share(each[len(tuned) :]) if wild else "-"]
            for method, each in undone.items()
        ],
    )
    keys = {DEFAULT: "", detection.ALONE: "flight_alone_", CONFIX: "confix_", detection.RULE: "baseline_"}
    return {f"{key}detection_f1": float(detection.f1(truth, calls[name])) for name, key in keys.items()} | {
        "harmless_reverted": np.mean(undone[DEFAULT][: len(tuned)]),
        "calm_random_reverted": np.mean(undone[DEFAULT][len(tuned) :] or np.nan),
        "confix_harmless_reverted": np.mean(undone[CONFIX][: len(tuned)]),
    }


def _print_outcomes(title: str, outcomes: Mapping[str, Sequence[str]]) -> None:
    rows = [[method, share(_saved(each)), *map(each.count, OUTCOMES)] for method, each in outcomes.items()]
    print_table(title, ["method", "saved", *OUTCOMES], rows)


def _tally(incidents: Sequence[object]) -> str:
    return ", ".join(f"{count} {incident}" for incident, count in Counter(incidents).most_common())


def _count(flags: np.ndarray | Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def _of(outcomes: Sequence[str]) -> str:
    return _count(_saved(outcomes))
