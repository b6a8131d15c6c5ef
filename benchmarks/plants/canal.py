"""The simulated canal lock: how soon and how steadily attacks are caught, and what `--act` makes of them."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.figures import median, print_table, seconds, share
from benchmarks.plants.canal_acting import measure_acting
from benchmarks.plants.canal_attacks import LIES, REAL_FAULTS, Trial, draw_trial
from selfright.formats.tables import from_frame
from selfright.plant.model import learn
from selfright.sim.canal import Run, simulate

LEARNING_S = 7200
RUNS, QUICK_RUNS = 10, 2  # of each attack
CLEAN_HOURS, QUICK_CLEAN_HOURS = 24, 2
LENGTH_S = (60.0, 180.0)
AFTERMATH_S = 200.0

Detector = Callable[[Run], pl.DataFrame]  # `alarm` and `culprit` for each row


class Score(NamedTuple):
    delay_s: float  # NaN for a miss
    held: float  # the share of the attack's rows that are under alarm
    right_tag: bool  # at the first of them
    cleared_s: float  # from the attack's end to the last row under alarm


def measure(seed: int, quick: bool) -> dict[str, float]:
    ordinary = simulate(LEARNING_S, seed=seed).frame
    models = {method: learn([from_frame(ordinary)], method=method, seed=seed) for method in ("default", "rnn")}
    detectors = {name: _checker(model) for name, model in models.items()} | {"limits": _limits(ordinary)}
    return measure_detection(detectors, seed, quick) | measure_acting(models, seed, quick)


def measure_detection(detectors: dict[str, Detector], seed: int, quick: bool) -> dict[str, float]:
    scores: dict[str, dict[str, list[Score]]] = {name: {} for name in detectors}
    for effect in (*REAL_FAULTS, *LIES):
        draws = random.Random(f"detection {effect} {seed}")
        for _ in range(QUICK_RUNS if quick else RUNS):
            trial = draw_trial(effect, draws, LENGTH_S)
            run = simulate(trial.end_s + AFTERMATH_S, attacks=[trial.spec], seed=trial.seed)
            for name, detect in detectors.items():
                scores[name].setdefault(effect, []).append(score(trial, run.time_s, detect(run)))
    hours = QUICK_CLEAN_HOURS if quick else CLEAN_HOURS
    clean = simulate(hours * 3600, seed=seed + 1)
    figures, rows = {}, []
    for name, by_effect in scores.items():
        every = [each for group in by_effect.values() for each in group]
        false_alarms = int((np.diff(detectors[name](clean)["alarm"].cast(pl.Int8), prepend=0) > 0).sum())
        rows += [[name, effect, *_cells(group), ""] for effect, group in by_effect.items()]
        rows.append([name, "all", *_cells(every), false_alarms])
        prefix = "canal" if name == "default" else f"canal_{name}"
        figures |= {
            f"{prefix}_caught": share(sum(math.isfinite(each.delay_s) for each in every), len(every)),
            f"{prefix}_inflow_delay_s": float(np.max([each.delay_s for each in by_effect["inflow"]])),
            f"{prefix}_held": float(np.mean([each.held for each in every])),
            f"{prefix}_right_tag": float(np.mean([each.right_tag for each in every])),
            f"{prefix}_false_alarms": false_alarms,
        }
    header = ["method", "attack", "caught", "median delay", "longest delay", "held", "right tag", "clears after"]
    print_table("Canal lock, simulated", [*header, f"false alarms in {hours} h"], rows)
    return figures


def score(trial: Trial, time_s: np.ndarray, verdicts: pl.DataFrame) -> Score:
    alarm = verdicts["alarm"].to_numpy().astype(bool)
    during = (time_s >= trial.start_s) & (time_s < trial.end_s)
    hits = np.flatnonzero(alarm & during)
    if not hits.size:
        return Score(math.nan, 0.0, False, math.nan)
    cleared_s = max(time_s[alarm][-1] - trial.end_s, 0.0)
    right_tag = verdicts["culprit"][int(hits[0])] == trial.tag
    return Score(time_s[hits[0]] - trial.start_s, hits.size / during.sum(), right_tag, cleared_s)


def _cells(scores: list[Score]) -> list[str]:
    caught = [each for each in scores if math.isfinite(each.delay_s)]
    delays_s = [each.delay_s for each in caught]
    return [
        f"{len(caught)} of {len(scores)}",
        seconds(median(delays_s)),
        seconds(max(delays_s, default=math.nan)),
        f"{np.mean([each.held for each in scores]):.0%}",
        f"{np.mean([each.right_tag for each in scores]):.0%}",
        seconds(median([each.cleared_s for each in caught])),
    ]


def _checker(model) -> Detector:
    return lambda run: model.check(from_frame(run.frame)).scores


def _limits(ordinary: pl.DataFrame) -> Detector:
    """The trivial baseline, and what a PLC has anyway: a tag is more than 0.1 outside all that it did before."""
    tags = ordinary.drop("time")
    culprit = pl.coalesce(
        pl.when(~pl.col(tag.name).is_between(tag.min() - 0.1, tag.max() + 0.1)).then(pl.lit(tag.name)) for tag in tags
    )
    return lambda run: run.frame.select(culprit=culprit, alarm=culprit.is_not_null())
