"""Parameter files of Mission Planner, MAVProxy and QGroundControl: reading them, and changing values in place."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from selfright.core.errors import InputError
from selfright.formats import small_files
from selfright.formats.flight.history import printable

LARGEST_BYTES = 2**20  # a whole vehicle is about 50 kB
LONGEST_LINE = 4096  # characters, less a comment
AUTOPILOT = "1"  # MAV_COMP_ID_AUTOPILOT1
FLOAT_TYPE = "9"  # MAV_PARAM_TYPE_REAL32; the types below it are whole numbers
TYPES = [str(number) for number in range(1, 11)]  # MAV_PARAM_TYPE

_GAP = r"""[\s\0\ufeff,;|:="']"""
_ENTRY = re.compile(
    rf"""{_GAP}*+
    (?: (?P<system>\d++)(?:\.0)?{_GAP}++(?P<component>\d++)(?:\.0)?{_GAP}++ | param\s++set(?:-default)?\s++ )?
    (?P<name>[A-Z][A-Z0-9_]{{0,31}}+) (?P<gap>{_GAP}++) (?P<rest>.*)""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER = r"[-+\u2212]?(?:0x[0-9a-f]++|nan|inf(?:inity)?|(?:\d[\d{marks}]*?|[{marks}]\d++)(?:e[-+]?\d++)?)"
_VALUE = {  # by whether a comma can be part of it
    False: re.compile(_NUMBER.format(marks=".") + rf"(?={_GAP}|$)", re.IGNORECASE),
    True: re.compile(_NUMBER.format(marks=".,") + rf"(?=(?!,\d){_GAP}|$)", re.IGNORECASE),
}
_FURTHER_NUMBER = re.compile(rf"{_GAP}*+([-+]?[\d.]++)(?:{_GAP}|$)")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
# Above the first parameter, such a line is a damaged one and not a title.
_LIKE_AN_ENTRY = re.compile(
    r"""^[\s"']*+(\d++[\s,;]++\d++[\s,;]|[A-Z][A-Z0-9]*+_[A-Z0-9_]++[\s"']*+([,;=]|\S*+\s*+$))|[A-Z]_[A-Z].*\d\W*+$"""
)
# A line must not hide a second name with its number, nor a second number for the first name.
_PAIR = re.compile(r"(?<!\w)(?i:[A-Z][A-Z0-9]*+_\w++|(?-i:[A-Z][A-Z0-9]{3,}+)(?<=[A-Z]))[\s,;|:=\"']++[-+.]?\d")
_AMENDED = re.compile(rf"{_GAP}*+(?:[-+*/x<>^\u2192\u00d7]++|(?:to|or|e|k)\b){_GAP}*+[-+.]?\d", re.IGNORECASE)
_SETTING_IN_A_TITLE = re.compile(r"(?<!\w)[A-Z]{2,}+\d*+_[A-Z0-9_]++(?!\w)\D*+\d|^\W*+(param\s++set|set\s++\w++\W++\d)")
# ArduPilot's defaults files and PX4's scripts can take values from another file, or take them away.
_DIRECTIVE = re.compile(
    r"""[\s\ufeff"']*+(@\w|(\.|sh|source|include|import)\s++\S*[./]|param\s++(reset|load|import))"""
)
_LINE = re.compile(r"[^\r\n\v\f\x85\u2028\u2029]+")
_COMMENT = re.compile(r"#|(?<![^\s,;])//")
_WORD = re.compile(r"\w")
_WAY_OUT = "give a .param, .parm or .params file from Mission Planner, MAVProxy or QGroundControl, or a flight log"


class _Entry(NamedTuple):
    line: int
    name: str
    text: str  # the value, as it is written
    owner: tuple[str, str] | None  # QGroundControl's system and component
    whole: bool  # QGroundControl says that it is an integer
    value_at: int
    before: str  # what stands before the name, between the name and the value, and after the value but for a comment
    gap: str
    after: str


@dataclass(frozen=True)
class ParameterFile:
    source: str
    values: dict[str, float]  # in the file's own names and units. Of a name given twice the last counts, as on loading
    _text: str
    _encoding: str
    _entries: tuple[_Entry, ...]
    _decimal_mark: str
    left_out: tuple[str, ...] = ()  # a sentence on each kind of line that did not count

    def with_values(self, changes: Mapping[str, float]) -> bytes:
        """The file with only these values changed. Names that it lacks are added at its end, in its own layout."""
        pieces, at = [], 0
        for entry in self._entries:
            if entry.name in changes:
                value = round(changes[entry.name]) if entry.whole else changes[entry.name]
                pieces += [self._text[at : entry.value_at], self._written(value)]
                at = entry.value_at + len(entry.text)
        text = "".join(pieces) + self._text[at:]
        last, newline = self._entries[-1], (re.findall(r"\r\n?|\n", text[: 2 * LONGEST_LINE]) or ["\n"])[0]
        after = (
            re.sub(r"[\d.]+", FLOAT_TYPE, last.after, count=1)
            if last.owner
            else last.after[: last.after.startswith('"')]
        )
        for name in (name for name in changes if name not in self.values):
            text += "" if text.endswith(("\r", "\n")) else newline
            text += f"{last.before}{name}{last.gap}{self._written(changes[name])}{after}{newline}"
        return text.encode(self._encoding, "surrogateescape")

    def _written(self, value: float) -> str:
        return _digits(value).replace(".", self._decimal_mark)


def new_parameter_file(values: Mapping[str, float], autopilot: str) -> bytes:
    """Values that came from no file, as that autopilot's usual ground station loads them."""
    line = f"1\t{AUTOPILOT}\t{{}}\t{{}}\t{FLOAT_TYPE}\n" if autopilot == "px4" else "{},{}\n"
    return "".join(line.format(name, _digits(value)) for name, value in values.items()).encode()


def read_parameters(path: str | Path) -> ParameterFile:
    """The layout follows from the content. Only the autopilot's parameters are kept, not a camera's or a gimbal's."""
    content = small_files.whole(path, LARGEST_BYTES, "a parameter file")
    encoding = json.detect_encoding(content)
    titles: list[int] = []
    try:
        text = content.decode(encoding, "surrogateescape")
        entries = _of_the_autopilot(every := list(_entries(text, titles)))
        mark = _decimal_mark(entries)
        values = {entry.name: _number(entry, mark) for entry in entries}
    except UnicodeError:
        raise InputError(f"{path}: not a parameter file; {_WAY_OUT}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return ParameterFile(
        str(path), values, text, encoding, tuple(entries), mark, tuple(_left_out(every, entries, titles))
    )


def _left_out(every: list[_Entry], kept: list[_Entry], titles: list[int]) -> Iterator[str]:
    if titles:
        yield f"line {titles[0]}{f' and {len(titles) - 1} more' * (len(titles) > 1)}, taken for a title"
    if others := len(every) - len(kept):
        yield f"{others} of {len(every)} parameters, which belong to other components than the autopilot"
    last = {entry.name: entry for entry in kept}
    if overruled := [entry for entry in kept if entry.text != last[entry.name].text]:
        first, more = overruled[0], f", and {len(overruled) - 1} more such lines" * (len(overruled) > 1)
        yield f"line {first.line}, since line {last[first.name].line} sets {first.name} again{more}"


def _digits(value: float) -> str:
    return f"{float(f'{value:.7g}'):.10f}".rstrip("0").rstrip(".")


def _entries(text: str, titles: list[int]) -> Iterator[_Entry]:
    """`titles` gets the numbers of the lines that were passed over though they hold a number."""
    number, at, started = 1, 0, False
    for found in _LINE.finditer(text):
        number += len(text[at : found.start()].replace("\r\n", "\n"))
        at, line = found.end(), _COMMENT.split(found.group(), maxsplit=1)[0]
        if len(line) > LONGEST_LINE:
            raise InputError(f"line {number} is over {LONGEST_LINE} characters long; {_WAY_OUT}")
        if not _WORD.search(line):
            continue
        entry = _entry(line, number, found.start())
        if entry and (_PAIR.search(entry.after) or _AMENDED.match(entry.after)):
            raise _refusal(number, line, "holds more than one value; give each parameter its own line")
        if not entry and _DIRECTIVE.match(line):
            raise _refusal(number, line, "takes or removes values elsewhere; put the values in its place")
        # A title or a row of headings may stand above the parameters, and may end in a number.
        if entry and (started or "_" in entry.name or entry.name in line or entry.name.lower() in line):
            started = True
            yield entry
        elif started or _LIKE_AN_ENTRY.search(line[:200]) or _SETTING_IN_A_TITLE.search(line):
            raise _refusal(number, line, "is not a name and one number; mend it, or put # before it")
        elif re.search(r"\d", line):
            titles.append(number)


def _refusal(number: int, line: str, cause: str) -> InputError:
    return InputError(f'line {number}, "{printable(line)[:60]}", {cause}')


def _entry(line: str, number: int, line_at: int) -> _Entry | None:
    if not (parts := _ENTRY.fullmatch(line)):
        return None
    gap, rest = parts["gap"], parts["rest"]
    if not (value := _VALUE["," not in gap or gap.endswith(('"', "'"))].match(rest)):
        return None
    after = rest[value.end() :]
    further = _FURTHER_NUMBER.match(after)
    owner = (parts["system"], parts["component"]) if parts["system"] else None
    if bool(further) != bool(owner):  # only QGroundControl has a number after the value: NAME,0,135 is unclear
        return None
    kind = further[1].removesuffix(".0") if further else FLOAT_TYPE
    if kind not in TYPES:  # such as the end of 1 500
        return None
    whole = int(kind) < int(FLOAT_TYPE)
    before = line[: parts.start("name")]
    return _Entry(
        number, parts["name"].upper(), value[0], owner, whole, line_at + parts.start("rest"), before, gap, after
    )


def _of_the_autopilot(entries: list[_Entry]) -> list[_Entry]:
    if not entries:
        raise InputError(f"no parameters in it; {_WAY_OUT}")
    owners = Counter(entry.owner for entry in entries if entry.owner)
    if len(systems := {system for system, _ in owners}) > 1:
        raise InputError(f"it holds the parameters of {len(systems)} vehicles; save a file for each")
    autopilot = max(owners, key=lambda owner: (owner[1] == AUTOPILOT, owners[owner]), default=None)
    return [entry for entry in entries if entry.owner in (None, autopilot)]


def _decimal_mark(entries: list[_Entry]) -> str:
    """A spreadsheet may have written 0,135 or 110,000. The file's other numbers say which 1,500 is."""
    if not any("," in entry.text for entry in entries):
        return "."
    sure = {
        max(".,", key=entry.text.rfind): entry
        for entry in entries
        if re.search(r"[.,]", entry.text) and not any(each.fullmatch(entry.text) for each in _GROUPED.values())
    }
    if len(sure) > 1:
        lines = " and ".join(f"line {entry.line} has {entry.text}" for entry in sure.values())
        raise InputError(f"{lines}; write every number with a decimal point")
    if not sure:
        unclear = next(entry for entry in entries if "," in entry.text)
        raise InputError(f"line {unclear.line}: {unclear.text} can be read in two ways; write it without the comma")
    return next(iter(sure))


def _number(entry: _Entry, decimal_mark: str) -> float:
    text = entry.text.replace("\u2212", "-").replace("," if decimal_mark == "." else ".", "").replace(",", ".")
    try:
        return float.fromhex(text) if "x" in text.lower() else float(text)
    except (ValueError, OverflowError):
        raise InputError(f"line {entry.line}: {entry.text[:30]} is not a number; mend it") from None
