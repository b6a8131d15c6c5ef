"""The default's search beside SciPy's differential evolution, on one fitness and to one quality."""

import time
from collections.abc import Sequence

import numpy as np
from scipy.optimize import OptimizeResult, differential_evolution

from benchmarks.figures import print_table
from benchmarks.repair.cases import Case, Fleet
from selfright.vehicle import tuning

POPULATION = 40  # ConFix's
NEAR = 1.1  # SciPy is done once its cost is within this of ours
PATIENCE = 10  # and is stopped after this many times our time, which makes that ratio a lower bound


def measure(fleet: Fleet, cases: Sequence[Case]) -> dict[str, float]:
    rows = np.array([_race(fleet, case) for case in cases])
    ours_s, scipy_s, our_cost, scipy_cost, repair_s = rows.T
    print_table(
        "The search, in processor time",
        ["autopilot", "ours", "SciPy", "our cost", "SciPy's cost", "a whole repair, flown on the twin"],
        [
            [case.craft.autopilot, f"{row[0]:.3f} s", f"{row[1]:.3f} s", *row[2:4].round(2), f"{row[4]:.3f} s"]
            for case, row in zip(cases, rows, strict=True)
        ],
    )
    return {
        "search_speedup": float(np.median(scipy_s / ours_s)),
        "scipy_matched": float(np.mean(scipy_cost <= NEAR * our_cost)),
        "repair_s": float(np.median(repair_s)),
        "slowest_repair_s": float(repair_s.max()),
    }


def _race(fleet: Fleet, case: Case) -> tuple[float, ...]:
    model, owners = fleet.amnesic(case.craft), fleet.owners(case.craft)
    problem = model, model.autopilot, model.machine, {**owners, **case.setting}, list(owners)
    tuning.warm_up(model)
    fitness = tuning.fitness(*problem)
    began_s = time.process_time()
    tuning.repair(*problem)
    repaired_s = time.process_time()
    best = tuning.search(fitness)
    searched_s = time.process_time()
    cost, ours_s = float(fitness(best)[0]), searched_s - repaired_s

    def enough(intermediate_result: OptimizeResult) -> bool:
        return intermediate_result.fun <= NEAR * cost or time.process_time() - searched_s > PATIENCE * ours_s

    # It is given both points that ours starts from, and the whole population in one call.
    drawn = np.random.default_rng(0).uniform(*fitness.bounds.T, (POPULATION - 2, len(fitness.names)))
    found = differential_evolution(
        lambda columns: fitness(columns.T),
        fitness.bounds,
        init=np.vstack([fitness.start, fitness.reference, drawn]),
        callback=enough,
        vectorized=True,
        updating="deferred",
        polish=False,
        tol=0,
        rng=0,
    )
    return ours_s, time.process_time() - searched_s, cost, found.fun, repaired_s - began_s
