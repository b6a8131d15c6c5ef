"""ArduPilot's onboard log as text (.log): a line a record, with the numbers already scaled."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from selfright.core.errors import InputError
from selfright.formats import dataflash
from selfright.formats.damage import Gap, without_garbled
from selfright.formats.table import Table, Tables

FMT_LINE = re.compile(r'^[ "]*FMT"? *([,;\t|])[ "]*\d+[ "]*\1[ "]*\d+[ "]*\1', re.MULTILINE | re.IGNORECASE)
LONGEST_TEXT = 256  # bytes; the firmware's longest is 64
Row = tuple[float | bytes, ...]


def recognises(head: bytes) -> bool:
    return FMT_LINE.search(_text(head)) is not None


def tables(source: str, content: bytes, wanted: Callable[[str], object]) -> tuple[Tables, list[Gap], str]:
    """The records, the lines that could not be read, and the banner before the first FMT line."""
    text = _text(content)
    start = FMT_LINE.search(text)
    if start is None:
        raise InputError(f"{source}: has no FMT lines, which name a text log's fields; give the original log")
    separator, lines = start[1], text[start.start() :].replace('"', "").split("\n")
    dtypes: dict[str, np.dtype | None] = {"FMT": None}
    records: dict[str, list[tuple[int, Row]]] = defaultdict(list)
    gaps: list[Gap] = []
    previous = -1
    for order, line in enumerate(lines):
        name, _, rest = line.partition(separator)
        name = name.strip().upper()
        try:
            if name == "FMT":
                _, _, defined, codes, *columns = (field.strip() for field in rest.split(separator))
                dtypes.setdefault(defined, _dtype(codes, ",".join(columns)) if wanted(defined) else None)
            elif name and (dtype := dtypes[name]) is not None:
                records[name].append((order, _row(rest, separator, dtype)))
            previous = order
        except (KeyError, ValueError, OverflowError):
            last = order == len(lines) - 1
            earlier = gaps.pop().size if gaps and gaps[-1].order == previous else 0
            gaps.append(Gap(previous, earlier + len(line) + 1, last=last, cut=last))
    found = Tables()
    for name, rows in records.items():
        table = Table.untimed(np.array([row for _, row in rows], dtypes[name]), np.array([order for order, _ in rows]))
        found[name] = without_garbled(table, [len(lines) - 1])  # with no line end, its last number may be cut short
    return found, gaps, text[: start.start()].replace('"', "")


def _text(content: bytes) -> str:
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return content.decode(encoding, errors="replace").replace("\r", "\n")


def _dtype(codes: str, columns: str) -> np.dtype:
    """Whole numbers stay whole, since that tells units apart. A mode is written as its name."""
    layout = dataflash.layout(codes, [column.strip() for column in columns.split(",")])
    if layout is None:
        return np.dtype([("unreadable", f"S{LONGEST_TEXT}")])
    fields = []
    for name, code in zip(layout.dtype.names or (), codes, strict=True):
        kind = layout.dtype[name].kind
        whole = kind in "iu" and name not in layout.scales
        fields.append((name, f"S{LONGEST_TEXT}" if kind == "S" or code == "M" else "i8" if whole else "f8"))
    return np.dtype(fields)


def _row(text: str, separator: str, dtype: np.dtype) -> Row:
    kinds = _kinds(dtype)
    fields = text.rstrip(f"{separator} ").split(separator, len(kinds) - 1)  # a closing text may hold the separator
    if len(fields) == len(kinds) - 1 and kinds[-1] == "S":
        fields.append("")
    row: list[float | bytes] = []
    for field, kind in zip(fields, kinds, strict=True):
        if kind == "S":
            row.append(field.strip().encode())
        else:
            number = float(field if separator == "," else field.replace(",", "."))  # a spreadsheet's decimal comma
            if kind == "i" and not abs(number) < 2**63:
                raise OverflowError(field)
            row.append(int(number) if kind == "i" else number)
    return tuple(row)


@cache
def _kinds(dtype: np.dtype) -> str:
    return "".join(dtype[name].kind for name in dtype.names or ())
