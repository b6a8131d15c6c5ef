"""What the search minimises: the size of a change, plus a heavy penalty for any margin that is still lacking."""

from collections.abc import Collection

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.tuning.airframes import CopterResponse
from selfright.vehicle.tuning.rig import Rig

CLEARANCE = 0.55  # of each loop from -1: it implies a gain margin of 6.9 dB upward and a phase margin of 32 degrees
WHOLE_CLEARANCE = 0.4  # of a cascade's loops together; the owners' tunes in our simulator have about this or more
PENALTY = 100.0  # a thousandth of clearance is worth a tenth more change
_FAIR_CLEARANCE = 0.4  # a loop that has this already need not gain any
FAIR_WHOLE_CLEARANCE = 0.3  # the same for a cascade
_SETBACK_CLEARANCE = 0.1  # a judgement: so much more is asked each time that the vehicle has rocked
_SUITED_CLEARANCE = 0.3  # with less, defaults are no measure of what the vehicle can have
_MIN_CLEARANCE = 0.15
_CRAWLING = 0.3  # of a brisk pace; anything faster is taken to be the operator's choice


class Fitness:
    """Called with rows of values for `names`, it gives their costs: lower is better."""

    def __init__(
        self, rig: Rig, setting: Array, free: Collection[str] | None = None, rough: bool = False, setbacks: int = 0
    ) -> None:
        """A `rough` one asks only the likeliest body. `setbacks` are as for `repair`."""
        self.rig, self.setting = rig, setting
        self._free = np.flatnonzero([free is None or name in free for name in rig.names])
        self.names = tuple(rig.names[index] for index in self._free)
        self.start, self.reference = setting[self._free], rig.reference[self._free]
        low, high, default = np.array(list(rig.ranges.values()))[self._free].T
        self.allowed = np.column_stack([np.minimum(low, self.reference), np.maximum(high, self.reference)])
        self.bounds = np.column_stack(
            [np.minimum(self.allowed[:, 0], self.start), np.maximum(self.allowed[:, 1], self.start)]
        )
        self.unit = np.where(default > 0, default / 5, high / 20)  # below this, a ratio means nothing
        self._bodies = [0] if rough else _telling_bodies(rig)
        both = rig.standing(rig.gains(np.stack([rig.reference, setting])), self._bodies)
        self._clearance = _asked(rig, both.clearances, CLEARANCE, _FAIR_CLEARANCE)
        self._whole = _asked(rig, both.whole_clearances, WHOLE_CLEARANCE, FAIR_WHOLE_CLEARANCE)
        if setbacks:
            self._whole = np.full_like(self._whole, WHOLE_CLEARANCE + _SETBACK_CLEARANCE * setbacks)
        self._reserve = np.minimum(both.reserves[0] if rig.proven else 1, 1)
        wanted = np.where(both.briskness[1] < _CRAWLING, both.briskness[0], both.briskness[1])
        self._briskness = np.clip(wanted, 1e-3, 1)

    def __call__(self, rows: Array) -> Array:
        return self.distances(rows).sum(axis=-1) + PENALTY * self.shortfall(rows)

    def distances(self, rows: Array) -> Array:
        """From the start, for each parameter: the logarithm of the ratio, except near zero."""
        return np.abs(np.arcsinh(np.atleast_2d(rows) / self.unit) - np.arcsinh(self.start / self.unit))

    def settings(self, rows: Array) -> Array:
        settings = np.tile(self.setting, (len(np.atleast_2d(rows)), 1))
        settings[:, self._free] = rows
        return settings

    def shortfall(self, rows: Array) -> Array:
        """0 for a row that is safe with margin."""
        standing = self.rig.standing(self.rig.gains(self.settings(rows)), self._bodies)
        lacking = (
            self._clearance - standing.clearances.min(axis=1),
            self._whole - standing.whole_clearances.min(axis=1).clip(0),
            self._reserve - standing.reserves.clip(-1),
            1 - standing.briskness.clip(0) / self._briskness,
        )
        return sum(np.maximum(each - 1e-6, 0).sum(axis=-1) for each in lacking)


def _asked(rig: Rig, clearances: Array, ample: float, fair: float) -> Array:
    """From those of the reference and the setting. No more is asked than the vehicle is known to fly well with."""
    usual, present = clearances.min(axis=1)
    suited = rig.proven | (usual >= _SUITED_CLEARANCE)
    asked = np.where(suited, np.clip(0.9 * usual, _MIN_CLEARANCE, ample), ample)
    return np.where(present >= fair, np.minimum(asked, present), asked)


def _telling_bodies(rig: Rig) -> Array:
    """The likeliest, the one that high gains upset first, and the one that low gains do."""
    bodies = rig.bodies
    if isinstance(bodies, CopterResponse):
        strength, lag_s = bodies.torque_radps2[:, :2].mean(axis=1), bodies.lag_s + 0.01
    else:
        strength, lag_s = bodies.turn_pm + bodies.pivot_radps / 2, bodies.turn_lag_s + 0.01
    twitchy, sluggish = strength * (bodies.delay_s + 0.01) / lag_s, (lag_s + bodies.delay_s + 0.02) / (strength + 1e-6)
    return np.array([0, *(np.argmax(each[: rig.ordinary or None]) for each in (twitchy, sluggish))])
