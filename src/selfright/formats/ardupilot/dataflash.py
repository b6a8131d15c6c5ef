"""ArduPilot's binary onboard log (.BIN), as tables.

A record is two marker bytes, a type byte and a body. FMT records, anywhere in the file, give each type's layout.
"""

import re
from collections.abc import Callable
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from selfright.formats.flight import limits
from selfright.formats.flight.damage import Gap, without_foreign, without_garbled
from selfright.formats.flight.records import Bytes, Indices, Records, Tables, gather, groups

MARKER = b"\xa3\x95"
HEADER_SIZE = 3
FMT_TYPE, FMT_SIZE = 0x80, 89
FMT_HEADER = MARKER + bytes([FMT_TYPE])
BLOCK = 2**20  # bytes searched at a time
DEFINITION = re.compile(re.escape(FMT_HEADER))
OPENING = re.compile(re.escape(FMT_HEADER + bytes([FMT_TYPE, FMT_SIZE]) + b"FMT"))  # FMT describes itself first
# The format codes of ArduPilot's LogStructure.h. Its array of 32 numbers, "a", is not needed, and is kept as bytes.
FIELD_TYPES = {
    **{"b": "i1", "B": "u1", "h": "<i2", "H": "<u2", "i": "<i4", "I": "<u4", "q": "<i8", "Q": "<u8", "M": "i1"},
    **{"g": "<f2", "f": "<f4", "d": "<f8", "n": "S4", "N": "S16", "Z": "S64", "a": "S64"},
    **{"c": "<i2", "C": "<u2", "e": "<i4", "E": "<u4", "L": "<i4"},
}
NO_SAMPLES = ("PARM", "CMD", "MSG", "ERR", "EV", "ARM", "MODE")  # records that owe nothing to the one before
MIN_MARKS = 40  # in the first 8 KiB of a log, whose records are some 50 bytes; chance gives 0.1
SCALES = {"c": 0.01, "C": 0.01, "e": 0.01, "E": 0.01, "L": 1e-7}


class Layout(NamedTuple):
    dtype: np.dtype
    scales: dict[str, float]


def recognises(head: bytes) -> bool:
    return re.search(re.escape(FMT_HEADER) + rb"..[A-Z][A-Z0-9\0]{3}[A-Za-z]", head, re.DOTALL) is not None


def has_records(head: bytes) -> bool:
    """Whether it is a piece of a log, though perhaps of none that can be read."""
    return head.count(MARKER) >= MIN_MARKS and len(set(re.findall(re.escape(MARKER) + b".", head, re.DOTALL))) > 1


def layout(codes: str, columns: list[str]) -> Layout | None:
    """The layout that a FMT record describes, if it makes sense."""
    limits.FIELDS.require(len(codes))
    if not codes or not set(codes) <= FIELD_TYPES.keys():
        return None
    # Some firmware names fewer fields than it writes, or one name twice.
    names = [c if c and c not in columns[:i] else f"_{i}" for i, c in enumerate((columns + [""] * 16)[: len(codes)])]
    if len(set(names)) < len(codes):
        return None
    fields = list(zip(names, codes, strict=True))
    scales = {name: SCALES[code] for name, code in fields if code in SCALES}
    return Layout(np.dtype([(name, FIELD_TYPES[code]) for name, code in fields]), scales)


def sections(content: bytes) -> list[bytes]:
    """Logs that were joined into one file are read apart where they number their record types differently."""
    openings = [0, *(match.start() for match in islice(OPENING.finditer(content, FMT_SIZE), limits.RUNS.most))]
    limits.RUNS.require(len(openings))
    if len(openings) == 1:
        return [content]
    begins = [0]
    defined: dict[int, tuple[str, str, str]] = {}
    for begin, end in pairwise([*openings, len(content)]):
        _, own = _definitions(content, begin, end)
        if any(defined.get(kind, definition) != definition for kind, definition in own.items()):
            begins.append(begin)
            defined = {}
        defined |= own
    return [content[begin:end] for begin, end in pairwise([*begins, len(content)])]


