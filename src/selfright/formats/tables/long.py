"""A long table has one sample a row. Finds what tells its tags apart, and turns it wide."""

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import limits
from selfright.formats.tables import names as naming
from selfright.formats.tables.holding import BLANK, finished
from selfright.formats.tables.names import plain
from selfright.formats.tables.remarks import Remarks, mixed
from selfright.formats.tables.roles import Roles

PACED_SAMPLES = 2**20  # the first so many of a long table tell how often its quickest tag is sampled
TELLING = 1.25  # times as many distinct moments with a column as without it: its values share their times
ALTERNATING = 0.3  # of the rows: a column that changes so often names series, and a shift or a mode does not
LOST_SHARE = 0.2  # of the samples: if so many share a tag and a time, they are of series that nothing tells apart
MIN_SAMPLES = 3  # for each value of such a column, on average; a remark or a serial number has fewer


def telling_keys(roles: Roles, keys: pl.DataFrame, time_s: np.ndarray) -> list[str]:
    """The columns that together name a row's tag: a unit's first, and the tag's own last. None in a wide table."""
    chosen = [roles.names] if roles.names else []
    others = [key.name for key in keys if key.name != roles.names and 1 < key.n_unique() <= len(key) / MIN_SAMPLES]
    if not others:
        return chosen
    timed = keys.select(pl.all().to_physical()).with_columns(pl.Series("", time_s)).filter(np.isfinite(time_s))
    timed = timed.sort("", maintain_order=True)
    for name in others:
        whole = pl.struct(chosen) if chosen else pl.lit(0)
        counts = timed.group_by(whole).agg(
            moments=pl.col("").n_unique(),
            pairs=pl.struct("", name).n_unique(),
            changes=pl.col(name).ne_missing(pl.col(name).shift()).sum() - 1,
        )
        shares_times = (counts["pairs"] >= TELLING * counts["moments"] + 1).any()
        # Where each row is stamped on its own, only a lone value or the column's name makes that likely.
        may_alternate = name in roles.named_keys or (len(roles.values) == 1 and name not in roles.coded_keys)
        if shares_times or (may_alternate and counts["changes"].sum() > ALTERNATING * timed.height):
            chosen.append(name)
    if not roles.names and chosen and timed.select("", *chosen).n_unique() < 0.95 * timed.height:
        return []  # the stamps are coarser than the rows, and a mode changed between two of them
    return sorted(chosen, key=lambda name: (name == roles.names, bool(naming.LONG_TAG.fullmatch(plain(name)))))


def tag_names(keys: pl.DataFrame) -> pl.Series:
    if keys.width == 1:
        return keys.to_series()
    parts = [key.cast(pl.String).replace("", None) for key in keys]
    return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True).cast(pl.Categorical)).to_series()


def in_mixed_units(names: pl.Series, keys: pl.DataFrame) -> dict[str, str]:
    """The tags for which a column of units gives more than one, each with that reason."""
    for key in (key for key in keys if naming.MEASURE.fullmatch(plain(key.name)) and key.n_unique() > 1):
        pairs = pl.DataFrame({"tag": names, "unit": key}).unique().drop_nulls().cast(pl.String)
        units = pairs.filter(pl.col("unit") != "").group_by("tag").agg("unit").sort("tag")
        return {tag: mixed(each) for tag, each in units.rows() if each[1:]}
    return {}


def widened(
    source: str,
    names: pl.Series,
    seconds: np.ndarray,
    value: np.ndarray,
    abnormal: np.ndarray | None,
    remarks: Remarks,
    ignore: tuple[str, ...] = (),
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray | None]:
    """From samples in the order of time: the tags, and the time, the values and the label of each row."""
    ignored = set(map(plain, ignore))
    wanted = [name for name in names.drop_nulls().unique(maintain_order=True) if name and plain(name) not in ignored]
    wanted, readable = (
        [name for name in wanted if not name.startswith("$RT_")],
        set(names.filter(np.isfinite(value)).unique()),
    )
    tags = tuple(name for name in wanted if name in readable)
    if not tags:
        raise InputError(f"{source}: names no tag, or only ignored ones; fill in the column of tag names")
    remarks.without_numbers([name for name in wanted if name not in readable])
    limits.require_size(source, 0, len(tags))
    known = names.cast(pl.Enum(tags), strict=False).to_physical()
    kept = known.is_not_null().to_numpy() if known.has_nulls() else slice(None)
    seconds, column, value = seconds[kept], known.drop_nulls().to_numpy(), value[kept]
    time_s, row = _rows(seconds, column)
    limits.require_size(source, len(time_s), len(tags), limits.MAX_LONG_CELLS)
    values = np.full((len(time_s), len(tags)), BLANK)
    values[row, column] = np.where(value == BLANK, np.nan, value)
    blank = values == BLANK
    if blank.size - blank.sum() < len(value):  # some cell was written twice
        samples = pl.DataFrame({"tag": column, "seconds": seconds, "value": value})
        rivals = samples.n_unique() - samples.n_unique(["tag", "seconds"])
        remarks.rivals(rivals, len(value), are_lost=rivals > LOST_SHARE * len(value))
    abnormal = None if abnormal is None else np.bincount(row, abnormal[kept]) > 0
    return tags, time_s, np.asarray(finished(values, None, np.arange(len(tags)), blank.mean(axis=0))), abnormal


def _rows(seconds: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of a wide table's rows, and the row of each sample."""
    step = pl.col("seconds").diff()
    early = pl.DataFrame({"seconds": seconds[:PACED_SAMPLES], "tag": column[:PACED_SAMPLES]})
    by_tag = early.group_by("tag").agg(step.filter(step > 0).median())
    steps = by_tag["seconds"].drop_nulls().to_numpy()
    new = np.r_[True, seconds[1:] > seconds[:-1]]
    time_s, row = seconds[new], np.cumsum(new, dtype=np.int32) - 1
    if len(steps) and np.median(np.diff(time_s)) < 0.5 * steps.min():  # each tag is stamped a little apart
        starts = np.flatnonzero(np.diff(np.floor((time_s - time_s[0]) / steps.min() + 0.25), prepend=-1))
        row = np.searchsorted(starts, row, side="right").astype(np.int32) - 1
        time_s = np.maximum.reduceat(time_s, starts)
    return time_s, row
