"""Adds a sensor fault to a finished recording. The flight stays as it was flown: the autopilot never reacts."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pymap3d

from selfright import Recording, Series
from selfright.sim.attack.shapes import SHAPES

Shape = Literal["step", "drift", "position-drift", "oscillation", "freeze"]

AFTER_TAKE_OFF_S = 10.0
BEFORE_LANDING_S = 15.0  # the shortest clean Quiver flight lasts 32 s
SCALE_HEIGHT_M = 8434.0  # of the standard atmosphere at sea level
TESLA_PER_MILLIGAUSS = 1e-7
UNITS = {"gps": "m", "gyro": "rad/s", "accel": "m/s²", "baro": "m", "compass": "mG"}
# At most a fifth of the rate at which ArduPilot logs each sensor by default.
BANDS_HZ = {"gps": (0.3, 1.0), "gyro": (1.0, 5.0), "accel": (1.0, 5.0), "baro": (0.5, 2.0), "compass": (0.5, 2.0)}


@dataclass(frozen=True)
class Fault:
    """It lasts to the end. A GPS step or `position-drift` leaves the velocity true; the other shapes change both."""

    sensor: str
    shape: Shape
    size: float  # in the sensor's entry of UNITS, a second for drifts; the amplitude of an oscillation
    onset_s: float
    direction: tuple[float, float, float] = (1.0, 0.0, 0.0)  # body axes; north-east-down for GPS; a baro's first is up
    frequency_hz: float = 1.0
    instance: int | None = None  # None: every instance alike


def draw(recording: Recording, sensor: str, shape: Shape, size: float, seed: int, one_instance: bool = False) -> Fault:
    """A fault in mid-flight. All but its size follows from the seed, the kind and the log's name."""
    name = Path(recording.source).name
    rng = np.random.default_rng([seed, zlib.crc32(f"{name} {sensor} {shape} {one_instance}".encode())])
    take_off_s, landing_s = longest_flight_s(recording)
    onset_s = rng.uniform(take_off_s + AFTER_TAKE_OFF_S, landing_s - BEFORE_LANDING_S)
    if sensor == "gps":
        bearing = rng.uniform(0, 2 * np.pi)
        direction = np.array([np.cos(bearing), np.sin(bearing), 0.0])
    else:
        direction = rng.choice([-1, 1]) * np.eye(3)[0 if sensor == "baro" else rng.integers(3)]
    instance = int(rng.choice(sorted(recording.signals[sensor]))) if one_instance else None
    return Fault(sensor, shape, size, onset_s, tuple(direction.tolist()), rng.uniform(*BANDS_HZ[sensor]), instance)


def longest_flight_s(recording: Recording) -> tuple[float, float]:
    """Take-off and landing by the autopilot's land detector, so that the guard has no say in where faults go."""
    landed = recording.signals["landed"][0]
    changes = np.diff((landed["landed"] == 0).astype(int), prepend=0, append=0)
    time_s = np.append(landed.time_s, recording.span_s[1])
    take_offs_s, landings_s = time_s[changes > 0], time_s[changes < 0]
    longest = np.argmax(landings_s - take_offs_s)
    return float(take_offs_s[longest]), float(landings_s[longest])


def inject(recording: Recording, fault: Fault) -> Recording:
    instances = {
        number: _falsified(series, fault) if fault.instance in (None, number) else series
        for number, series in recording.signals[fault.sensor].items()
    }
    return replace(recording, signals={**recording.signals, fault.sensor: instances})


def _falsified(series: Series, fault: Fault) -> Series:
    values = series.values.copy()
    first = int(np.searchsorted(series.time_s, fault.onset_s))
    during = values[first:]  # a view
    if fault.shape == "freeze":
        measured = slice(6 if fault.sensor == "gps" else None)  # the receiver goes on reporting its fix and satellites
        during[:, measured] = values[max(first - 1, 0), measured]
        return replace(series, values=values)
    offset, rate = (np.outer(part, fault.direction) for part in _waveform(fault, series.time_s[first:] - fault.onset_s))
    if fault.sensor == "gps":
        during[:, 0], during[:, 1], _ = pymap3d.ned2geodetic(*offset.T, *during[:, :3].T)
        during[:, 2] -= offset[:, 2]
        during[:, 3:6] += rate
    elif fault.sensor == "baro":
        during[:, 0] += offset[:, 0]
        during[:, 1] *= np.exp(-offset[:, 0] / SCALE_HEIGHT_M)
    else:
        during += offset * (TESLA_PER_MILLIGAUSS if fault.sensor == "compass" else 1)
    return replace(series, values=values)


def _waveform(fault: Fault, since_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false offset, and the false velocity that a GPS reports with it."""
    name = {"position-drift": "drift", "oscillation": "sine"}.get(fault.shape, fault.shape)
    value, rate = SHAPES[name].wave(since_s, fault.frequency_hz, 0)
    return fault.size * value, fault.size * rate * (fault.shape != "position-drift")
