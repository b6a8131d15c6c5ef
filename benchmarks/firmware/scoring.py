"""How a flight went, by the truth alone."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

TRUTH_HZ = 10
NEAR_M = 10.0
GROUND_M = 0.15
CRASH_MPS = 3.0
CRASH_TILT_RAD = math.radians(60)
OSCILLATION_RADPS = 0.3  # RMS of roll or pitch rate; healthy flights have under half of it
SELF_CALIBRATION = {"CAL_GYR": 0.01, "CAL_ACC": 0.2}  # PX4 moves these by less when it disarms after a clean flight


class Truth(NamedTuple):
    time_s: float
    north_m: float
    east_m: float
    up_m: float
    north_mps: float = 0.0
    east_mps: float = 0.0
    down_mps: float = 0.0
    roll_rad: float = 0.0
    pitch_rad: float = 0.0
    roll_radps: float = 0.0
    pitch_radps: float = 0.0

    @property
    def speed_mps(self) -> float:
        return math.hypot(self.north_mps, self.east_mps, self.down_mps)

    @property
    def at_rest(self) -> bool:
        return self.up_m < GROUND_M and self.speed_mps < 0.2


def is_crash(before: Truth, after: Truth) -> bool:
    tilted = math.cos(before.roll_rad) * math.cos(before.pitch_rad) < math.cos(CRASH_TILT_RAD)
    return before.up_m >= GROUND_M > after.up_m and (before.speed_mps > CRASH_MPS or tilted)


def off_path_m(points: np.ndarray, path: np.ndarray) -> np.ndarray:
    legs, offsets = np.diff(path, axis=0), points[:, None] - path[:-1]
    along = np.clip((offsets * legs).sum(axis=-1) / np.maximum((legs**2).sum(axis=-1), 1e-9), 0, 1)
    return np.linalg.norm(offsets - along[..., None] * legs, axis=-1).min(axis=1)


def _visits_all(points: np.ndarray, waypoints: np.ndarray) -> bool:
    for waypoint in waypoints:
        near = np.linalg.norm(points - waypoint, axis=1) <= NEAR_M
        if not near.any():
            return False
        points = points[near.argmax() :]
    return True


def score(
    truth: Sequence[Truth], waypoints: Sequence[Sequence[float]], *, crashed: bool, told_to_land: bool, flown: bool
) -> dict[str, str | float]:
    """`flown` is the autopilot's belief that it has reached the last waypoint. Distances are level, but for one."""
    table, route = np.array(truth), np.array(waypoints, float)
    points, path = table[:, 1:3], route[:, :2]
    off_m, miss_m = off_path_m(points, path), float(np.linalg.norm(points[-1] - path[-1]))
    if crashed:
        outcome = "crashed"
    elif not truth[-1].at_rest:
        outcome = "unfinished"
    elif miss_m <= NEAR_M and _visits_all(points, path):
        outcome = "finished"
    else:
        outcome = "landed" if told_to_land else "misled" if flown else "failsafe"
    upright = np.vstack([route[0] * [1, 1, 0], route, route[-1] * [1, 1, 0]])
    return {
        "outcome": outcome,
        "off_path_m": float(off_m.max()),
        "off_path_3d_m": float(off_path_m(table[:, 1:4], upright).max()),
        "miss_m": miss_m,
        "end_off_path_m": float(off_m[-1]),
        "rate_radps": float(np.sqrt((table[:, -2:] ** 2).mean(axis=0)).max()),
        "flight_s": truth[-1].time_s - truth[0].time_s,
    }


def is_sound(flight: Mapping) -> bool:
    """Finished, never far from the path at any height, and without oscillating."""
    steady = flight["off_path_3d_m"] <= NEAR_M and flight["rate_radps"] <= OSCILLATION_RADPS
    return flight["outcome"] == "finished" and steady


def left_changed(before: Mapping[str, float], after: Mapping[str, float | None]) -> dict[str, float | None]:
    """The parameters that are not as they were. One that could not be read again counts."""

    def same(name: str, value: float | None) -> bool:
        slack = SELF_CALIBRATION.get(name[:7], 1e-7) if name.endswith("OFF") else 1e-7
        return value is not None and math.isclose(value, before.get(name, math.nan), rel_tol=1e-5, abs_tol=slack)

    return {name: value for name, value in after.items() if not same(name, value)}
