"""The gate's journal on disk: one JSON object a line, only ever added to."""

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


class FileJournal:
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
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"time": stamp(time.time(), "calendar"), "source": self._source, **fields}) + "\n")
            file.flush()
            os.fsync(file.fileno())
