"""Runs a guard over a whole table."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.finding import Finding, Result, loss, moment, note
from selfright.core.inputs.table import Table
from selfright.plant.findings.wording import listed
from selfright.plant.guard import Guard
from selfright.plant.learning.training_set import arranged, in_order
from selfright.plant.readings.dropouts import DEAD_ROWS


class Checkable(Protocol):
    """What a check needs of a model."""

    @property
    def tags(self) -> tuple[str, ...]: ...

    @property
    def silences(self) -> Mapping[str, int]: ...

    def needs(self, tag: str) -> list[str]: ...

    def guard_for(self, table: Table, absent: Collection[str]) -> Guard: ...


def _of_the_reader(table: Table, lacking: dict[str, str]) -> list[Finding]:
    """What was left out or lost before the guard saw a row. `lacking` gives the reason for each tag."""
    source, clock, (begin, end) = table.source, table.clock, table.time_s[[0, -1]].tolist()
    findings = [note(source, "link", begin, text[0].upper() + text[1:], clock=clock) for text in table.notes]
    findings += [loss(source, lost[0].upper() + lost[1:], begin, begin, clock) for lost in table.lost]
    return findings + [loss(source, f"{tag} {why}", begin, end, clock, part=tag) for tag, why in lacking.items()]


def _by_the_file(finding: Finding, table: Table) -> Finding:
    """Where the file's clock went back, says where in the file a finding begins."""
    earlier = bisect_right(table.resets, finding.start, key=lambda reset: reset.time_s)
    if not earlier or not (ahead_s := table.resets[earlier - 1].ahead_s):
        return finding
    run = f" in run {earlier + 1}" * (table.clock != "calendar")
    written = moment(finding.start - ahead_s, table.clock)
    return replace(finding, message=f"{finding.message} (by the file's clock, it began at {written}{run})")


def check_table(model: Checkable, table: Table, basis: str, own_model: bool = False) -> Result:
    """`own_model`: it was learned from this table, so every tag of the table should have been checked."""
    columns = in_order(table, model.tags)
    if (columns < 0).all():
        wanted = ", ".join(model.tags[:3])
        raise InputError(f"{table.source}: has none of the model's tags, such as {wanted}; use this plant's model")
    absent = {tag for tag, column in zip(model.tags, columns, strict=True) if column < 0}
    guard = model.guard_for(table, absent)
    findings, scores, seen = [], [], np.zeros(len(columns), bool)

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for time_s, block in table.blocks():
            values = arranged(block, columns)
            seen[~np.isnan(values).all(axis=0)] = True
            yield time_s, values

    for found, scored in guard.through(blocks()):
        findings += [finding for finding in found if finding.end is not None]
        scores.append(scored)
    findings = [_by_the_file(finding, table) for finding in findings + guard.finish()]
    score, alarm, culprit = (np.concatenate(arrays) for arrays in zip(*scores, strict=True))
    names = pl.Series([*model.tags, None], dtype=pl.Enum(model.tags))
    missing = {tag for tag, present in zip(model.tags, seen, strict=True) if not present}
    reasons = {tag.casefold(): why for tag, why in table.lost_tags.items()}
    not_checked = {tag: reasons.get(tag.casefold(), "is missing from the file") for tag in model.tags if tag in missing}
    lost = {tag: why for tag, why in not_checked.items() if tag in absent or len(table) < DEAD_ROWS}
    for label in lost.keys() & table.labels:  # a model may have been learned when it was still taken for a tag
        not_checked[label] = "is a label"
        del lost[label]
    unknown = [tag for index, tag in enumerate(table.tags) if index not in columns]
    unread = {tag: why for tag, why in table.lost_tags.items() if tag.casefold() not in map(str.casefold, missing)}
    if own_model:
        lost |= unread | dict.fromkeys(unknown, "has no reading")
    for tag in model.tags if missing else ():
        if tag not in missing and (lacking := [source for source in model.needs(tag) if source in missing]):
            not_checked[f"some relations of {tag}"] = f"they need {listed(lacking)}"
    for tag in (tag for tag in model.silences if tag not in missing):
        not_checked[f"{tag} at times"] = "it is often without a reading, also in normal running"
    not_checked |= lost if own_model else dict.fromkeys([*unknown, *unread], "is not in the model")
    return Result(
        table.source,
        f"plant, {len(table.tags)} tags, {len(table):,} rows",
        (float(table.time_s[0]), float(table.time_s[-1])),
        tuple(sorted(_of_the_reader(table, lost) + findings, key=lambda finding: finding.raised)),
        tuple(tag for tag in model.tags if tag not in missing),
        not_checked,
        basis,
        clock=table.clock,
        scores=pl.DataFrame({"time": table.time_s, "score": score, "alarm": alarm, "culprit": names.gather(culprit)}),
    )
