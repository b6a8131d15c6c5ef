"""Do ships still pass when a level sensor lies and the guard may act? And does acting ever make things worse?"""

import random
from collections import defaultdict

import numpy as np

from benchmarks.figures import print_table, share
from benchmarks.plants.canal_attacks import LIES, REAL_FAULTS, Trial, draw_trial
from benchmarks.plants.canal_loop import Loop, own_map
from selfright.sim.canal.lock import Lock

RUNS = 10  # of each attack
QUICK_RUNS = 2
LENGTH_S = (120.0, 300.0)  # one or two passages
AFTERMATH_S = 120.0
RNN_LEAD_S = 30.0  # longer than the network remembers

# name -> method, whether ramps are corrected, and the attacks on which it is worth its running time
GUARDS = {
    "default": ("default", False, (*LIES, *REAL_FAULTS)),
    "ramps": ("default", True, ("drift", *REAL_FAULTS)),
    "rnn": ("rnn", False, LIES),
}


def measure_acting(models: dict, seed: int, quick: bool) -> dict[str, float]:
    outcomes = defaultdict(list)  # (guard, "saved" or "harmed", attack) -> whether each run that could be, was
    for effect in (*LIES, *REAL_FAULTS):
        draws = random.Random(f"acting {effect} {seed}")
        for _ in range(QUICK_RUNS if quick else RUNS):
            trial = draw_trial(effect, draws, LENGTH_S)
            unguarded = passes(trial)
            for name, (method, ramps, effects) in GUARDS.items():
                if effect in effects and (effect in LIES or unguarded):
                    changed = passes(trial, models[method], ramps) != unguarded
                    outcomes[name, "harmed" if unguarded else "saved", effect].append(changed)

    def runs(name: str, outcome: str, effects: tuple[str, ...]) -> list[bool]:
        return [each for effect in effects for each in outcomes[name, outcome, effect]]

    lines = [*(("saved", (effect,)) for effect in LIES), ("harmed", LIES), ("harmed", REAL_FAULTS)]
    print_table(
        "Canal lock with --act: runs saved of those that fail unguarded, and harmed of those that pass",
        ["outcome", "attacks", "default", "ramps = true", "--method rnn"],
        [[outcome, ", ".join(of), *(_count(runs(name, outcome, of)) for name in GUARDS)] for outcome, of in lines],
    )
    groups = {
        "saved": runs("default", "saved", LIES),
        "saved_but_drift": runs("default", "saved", tuple(effect for effect in LIES if effect != "drift")),
        "harmed": runs("default", "harmed", (*LIES, *REAL_FAULTS)),
        "ramps_saved_drift": runs("ramps", "saved", ("drift",)),
        "ramps_harmed_real_faults": runs("ramps", "harmed", REAL_FAULTS),
        "rnn_saved": runs("rnn", "saved", LIES),
    }
    return {f"canal_act_{key}": share(sum(group), len(group)) for key, group in groups.items()}


def _count(runs: list[bool]) -> str:
    return f"{sum(runs)} of {len(runs)}" if runs else "-"


def passes(trial: Trial, model=None, ramps: bool = False) -> bool:
    """No overflow, no gate opened on a step, and at most one ship fewer than with no attack."""
    lock, clean = Lock([trial.spec], trial.seed), Lock([], trial.seed)
    until_s = trial.end_s + AFTERMATH_S
    if model and model.method == "rnn":
        _steer_by_forecast(lock, model.guard("lock"), trial.start_s - RNN_LEAD_S, until_s)
    elif model:
        Loop(lock, model, _Hastened(model, lock, trial.start_s), own_map(ramps), act=True).run_until(until_s)
    for each in (lock, clean):
        while each.time_s < until_s:
            each.step()
    return lock.safe and lock.plc.ships_passed >= clean.plc.ships_passed - 1


def _steer_by_forecast(lock: Lock, guard, from_s: float, until_s: float) -> None:
    """`--act` refuses the paper's twin, which cannot run free. Here the PLC gets its forecast of any blamed level."""
    while lock.time_s < until_s:
        values = lock.step()
        if lock.time_s >= from_s:
            guard.step(lock.time_s, values)
            for chamber, correction in lock.corrections.items():
                correction.level_in = guard.expected[f"L{chamber}"]
                correction.flag = correction.flag + 1 if f"L{chamber}" in guard.blamed else 0


class _Hastened:
    """Gives the guard the rows before the attack in one batch, which leaves it in the same state, much sooner."""

    def __init__(self, model, lock: Lock, start_s: float) -> None:
        self._guard, self._tags, self._lock, self._start_s = model.guard("lock"), model.tags, lock, start_s
        self._rows: list[list[float]] = []
        self.blamed: tuple[str, ...] = ()

    def step(self, time_s: float, values: dict[str, float]) -> list:
        self._rows.append([time_s, *(values[tag] for tag in self._tags)])
        if self._lock.time_s < self._start_s:
            return []
        rows, self._rows = np.array(self._rows), []
        findings, _ = self._guard.advance(rows[:, 0], rows[:, 1:])
        self.blamed = self._guard.blamed
        return findings
