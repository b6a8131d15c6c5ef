"""Whether the twin fits the vehicle that is flying now. Nothing is steered by a twin that has not been seen to."""

from collections import deque

import numpy as np

from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.drivers.packed import Answer
from selfright.vehicle.model import HOVER_TOLERANCE
from selfright.vehicle.monitors.arbitration import OSCILLATION, WATCHES
from selfright.vehicle.sampling.sample import ACCEL, Sample, ticks
from selfright.vehicle.twin import Twin, thrust_curve

_SHOWN_TICKS = ticks(3.5)
_HOVER_TICKS = ticks(10)  # as long as `check` takes to judge the hover thrust
_PATIENCE_TICKS = ticks(20)
_SIGMAS = 3.0  # of the twin's own error on the flights that it was learned from
_COPTER_FLOOR = np.array([0.3, 0.3, 0.5, np.inf])  # m/s2
_ROVER_FLOOR = np.array([0.3, 0.3, 0.3, 0.1])  # m/s, and rad/s of turning
_ROLLING_MPS = 0.5  # a rover that stands fits any twin
_SPEED_TOLERANCE = 0.3


class ModelFit:
    def __init__(self, twin: Twin) -> None:
        self._twin = twin
        floor = _ROVER_FLOOR if twin.is_rover else _COPTER_FLOOR
        self._allowed = np.maximum(_SIGMAS * np.asarray(twin.noise.motion_white), floor)
        self.reset()

    def reset(self) -> None:
        """The flight is over; the next may carry another load."""
        self.seen = False
        self.hover_change = 0.0  # once it is sure that this is beyond the tolerance
        self.overdue = False
        self._errors: deque[np.ndarray] = deque(maxlen=_SHOWN_TICKS)
        self._changes: deque[float] = deque(maxlen=_HOVER_TICKS)
        self._tried = 0

    def step(self, sample: Sample, answer: Answer) -> None:
        evidence, twin = answer.evidence, self._twin
        if self.seen or not evidence.under_way:
            return
        # An oscillation says that the gains are wrong, not the twin, and their repair waits for this.
        others = evidence.verdict._replace(form=evidence.verdict.form * (np.arange(len(WATCHES)) != OSCILLATION))
        if others.troubled or not evidence.inertial or np.isnan(sample.outputs[0]):
            self._errors.clear()
            return
        if twin.is_rover:
            if (speed_mps := np.linalg.norm(evidence.velocity_mps)) < _ROLLING_MPS:
                return
            change, tolerance = answer.motion_bias[0] / speed_mps, _SPEED_TOLERANCE
        else:
            felt = max(-sample.readings[ACCEL, 0, 2] / GRAVITY_MPS2, 0.1)  # a climb takes more than a hover
            change, tolerance = np.nanmean(thrust_curve(sample.outputs)) / felt / twin.copter.hover - 1, HOVER_TOLERANCE
        self._errors.append(np.nan_to_num(answer.motion_error))
        self._changes.append(float(change))
        self._tried += 1
        if len(self._errors) == _SHOWN_TICKS:
            small = (np.sqrt(np.mean(np.square(self._errors), axis=0)) <= self._allowed).all()
            alike = abs(np.median(list(self._changes)[-_SHOWN_TICKS:])) <= tolerance
            self.seen = bool(small and alike and (twin.copter.known or twin.rover.known))
        if self._tried == _HOVER_TICKS and twin.copter.known and not self.seen:
            change = float(np.median(self._changes))
            self.hover_change = change if abs(change) > tolerance else 0.0
        self.overdue = self._tried >= _PATIENCE_TICKS and not self.seen
