"""The mute file: findings that someone has looked at, each with a reason and an expiry."""

import time
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args

from selfright.core.errors import InputError
from selfright.core.finding import Finding, Kind, Result
from selfright.formats import small_files
from selfright.report.wording import printable

LARGEST_BYTES = 2**20  # thousands of entries
MAX_DOTS = 50  # in a line: tomllib's time and memory grow with the square of the parts of a key
SELECTORS = ("culprit", "kind", "instance", "source", "details")


@dataclass(frozen=True)
class Mute:
    patterns: Mapping[str, str]  # field of a finding's JSON -> text in which * stands for anything
    reason: str
    until_s: float  # since 1970

    def covers(self, fields: Mapping[str, Any]) -> bool:
        return all(_matches(fields.get(name), pattern) for name, pattern in self.patterns.items())


def _matches(value: Any, pattern: str) -> bool:
    """A list must match in every member, or a known host would hide a stranger that joins it."""
    if isinstance(value, list):
        return bool(value) and all(_matches(member, pattern) for member in value)
    literal = _folded(pattern).replace("[", "[[]").replace("?", "[?]")  # tags have names such as FT[1]
    return value is not None and fnmatchcase(_folded(str(value)), literal)


def _folded(text: str) -> str:
    """Without what cannot be seen: how an accent is composed, or which kind of space it is."""
    return unicodedata.normalize("NFKC", text).casefold()


class Mutes:
    """The entries of one file. With no file, nothing is muted."""

    def __init__(self, path: str | Path | None = None) -> None:
        self._path = None if path is None else Path(path)
        self._version = self._version_on_disk()
        self._entries = _read(self._path) if self._path else []
        self._told: set[tuple[str, float]] = set()

    def mark(self, finding: Finding) -> Finding:
        """The finding with the reason of the first entry in force that covers it, or with none."""
        fields, now_s = finding.to_json() if self._entries else {}, time.time()
        reason = next((mute.reason for mute in self._entries if now_s < mute.until_s and mute.covers(fields)), None)
        return replace(finding, muted=reason)

    def apply(self, result: Result) -> Result:
        return replace(result, findings=tuple(map(self.mark, result.findings))) if self._entries else result

    def refresh(self) -> Iterator[str]:
        """Follow the file's changes, and warn once of each entry that has expired."""
        if self._path and (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._entries = _read(self._path)
            except InputError as error:
                yield f"{error}; its earlier entries stay in force"
        for mute in self._entries:
            if mute.until_s <= time.time() and (mute.reason, mute.until_s) not in self._told:
                self._told.add((mute.reason, mute.until_s))
                yield f'{self._path}: the mute "{mute.reason}" has expired; remove it, or give it a later `until`'

    def _version_on_disk(self) -> tuple[int, int] | None:
        try:
            return (self._path.stat().st_mtime_ns, self._path.stat().st_size) if self._path else None
        except OSError:
            return None


def _read(path: Path) -> list[Mute]:
    content = small_files.whole(path, LARGEST_BYTES, "a mute file")
    if any(line.count(b".") > MAX_DOTS for line in content.split(b"\n")):
        raise InputError(f"{path}: a line has more than the limit of {MAX_DOTS} dots; write one key a line")
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not TOML in UTF-8 ({error}); correct it") from error
    entries = document.pop("mute", [])
    if document or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path}: holds something other than mutes; start each entry with a line [[mute]]")
    return [_entry(f"{path}: entry {number}", entry) for number, entry in enumerate(entries, 1)]


def _entry(where: str, entry: dict[str, Any]) -> Mute:
    reason, until = entry.pop("reason", None), entry.pop("until", None)
    if unknown := sorted(entry.keys() - SELECTORS):
        raise InputError(
            f"{where} has the unknown key `{printable(unknown[0])}`; use reason, until, {', '.join(SELECTORS)}"
        )
    if not isinstance(reason, str) or not reason.strip():
        raise InputError(f'{where} has no reason; add one, as in reason = "transmitter on order"')
    details = entry.pop("details", {})
    if not isinstance(details, dict) or not all(type(value) in (str, int) for value in (details | entry).values()):
        raise InputError(f'{where} must match texts or whole numbers, as in culprit = "FT101" or details.count = 1')
    if not (details or entry):
        raise InputError(f"{where} would mute everything; add one of {', '.join(SELECTORS)}")
    if entry.get("kind", "link") not in get_args(Kind):
        raise InputError(f"{where} has an unknown kind; use one of {', '.join(get_args(Kind))}")
    return Mute({name: str(value) for name, value in (details | entry).items()}, reason, _expiry_s(where, until))


def _expiry_s(where: str, until: Any) -> float:
    """A date alone holds to the end of that day. With no zone, the time is this computer's."""
    try:
        if isinstance(until, str):
            until = (date if len(until) == len("2030-01-31") else datetime).fromisoformat(until)
        if isinstance(until, datetime):
            return until.timestamp()
        return datetime.combine(until, datetime.max.time()).timestamp()
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where} has no usable expiry; add one, as in until = 2030-01-31") from error
