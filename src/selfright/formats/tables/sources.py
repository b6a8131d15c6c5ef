"""From a file to batches of named columns, whatever its format."""

import csv
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import charset_normalizer
import polars as pl

from selfright.core.errors import InputError
from selfright.core.table import BLOCK_CELLS
from selfright.formats.tables.header import Row, find_header
from selfright.formats.unpacking import opened

BATCH_CHARACTERS = 2**23
HEAD_LINES = 200  # the header is looked for in these
MOST_COLUMNS = 10_000
WHITESPACE = " "
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # of two that fit equally, the earlier is less likely to be in a cell
DATE_THEN_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)")


@dataclass(frozen=True)
class Sheet:
    batches: Iterator[pl.DataFrame]
    separator: str = ""
    notes: list[str] = field(default_factory=list)


def open_sheet(path: str | Path) -> Sheet:
    try:
        with opened(path) as file:
            head = file.read(2**16)
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise _damaged(path) from error
    if head.startswith(b"PAR1"):
        return Sheet(_guarded(path, _parquet(path)))
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return _workbook(path)
    whole_lines = head[: head.rfind(b"\n") // 2 * 2] if len(head) == 2**16 and b"\n" in head else head
    matches = charset_normalizer.from_bytes(whole_lines, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)  # valid UTF-8 is no accident
    if match is None or "\0" in str(match):
        raise InputError(f"{path}: neither a log nor a table; give CSV, TSV, xlsx or Parquet")
    return _delimited(path, _guarded(path, _texts(path, match.encoding)))


def _damaged(path: str | Path) -> InputError:
    return InputError(f"{path}: damaged or cut short; export it again")


def _guarded(path: str | Path, items: Iterator) -> Iterator:
    try:
        yield from items
    except (EOFError, lzma.LZMAError, zlib.error, pl.exceptions.PolarsError) as error:
        raise _damaged(path) from error


def _parquet(path: str | Path) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(Path(path), glob=False)
    size = max(1, 8 * BLOCK_CELLS // len(scan.collect_schema()))
    for start in range(0, scan.select(pl.len()).collect().item(), size):
        yield scan.slice(start, size).collect()


def _workbook(path: str | Path) -> Sheet:
    import fastexcel

    try:
        with opened(path) as file:
            book = fastexcel.read_excel(file.read())
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        sheet = max(sheets, key=lambda each: each.height * each.width)
        frame = sheet.to_polars()
    except (fastexcel.FastExcelError, ValueError) as error:
        raise InputError(f"{path}: not a workbook that can be read; save it as xlsx or CSV") from error
    names, first, _ = find_header(path, [[cell or "" for cell in row] for row in frame.head(HEAD_LINES).rows()])
    notes = [f"read the largest of {len(sheets)} sheets, {sheet.name!r}"] if len(sheets) > 1 else []
    return Sheet(iter([frame[first:].rename(dict(zip(frame.columns, names, strict=True)))]), notes=notes)


def _texts(path: str | Path, encoding: str) -> Iterator[str]:
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding, errors="replace")  # type: ignore[type-var]
        while batch := text.read(BATCH_CHARACTERS):
            rest = text.readline(BATCH_CHARACTERS)
            if len(rest) == BATCH_CHARACTERS:
                raise InputError(f"{path}: has a line of over {BATCH_CHARACTERS:,} characters; give one row a line")
            yield (batch + rest).lstrip("\ufeff")


def _single_spaced(text: str) -> str:
    """Columns that were lined up with blanks, one blank apart. A date stays with its time."""
    return "\n".join(" ".join(line.split()) for line in DATE_THEN_TIME.sub(r"\1T\2", text).split("\n"))


def _split(lines: list[str], separator: str) -> list[Row]:
    lines = [_single_spaced(line) for line in lines] if separator == WHITESPACE else lines
    try:
        return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
    except csv.Error:  # a cell too long to be one
        return []


def _separator(lines: list[str]) -> str:
    """The first that cuts most lines into the same number of cells."""
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    for separator in SEPARATORS:
        widths = Counter(len(row) for row in _split(filled, separator))
        if 2 * (widths.total() - widths[1]) > len(filled):
            return separator
    return ","


def _delimited(path: str | Path, texts: Iterator[str]) -> Sheet:
    lines = next(texts, "").split("\n", HEAD_LINES)
    separator = _separator(lines[:HEAD_LINES])
    names, first, named = find_header(path, _split(lines[:HEAD_LINES], separator))
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path}: has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}; export fewer tags")

    def parse(text: str) -> pl.DataFrame:
        text = _single_spaced(text) if separator == WHITESPACE else text
        if '"' in text:
            text = text.replace(f'{separator} "', f'{separator}"')
        # A first line of the full width, so that a short or empty first row cannot set the number of columns.
        ruler = separator.join(map(str, range(len(names) + 1)))
        try:
            frame = pl.read_csv(
                f"{ruler}\n{text}".encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
            )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{path}: a quotation mark is never closed; mend it, or export again") from error
        beyond = frame[:, -1].str.strip_chars().fill_null("") != ""
        if beyond.any():
            row = separator.join(cell or "" for cell in frame.filter(beyond).row(0))
            raise InputError(f"{path}: the row {row[:60]!r} has more cells than the header; quote them, or mend it")
        return frame[:, :-1].rename(dict(zip(frame.columns, names, strict=False)))

    batches = map(parse, chain(["\n".join(lines[first:])], texts))
    if not named and len(lines) <= HEAD_LINES and len(names) > 2 * len(lines) > 4:
        frame = pl.concat(batches).filter(pl.any_horizontal(pl.all().is_not_null()))
        turned = frame.transpose(column_names=[f"column_{number + 1}" for number in range(frame.height)])
        return Sheet(iter([turned]), separator, ["far wider than long and without a header, so each line is one tag"])
    return Sheet(batches, separator)
