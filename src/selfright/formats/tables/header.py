"""Finds the column names among titles, comments and units."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from selfright.core.errors import InputError
from selfright.formats.tables.cells import STATES

Row = list[str]

READING = re.compile(r"[-+−(]?[$€£]?[.,]?\d[-+\d.,:/'’\seETZ]*(?:[AP]M|UTC|%|\))?|\d\d?[- ]\w{3,9}[- ]\d\d.*:.*", re.I)  # noqa: RUF001


def _readings(row: Row) -> int:
    return sum(bool(READING.fullmatch(cell.strip())) or cell.strip().lower() in STATES for cell in row)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(path: str | Path, rows: list[Row]) -> tuple[list[str], int, bool]:
    """The names, the index of the first row below them, and whether the file gave them."""
    data = [index for index, row in enumerate(rows) if _readings(row) and not row[0].startswith("#")]
    if not data:
        raise InputError(f"{path}: holds no rows of numbers; give a table with one column for each tag")
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    usual = sorted(_filled(rows[index]) for index in data)[len(data) // 2]
    readings = sorted(_readings(rows[index]) for index in data)[len(data) // 2]

    def is_names(row: Row) -> bool:
        # Tags may be numbers, as Modbus addresses are: then the time column's name gives the header away.
        numbered = bool(row) and _readings(row) < readings and bool(re.match("(?i)time|date", row[0]))
        return _filled(row) >= max(usual - 1, min(usual, 2)) and (numbered or 2 * _readings(row) < min(readings, 2))

    first = next((i for i in data if 2 * _readings(rows[i]) > readings and _filled(rows[i]) >= usual), data[0])
    if is_names(rows[first]):
        first += 1
    above = [index for index in range(first) if is_names(rows[index])]
    if not above:
        above = [i for i in range(first) if _filled(rows[i]) >= usual > 2 * _readings(rows[i])]
    if not above:
        return [f"column_{number + 1}" for number in range(width)], first, False
    # Units and descriptions repeat or leave blanks, and stand below the names.
    best = max(above, key=lambda index: len({cell.strip() for cell in rows[index]} - {""}))
    names = [unicodedata.normalize("NFC", " ".join(cell.lstrip("#").split())) for cell in rows[best]]
    names += [""] * (width - len(names))
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{path}: {count} columns are named {name!r}; give each its own name")
    below = next((index for index in data if index > best), len(rows))
    return [name or f"unnamed_{number + 1}" for number, name in enumerate(names)], below, True
