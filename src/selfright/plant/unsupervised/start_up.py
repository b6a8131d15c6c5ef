"""A start-up happens once, so a table that is judged by itself has nothing to compare it with."""

from dataclasses import replace

import numpy as np
import polars as pl

from selfright.core.finding import Result
from selfright.core.inputs.table import Table
from selfright.plant.learning.training_set import arranged, in_order
from selfright.plant.twin import Twin

AT_REST = 0.02  # of its range: so near the lowest that it reads, a tag is empty, cold or stopped
OPENING_ROWS = 16  # trouble that goes back to these was there from the beginning
LONGEST = 0.25  # of the table; a guess
ADVICE = "If the plant was not starting up, take this for an alarm. A model that has seen a start-up can tell"


def excused(result: Result, table: Table, tags: tuple[str, ...], twin: Twin) -> Result:
    """If most measurements begin at rest, the trouble that the table opens with, and all within that, are notes."""
    first = arranged(table.cells[:1], in_order(table, tags))[0]
    resting = ((first - twin.low) / twin.width < AT_REST)[~twin.switch]
    opening_s, latest_s = table.time_s[[min(OPENING_ROWS, len(table) - 1), int(LONGEST * len(table))]]
    ends = [alarm.end for alarm in result.alarms if alarm.start <= opening_s and alarm.end and alarm.end <= latest_s]
    if not ends or 2 * resting.sum() <= len(resting) or result.scores is None:
        return result
    early = [alarm for alarm in result.alarms if alarm.end is not None and alarm.end <= max(ends)]
    standing_s = min((alarm.raised for alarm in result.alarms if alarm not in early), default=np.inf)
    findings = tuple(
        replace(each, severity="note", message=f"While starting up: {each.message}", advice=ADVICE)
        if each in early
        else each
        for each in result.findings
    )
    after = pl.col("time") >= min(max(ends), standing_s)
    scores = result.scores.with_columns(pl.col("alarm") & after, culprit=pl.when(after).then("culprit"))
    return replace(result, findings=findings, scores=scores)
