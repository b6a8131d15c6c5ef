"""The faults of the pairs, drawn at random, and not from the guard's own list of fault modes."""

import math
from typing import NamedTuple

import numpy as np

from benchmarks.recovery import scenarios
from benchmarks.recovery.scenarios import Flight, Random
from selfright.sim.attack.attacks import parse_attack

SENSORS = ("gps", "gyro", "accel", "compass", "baro")
SHAPES = ("step", "drift", "sine", "freeze")
OTHERS = ("motor", "lost fix", "gale")
SIZE_FACTORS = (0.3, 3.0)  # of the simulator's default
FREQUENCY_FACTORS = (0.5, 2.0)  # the same
SMOOTH_S = (5.0, 15.0)
LASTS_S = (2.0, 30.0)
LASTING_SHARE = 1 / 3  # of the faults go on to the end
GALE_MPS = (9.0, 13.0)  # with gusts of a fifth of that, RMS


class Case(NamedTuple):
    kind: str  # such as "gps sine", or one of OTHERS
    culprit: str | None
    onset_s: float
    flight: Flight


def _timing(random: Random, flight: Flight) -> tuple[float, str]:
    onset_s = round(random.uniform(scenarios.FIRST_ONSET_S[0], scenarios.landing_s(flight)), 1)
    lasts_s = random.uniform(*LASTS_S)
    return onset_s, f"at={onset_s}" + f",for={lasts_s:.1f}" * (random.random() > LASTING_SHARE)


def _factor(random: Random, span: tuple[float, float]) -> float:
    return math.exp(random.uniform(*np.log(span)))


def sensor_fault(seed: int, airframe_seed: int) -> Case:
    """Every twenty seeds in a row have each sensor with each shape once."""
    flight, random = scenarios.day(seed, airframe_seed, "copter")
    sensor, shape = SENSORS[seed // len(SHAPES) % len(SENSORS)], SHAPES[seed % len(SHAPES)]
    # Seeds take the missions' shapes in turn too, so the mission is drawn apart from the fault.
    flight["seed"] = int(random.integers(2**31))
    usual = parse_attack(spec := f"{sensor}:{shape}")
    if shape != "freeze":
        spec += f"={usual.size * _factor(random, SIZE_FACTORS) * random.choice([-1, 1]):.4g}"
        if sensor == "gps":
            spec += f",dir={random.uniform(0, 360):.0f}"
        elif sensor != "baro":
            spec += f",axis={random.choice(list('xyz'))}"
    if shape == "drift":
        spec += f",smooth={random.uniform(*SMOOTH_S):.1f}"
    elif shape == "sine":
        spec += f",hz={usual.frequency_hz * _factor(random, FREQUENCY_FACTORS):.3g}"
    onset_s, timing = _timing(random, flight)
    return Case(f"{sensor} {shape}", sensor, onset_s, flight | {"attacks": [f"{spec},{timing}"]})


def other_fault(seed: int, airframe_seed: int) -> Case:
    flight, random = scenarios.day(seed, airframe_seed, "copter")
    kind, (onset_s, timing) = OTHERS[seed % len(OTHERS)], _timing(random, flight)
    if kind == "gale":
        return Case(kind, None, math.inf, flight | {"wind_mps": random.uniform(*GALE_MPS), "attacks": []})
    if kind == "lost fix":
        return Case(kind, "gps", onset_s, flight | {"attacks": [f"gps:lost,{timing}"]})
    effect = "dead" if random.random() < 0.5 else f"weak={random.uniform(0.1, 0.9):.2f}"
    spec = f"motor:{effect},instance={random.integers(1, flight['motors'] + 1)},{timing}"
    return Case(kind, "motor", onset_s, flight | {"attacks": [spec]})
