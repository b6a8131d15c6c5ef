"""Text with a row on each line, and its cells cut by commas, semicolons, tabs, bars or blanks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import limits
from selfright.formats.tables.readers.header import HEAD_ROWS, Row, find_header
from selfright.formats.tables.sheet import Sheet, batch_rows
from selfright.formats.unpacking import opened

HEAD_BYTES = 2**16  # tell the format and the encoding
BATCH_CHARACTERS = limits.LONGEST_LINE
CELL_LINES = 100  # a quoted cell may run over so many
WHITESPACE = " "
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # of two that fit equally, the earlier is less likely to be in a cell
GROUPED_BY_POINT = r"[0-9]\.[0-9]{3}(?:[^0-9]|\z)"
DATE_THEN_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)")


def read_delimited(path: str | Path, head: bytes) -> Sheet:
    texts = _texts(path, _encoding(path, head))
    text = next(texts, "")
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    separator = _separator(lines)
    rows, starts = _rows(path, lines, separator)
    limits.require_size(path, 0, max(map(len, rows), default=0))
    names, first, named = find_header(path, rows)
    body = text[sum(len(line) + 1 for line in lines[: starts[first]]) :]
    sheet = Sheet(iter(()), separator)
    sheet.batches = _batches(path, chain([body], texts), names, sheet)
    if not named and len(lines) < HEAD_ROWS and len(names) > 2 * len(lines) > 4:
        frame = pl.concat(sheet.batches).filter(pl.any_horizontal(pl.all().is_not_null()))
        turned = frame.transpose(column_names=[f"column_{number + 1}" for number in range(frame.height)])
        return Sheet(iter([turned]), separator, ["far wider than long and without a header, so each line is one tag"])
    return sheet


def _encoding(path: str | Path, head: bytes) -> str:
    cut = b"\n" in head and (len(head) == HEAD_BYTES or head.endswith(b"\0\0"))
    whole_lines = head[: head.rfind(b"\n") // 2 * 2] if cut else head
    matches = charset_normalizer.from_bytes(whole_lines, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)  # valid UTF-8 is no accident
    if match is None or "\0" in str(match):
        raise InputError(f"{path}: neither a log nor a table in UTF-8; save it as CSV in UTF-8, xlsx or Parquet")
    return match.encoding


def _texts(path: str | Path, encoding: str) -> Iterator[str]:
    """Whole rows, a few million characters at a time."""
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding, errors="replace")  # type: ignore[type-var]
        while batch := text.read(BATCH_CHARACTERS):
            parts = [batch, text.readline(limits.LONGEST_LINE)]
            if len(batch) - batch.rfind("\n") + len(parts[1]) > limits.LONGEST_LINE + 2:
                raise InputError(f"{path}: has a line of over {limits.LONGEST_LINE:,} characters; give one row a line")
            quotes = sum(part.count('"') for part in parts if '"' in part)
            while quotes % 2 and len(parts) < CELL_LINES and len(parts[-1]) < limits.LONGEST_CELL:
                parts.append(text.readline(limits.LONGEST_LINE))
                quotes += parts[-1].count('"')
            yield "".join(parts).lstrip("\ufeff").rstrip("\0\x1a")  # a logger that loses power leaves zeros


def _single_spaced(text: str) -> str:
    """Columns that were lined up with blanks, one blank apart. A date stays with its time."""
    return "\n".join(" ".join(line.split()) for line in DATE_THEN_TIME.sub(r"\1T\2", text).split("\n"))


def _separator(lines: list[str]) -> str:
    """The first that cuts most lines, outside quotation marks."""
    filled = [line.strip(" ") for line in re.sub(r'"[^"\n]*"', "x", "\n".join(lines)).split("\n")]
    filled = [line for line in filled if line.strip() and not line.startswith("#")]
    cutting = (each for each in SEPARATORS if 2 * sum(each in line for line in filled) > len(filled))
    most = Counter({each: sum(line.count(each) for line in filled) for each in SEPARATORS[:-1]})
    return next(cutting, most.most_common(1)[0][0] if most.total() > len(filled) / 2 else ",")


def _rows(path: str | Path, lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and the line that each starts on, with one more for the end."""
    if separator == WHITESPACE:
        lines = [_single_spaced(line) for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
            if len(row) > limits.MAX_COLUMNS:
                break
    except csv.Error as error:
        raise _too_long(path) from error
    if any(len(cell) > limits.LONGEST_CELL for cell in chain(*rows)):
        raise _too_long(path)
    return rows, starts


def _too_long(path: str | Path) -> InputError:
    cause = f"has a cell of over {limits.LONGEST_CELL:,} characters, or a quotation mark that is never closed"
    return InputError(f"{path}: {cause}; mend it, or export again")


def _strictly_quoted(path: str | Path, text: str, separator: str) -> str:
    """Polars takes every quotation mark for one, also the inch in `6" pipe`."""
    cut = f"\\x{ord(separator):02x}"
    cell = rf'(?:[^"{cut}\n]*|"(?:[^"]|"")*")'
    if '"' not in text or pl.Series([text]).str.contains(rf"\A{cell}(?:[{cut}\n]{cell})*\z").item():
        return text
    try:
        *rows, last = csv.reader(io.StringIO(text + "\nend"), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise _too_long(path) from error
    if last != ["end"]:
        raise InputError(f"{path}: the quotation mark before {last[-1][:30]!r} is never closed; mend it")
    written = io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator="\n").writerows(rows)
    return written.getvalue()


def _batches(path: str | Path, texts: Iterator[str], names: list[str], sheet: Sheet) -> Iterator[pl.DataFrame]:
    separator, lines = sheet.separator, 0
    for text in texts:
        count = text.count("\n")
        limits.require_size(path, lines := lines + count, len(names))
        text = _single_spaced(text) if separator == WHITESPACE else text
        if not text.endswith("\n") and count:
            before, last = text.rsplit("\n", 2)[-2:]
            if last.strip() and last.count(separator) < min(before.count(separator), len(names) - 1):
                sheet.notes.append("left out the last row, which is cut short")
                text = text.removesuffix(last)
        for piece in _pieces(_strictly_quoted(path, text, separator), count, 4 * batch_rows(len(names))):
            yield _parsed(path, piece, names, sheet, sheet.numeric)


def _pieces(text: str, count: int, max_rows: int) -> Iterator[str]:
    """A short row takes as much memory as a full one."""
    if count <= max_rows:
        yield text
        return
    lines = io.StringIO(text)
    while piece := "".join(islice(lines, max_rows)):
        parts, quotes = [piece], piece.count('"')
        while quotes % 2:
            parts.append(next(lines))
            quotes += parts[-1].count('"')
        yield "".join(parts)


def _parsed(path: str | Path, text: str, names: list[str], sheet: Sheet, numeric: frozenset[str]) -> pl.DataFrame:
    if numeric and sheet.mark == "," and pl.Series([text]).str.contains(GROUPED_BY_POINT).item():
        numeric = frozenset()  # Polars takes a point for a decimal mark even beside a decimal comma
    # A first line of the full width, so that a short or empty first row cannot set the number of columns.
    ruler = sheet.separator.join(map(str, range(len(names) + 1)))
    schema = {str(at): pl.Float64 if name in numeric else pl.String for at, name in enumerate([*names, None])}
    try:
        frame = pl.read_csv(
            f"{ruler}\n{text}".encode(),
            separator=sheet.separator,
            schema=schema,
            decimal_comma=bool(numeric) and sheet.mark == ",",
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        if not numeric:
            raise InputError(f"{path}: cannot be cut into cells; export it again") from error
        return _parsed(path, text, names, sheet, frozenset())  # a word among the numbers
    if any((column.str.len_chars() > limits.LONGEST_CELL).any() for column in frame if column.dtype == pl.String):
        raise _too_long(path)
    beyond = frame[:, -1].str.strip_chars().fill_null("") != ""
    if beyond.any():
        row = sheet.separator.join("" if cell is None else str(cell) for cell in frame.filter(beyond).row(0))
        raise InputError(f"{path}: the row {row[:60]!r} has more cells than the header; quote them, or mend it")
    return frame[:, :-1].rename(dict(zip(frame.columns, names, strict=False)))
