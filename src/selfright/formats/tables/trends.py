"""A trend display exports each tag with a time column of its own. That is a long table, laid side by side."""

import polars as pl

from selfright.formats.tables.names import OWN_TIME, QUALITY, plain
from selfright.formats.tables.times import looks_like_stamps


def columns_per_tag(frame: pl.DataFrame) -> int | None:
    """2 for a time and a value, 3 with a quality too; None for any other layout."""
    names = [plain(column.name) for column in frame if column.count() or not column.name.startswith("unnamed_")]
    for size in (2, 3):
        whole = len(names) > size and len(names) % size == 0 and names == list(map(plain, frame.columns[: len(names)]))
        if not whole or not all(map(OWN_TIME.fullmatch, names[::size])):
            continue
        if size == 3 and not all(map(QUALITY.fullmatch, names[2::size])):
            continue
        stamped = [looks_like_stamps(column) for column in frame[:, : len(names)]]
        if stamped == [index % size == 0 for index in range(len(names))]:
            return size
    return None


def stacked(frame: pl.DataFrame, size: int) -> pl.DataFrame:
    parts = []
    for start in range(0, frame.width - size + 1, size):
        part = frame[:, start : start + size]
        named = part.rename(dict(zip(part.columns, ("time", "value", "quality"), strict=False)))
        parts.append(named.with_columns(tag=pl.lit(part.columns[1])).filter(pl.col("time").is_not_null()))
    return pl.concat(parts, how="vertical_relaxed")
