"""Collects a recording's signals, and holds every format to the same rules."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from selfright.core.inputs.recording import Floats, Series
from selfright.core.rotation import wrap
from selfright.core.signals import COLUMNS, MOTORS, motor_columns
from selfright.formats.flight.records import Mask, Records

TESLA_PER_GAUSS = 1e-4
TESLA_PER_MILLIGAUSS = 1e-7
FIX_3D = 3  # GPS_FIX_TYPE
NO_FIX = 1
# Firmware logs zeros for a sensor that is not fitted.
ABSENT_IF_ALWAYS_ZERO = frozenset({"gyro", "accel", "compass", "baro", "battery"})


class SignalSet(dict[str, dict[int, Series]]):
    def __init__(self) -> None:
        super().__init__()
        self._late: tuple[Floats, Floats] | None = None
        self._merits: Mapping[str, float] = {}
        self._scores: dict[tuple[str, int], float] = {}

    @contextmanager
    def from_table(self, table: Records, merits: Mapping[str, float] | None = None) -> Iterator[Records]:
        """Meanwhile, what is added came as late as these rows, and a signal's samples count as its merit says."""
        self._late, self._merits = table.late, merits or {}
        yield table
        self._late, self._merits = None, {}

    def add(
        self, name: str, time_s: Floats, values: Floats, instance: int = 0, columns: tuple[str, ...] | None = None
    ) -> None:
        """Keep a series, unless it is empty or another source gave more samples of the same instance."""
        if not len(time_s):
            return
        values = np.asarray(values, np.float64).reshape(len(time_s), -1)
        finite = np.isfinite(values)
        if not finite.all():
            recorded = finite.any(axis=1)
            time_s, values = time_s[recorded], np.where(finite, values, np.nan)[recorded]
        if not len(time_s) or (name in ABSENT_IF_ALWAYS_ZERO and not (np.abs(values) > 0).any()):
            return
        if not (np.diff(time_s) > 0).all():
            ranked = np.argsort(time_s, kind="stable")
            ranked = ranked[np.append(np.diff(time_s[ranked]) > 0, True)]  # of rows at one time, the last stands
            time_s, values = time_s[ranked], values[ranked]
        instances, score = self.setdefault(name, {}), len(time_s) * self._merits.get(name, 1)
        if instance not in instances or score > self._scores[name, instance]:
            instances[instance] = Series(time_s, values, columns or COLUMNS[name], self._late)
            self._scores[name, instance] = score

    def add_if_computed(self, name: str, time_s: Floats, values: Floats) -> None:
        """For estimates and targets that some vehicles log as zeros throughout."""
        if (np.abs(values) > 0).any():
            self.add(name, time_s, values)

    def add_motors(self, time_s: Floats, outputs: dict[int, Floats]) -> None:
        if outputs:
            numbers = sorted(outputs)
            values = np.clip(np.column_stack([outputs[number] for number in numbers]), 0, 1)
            self.add(MOTORS, time_s, values, columns=motor_columns(numbers))

    def add_angles(self, name: str, time_s: Floats, angles_rad: Floats) -> None:
        self.add(name, time_s, np.where(np.abs(angles_rad) > np.pi, wrap(angles_rad), angles_rad))

    def add_place(self, name: str, time_s: Floats, place: Floats) -> None:
        located = is_located(place)
        self.add(name, time_s[located], place[located])

    def add_position_target(self, time_s: Floats, error_m: Floats) -> None:
        """Controllers log their target from an origin that the log may not give, so it is set off from `position`.

        `error_m` is the target less the position: north, east and down.
        """
        if "position" in self:
            position = self["position"][0]
            latitude, longitude, altitude = position.values.T
            columns = (latitude, np.unwrap(longitude, period=360), altitude)
            place = np.column_stack([resampled(time_s, position.time_s, column) for column in columns])
            self.add_place("position_target", time_s, displaced(place, error_m))

    def add_baro(self, time_s: Floats, altitude_m: Floats | None, pressure_pa: Floats, instance: int = 0) -> None:
        measured = ~(pressure_pa <= 0)
        if altitude_m is None:
            altitude_m = standard_altitude_m(pressure_pa)
        self.add("baro", time_s[measured], np.column_stack([altitude_m, pressure_pa])[measured], instance)

    def add_gps(self, time_s: Floats, fix_time: Floats, values: Floats, instance: int) -> None:
        """`values` has the columns of `gps`; `fix_time` is the receiver's stamp, in any unit, or 0 or NaN."""
        place, motion, fix, accuracies = values[:, :3], values[:, :6], values[:, 6], values[:, 8:]
        if instance and not (fix > 0).any():  # a second receiver that is not fitted
            return
        fix[(fix >= FIX_3D) & ~is_located(place)] = NO_FIX
        fixed = fix >= FIX_3D
        motion[~fixed] = np.nan
        accuracies[~(accuracies > 0) | ~fixed[:, None]] = np.nan
        new = ~(fixed & repeats(fix_time) & np.roll(fixed, 1))
        self.add("gps", time_s[new], values[new], instance)

    def add_state(self, name: str, time_s: Floats, state: Floats | Mask) -> None:
        self.add(name, time_s, state.astype(np.float64))

    def start_s(self) -> float:
        return min((float(series.time_s[0]) for each in self.values() for series in each.values()), default=0.0)

    def finished(self) -> dict[str, dict[int, Series]]:
        return {name: dict(sorted(instances.items())) for name, instances in self.items()}


