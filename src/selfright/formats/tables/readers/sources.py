"""From a file to batches of named columns, whatever its format."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import limits
from selfright.formats.tables.readers.delimited import HEAD_BYTES, read_delimited
from selfright.formats.tables.readers.workbook import read_workbook
from selfright.formats.tables.sheet import Sheet, batch_rows
from selfright.formats.unpacking import chunks

PARQUET, WORKBOOKS = b"PAR1", (b"PK\3\4", b"\xd0\xcf\x11\xe0")
PARQUET_BATCHES = 8  # read at once, since each reading unpacks whole groups of rows


def open_sheets(path: str | Path) -> dict[str, Sheet]:
    """By their names. Only a workbook has names, or more than one."""
    head, packed = _head(path)
    if packed and head.startswith((PARQUET, *WORKBOOKS)):
        raise InputError(f"{path}: a workbook or Parquet file that was packed again; unpack it")
    if Path(path).stat().st_size > limits.MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {limits.MAX_BYTES >> 30} GiB; export a shorter period")
    if head.startswith(PARQUET):
        return {"": Sheet(_parquet(path))}
    return read_workbook(path) if head.startswith(WORKBOOKS) else {"": read_delimited(path, head)}


def _head(path: str | Path) -> tuple[bytes, bool]:
    """The first bytes, and whether they were packed. If so all is unpacked once, which quickly finds what is wrong."""
    pieces, head = chunks(path), b""
    for piece in pieces:
        if piece is None:
            raise _damaged(path)
        if not head:
            with Path(path).open("rb") as file:
                if file.read(len(piece)) == piece:
                    return piece[:HEAD_BYTES], False
        head += piece[: HEAD_BYTES - len(head)]
    return head, True


def _damaged(path: str | Path) -> InputError:
    return InputError(f"{path}: damaged or cut short; export it again")


def _parquet(path: str | Path) -> Iterator[pl.DataFrame]:
    try:
        scan = pl.scan_parquet(Path(path), glob=False)
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        limits.require_size(path, rows, columns)
        size = batch_rows(columns)
        for start in range(0, rows, PARQUET_BATCHES * size):
            yield from scan.slice(start, PARQUET_BATCHES * size).collect().iter_slices(size)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(path) from error
