"""A gate's journal on disk: one JSON object a line, only ever added to."""

import json
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from selfright.core.errors import InputError
from selfright.core.finding import stamp


def append(path: Path, entry: Mapping[str, Any], *, sync: bool) -> None:
    """Adds the time. A line that a power loss cut short is ended first, so that it cannot swallow this one."""
    line = json.dumps({"time": stamp(time.time(), "calendar"), **entry}).encode()
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * torn + line + b"\n")
        file.flush()
        if sync:
            os.fsync(file.fileno())


class FileJournal:
    """A plant's."""

    def __init__(self, folder: Path | None, source: str) -> None:
        self.path = (folder or platformdirs.user_state_path("selfright")) / "journal.jsonl"
        self._source = source

    def require_writable(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.open("a").close()
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot be written ({error.strerror}), and --act needs its journal; "
                "name another folder with --record"
            ) from error

    def __call__(self, entry: Mapping[str, Any]) -> None:
        # A register may hold a NaN, which JSON cannot.
        fields = {key: str(v) if isinstance(v, float) and not math.isfinite(v) else v for key, v in entry.items()}
        append(self.path, {"source": self._source, **fields}, sync=True)