def standard_altitude_m(pressure_pa: Any) -> Any:
    """Of one pressure, or an array of them."""
    return 44330.77 * (1 - (abs(pressure_pa) / 101325) ** 0.190263)  # ISO 2533 troposphere


def repeats(fix_time: Floats) -> Mask:
    return (np.diff(fix_time, prepend=np.nan) == 0) & (fix_time > 0)


def is_located(place: Floats) -> Mask:
    latitude, longitude = np.abs(place[:, 0]), np.abs(place[:, 1])
    return (latitude <= 90) & (longitude <= 180) & (latitude + longitude > 0)


def pascals(pressure: Floats) -> Floats:
    """PX4 gives pascals or hectopascals in the same field, depending on its version."""
    return np.where(pressure > 2000, pressure, pressure * 100)


def north_east(speed_mps: Floats, course_deg: Floats) -> Floats:
    course_rad = np.radians(np.where(speed_mps == 0, 0, course_deg))  # standing still, the course is unknown
    return np.column_stack([speed_mps * np.cos(course_rad), speed_mps * np.sin(course_rad)])


def euler_angles(quaternion: Floats) -> Floats:
    """Roll, pitch and yaw of (w, x, y, z) rows; NaN where the quaternion is all zeros."""
    norm = np.linalg.norm(quaternion, axis=1, keepdims=True)
    w, x, y, z = (quaternion / np.where(norm > 0, norm, np.nan)).T
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = np.arcsin(np.clip(2 * (w * y - z * x), -1, 1))
    return np.column_stack([roll, pitch, np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))])


def displaced(place: Floats, north_east_down_m: Floats) -> Floats:
    """Latitude, longitude and altitude a short way from others, on the sphere that both firmwares use."""
    metres_per_degree = 111_319.5
    north_m, east_m, down_m = north_east_down_m.T
    longitude = place[:, 1] + east_m / (metres_per_degree * np.cos(np.radians(place[:, 0])))
    longitude = np.degrees(wrap(np.radians(longitude)))
    return np.column_stack([place[:, 0] + north_m / metres_per_degree, longitude, place[:, 2] - down_m])


def resampled(time_s: Floats, known_s: Floats, values: Floats) -> Floats:
    """Values at other times; NaN more than a second outside those known."""
    if not len(known_s):
        return np.full(len(time_s), np.nan)
    covered = (time_s > known_s[0] - 1) & (time_s < known_s[-1] + 1)
    return np.where(covered, np.interp(time_s, known_s, values), np.nan)
