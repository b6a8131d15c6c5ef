"""Flight logs in, recordings out. The format follows from a file's first bytes, never from its name."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.recording import Event, Recording
from selfright.formats import unpacking
from selfright.formats.ardupilot import dataflash, dataflash_text
from selfright.formats.ardupilot import recording as ardupilot_log
from selfright.formats.flight import damage, limits
from selfright.formats.mavlink import tlog
from selfright.formats.px4 import recording as px4_log
from selfright.formats.px4 import ulog

__all__ = ["first_bytes", "looks_like_log", "read"]

HEAD_BYTES = 8192
BROKEN_PACKING = "The compressed file is cut off or damaged. Only the part before that could be unpacked."
Reader = Callable[[str, bytes], list[Recording]]


def read(path: str | Path) -> list[Recording]:
    """One recording for each boot of each vehicle in an ArduPilot, PX4 or telemetry log."""
    chunks = unpacking.chunks(path)
    pieces = _first_pieces(chunks)
    reader = _reader(_head(path, pieces))
    if reader is None:
        raise InputError(f"{path}: not a flight log; give an ArduPilot .BIN or .log, a .tlog or a PX4 .ulg")
    unpacking.require_size(path, Path(path).stat().st_size)
    content = io.BytesIO()  # it hands its bytes over without the copy that joining would make
    for piece in chain(pieces, chunks):
        content.write(piece or b"")
    try:
        with np.errstate(all="ignore"):  # damaged bytes can be any float
            found = [run for run in reader(str(path), content.getvalue()) if run.signals]
        for run in found:
            limits.require_duration(run)
    except limits.Exceeded as error:
        raise InputError(f"{path}: {error}") from None
    if not found:
        raise InputError(f"{path}: the log holds no samples from a vehicle; check that it is the right one, and whole")
    if piece is None:
        last = found[-1]
        broken = Event(last.span_s[1], BROKEN_PACKING, warning=True)
        found[-1] = replace(last, defects=(*last.defects, broken), onboard=False)  # the autopilot did not end it there
    return found


def looks_like_log(path: str | Path) -> bool:
    """Whether `read` would recognise the file, judged by its first bytes."""
    try:
        return Path(path).is_file() and _reader(first_bytes(path)) is not None
    except (InputError, OSError):
        return False


def first_bytes(path: str | Path) -> bytes:
    """The start of the file, unpacked. One that has none is refused."""
    return _head(path, _first_pieces(unpacking.chunks(path, HEAD_BYTES)))


def _head(path: str | Path, pieces: list[bytes | None]) -> bytes:
    if head := b"".join(filter(None, pieces))[:HEAD_BYTES]:
        return head
    cause = "the compressed file is damaged" if pieces else "the file is empty"
    raise InputError(f"{path}: {cause}; copy it from the machine again")


def _first_pieces(chunks: Iterator[bytes | None]) -> list[bytes | None]:
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk or b"")
        if size >= HEAD_BYTES:
            break
    return pieces


def _reader(head: bytes) -> Reader | None:
    return next((reader for recognises, reader in FLIGHT_FORMATS if recognises(head)), None)


def _read_dataflash(source: str, content: bytes) -> list[Recording]:
    runs: list[Recording] = []
    for section in dataflash.sections(content):
        runs += ardupilot_log.recordings(source, *dataflash.tables(section, ardupilot_log.RECORDS.fullmatch))
        limits.RUNS.require(len(runs))
    if not any(run.signals for run in runs) and not dataflash.OPENING.search(content):
        cause = "an ArduPilot log that has lost its start, and with it the formats of its records"
        raise InputError(f"{source}: {cause}; copy it from the machine again")
    return [damage.without_power_off(run) for run in runs]


def _read_text(source: str, content: bytes) -> list[Recording]:
    return ardupilot_log.recordings(source, *dataflash_text.tables(content, ardupilot_log.RECORDS.fullmatch))


# The first whose test takes a file's first bytes reads it.
FLIGHT_FORMATS: tuple[tuple[Callable[[bytes], bool], Reader], ...] = (
    (lambda head: head.startswith(dataflash.FMT_HEADER), _read_dataflash),
    (ulog.recognises, px4_log.recordings),
    (tlog.recognises, tlog.recordings),  # before the looser test below: it can hold a downloaded onboard log
    (dataflash.recognises, _read_dataflash),
    (dataflash_text.recognises, _read_text),
    (dataflash.has_records, _read_dataflash),
)
