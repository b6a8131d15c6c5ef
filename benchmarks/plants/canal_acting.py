"""Do ships still pass when a level sensor lies and the guard may act? And does acting ever make things worse?"""

import random
from collections import defaultdict

from benchmarks.flights.common import print_table, share
from benchmarks.plants.canal_attacks import LIES, REAL_FAULTS, Trial, draw_trial
from benchmarks.plants.canal_loop import Loop, own_map
from selfright.sim.canal.lock import Lock

RUNS = 20  # of each attack
QUICK_RUNS = 3
LENGTH_S = (120.0, 300.0)  # one or two passages
AFTERMATH_S = 200.0


def measure_acting(models: dict, seed: int, quick: bool) -> dict[str, float]:
    guards = {"default": (models["default"], False), "ramps": (models["default"], True), "rnn": (models["rnn"], True)}
    saved, harmed = defaultdict(list), defaultdict(list)
    for effect in (*LIES, *REAL_FAULTS):
        draws = random.Random(f"acting {effect} {seed}")
        for _ in range(QUICK_RUNS if quick else RUNS):
            trial = draw_trial(effect, draws, LENGTH_S)
            unguarded = passes(trial)
            if effect in LIES or unguarded:
                for name, guard in guards.items():
                    guarded = passes(trial, *guard)
                    (harmed if unguarded else saved)[name, effect].append(guarded != unguarded)

    def cell(tally: dict, name: str, effects: tuple[str, ...]) -> list[bool]:
        return [outcome for effect in effects for outcome in tally[name, effect]]

    lines = {f"saved, {effect}": (saved, (effect,)) for effect in LIES} | {
        "saved, every false level": (saved, LIES),
        "harmed, every false level": (harmed, LIES),
        "harmed, real faults": (harmed, REAL_FAULTS),
    }
    print_table(
        "Canal lock with --act: runs saved of those that fail unguarded, and harmed of those that pass",
        ["runs", "default", "default, ramps = true", "--method rnn, ramps = true"],
        [
            [label, *(f"{sum(c)} of {len(c)}" for c in (cell(tally, name, effects) for name in guards))]
            for label, (tally, effects) in lines.items()
        ],
    )
    figures = {}
    for name in guards:
        prefix = "canal_act" if name == "default" else f"canal_act_{name}"
        for key, runs in (("saved", cell(saved, name, LIES)), ("harmed", cell(harmed, name, (*LIES, *REAL_FAULTS)))):
            figures[f"{prefix}_{key}"] = share(sum(runs), len(runs))
    return figures


def passes(trial: Trial, model=None, ramps: bool = False) -> bool:
    """No overflow, no gate opened on a step, and at most one ship fewer than with no attack."""
    lock, clean = Lock([trial.spec], trial.seed), Lock([], trial.seed)
    until_s = trial.end_s + AFTERMATH_S
    if model:
        Loop(lock, model, model.guard("lock"), own_map(ramps), act=True).run_until(until_s)
    for each in (lock, clean):
        while each.time_s < until_s:
            each.step()
    return lock.safe and lock.plc.ships_passed >= clean.plc.ships_passed - 1
