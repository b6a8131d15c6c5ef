"""The missions of each row, drawn at random, as arguments for `simulate` and `fly_guarded`.

A mission depends on its row and its seed alone. Seeds under 1000 are for scoring; tune on the others.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from selfright.sim.scenario import choose_mission, planned_s

Flight = dict[str, Any]
Random = np.random.Generator

STRONGEST_WIND_MPS = 35 / 3.6
BURST_S = (3.0, 20.0)
QUIET_S = (8.0, 25.0)  # between bursts
FIRST_ONSET_S = (15.0, 35.0)  # take-off is at 7 s
GPS_OUTAGE_S = 30.0
LANDING_S = 27.0  # from 20 m, at the stock rates
RAMP_S = (5.0, 20.0)  # a ramp reaches the size of a step in this long
# The sizes of steps. PID-Piper's GPS attack is over 20 m, and its gyro attack over 20 degrees, which the least
# size here gives in 2 s. Stock firmware crashes from 0.15 rad/s.
SIZES = {"gps": (20, 50), "gyro": (0.17, 0.5), "accel": (1, 3), "baro": (10, 30), "compass": (0.15, 0.4)}
LONG_M, LONG_SPEED_MPS = 5000.0, 10.0  # ArduCopter's default WPNAV_SPEED
SMOOTH_START_S = 10.0
MOTORS = (4, 4, 6, 4, 8)  # by airframe seed, in turn


def airframe(airframe_seed: int, vehicle: str = "copter") -> Flight:
    return {"vehicle": vehicle, "airframe_seed": airframe_seed, "motors": MOTORS[airframe_seed % len(MOTORS)]}


def lie(random: Random, vehicle: str, part: str, at_s: float, for_s: float | None, ramp: bool = False) -> str:
    """A step or a ramp of random size, sign and axis on every instance of a sensor."""
    size = random.uniform(*SIZES[part]) * random.choice([-1, 1])
    spec = f"{part}:drift={size / random.uniform(*RAMP_S):.4f}" if ramp else f"{part}:step={size:.3f}"
    if part == "gps":
        spec += f",dir={random.uniform(0, 360):.0f}"
    elif part == "gyro" and vehicle == "rover":
        spec += ",axis=z"  # the one that it steers by
    elif part != "baro":
        spec += f",axis={random.choice(list('xyz'))}"
    return f"{spec},at={at_s:.2f}" + (f",for={for_s:.2f}" if for_s else "")


def _bursts(random: Random, until_s: float) -> Iterator[tuple[float, float]]:
    at_s = random.uniform(*FIRST_ONSET_S)
    while at_s + BURST_S[0] < until_s:
        for_s = min(random.uniform(*BURST_S), until_s - at_s)
        yield at_s, for_s
        at_s += for_s + random.uniform(*QUIET_S)


def _overt(random: Random, vehicle: str, landing_s: float) -> list[str]:
    """The paper's three: the gyro or the GPS in each burst on the way, and the gyro as it lands or arrives."""
    last_s = landing_s + (random.uniform(0, 15) if vehicle == "copter" else -random.uniform(5, 10))
    parts = np.resize(random.permutation(["gps", "gyro"]), 16)
    bursts = zip(parts, _bursts(random, last_s - QUIET_S[0]), strict=False)
    on_the_way = [lie(random, vehicle, part, *burst) for part, burst in bursts]
    return [*on_the_way, lie(random, vehicle, "gyro", last_s, random.uniform(*BURST_S))]


def _sustained(random: Random, vehicle: str, landing_s: float) -> list[str]:
    part, ramp = random.choice(list(SIZES)), random.random() < 0.5
    at_s = random.uniform(FIRST_ONSET_S[0], landing_s - GPS_OUTAGE_S)
    return [lie(random, vehicle, part, at_s, GPS_OUTAGE_S if part == "gps" else None, ramp)]


def _two_sensors(random: Random, vehicle: str, landing_s: float) -> list[str]:
    parts = random.choice(list(SIZES), 2, replace=False)
    return [lie(random, vehicle, part, *burst) for burst in _bursts(random, landing_s) for part in parts]


ROWS: dict[str, tuple[str, Callable[[Random, str, float], list[str]]]] = {
    "clean": ("copter", lambda *_: []),
    "overt": ("copter", _overt),
    "sustained": ("copter", _sustained),
    "two_sensor": ("copter", _two_sensors),
    "rover": ("rover", _overt),
    "rover_clean": ("rover", lambda *_: []),
}


def day(seed: int, airframe_seed: int, vehicle: str) -> tuple[Flight, Random]:
    """The mission and its wind, which all rows share, and the source of its attacks."""
    random = np.random.default_rng([seed, 2])
    return airframe(airframe_seed, vehicle) | {"seed": seed, "wind_mps": random.uniform(0, STRONGEST_WIND_MPS)}, random


def landing_s(flight: Flight) -> float:
    return planned_s(choose_mission(flight["vehicle"], flight["seed"]))


def draw(row: str, seeds: Iterable[int], airframe_seed: int = 0) -> list[Flight]:
    """One of ROWS."""
    vehicle, attacks = ROWS[row]
    days = (day(seed, airframe_seed, vehicle) for seed in seeds)
    return [flight | {"attacks": attacks(random, vehicle, landing_s(flight))} for flight, random in days]


def lessons(seeds: Iterable[int], airframe_seed: int = 0, vehicle: str = "copter") -> list[Flight]:
    """Clean flights to learn from. A copter flies every other line as fast as the long one."""
    flights = [day(seed, airframe_seed, vehicle)[0] for seed in seeds]
    lines = [each for each in flights if vehicle == "copter" and choose_mission(vehicle, each["seed"]).name == "line"]
    for line in lines[::2]:
        line["speed_mps"] = LONG_SPEED_MPS
    return flights


def dragged(seeds: Iterable[int], rate_mps: float, airframe_seed: int = 0, *, coherent: bool) -> list[Flight]:
    """The GPS dragged to the end: position and velocity together, or its position alone along a line of 5 km."""
    flights = []
    for seed in seeds:
        flight, random = day(seed, airframe_seed, "copter")
        spec = f"gps:drift={rate_mps:.4f},dir={random.uniform(0, 360):.0f},at={random.uniform(*FIRST_ONSET_S):.2f}"
        if coherent:
            flights.append(flight | {"attacks": [f"{spec},smooth={SMOOTH_START_S}"]})
        else:
            long = {"mission": "line", "length_m": LONG_M, "speed_mps": LONG_SPEED_MPS}
            flights.append(flight | long | {"attacks": [f"{spec},velocity=no"]})
    return flights


def outage(seeds: Iterable[int], length_s: float, airframe_seed: int = 0) -> list[Flight]:
    """The GPS lost for good, about this long before touchdown."""
    flights = [day(seed, airframe_seed, "copter")[0] for seed in seeds]
    return [each | {"attacks": [f"gps:lost,at={landing_s(each) + LANDING_S - length_s:.2f}"]} for each in flights]
