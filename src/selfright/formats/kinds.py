"""Which kind of machine a file is about, and which of a folder's files are inputs at all."""

import codecs
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from selfright.core.errors import InputError
from selfright.core.interfaces import MachineKind
from selfright.formats import first_bytes, looks_like_log
from selfright.formats.connections import looks_like_connections
from selfright.formats.connections.recognition import is_capture

INPUT_NAMES: dict[MachineKind, str] = {"vehicle": "flight log", "network": "connection log", "plant": "table"}
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}
LOG_SUFFIXES: dict[str, MachineKind] = {".ulg": "vehicle", ".tlog": "vehicle", ".pcap": "network", ".pcapng": "network"}
LOOSE_SUFFIXES = {".txt", ".dat"}  # tables as often as not
# Tables that hold zero bytes: zipped workbooks, old workbooks, Parquet, and text in UTF-16.
BINARY_TABLES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
SCORES_HEADER = b"time,score,alarm,culprit"
MIN_ROWS = 100  # a guess: a shorter table beside other logs is a list of them, not a recording


def kind_of(path: str | Path) -> MachineKind:
    """By the first bytes: a flight log, else connections, else a table."""
    if kind := _recognised(path):
        return kind
    head = first_bytes(path)
    if b"\0" in head and not head.startswith(BINARY_TABLES) and _suffix(Path(path)) not in TABLE_SUFFIXES:
        formats = "ArduPilot or PX4 logs, Zeek, Suricata or pcap files, or CSV, xlsx or Parquet"
        raise InputError(f"{path}: not a flight log, a connection log or a table; give {formats}")
    return "plant"


def inputs_in(folder: Path, wanted: MachineKind | None, tell: Callable[[str], None]) -> list[Path]:
    """The inputs anywhere in the folder. `tell` hears of what might have been one, and was passed over."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    kinds = {file: _kind_in_folder(file) or _kind_by_name(file) for file in files}
    for file, kind in kinds.items():
        if not kind and wanted in (None, "vehicle") and _suffix(file) == ".bin":
            tell(f"{file}: passed over, since it does not begin as a flight log does")
    found = {file: kind for file, kind in kinds.items() if kind and wanted in (None, kind)}
    only_tables = set(found.values()) == {"plant"}
    for file, kind in list(found.items()):
        doubtful = kind == "plant" and not (only_tables and _suffix(file) in TABLE_SUFFIXES)
        if doubtful and not _holds_a_recording(file):
            del found[file]
            tell(f"{file}: passed over, since it does not look like a recording; name it to have it read")
    if not found:
        what = f"{INPUT_NAMES[wanted]}s" if wanted else "flight logs, connection logs or tables"
        way_out = f"the model is of a {wanted}, so give some" if wanted else "give another, or name the files"
        raise InputError(f"{folder}: no {what} in this folder; {way_out}")
    for other, count in Counter(kind for kind in kinds.values() if kind and wanted not in (None, kind)).items():
        tell(f"{folder}: {count} {INPUT_NAMES[other]}{'s' * (count > 1)} passed over, since the model is of a {wanted}")
    return list(found)


def evident_kind(path: Path) -> MachineKind | None:
    """The kind that a search of its folder would take the file for. None if nothing, or nothing yet, lies there."""
    return _kind_in_folder(path) if path.is_file() and path.stat().st_size else None


def _recognised(path: str | Path) -> MachineKind | None:
    if looks_like_log(path) and not is_capture(first_bytes(path)):  # a network may carry MAVLink too
        return "vehicle"
    return "network" if looks_like_connections(path) else None


def _kind_in_folder(file: Path) -> MachineKind | None:
    """Nearly any text could be a table, so there the name counts too."""
    if kind := _recognised(file):
        return kind
    if _suffix(file) not in TABLE_SUFFIXES | LOOSE_SUFFIXES:
        return None
    try:
        return None if first_bytes(file).startswith(SCORES_HEADER) else "plant"
    except InputError:
        return "plant"  # reading it will say what is wrong


def _kind_by_name(file: Path) -> MachineKind | None:
    """A log too damaged to be recognised must be reported, not skipped. But firmware and EEPROM images are .bin too."""
    if _suffix(file) != ".bin":
        return LOG_SUFFIXES.get(_suffix(file))
    try:
        first_bytes(file)
    except InputError:
        return "vehicle"
    return "vehicle" if file.name.partition(".")[0].isdecimal() else None  # as ArduPilot numbers its logs


def _suffix(file: Path) -> str:
    """Empty for a hidden file, such as the one that macOS puts beside each copy, and for Excel's lock file."""
    if file.name.startswith((".", "~$")):
        return ""
    return Path(file.name.lower().removesuffix(".xz").removesuffix(".gz")).suffix


def _holds_a_recording(file: Path) -> bool:
    from selfright.formats.tables import read_table

    try:
        return len(read_table(file)) >= MIN_ROWS
    except InputError:
        return False
