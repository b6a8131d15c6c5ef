"""The active controller: takes the false part out of a blamed reading, or says why it will not."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from selfright.plant.compensation.estimator import Estimator
from selfright.plant.compensation.indicators import ONSET_SAMPLES, Jumps, Repeats
from selfright.plant.compensation.open_loop import FreeTwin

# A model fits once it has followed the tag, with no blame, for this long and over this much of what it learned.
FIT_SAMPLES = 60
FIT_SHARE = 0.25
PROBATION_SAMPLES = 240  # at most, for a sensor that has lied and is no longer blamed
AGREEMENT = 0.02  # of the span: on probation, a reading this near its twin is left alone

UNPROVEN = "the model has not been seen to fit this plant"
AMBIGUOUS = "the reading may be true, as in a real leak or inflow"
ADRIFT = "the twin has lost track of it"
BLIND = "there is no reading"
ECHOED = "it repeats earlier readings digit for digit"
JUMPED = "it jumped faster than the process can move"
RAMPED = "it left its course, and the map says to correct ramps"


class Advice(NamedTuple):
    value: float | None  # what the tag should be taken to read, or None to leave it alone
    why: str


class Agreement:
    """Whether the guard has followed a tag while it moved."""

    def __init__(self, travel: float, both_ways: bool = False) -> None:
        self._travel, self._combine = travel, min if both_ways else max
        self._recent: deque[float] = deque(maxlen=ONSET_SAMPLES)
        self.shown = False
        self._restart()

    def _restart(self) -> None:
        self._recent.clear()
        self.quiet_samples = 0
        self._lowest, self._highest, self._rise, self._fall = math.inf, -math.inf, 0.0, 0.0

    def add(self, reading: float, blamed: bool) -> None:
        if blamed:
            self._restart()
            return
        self._recent.append(reading)
        self.quiet_samples += 1
        if len(self._recent) == ONSET_SAMPLES:  # the newer ones may yet prove to be the onset of an alarm
            old = self._recent[0]
            self._lowest, self._highest = min(self._lowest, old), max(self._highest, old)
            self._rise, self._fall = max(self._rise, old - self._lowest), max(self._fall, self._highest - old)
        self.shown |= self.quiet_samples >= FIT_SAMPLES and self._combine(self._rise, self._fall) >= self._travel


@dataclass
class _Fault:
    sign: str
    estimator: Estimator
    honesty: Agreement
    following_samples: int = 0


class Compensator:
    """For one tag. Give it every sample, blamed or not."""

    def __init__(
        self,
        tag: str,
        twin: FreeTwin,
        bounds: tuple[float, float],
        learned_range: tuple[float, float],
        ramps: bool = False,
    ) -> None:
        self._tag, self._twin, (self._low, self._high), self._ramps = tag, twin, bounds, ramps
        self._jumps, self._echoes = Jumps(self._high - self._low), Repeats()
        self._travel = FIT_SHARE * (learned_range[1] - learned_range[0])
        self._fit = Agreement(self._travel, both_ways=ramps)  # a wrong model's error is a ramp
        self._fault: _Fault | None = None
        self._unexplained_samples = 0

    @property
    def fits(self) -> bool:
        return self._fit.shown

    @property
    def suspicious(self) -> bool:
        return self._fault is not None

    def step(self, values: Mapping[str, float], blamed: bool, missed: int = 0) -> Advice | None:
        """None while there is nothing against the reading. `missed` counts the samples lost just before this one."""
        reading = values[self._tag]
        self._twin.add(values, missed)
        if missed or math.isnan(reading):
            self._jumps.interrupt()
        if math.isnan(reading):
            return Advice(None, BLIND) if blamed or self._fault else None
        self._fit.add(reading, blamed)
        self._jumps.add(reading, blamed or self.suspicious)
        self._echoes.add(reading, blamed or self.suspicious)
        sign = self._sign(reading)
        if self._fault is None and blamed and sign and self.fits:
            self._fault = _Fault(sign, Estimator(self._low, self._high), Agreement(self._travel))
            self._twin.cut_loose(ONSET_SAMPLES + {ECHOED: self._echoes.age, JUMPED: self._jumps.age, RAMPED: 0}[sign])
        self._unexplained_samples = self._unexplained_samples + 1 if blamed and not self._fault else 0
        if self._unexplained_samples > FIT_SAMPLES:  # the plant has left the model, which has to prove itself again
            self._fit.shown = False
        if self._fault:
            return self._correct(self._fault, reading, sign, blamed)
        return Advice(None, UNPROVEN if sign else AMBIGUOUS) if blamed else None

    def _correct(self, fault: _Fault, reading: float, sign: str | None, blamed: bool) -> Advice | None:
        if sign == ECHOED or (sign, fault.sign) == (JUMPED, RAMPED):
            fault.sign = sign or fault.sign
        fault.estimator.following |= fault.sign != JUMPED
        fault.following_samples += fault.estimator.following
        agrees = abs(reading - self._twin.expected) < AGREEMENT * (self._high - self._low)
        fault.honesty.add(reading, sign == ECHOED or (blamed and not agrees))
        if self._is_over(fault, blamed):
            self._fault = None
            self._twin.stop()
            self._jumps.clear()
            return None
        if not math.isfinite(self._twin.expected):
            return Advice(None, ADRIFT) if blamed else None
        fault_estimate = fault.estimator.adapt(reading, self._twin.expected)
        if agrees and not blamed:
            return None
        return Advice(reading - fault_estimate, fault.sign)

    def _is_over(self, fault: _Fault, blamed: bool) -> bool:
        if fault.sign == RAMPED:
            return not blamed
        if fault.sign == JUMPED and not self._jumps.standing and fault.following_samples <= 2:
            return True  # a steady offset has jumped back; a jump takes two samples to show
        # A replay agrees with the truth now and then, so the sensor must be seen to move as it should.
        return fault.honesty.shown or fault.honesty.quiet_samples > PROBATION_SAMPLES

    def _sign(self, reading: float) -> str | None:
        if self._echoes.standing and self._low < reading < self._high:  # a sensor at its stop stands still honestly
            return ECHOED
        if self._jumps.standing:
            return JUMPED
        return RAMPED if self._ramps else None
