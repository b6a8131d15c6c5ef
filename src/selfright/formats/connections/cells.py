"""Lines of separated cells or of JSON, as columns. One damaged line costs that line and no other."""

import json
import re
from collections.abc import Mapping

import polars as pl

from selfright.formats.connections.recognition import SEPARATORS

DEEPEST_JSON = 500  # opening brackets in a line, since the parser recurses; a connection has fewer than ten
ONE_A_LINE = "give whole records, one on each line, as `jq -c` writes them"
QUOTED = re.compile(rb'"([^"\n]*)"')

Columns = Mapping[int, pl.DataType]  # by their place in a line, which names them in a frame


def separator_of(line: bytes) -> bytes:
    return max(SEPARATORS, key=line.count)


def filled_lines(content: bytes) -> list[bytes]:
    return [line for line in content.split(b"\n") if line.strip(b' "\t;,|')]


def separated(content: bytes, separator: bytes, least: int, wanted: Columns) -> tuple[pl.DataFrame, int]:
    """The wanted columns of the lines with at least so many cells, and the number of lines that are not empty.

    A cell that is missing or wrong is null.
    """
    if b'"' in content:  # Polars would let a stray quote swallow the lines after it
        content = QUOTED.sub(lambda cell: cell[1].replace(separator, b"."), content).replace(b'"', b"")
    if separator != b",":
        content = content.replace(b",", b".")  # decimal commas
    wanted = {least - 1: pl.String(), **wanted}
    frame = _parsed(content, separator, wanted, max_rows=len(content) // least + 2)
    if not frame[str(least - 1)].has_nulls():
        return frame, frame.height
    filled = filled_lines(content)  # some cell is empty, or some line empty or cut off
    whole = b"\n".join(line for line in filled if line.count(separator) >= least - 1)
    return _parsed(whole, separator, wanted), len(filled)


def _parsed(content: bytes, separator: bytes, wanted: Columns, max_rows: int | None = None) -> pl.DataFrame:
    types, padded = {str(place): kind for place, kind in wanted.items()}, b" " in content or not content.isascii()
    frame = pl.read_csv(
        separator.join(b"%d" % place for place in range(max(wanted) + 1)) + b"\n" + content,
        columns=sorted(wanted),
        separator=separator.decode(),
        n_rows=max_rows,
        quote_char=None,
        infer_schema=False,
        schema_overrides=None if padded else types,
        ignore_errors=True,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    )
    if padded:
        return frame.select(_unpadded(pl.col(name), kind) for name, kind in types.items())
    return frame.select(list(types))


def _unpadded(text: pl.Expr, kind: pl.DataType) -> pl.Expr:
    """In a number, spaces can only group its digits."""
    return text.str.replace_all(r"\s", "").cast(kind, strict=False) if kind.is_numeric() else text.str.strip_chars()


def json_lines(content: bytes) -> list[bytes]:
    """Each without the marks of an array around it."""
    return [record for line in content.split(b"\n") if (record := line.strip(b" \t[],"))]


def json_fields(lines: list[bytes], schema: pl.Schema) -> pl.DataFrame:
    """The wanted fields of the lines that are whole JSON objects, in the schema's types or as text."""
    lines = [
        line
        for line in lines
        if line[:1] + line[-1:] == b"{}"
        and (len(line) <= 2 * DEEPEST_JSON or line.count(b"{") + line.count(b"[") <= DEEPEST_JSON)
    ]
    try:
        return pl.read_ndjson(b"\n".join(lines), schema=schema)
    except pl.exceptions.PolarsError:  # one damaged line, or a number in quotes, fails the whole batch
        shape = _as_text(pl.Struct(schema))
        return pl.Series([record for line in lines if (record := _record(line, shape))], dtype=shape).struct.unnest()


def json_names(line: bytes) -> list[str]:
    return re.findall(r'"([\w.-]+)"\s*:', line.decode(errors="replace"))


def _as_text(shape: pl.Struct) -> pl.Struct:
    return pl.Struct({name: _as_text(kind) if isinstance(kind, pl.Struct) else pl.String for name, kind in shape})


def _record(line: bytes, shape: pl.Struct) -> object:
    def wanted(value: object, kind: object) -> object:
        if isinstance(kind, pl.Struct):
            inner = value if isinstance(value, dict) else {}
            return {name: wanted(inner.get(name), dtype) for name, dtype in kind}
        return None if value is None else str(value).encode(errors="replace").decode()

    try:
        return wanted(json.loads(line.decode(errors="replace")), shape)
    except (ValueError, RecursionError):
        return None
