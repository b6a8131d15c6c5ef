"""What outlives a boot: all that is to be told to the operator, and the figures for the page and the metrics."""

import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.live.watcher import LATENCY_BOUNDS_S, Act, Histogram, Output

_MAX_ACTIONS = 50  # on the page


class Outbox:
    def __init__(self) -> None:
        self.told: list[Output] = []
        self.actions: deque[Act] = deque(maxlen=_MAX_ACTIONS)
        self.counters: Counter[str] = Counter()
        self._latencies, self._latency_sum_s = [0] * (len(LATENCY_BOUNDS_S) + 1), 0.0
        self._faults: set[tuple[str, type]] = set()

    @property
    def latency(self) -> Histogram:
        return Histogram(tuple(self._latencies), self._latency_sum_s)

    def answered(self, after_s: float) -> None:
        self._latencies[bisect_left(LATENCY_BOUNDS_S, after_s)] += 1
        self._latency_sum_s += after_s

    def act(self, text: str, sent: bool, boot_s: float) -> None:
        act = Act(time.time(), text, sent, round(boot_s, 2))
        self.actions.append(act)
        self.told.append(act)

    def tell(self, finding: Finding) -> None:
        self.told.append(finding)

    def fault(self, where: str, error: Exception) -> None:
        """The watch goes on, since a vehicle may be flying on it. Each kind of fault is told once."""
        self.counters["faults"] += 1
        if (where, type(error)) not in self._faults:
            self._faults.add((where, type(error)))
            self.told.append(f"{where} failed ({type(error).__name__}: {error}); the watch goes on")

    @contextmanager
    def surviving(self, where: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            self.fault(where, error)
