"""Finds the column names among titles, comments and units."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from selfright.core.errors import InputError
from selfright.formats.tables.cells import STATES
from selfright.formats.tables.names import QUALITY, TIME, plain

Row = list[str]

HEAD_ROWS = 200  # the header is looked for in these
READING = re.compile(
    r"'?[-+−(]?[$€£]?[.,]?\d[-+\d.,:/'’\seETZ]*(?:[AP]M|UTC|%|\))?|\d\d?[- ]\w{3,9}[- ]\d\d.*:.*",  # noqa: RUF001
    re.I,
)
WITH_UNIT = re.compile(r"[-+]?\d+[.,]\d+ ?[^\d\s.,][^\s]{0,7}")


def _readings(row: Row) -> int:
    cells = map(str.strip, row)
    return sum(bool(READING.fullmatch(cell) or WITH_UNIT.fullmatch(cell)) or cell.lower() in STATES for cell in cells)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(path: str | Path, rows: list[Row]) -> tuple[list[str], int, bool]:
    """The names, the index of the first row below them, and whether the file gave them."""
    readings, filled = list(map(_readings, rows)), list(map(_filled, rows))
    data = [index for index, row in enumerate(rows) if readings[index] and not re.match("#(?!##)", row[0])]
    if not data:
        raise InputError(f"{path}: holds no rows of numbers; give CSV, xlsx or Parquet with one column for each tag")
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    usual_filled = sorted(filled[index] for index in data)[len(data) // 2]
    usual_readings = sorted(readings[index] for index in data)[len(data) // 2]

    def is_names(i: int) -> bool:
        # Tags may be numbers, as Modbus addresses are: then the time column's name gives the header away.
        numbered = bool(rows[i]) and readings[i] < usual_readings and bool(re.match("(?i)time|date", rows[i][0]))
        wordy = 2 * readings[i] < min(usual_readings, 2)
        return filled[i] >= max(usual_filled - 1, min(usual_filled, 2)) and (numbered or wordy)

    first = next((i for i in data if 2 * readings[i] > usual_readings and filled[i] >= usual_filled), data[0])
    first += is_names(first)
    above = list(filter(is_names, range(first)))
    above = above or [i for i in range(first) if filled[i] >= usual_filled > 2 * readings[i]]
    if not above:
        return [f"column_{number + 1}" for number in range(width)], first, False
    # Units and descriptions repeat or leave blanks, and stand below the names.
    best = max(above, key=lambda index: len({cell.strip() for cell in rows[index]} - {""}))
    names = [unicodedata.normalize("NFC", " ".join(cell.lstrip("#").split()) or cell.strip()) for cell in rows[best]]
    below = next((index for index in data if index > best), len(rows))
    return distinct(path, names + [""] * (width - len(names))), below, True


def distinct(source: str | Path, names: list[str]) -> list[str]:
    """Where each tag has a quality after it or a time before it, all under one name, those take on the tag's name."""
    counts, found = Counter(names), []
    for index, name in enumerate(names):
        if counts[name] > 1 and QUALITY.fullmatch(plain(name)) and index:
            name = f"{names[index - 1]} {name}"
        elif counts[name] > 1 and TIME.fullmatch(plain(name)) and len(name) > 2 and names[index + 1 :]:
            name = f"{names[index + 1]} {name}"
        found.append(name or f"unnamed_{index + 1}")
    for name, count in Counter(found).most_common(1):
        if count > 1:
            raise InputError(f"{source}: {count} columns are named {name!r}; give each its own name")
    return found