def tables(content: bytes, wanted: Callable[[str], object]) -> tuple[Tables, list[Gap]]:
    data = np.frombuffer(content, np.uint8)
    sizes, definitions = _definitions(content, 0, len(content))
    marks = np.concatenate([_marks(data, begin, sizes) for begin in range(0, len(data), BLOCK)])
    ends = marks + sizes[data[marks + 2]]
    starts, ends = _chain(marks[ends <= len(data)], ends[ends <= len(data)], len(data))
    gaps = _gaps(content, starts, ends, sizes)
    doubtful = [gap.order for gap in gaps if not gap.cut]
    found, gap_offsets = Tables(), ends[[gap.order for gap in gaps if not gap.last and gap.order >= 0]]
    for kind, order in groups(data[starts + 2]).items():
        name, codes, columns = definitions.get(kind, ("", "", ""))
        form = layout(codes, columns.split(",")) if wanted(name) else None
        if form and form.dtype.itemsize == sizes[kind] - HEADER_SIZE:
            rows = gather(data, starts[order] + HEADER_SIZE, form.dtype.itemsize).view(form.dtype)[:, 0]
            table = Records.untimed(rows, order, form.scales)
            if name not in NO_SAMPLES:
                table = without_foreign(table, starts[order], gap_offsets)
            found[name] = without_garbled(table, doubtful)
        elif wanted(name):  # known by name alone, so that its loss can be reported
            found[name] = Records.untimed(np.zeros(len(order), [("unreadable", "u1")]), order)
    return found, gaps


def _marks(data: Bytes, begin: int, sizes: Indices) -> Indices:
    """Where, in one block, the marker stands before a known type."""
    marks = np.flatnonzero(data[:-2][begin : begin + BLOCK] == MARKER[0]) + begin
    return marks[(data[marks + 1] == MARKER[1]) & (sizes[data[marks + 2]] > 0)]


def _definitions(content: bytes, begin: int, end: int) -> tuple[Indices, dict[int, tuple[str, str, str]]]:
    """Each type's size, and its name, format codes and field names."""
    sizes = np.zeros(256, np.intp)
    sizes[FMT_TYPE] = FMT_SIZE
    definitions = {}
    for count, found in enumerate(DEFINITION.finditer(content, begin, end), 1):
        limits.DEFINITIONS.require(count)
        if (offset := found.start()) + FMT_SIZE > end:
            break
        kind, size = content[offset + 3 : offset + 5]
        fields = (content[offset + a : offset + b].partition(b"\0")[0] for a, b in ((5, 9), (9, 25), (25, FMT_SIZE)))
        name, codes, columns = (text.decode("latin-1") for text in fields)
        if not sizes[kind] and size >= HEADER_SIZE and re.fullmatch(r"\w+ [A-Za-z]*", f"{name} {codes}", re.ASCII):
            sizes[kind] = size
            definitions[kind] = (name, codes, columns)
    return sizes, definitions


def _chain(starts: Indices, ends: Indices, size: int) -> tuple[Indices, Indices]:
    """The true records among all that look like one: the marker also turns up by chance inside bodies."""
    keep = np.ones(len(starts), bool)
    overlapping = np.flatnonzero(ends[:-1] > starts[1:])
    limits.DAMAGE.require(len(overlapping))
    for i in overlapping.tolist():
        if not keep[i]:
            continue
        following = int(np.searchsorted(starts, ends[i]))
        inner_end = ends[following - 1]
        leads_on = ends[i] == size or (following < len(starts) and starts[following] == ends[i])
        if leads_on or inner_end not in starts[following : following + 2]:
            keep[i + 1 : following] = False
        else:  # bytes were lost from this record, and the next true one begins inside it
            keep[i] = False
    return starts[keep], ends[keep]


def _gaps(content: bytes, starts: Indices, ends: Indices, sizes: Indices) -> list[Gap]:
    begins, stops = np.append(0, ends), np.append(starts, len(content))
    gaps, places = [], np.flatnonzero(stops > begins)
    limits.DAMAGE.require(len(places))
    for i in places.tolist():
        last = i == len(starts)
        header = content[begins[i] : begins[i] + HEADER_SIZE]
        cut = last and MARKER.startswith(header[:2]) and (len(header) < HEADER_SIZE or sizes[header[2]] > 0)
        gaps.append(Gap(i - 1, int(stops[i] - begins[i]), last, bool(cut)))
    return gaps
