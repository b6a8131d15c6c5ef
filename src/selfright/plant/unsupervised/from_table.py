"""Checks a table by a model that is learned from that very table."""

from dataclasses import replace
from typing import cast

import numpy as np

from selfright.core.finding import Result
from selfright.core.inputs.table import BLOCK_CELLS, Table
from selfright.core.parallel import pipelined
from selfright.plant.checking import check_table
from selfright.plant.learning.training_set import MIN_ROWS, TrainingSet, gather
from selfright.plant.model import Model, learn_from
from selfright.plant.twin import Twin
from selfright.plant.unsupervised.start_up import excused

SEED_SHARE = 0.35  # of the rows: the first model is learned from these
NEARLY_ALL = 0.98  # of the rows: with so many kept, the last model is as good as one more in between
MARGIN_ROWS = 16  # on both sides of an alarm, which are not learned from either


def _only(training_set: TrainingSet, kept: np.ndarray) -> TrainingSet:
    """A tag with no sample in those rows keeps the one that comes first, so that the tags stay the same."""
    values = training_set.values[kept]
    for tag in np.flatnonzero(np.isnan(values).all(axis=0)):
        values[0, tag] = training_set.values[np.argmax(~np.isnan(training_set.values[:, tag])), tag]
    return replace(training_set, values=values, gaps=(training_set.gaps | ~np.r_[False, kept[:-1]])[kept])


def _agreeing(training_set: TrainingSet, kept: np.ndarray, rows: int) -> np.ndarray:
    """Which of the first so many rows a model of the kept ones finds nothing in."""
    detector = learn_from(_only(training_set, kept)).detector()
    size = max(1, BLOCK_CELLS // len(training_set.tags))
    parts = (slice(start, start + size) for start in range(0, min(rows + MARGIN_ROWS, len(kept)), size))
    marked = pipelined(detector.prepare(training_set.values[part], training_set.gaps[part]) for part in parts)
    held = np.concatenate([scores.held.any(axis=1) for scores in marked])
    return ~np.convolve(held, np.ones(2 * MARGIN_ROWS + 1, bool), "same")[:rows]


def robust_model(table: Table) -> Model:
    """Starts from the beginning and adds what agrees with it; then what was added judges the beginning in turn."""
    training_set = gather([replace(table, abnormal=None)])
    rows = len(training_set.values)
    seed = np.arange(rows) < max(SEED_SHARE * rows, MIN_ROWS)
    kept = seed | _agreeing(training_set, seed, rows)
    if kept.mean() < NEARLY_ALL:
        kept |= _agreeing(training_set, kept, rows)
    later = kept & ~seed
    if later.sum() >= seed.sum():
        kept[seed] = _agreeing(training_set, later, int(seed.sum()))
    return learn_from(_only(training_set, kept))


def check_alone(table: Table) -> Result:
    """With no model: learns from the parts of the table that agree with each other, then checks all of it."""
    model = robust_model(table)
    result = check_table(
        model, table, "the table itself: the way it begins, and all that agrees with that", own_model=True
    )
    return excused(result, table, model.tags, cast(Twin, model.twin))
