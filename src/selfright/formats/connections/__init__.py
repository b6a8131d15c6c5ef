"""Connection logs and captures in, `Connections` out. The format follows from the content, never from the name."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from selfright.core.errors import InputError
from selfright.formats import unpacking
from selfright.formats.connections.recognition import HEAD_BYTES, is_capture, is_wide_text_log, text_kind

if TYPE_CHECKING:
    from selfright.core.inputs.connections import Connections

__all__ = ["looks_like_connections", "read_connections"]

BROKEN_PACKING = "The compressed file is cut off or damaged, so only the part before that was read"


class _Content:
    """A file's first bytes, and all of them piece by piece."""

    def __init__(self, path: str | Path) -> None:
        self.broken = False
        self._rest = self._pieces(path)
        self.head = b""
        while len(self.head) < HEAD_BYTES and (piece := next(self._rest, b"")):
            self.head += piece

    def _pieces(self, path: str | Path) -> Iterator[bytes]:
        for piece in unpacking.chunks(path):
            if piece is None:
                self.broken = True
            else:
                yield piece

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.head], self._rest)


def looks_like_connections(path: str | Path) -> bool:
    """Whether `read_connections` would recognise the file, judged by its first bytes."""
    try:
        head = _Content(path).head if Path(path).is_file() else b""
    except (InputError, OSError):
        return False
    return is_capture(head) or text_kind(head) is not None or is_wide_text_log(head)


def read_connections(path: str | Path, *, label: str | None = None) -> "Connections":
    """A Zeek conn.log, Suricata's EVE flows, a pcap or pcapng capture, or KDD records. `label` names a field."""
    import polars as pl

    from selfright.core.inputs.connections import Connections
    from selfright.formats.connections.text import NOT_A_LOG, TextLog

    if Path(path).is_file():
        unpacking.require_size(path, Path(path).stat().st_size)
    content, source = _Content(path), str(path)
    skipped: dict[str, str] = {}
    if is_capture(content.head):
        from selfright.formats.connections import capture

        if label is not None:
            raise InputError(f"{path}: a capture has no labels; leave out --label")
        frame, tally = capture.read(source, content)
        defects, skipped = tally.defects, tally.skipped
        name, features = "packet capture", capture.FEATURES
        way_out = "; ".join([*defects[: any(tally.unread.values())], "check that it has TCP, UDP or ICMP packets"])
    elif text_kind(content.head):
        log = TextLog(source, label)
        frames = list(log.read(content))
        frame, defects = pl.concat(frames, rechunk=False) if frames else pl.DataFrame(), log.defects
        name, features, way_out = log.format.name, log.format.features, log.format.way_out
    elif is_wide_text_log(content.head):
        raise InputError(f"{path}: a connection log in UTF-16; save it as UTF-8")
    else:
        raise InputError(f"{path}: {NOT_A_LOG}")
    if frame.is_empty():
        raise InputError(f"{path}: holds no connection that can be read; {way_out}")
    return Connections(source, name, features, frame, (*defects, *[BROKEN_PACKING] * content.broken), skipped)
