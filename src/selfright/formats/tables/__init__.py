"""Tables as people save them: delimited text, workbooks, Parquet and data frames."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from selfright.core.inputs.table import Table

__all__ = ["from_frame", "read_table"]


def read_table(
    path: str | Path, *, time: str | None = None, ignore: Iterable[str] = (), label: str | None = None
) -> Table:
    """`time`, `ignore` and `label` name columns. Rows that `label` marks as abnormal are never learned from."""
    from selfright.formats.tables.assembly import assemble
    from selfright.formats.tables.joining import joined
    from selfright.formats.tables.readers.sources import open_sheets

    sheets, read = open_sheets(path), partial(assemble, str(path), time=time, ignore=tuple(ignore), label=label)
    return read(*sheets.values()) if len(sheets) == 1 else joined(str(path), sheets, read)


def from_frame(
    frame: Any,
    *,
    source: str = "data frame",
    time: str | None = None,
    ignore: Iterable[str] = (),
    label: str | None = None,
) -> Table:
    """From a frame of Polars or pandas, or a dictionary of columns."""
    from selfright.formats.tables.assembly import assemble
    from selfright.formats.tables.readers.frames import read_frame

    return assemble(source, read_frame(source, frame), time, tuple(ignore), label)
