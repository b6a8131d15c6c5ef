"""ArduPilot's onboard log as text (.log): a line a record, with the numbers already scaled."""

import codecs
import io
import math
import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from selfright.formats.ardupilot import dataflash
from selfright.formats.flight import limits
from selfright.formats.flight.damage import Gap, without_garbled
from selfright.formats.flight.records import Records, Tables

FMT_LINE = re.compile(r'[ "]*+FMT"? *([,;\t|])[ "]*\d+[ "]*\1[ "]*\d+[ "]*\1', re.IGNORECASE)
LONGEST_LINE = 4096  # characters; the firmware's stay below 400, and a longer one counts as damage
LONGEST_TEXT = 256  # bytes; the firmware's longest is 64


def recognises(head: bytes) -> bool:
    return any(map(FMT_LINE.match, _lines(head)))


def tables(content: bytes, wanted: Callable[[str], object]) -> tuple[Tables, list[Gap], str]:
    """The records, the lines that could not be read, and the banner before the first FMT line."""
    lines, banner = _lines(content), ""
    while not (start := FMT_LINE.match(line := next(lines))):  # `recognises` has seen one
        banner += line
    separator = start[1]
    types: dict[str, _Records | None] = {"FMT": None}
    gaps: list[Gap] = []
    order = previous = -1
    unread, unended = 0, False
    for line in chain([start.string], lines):
        name, _, rest = line.replace('"', "").partition(separator)
        if not (name := name.strip().upper()):  # blank lines must not move the records that have no time
            continue
        order, unended = order + 1, line[-1] != "\n"
        try:
            if len(line) == LONGEST_LINE:
                raise ValueError(line)
            if name == "FMT":
                _, _, defined, codes, *columns = (field.strip() for field in rest.split(separator))
                if defined not in types:
                    types[defined] = _Records(codes, ",".join(columns), separator) if wanted(defined) else None
                limits.DEFINITIONS.require(len(types))
            elif (records := types[name]) is not None:
                records.add(order, rest)
            previous = order
        except (KeyError, ValueError):
            earlier = gaps.pop().size if gaps and gaps[-1].order == previous else 0
            gaps.append(Gap(previous, earlier + len(line), last=unended, cut=unended))
            limits.DAMAGE.require(unread := unread + 1)
    doubtful = [order] if unended else []  # its last number may be cut short
    found = {name: without_garbled(records.table(), doubtful) for name, records in types.items() if records}
    return Tables(found), gaps, banner.replace('"', "")


def _lines(content: bytes) -> Iterator[str]:
    """Each ends in a plain line feed, but for the pieces of one that is too long."""
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return iter(partial(io.TextIOWrapper(io.BytesIO(content), encoding, "replace").readline, LONGEST_LINE), "")


class _Records:
    """Those of one type, packed as they come."""

    def __init__(self, codes: str, columns: str, separator: str) -> None:
        self._dtype, self._separator = _dtype(codes, columns), separator
        kinds = [self._dtype[name].kind for name in self._dtype.names or ()]
        self._whole = [place for place, kind in enumerate(kinds) if kind == "i"]
        self._texts: dict[int, list[bytes]] = {place: [] for place, kind in enumerate(kinds) if kind == "S"}
        self._numbers, self._order, self._width = array("d"), array("q"), len(kinds)

    def __len__(self) -> int:
        return len(self._order)

    def add(self, order: int, line: str) -> None:
        last = self._width - 1
        fields = line.rstrip(f"{self._separator} \n").split(self._separator, last)  # a closing text may hold more
        if len(fields) == last and last in self._texts:
            fields.append("")
        if len(fields) != self._width:
            raise ValueError(line)
        numeric = [("0" if at in self._texts else field) for at, field in enumerate(fields)] if self._texts else fields
        if self._separator != ",":
            numeric = [field.replace(",", ".") for field in numeric]  # a spreadsheet's decimal comma
        numbers = list(map(float, numeric))
        if not math.hypot(*map(numbers.__getitem__, self._whole)) < 2**63:
            raise ValueError(line)
        self._numbers.fromlist(numbers)
        self._order.append(order)
        for place, texts in self._texts.items():
            texts.append(fields[place].strip().encode())
            limits.EVENTS.require(len(texts))

    def table(self) -> Records:
        rows, numbers = np.empty(len(self), self._dtype), np.frombuffer(self._numbers).reshape(len(self), -1)
        for place, name in enumerate(self._dtype.names or ()):
            rows[name] = self._texts.get(place, numbers[:, place])
        return Records.untimed(rows, np.array(self._order, np.intp))


def _dtype(codes: str, columns: str) -> np.dtype:
    """Whole numbers stay whole, since that tells units apart. A mode is written as its name."""
    layout = dataflash.layout(codes, [column.strip() for column in columns.split(",")])
    if layout is None:
        return np.dtype([("unreadable", "S1")])
    fields = []
    for name, code in zip(layout.dtype.names or (), codes, strict=True):
        kind = layout.dtype[name].kind
        whole = kind in "iu" and name not in layout.scales
        fields.append((name, f"S{LONGEST_TEXT}" if kind == "S" or code == "M" else "i8" if whole else "f8"))
    return np.dtype(fields)
