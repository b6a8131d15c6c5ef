"""Modbus with no model: the start of a capture shows who does what, and later arrivals are reported.

A master that polls rarely looks like a newcomer too, so only a newcomer that does more than read is an alarm.
"""

import numpy as np
import polars as pl

from selfright.network.baseline import CERTAIN, MODBUS_READS, WORTH_A_NOTE

CALIBRATION_S = 30.0  # a guess: long enough for most masters to go through their polls
CALIBRATION_REQUESTS = 100
MAX_REMEMBERED = 100_000  # uses, so that forged sources cannot fill the memory


class NewMasters:
    def __init__(self) -> None:
        self._first_time, self._requests = np.inf, 0
        self.judged = 0  # requests, after the calibration
        self._masters: set[str] = set()
        self._uses: set[tuple[str, str, int]] = set()

    def scores(self, rows: pl.DataFrame) -> dict[str, np.ndarray]:
        scores = {test: np.zeros(rows.height) for test in ("master", "function")}
        requests = rows.select("time", "source", "target", "function").with_row_index().drop_nulls()
        for index, time, source, target, function in requests.iter_rows():
            self._first_time, self._requests = min(self._first_time, time), self._requests + 1
            if time < self._first_time + CALIBRATION_S or self._requests <= CALIBRATION_REQUESTS:
                if len(self._uses) < MAX_REMEMBERED:
                    self._masters.add(source)
                    self._uses.add((source, target, function))
                continue
            self.judged += 1
            if function in MODBUS_READS:
                scores["master"][index] = WORTH_A_NOTE * (source not in self._masters)
            elif (source, target, function) not in self._uses:
                scores["function"][index] = WORTH_A_NOTE if source in self._masters else CERTAIN
        return scores
