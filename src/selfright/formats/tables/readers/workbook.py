"""The sheets of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import limits
from selfright.formats.tables.cells import decimal_mark
from selfright.formats.tables.readers.header import HEAD_ROWS, find_header
from selfright.formats.tables.sheet import Sheet, in_batches

FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')  # one that only has a format closes itself
DAY_ZERO = "1899-12-31"  # on which a time of day or a duration is given
FINE = 1e-2  # numbers come as text with nine decimals, which is too few for a column that stays below this


def read_workbook(path: str | Path) -> dict[str, Sheet]:
    import fastexcel

    try:
        _require_size(path)
        book = fastexcel.read_excel(Path(path).read_bytes())  # given a path, it would go by the name
        sheets, cells = {}, 0
        for name in book.sheet_names:
            frame = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            limits.require_size(path, *frame.shape)
            limits.require_size(path, cells := cells + frame.height * frame.width, 1, limits.MAX_WORKBOOK_CELLS)
            if not frame.is_empty():
                sheets[name] = _sheet(path, book, name, frame)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path}: not a workbook that can be read; save it as xlsx or CSV, with no password"
        ) from error
    return sheets or {"": Sheet(iter(()))}


def _sheet(path: str | Path, book: Any, name: str, frame: pl.DataFrame) -> Sheet:
    rows = int(frame.select(pl.any_horizontal(pl.all().str.contains(r"^[-+]?\d[\d.,]*$")).sum()).item())
    try:
        names, first, _ = find_header(path, [[cell or "" for cell in row] for row in frame.head(HEAD_ROWS).rows()])
    except InputError as error:
        return Sheet(_refusal(error), rows=rows)
    body = _in_one_notation(path, book, name, _exact(book, name, frame, first), first)
    columns = [_as_shown(column).alias(title) for column, title in zip(body, names, strict=True)]
    return Sheet(in_batches(pl.DataFrame(columns)), rows=rows)


def _refusal(error: InputError) -> Iterator[pl.DataFrame]:
    """The error is this sheet's, and is raised when it is read."""
    raise error
    yield


def _in_one_notation(path: str | Path, book: Any, name: str, body: pl.DataFrame, first: int) -> pl.DataFrame:
    """Numbers are written as the cells of text are. The number 1.234 becomes 1.2340, which is no thousand."""
    padded = body.select(pl.all().str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0"))
    if not any(column.str.contains(r"\d,\d").any() for column in body):
        return padded
    truths = book.load_sheet(name, header_row=None, dtypes="boolean").to_polars()[first:]  # text has no truth value
    numeric = [truth.is_not_null() & ~column.str.contains(":") for truth, column in zip(truths, body, strict=True)]
    texts = pl.DataFrame(
        [column.clone().set(is_number.fill_null(False), None) for column, is_number in zip(body, numeric, strict=True)]
    )
    with suppress(InputError):  # then the numbers decide
        if decimal_mark(str(path), texts, "") == ",":
            padded = padded.select(pl.all().str.replace(".", ",", literal=True))
    return pl.DataFrame([text.fill_null(number) for text, number in zip(texts, padded, strict=True)])


def _require_size(path: str | Path) -> None:
    """Before the library sees it, which makes room for all cells up to the furthest one."""
    size, parts = Path(path).stat().st_size, []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = archive.namelist()
            size = sum(part.file_size for part in archive.infolist())
            for name in parts if size <= limits.MAX_WORKBOOK_BYTES else ():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    with archive.open(name) as xml:
                        _require_extent(path, xml)
    if parts and not {"[Content_Types].xml", "content.xml"} & set(parts):
        raise InputError(f"{path}: a zip archive, and no workbook; unpack it")
    if size > limits.MAX_WORKBOOK_BYTES:
        limit = f"{limits.MAX_WORKBOOK_BYTES >> 30} GiB"
        raise InputError(f"{path}: larger than the limit of {limit} unpacked for a workbook; save it as CSV")


def _require_extent(path: str | Path, xml: IO[bytes]) -> None:
    columns, rest = 0, b""
    while piece := xml.read(2**20):
        cells, rest = FILLED_CELL.findall(rest + piece), piece[-100:]
        for letters in {letters for letters, _ in cells}:
            columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])))
        if cells and int(cells[-1][1]) * columns > limits.MAX_WORKBOOK_CELLS:
            raise InputError(
                f"{path}: spans more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells; "
                "delete stray cells far from the table, or save it as CSV"
            )


def _exact(book: Any, name: str, frame: pl.DataFrame, first: int) -> pl.DataFrame:
    """The rows from `first` on, with all the digits of very small numbers."""
    body = frame[first:]
    sizes = body.select(pl.all().cast(pl.Float64, strict=False).abs().max()).row(0)
    fine = [index for index, size in enumerate(sizes) if size is not None and size < FINE]
    if not fine:
        return body
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()[first:]
    texts = (numbers[:, index].replace(0, None).cast(pl.String).fill_null(body[:, index]) for index in fine)
    return body.with_columns(text.alias(body.columns[index]) for index, text in zip(fine, texts, strict=True))


def _as_shown(column: pl.Series) -> pl.Series:
    """Times of day and durations lose their made-up date."""
    if column.str.starts_with(DAY_ZERO).any() or column.str.starts_with("1900-01-01 ").any():
        if not column.str.contains(r"^19\d\d-").any():
            return column.str.strip_prefix(DAY_ZERO + " ")
        moments = column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
        if moments.dt.year().max() == 1900:
            return moments - pl.Series([DAY_ZERO]).str.to_datetime("%Y-%m-%d")
    return column
