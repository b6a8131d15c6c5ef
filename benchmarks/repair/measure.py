"""Flies every part of the benchmark, and prints its tables."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from benchmarks.flights.common import print_table
from benchmarks.recovery.intervals import share
from benchmarks.repair import detection, speed
from benchmarks.repair.cases import JOINS_S, Case, Fleet
from benchmarks.repair.policies import CONFIX, DEFAULT, METHODS, OUTCOMES, OWNERS, RECTIFIED, REMEMBERING, outcome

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


def measure(seed: int, size: Size) -> dict[str, float]:
    fleet, passed, began_s = Fleet(seed), list[Case](), time.process_time()
    rows = {
        (autopilot, count): list(islice(fleet.changed(autopilot, count, size.builds, passed), size.sets))
        for autopilot, counts in size.counts.items()
        for count in counts
    }
    figures = _in_flight(fleet, rows, size.others)
    crafts = [(autopilot, build) for autopilot in size.counts for build in UNSUITED if build in size.builds]
    starts = [list(islice(fleet.from_the_start(*craft), size.from_the_start)) for craft in crafts]
    figures |= _from_the_start(fleet, starts, math.ceil(size.others / 2))
    tuned = [case for each in size.counts for case in islice(fleet.tuned(each, size.builds), size.tuned)]
    failing = [case for cases in rows.values() for case in cases[: 2 * size.others]]
    calm = [case for case in passed if case.calm]
    figures |= _detection(fleet, failing, tuned, calm[:: math.ceil(len(calm) / size.wild) or 1], seed)
    figures |= speed.measure(fleet, [case for cases in zip(*starts, strict=True) for case in cases][: size.searches])
    print(f"It took {time.process_time() - began_s:.0f} s of processor time.")
    return figures


def _saved(outcomes: Sequence[str]) -> list[bool]:
    return [each == RECTIFIED for each in outcomes]


def _in_flight(fleet: Fleet, rows: Mapping[tuple[str, int], list[Case]], others: int) -> dict[str, float]:
    flown = {
        method: {
            row: [outcome(method, fleet, case) for case in cases[: None if method == DEFAULT else others]]
            for row, cases in rows.items()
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
    pooled = {method: [each for row in flown[method].values() for each in row] for method in METHODS}
    _print_outcomes("All those missions", pooled)
    figures = {}
    for method in METHODS:
        prefix = "" if method == DEFAULT else f"{method}_"
        figures[f"{prefix}rectified_worst"] = min(np.mean(_saved(row)) for row in flown[method].values())
        figures[f"{prefix}rectified"] = np.mean(_saved(pooled[method]))
    return figures


def _from_the_start(fleet: Fleet, starts: Sequence[list[Case]], others: int) -> dict[str, float]:
    def flown(method: str, joins_s: float = JOINS_S) -> list[str]:
        most = None if method in (DEFAULT, OWNERS) and joins_s else others
        return [outcome(method, fleet, case, joins_s) for cases in starts for case in cases[:most]]

    outcomes = {method: flown(method) for method in (*METHODS, REMEMBERING, OWNERS)}
    outcomes["default, watching from boot"] = flown(DEFAULT, 0)
    _print_outcomes(f"Bad values from boot on unsuited airframes, with a guard that joins at {JOINS_S:.0f} s", outcomes)
    return {
        f"{'' if method == DEFAULT else f'{method}_'}rectified_no_history": np.mean(_saved(outcomes[method]))
        for method in METHODS
    }


def _detection(fleet: Fleet, failing: list[Case], tuned: list[Case], wild: list[Case], seed: int) -> dict[str, float]:
    random, said, wrote = np.random.default_rng(seed), defaultdict[str, list[bool]](list), []
    cases = [*failing, *tuned, *wild]
    for case in cases:
        verdicts, wanted_to = detection.replayed(fleet, case, detection.segment_end(case, random))
        wrote.append(wanted_to)
        if verdicts[DEFAULT] != bool(case.unguarded.incident) or (wanted_to and case.calm):
            print(f"The default misjudged {case.flight}, which ended in {case.unguarded.incident or 'no incident'}.\n")
        for detector, verdict in verdicts.items():
            said[detector].append(verdict)
    truth, calls = np.arange(len(cases)) < len(failing), {name: np.array(each) for name, each in said.items()}
    print_table(
        f"{len(failing)} unstable segments and {len(tuned) + len(wild)} stable ones",
        ["detector", "F1", "unstable ones found", "stable ones accused"],
        [
            [name, detection.f1_interval(truth, each), _count(each[truth]), _count(each[~truth])]
            for name, each in calls.items()
        ],
    )
    undone = {method: [detection.undoes(method, fleet, case) for case in tuned + wild] for method in METHODS[1:]}
    undone = {DEFAULT: wrote[len(failing) :], **undone}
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
