"""Keeps what was polled as CSV files, a new one for each watch and each day."""

import csv
import io
import math
import os
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path

from selfright.core.files import append_whole
from selfright.core.finding import EPOCH

SYNC_S = 0.5  # a killed process loses no row; a power cut loses those since the last sync


class Recorder:
    def __init__(self, folder: Path, tags: Iterable[str]) -> None:
        self.folder = folder
        self._tags = tuple(tags)
        self._file: io.FileIO | None = None
        self._day = ""
        self._synced_s = -math.inf

    def add(self, time_s: float, values: Mapping[str, float]) -> None:
        """Raises OSError, and leaves whole rows only."""
        moment = EPOCH + timedelta(milliseconds=round(time_s * 1000))
        if self._file is None or f"{moment:%Y%m%d}" != self._day:
            self.close()
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = io.FileIO(self.folder / f"plant-{moment:%Y%m%d-%H%M%S}-{os.getpid()}.csv", "a")
            self._day = f"{moment:%Y%m%d}"
        text = io.StringIO()
        rows = csv.writer(text, lineterminator="\n")
        if self._file.seek(0, os.SEEK_END) == 0:
            rows.writerow(["time", *self._tags])
        cells = ("" if math.isnan(values[tag]) else f"{values[tag]:.15g}" for tag in self._tags)
        rows.writerow([moment.isoformat(timespec="milliseconds"), *cells])
        append_whole(self._file, text.getvalue().encode())
        if time.monotonic() - self._synced_s >= SYNC_S:
            os.fsync(self._file.fileno())
            self._synced_s = time.monotonic()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
