"""The active controller: takes the false part out of a blamed reading, or says why it will not."""

import math
from collections import deque
from typing import NamedTuple

from selfright.plant.compensation_estimator import Estimator
from selfright.plant.compensation_signs import ONSET_SAMPLES, Echoes, Jumps

# A model fits once it has followed the tag, with no alarm, for this long and over this much of what it learned.
FIT_SAMPLES = 60
FIT_SHARE = 0.25
MOST_MISSED = 4  # samples; a twin that runs free cannot find its way again after a longer gap
MOST_MISSED_IN_ALL = 12  # short gaps add up, while the twin is all there is to go by

UNPROVEN = "the model has not yet been seen to fit this plant"
AMBIGUOUS = "the reading may be true, as in a real leak or inflow"
ADRIFT = "the twin lost track of it during a gap in the data"
BLIND = "there is no reading, or no estimate of it"


class Advice(NamedTuple):
    value: float | None  # what the tag should be taken to read, or None to leave it alone
    why: str


class Compensator:
    """For one tag. Give it every sample, blamed or not."""

    def __init__(self, bounds: tuple[float, float], learned_range: tuple[float, float], ramps: bool = False) -> None:
        self._low, self._high = bounds
        self._ramps = ramps
        self._jumps, self._echoes = Jumps(self._high - self._low), Echoes()
        self._fit = _Fit(FIT_SHARE * (learned_range[1] - learned_range[0]))
        self._estimator: Estimator | None = None
        self._adrift, self._missed = False, 0
        self._errors: deque[float] = deque(maxlen=3)

    @property
    def fits(self) -> bool:
        return self._fit.shown

    def interrupt(self, missed_samples: int) -> None:
        self._jumps.interrupt()
        if self._estimator:
            self._missed += missed_samples
            worn = self._estimator.following and self._missed > MOST_MISSED_IN_ALL
            self._adrift |= worn or missed_samples > MOST_MISSED

    def step(self, reading: float, expected: float, blamed: bool) -> Advice | None:
        """None while the tag is not blamed."""
        if not math.isfinite(reading):
            self._jumps.interrupt()
            return Advice(None, BLIND) if blamed else None
        self._fit.add(reading, blamed)
        self._jumps.add(reading, blamed)
        self._echoes.add(reading, blamed)
        if not blamed:
            self._estimator, self._adrift, self._missed = None, False, 0
            self._errors.clear()
            return None
        if self._adrift:
            return Advice(None, ADRIFT)
        if not math.isfinite(expected):
            return Advice(None, BLIND)
        self._errors.append(abs(reading - expected))
        if self._jumps.fresh and len(self._errors) == 3 and self._errors[-1] < self._errors[0] / 2:
            self._jumps.clear()  # it has jumped back to the truth
        self._estimator = self._estimator or Estimator(self._low, self._high)
        sign = self._sign(reading)
        self._estimator.following |= sign is not None and (self._echoes.standing or not self._jumps.standing)
        corrected = reading - self._estimator.adapt(reading, expected)
        if not self.fits:
            return Advice(None, UNPROVEN)
        return Advice(corrected, sign) if sign else Advice(None, AMBIGUOUS)

    def _sign(self, reading: float) -> str | None:
        if self._echoes.standing and self._low < reading < self._high:  # a sensor at its stop stands still honestly
            return "it repeats earlier readings digit for digit"
        if self._jumps.standing:
            return "it jumped faster than the process can move"
        return "it left its course, and the map says to correct ramps" if self._ramps else None


class _Fit:
    def __init__(self, needed_travel: float) -> None:
        self._needed_travel = needed_travel
        self._recent: deque[float] = deque(maxlen=ONSET_SAMPLES)
        self._count, self._lowest, self._highest = 0, math.inf, -math.inf
        self.shown = False

    def add(self, reading: float, blamed: bool) -> None:
        if blamed:
            self._recent.clear()
            self._count, self._lowest, self._highest = 0, math.inf, -math.inf
            return
        self._recent.append(reading)
        self._count += 1
        if len(self._recent) == ONSET_SAMPLES:  # the newer ones may yet prove to be the onset of an alarm
            self._lowest, self._highest = min(self._lowest, self._recent[0]), max(self._highest, self._recent[0])
        self.shown |= self._count >= FIT_SAMPLES and self._highest - self._lowest >= self._needed_travel
