"""Signs that a sensor lies. Blame alone is none: a real leak is blamed on the level, whose reading is then true."""

import math
from collections import Counter, deque

ONSET_SAMPLES = 20  # an alarm may come this long after its cause
JUMP_OVER_USUAL = 2.0  # times the largest step in ordinary running
MIN_JUMP = 0.025  # of the tag's span; a guess
ECHO_SAMPLES = 18  # noise of one count matches so many by chance once in 500 million, for each run remembered
ECHO_MEMORY = 20_000  # samples
MAX_USUAL_ECHOES = 0.25  # a tag that repeats itself more often has too little noise to tell by


class Jumps:
    """Steps from one sample to the next that the process never makes."""

    def __init__(self, span: float) -> None:
        self._least = MIN_JUMP * span
        self._largest_usual = 0.0
        self._steps: deque[float] = deque(maxlen=ONSET_SAMPLES)
        self._last = math.nan
        self._net = 0.0
        self.age = 0  # samples since the last jump

    @property
    def standing(self) -> bool:
        """The reading has jumped, and has not jumped back."""
        return abs(self._net) > self._threshold

    @property
    def _threshold(self) -> float:
        return max(JUMP_OVER_USUAL * self._largest_usual, self._least)

    def add(self, reading: float, blamed: bool) -> None:
        if len(self._steps) == ONSET_SAMPLES and not blamed and abs(self._steps[0]) <= self._threshold:
            self._largest_usual = max(self._largest_usual, abs(self._steps[0]))
        self._steps.append(reading - self._last)
        self._last = reading
        self.age += 1
        if len(self._steps) >= 3:
            before, step, after = (self._steps[index] for index in (-3, -2, -1))
            # Two large steps the same way are a flood, however sudden. A step across a gap is NaN.
            jumped = all(
                abs(step) - max(other * math.copysign(1, step), 0) > self._threshold for other in (before, after)
            )
            if jumped:
                self._net, self.age = self._net + step, 0
        if not blamed and self.age > ONSET_SAMPLES:
            self.clear()

    def interrupt(self) -> None:
        """Samples were missed, and the process may have moved far meanwhile."""
        self._last = math.nan

    def clear(self) -> None:
        self._net = 0.0


class Repeats:
    """Readings that repeat earlier ones digit for digit, as a frozen or replayed sensor's do."""

    def __init__(self) -> None:
        self._window: deque[float] = deque(maxlen=ECHO_SAMPLES)
        self._order: deque[int] = deque()
        self._seen: Counter[int] = Counter()
        self._usual_echoes = self._novelties = self._stood_still = 0
        self.age = 0  # samples since the readings were last new

    @property
    def standing(self) -> bool:
        return self.age > 0 and self._usual_echoes < MAX_USUAL_ECHOES * (self._novelties - ECHO_SAMPLES)

    def add(self, reading: float, blamed: bool) -> None:
        self._window.append(reading)
        key = hash(tuple(self._window))
        echoing = key in self._seen
        self.age = self.age + 1 if echoing else 0
        self._novelties += not echoing
        if blamed:
            self._stood_still = 0
        elif echoing and key == self._order[-1]:  # a freeze may go unblamed for as long as the process rests
            self._stood_still += 1
        else:
            self._usual_echoes += echoing + self._stood_still
            self._stood_still = 0
        self._seen[key] += 1
        self._order.append(key)
        if len(self._order) > ECHO_MEMORY:
            oldest = self._order.popleft()
            self._seen[oldest] -= 1
            if not self._seen[oldest]:
                del self._seen[oldest]
