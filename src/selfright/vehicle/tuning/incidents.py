"""How a flight round the test course went."""

from typing import NamedTuple

import numpy as np

from selfright.core.rotation import lean
from selfright.vehicle.sampling.sample import ticks
from selfright.vehicle.tuning.course import HALT_TICK, Trajectory
from selfright.vehicle.tuning.verdict import Incident

OFFSET_M = 10.0  # as Han and colleagues count a trajectory offset
# The other limits are judgements.
_FALL_M = 10.0
_SHAKING_RADPS = 0.3  # lasting, as root mean square; a well-tuned craft keeps under 0.1
_BOUNCING_MPS2 = 4.0
_FROZEN_MPS = 0.25  # over `_FREEZE_S`
_FREEZE_S = 15.0
_STARVED_S = 2.0
_SETTLED_S = 6.0  # the end of the flight, well after the halt
_CLEAN = 0.45  # a flight is beyond doubt below this share of every limit


class Outcome(NamedTuple):
    incident: Incident  # the one that it came nearest to
    severity: float  # it happened at 1 or more
    account: str

    @property
    def failed(self) -> bool:
        return self.severity >= 1

    @property
    def clean(self) -> bool:
        return self.severity < _CLEAN


def _lasting(squares: np.ndarray) -> float:
    return float(np.sqrt(squares[-ticks(_SETTLED_S) :].mean()))


def is_restless(track: Trajectory) -> bool:
    """Whether it rolled and pitched, over the whole flight, nearly as much as one that oscillates."""
    return bool(np.mean(np.sum(track.unwanted_radps[:, :2] ** 2, axis=1)) > (0.8 * _SHAKING_RADPS) ** 2)


def assess(track: Trajectory) -> Outcome:
    """The gravest incident that happened, or else the nearest."""
    tilt = lean(track.attitude_rad).max()
    fall_m, off_m = track.error_m[:, 2].max(), np.linalg.norm(track.error_m, axis=1).max()
    if not np.isfinite(tilt + off_m) or tilt > np.pi / 2:
        return Outcome("crash", np.inf, "it turns over")
    squares = track.unwanted_radps**2
    shaking = max(_lasting(squares[:, 0] + squares[:, 1]), _lasting(squares[:, 2]) / 2)
    bouncing = _lasting(track.heave_mps2**2)
    covered_m = track.covered_m[:HALT_TICK]
    slowest_mps = (covered_m[ticks(_FREEZE_S) :] - covered_m[: -ticks(_FREEZE_S)]).min() / _FREEZE_S
    starved = track.starved[track.error_m[:, 2] > 1].sum() / ticks(_STARVED_S)
    outcomes = [
        Outcome("thrust loss", starved * (fall_m > _FALL_M), f"it runs out of thrust and sinks {fall_m:.0f} m"),
        Outcome("crash", fall_m / _FALL_M, f"it sinks {fall_m:.0f} m"),
        Outcome("trajectory offset", off_m / OFFSET_M, f"it strays {off_m:.0f} m from its path"),
        Outcome("oscillation", shaking / _SHAKING_RADPS, f"it keeps swinging at {np.degrees(shaking):.0f}°/s"),
        Outcome("oscillation", bouncing / _BOUNCING_MPS2, f"it keeps bouncing by {bouncing:.1f} m/s²"),
        Outcome("flight freeze", _FROZEN_MPS / max(slowest_mps, 1e-3), f"it makes only {slowest_mps:.1f} m/s"),
    ]
    return next((each for each in outcomes if each.failed), max(outcomes, key=lambda each: each.severity))
