"""A twin of one tag that is never shown its reading, and so cannot be talked into a fault as the guard's can."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from selfright.plant.detection.interface import Detector
from selfright.plant.model import Model
from selfright.plant.twin import Twin

KEPT_ROWS = 400
LEAD_ROWS = 60  # that the twin follows before it is cut loose
MAX_BRIDGED = 4  # missed samples; what happened in a longer gap cannot be guessed
NEVER = 1e9  # a limit that no evidence reaches


def trusting_detector(model: Model) -> Detector:
    """One that blames nothing. A valve that obeys a corrected level looks wrong beside the false one, and is not."""
    twin = model.twin
    if isinstance(twin, Twin):
        unlimited = {name: np.full_like(getattr(twin, name), NEVER) for name in ("limits", "longest_still")}
        twin = twin._replace(**unlimited, echo_rows=np.zeros_like(twin.echo_rows))
    return replace(model, twin=twin).detector()


class FreeTwin:
    """It costs nothing until it is cut loose, and then goes back to before the fault began."""

    def __init__(self, tag: str, tags: Sequence[str], new_detector: Callable[[], Detector]) -> None:
        self._tags, self._column, self._new_detector = tags, list(tags).index(tag), new_detector
        self._rows: deque[np.ndarray] = deque(maxlen=KEPT_ROWS)
        self._detector: Detector | None = None
        self.expected = np.nan  # NaN unless it is loose and has kept track

    def add(self, values: Mapping[str, float], missed: int) -> None:
        rows = np.array([[values[tag] for tag in self._tags]], np.float64)
        if missed > MAX_BRIDGED:
            self._rows.clear()
            self.stop()
        elif missed and self._rows:
            rows = np.linspace(self._rows[-1], rows[0], missed + 2)[1:]
        self._rows.extend(rows)
        self._run(rows, len(rows))

    def cut_loose(self, rows_ago: int) -> None:
        if len(self._rows) >= rows_ago + LEAD_ROWS:
            self._detector = self._new_detector()
            self._run(np.array(self._rows)[-rows_ago - LEAD_ROWS :], rows_ago)

    def stop(self) -> None:
        self._detector, self.expected = None, np.nan

    def _run(self, rows: np.ndarray, hidden: int) -> None:
        if self._detector:
            rows = rows.copy()
            rows[-hidden:, self._column] = np.nan
            marks = self._detector.prepare(rows, np.zeros(len(rows), bool))()
            self.expected = float(marks.expected[-1, self._column])
