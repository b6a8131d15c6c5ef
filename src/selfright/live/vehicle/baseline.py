"""Whether the guard knows what the honest sensors read. It may learn a fault that it did not see begin as truth."""

import numpy as np

from selfright.vehicle.sampling.sample import Sample, ticks

_REST_TICKS = ticks(1.5)  # longer than between two heartbeats, so a state from before a lost link does not last it
_UNTOLD_TICKS = ticks(2)  # for which an armed vehicle may not yet have said that it stands
_STANDING_MPS = 0.2
# After a hole the filter still holds the IMU's true biases, so a fault that began in it raises an alarm in seconds.
_PROBATION_TICKS = ticks(10)
_CATCHING_UP_TICKS = ticks(1.5)  # after a hole, to see whether a fault that stood before it has changed or ended


class Baseline:
    def __init__(self) -> None:
        self.missed = False  # the flight was under way when the guard first saw it
        self._seen = False
        self._rest_ticks = self._unseen_ticks = self._probation_ticks = self._unbroken_ticks = 0

    @property
    def known(self) -> bool:
        return self._seen and not self._probation_ticks and self._unbroken_ticks >= _CATCHING_UP_TICKS

    def step(self, sample: Sample, rover: bool, disarmed: bool, troubled: bool) -> None:
        """`disarmed` is by a heartbeat; `troubled` says that an alarm or a correction stood before this tick."""
        self._unbroken_ticks = 0 if sample.restart else self._unbroken_ticks + 1
        if sample.restart and not sample.armed:  # it may have set off meanwhile
            self._seen = False
        if (sample.restart and self._seen and not troubled) or (self._probation_ticks and troubled):
            self._probation_ticks = _PROBATION_TICKS
        else:
            self._probation_ticks = 0 if disarmed else max(self._probation_ticks - 1, 0)
        stands = np.hypot(*sample.velocity[:2]) < _STANDING_MPS if rover else sample.landed
        resting = disarmed or (stands and not self.missed)
        self._rest_ticks = self._rest_ticks + 1 if resting and not sample.restart else 0
        if self._rest_ticks >= _REST_TICKS:
            self.vouch()
        elif sample.armed and not (resting or self._seen):
            self._unseen_ticks += 1
            self.missed = self._unseen_ticks > _UNTOLD_TICKS

    def vouch(self) -> None:
        self._seen, self.missed, self._unseen_ticks = True, False, 0
