"""Runs a guard over a whole table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.finding import Finding, Result
from selfright.core.table import Table
from selfright.plant.lessons import arranged, in_order
from selfright.plant.pacing import Pace
from selfright.plant.wording import listed

if TYPE_CHECKING:
    from selfright.plant.model import Model

SLOWEST = 1.25  # times the model's interval


def _paced(model: "Model", table: Table) -> "Model":
    interval_s = table.interval_s
    if interval_s is None:
        return replace(model, pace=Pace(None))
    if model.interval_s and interval_s > SLOWEST * model.interval_s:
        raise InputError(
            f"{table.source}: has a row every {interval_s:g} s, and the model needs one every {model.interval_s:g} s; "
            "export it more finely, or learn from an export like this one"
        )
    return model


def check_table(model: "Model", table: Table, basis: str) -> Result:
    columns = in_order(table, model.tags)
    if (columns < 0).all():
        wanted = ", ".join(model.tags[:3])
        raise InputError(f"{table.source}: has none of the model's tags, such as {wanted}; use this plant's model")
    guard = _paced(model, table).guard(table.source, table.clock)
    findings, scores, seen = [], [], np.zeros(len(columns), bool)

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for time_s, block in table.blocks():
            values = arranged(block, columns)
            seen[~np.isnan(values).all(axis=0)] = True
            yield time_s, values

    for found, scored in guard.through(blocks()):
        findings += [finding for finding in found if finding.end is not None]
        scores.append(scored)
    score, alarm, culprit = (np.concatenate(arrays) for arrays in zip(*scores, strict=True))
    names = pl.Series([*model.tags, None], dtype=pl.Enum(model.tags))
    missing = {tag for tag, present in zip(model.tags, seen, strict=True) if not present}
    not_checked = {tag: "is missing from the file" for tag in model.tags if tag in missing}
    for tag in model.tags if missing else ():
        if tag not in missing and (lacking := [source for source in model.needs(tag) if source in missing]):
            not_checked[f"some relations of {tag}"] = f"they need {listed(lacking)}"
    not_checked |= {tag: "is not in the model" for index, tag in enumerate(table.tags) if index not in columns}
    begin = float(table.time_s[0])
    facts = (table.source, "note", "link", None, None, (), begin, begin, begin)
    notes = [Finding(*facts, note[0].upper() + note[1:], clock=table.clock) for note in table.notes]  # type: ignore[arg-type]
    return Result(
        table.source,
        f"plant, {len(table.tags)} tags, {len(table):,} rows",
        (float(table.time_s[0]), float(table.time_s[-1])),
        tuple(sorted(notes + findings + guard.finish(), key=lambda finding: finding.raised)),
        tuple(tag for tag in model.tags if tag not in missing),
        not_checked,
        basis,
        clock=table.clock,
        scores=pl.DataFrame({"time": table.time_s, "score": score, "alarm": alarm, "culprit": names.gather(culprit)}),
    )
