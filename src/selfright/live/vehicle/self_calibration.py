"""A twin from the flight itself, for a watch with no model. It is fitted in a thread of its own."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import NamedTuple

import numpy as np

from selfright.vehicle.drivers.packed import Answer, PackedRecovery
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import TICK_S, Sample, ticks
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.airframe import training_flight
from selfright.vehicle.twin.identify import identify

# After this much motion. The first twin has seen little, so it is fitted anew while the flight stays healthy.
ROUNDS_S = (20, 40, 80, 160)
_MAX_TICKS = ticks(200)
_MOVING_MPS = 0.5
_IDLE_THROTTLE = 0.1


class Calibrated(NamedTuple):
    twin: Twin
    recovery: PackedRecovery  # has seen every tick so far
    answers: list[tuple[Sample, Answer]]  # to those ticks


class SelfCalibration:
    def __init__(self, as_flight: Callable[[], Callable[[Sample], Flight]], rover: bool) -> None:
        self._as_flight, self._rover = as_flight, rover
        self._samples: deque[Sample] = deque(maxlen=_MAX_TICKS)
        self._rounds = list(ROUNDS_S)
        self._moved = 0
        self._fitting: Future[Calibrated] | None = None
        self._missed: list[Sample] = []

    @property
    def state(self) -> str:
        return f"calibrating, {min(self._moved * TICK_S, ROUNDS_S[0]):.0f} of {ROUNDS_S[0]} s under way"

    def stop(self) -> None:
        """A fault has shown, and a twin must not learn it."""
        self._rounds, self._fitting, self._missed = [], None, []
        self._samples.clear()

    def take(self, sample: Sample) -> Calibrated | None:
        """A new twin, when one is ready; its recovery has seen this tick too."""
        if not self._rounds:
            return None
        self._samples.append(sample)
        self._moved += self._moves(sample)
        if self._fitting:
            self._missed.append(sample)
        if self._fitting and self._fitting.done():
            fitting, self._fitting = self._fitting, None
            self._rounds.pop(0)
            found = fitting.result()
            found.answers.extend((each, found.recovery.step(each)) for each in self._missed)
            if not self._rounds:
                self.stop()
            return found
        if not self._fitting and self._moved >= ticks(self._rounds[0]):
            self._fitting, self._missed = Future(), []
            job = list(self._samples), self._as_flight(), self._fitting
            Thread(target=_fit, args=job, name="calibration", daemon=True).start()
        return None

    def wait(self) -> None:
        """Until the fit that is under way, if any, is over."""
        if self._fitting:
            self._fitting.exception()

    def _moves(self, sample: Sample) -> bool:
        if self._rover:
            return bool(sample.armed and np.hypot(*sample.velocity[:2]) > _MOVING_MPS)
        return bool(sample.armed and not sample.landed and not sample.throttle < _IDLE_THROTTLE)


def _fit(samples: list[Sample], as_flight: Callable[[Sample], Flight], outcome: Future[Calibrated]) -> None:
    try:
        twin, _ = identify([training_flight(as_flight(Sample(*map(np.stack, zip(*samples, strict=True)))))])
        recovery = PackedRecovery(twin, Pilot())
        outcome.set_result(Calibrated(twin, recovery, [(each, recovery.step(each)) for each in samples]))
    except Exception as error:
        outcome.set_exception(error)
