"""From seeds and choices to the arrays that the compiled step flies."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from selfright.core.errors import InputError
from selfright.sim.airframe import FRAMES, draw_airframe, hover_throttle
from selfright.sim.attacks import Attack
from selfright.sim.clock import STRETCH_TICKS, TICK_HZ
from selfright.sim.copter import Inputs, Setup, State, power_up
from selfright.sim.faults import schedule
from selfright.sim.missions import ROUTE_STEP_S, SHAPES, Mission, draw_mission, plan_route
from selfright.sim.navigator import ARM_AT_S, SPOOL_S
from selfright.sim.noise import draw_noise
from selfright.sim.parameters import DEFAULTS
from selfright.sim.sensors import draw_calibration

LEAST_ALLOWED_S = 220  # missions of the usual length take up to 140 s
DELAY_ALLOWED = 1.5  # a longer one is given up after this many times what it should take
DESCENT_MPS = 0.7  # about the mean of a landing
LONGEST_MISSION_S = 3600.0  # a flight takes 0.1 MB of memory a second
USUAL_WIND_MPS = 8.0  # the wind is drawn up to this
STRONGEST_WIND_MPS = 20.0

Tree = TypeVar("Tree")


class Scenario(NamedTuple):
    mission: Mission
    wind_mps: float
    motors: int
    setup: Setup
    start: State
    inputs: Inputs  # one row a tick, in whole stretches


def single_precision(tree: Tree) -> Tree:
    """Every leaf as an array of float32, int32 or bool, so that all flights have the same types."""

    def narrow(leaf: object) -> np.ndarray:
        array = np.asarray(leaf)
        return array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind], copy=False)

    return jax.tree.map(narrow, tree)


def draw_scenario(
    attacks: Sequence[Attack] = (),
    seed: int = 0,
    airframe_seed: int = 0,
    mission: str | None = None,
    wind_mps: float | None = None,
    motors: int = 4,
    length_m: float | None = None,
    speed_mps: float | None = None,
) -> Scenario:
    """Attacks change no draw: up to the first, a flight is the same as without them."""
    _check(attacks, min(seed, airframe_seed), wind_mps, motors)
    frame_random, sensor_random = np.random.default_rng([airframe_seed, 0]).spawn(2)
    day_random, mission_random, noise_random = np.random.default_rng([seed, 1]).spawn(3)
    heading_rad, charge, usual_wind_mps = day_random.uniform([-np.pi, 0.85, 0], [np.pi, 1, USUAL_WIND_MPS])
    # Seeds in a row take the shapes in turn, so that a few flights to learn from are never all hovers.
    name = list(SHAPES)[seed % len(SHAPES)] if mission is None else mission.strip().lower().removesuffix("-waypoint")
    if name not in SHAPES:
        raise InputError(f"there is no mission {mission!r}; use one of {', '.join(SHAPES)}")
    plan = draw_mission(mission_random, name, length_m, speed_mps)
    wind_mps = float(usual_wind_mps if wind_mps is None else wind_mps)
    airframe = draw_airframe(frame_random, motors)
    parameters = np.array(list((DEFAULTS | {"MOT_THST_HOVER": hover_throttle(airframe)}).values()))
    setup = Setup(airframe, draw_calibration(sensor_random), plan_route(plan, heading_rad))
    route_s = np.argmax(setup.route.item == setup.route.last_item) * ROUTE_STEP_S
    allowed_s = max(LEAST_ALLOWED_S, DELAY_ALLOWED * (route_s - setup.route.motion[-1, 0, 2] / DESCENT_MPS))
    ticks = math.ceil(allowed_s * TICK_HZ / STRETCH_TICKS) * STRETCH_TICKS
    inputs = Inputs(np.arange(ticks), draw_noise(noise_random, ticks, wind_mps), schedule(attacks, parameters, ticks))
    return Scenario(
        plan, wind_mps, motors, *single_precision((setup, power_up(heading_rad, charge, parameters), inputs))
    )


def _check(attacks: Sequence[Attack], seed: int, wind_mps: float | None, motors: int) -> None:
    if seed < 0:
        raise InputError(f"a seed cannot be {seed}; give a whole number from 0 up")
    if motors not in FRAMES:
        raise InputError(f"no frame has {motors} motors; use one of {', '.join(map(str, FRAMES))}")
    if wind_mps is not None and not 0 <= wind_mps <= STRONGEST_WIND_MPS:
        raise InputError(f"the wind cannot be {wind_mps:g} m/s; give a speed from 0 to {STRONGEST_WIND_MPS:g}")
    for attack in attacks:
        if attack.part == "motor" and attack.instance not in range(1, motors + 1):
            raise InputError(f"attack {attack.spec!r}: there is no motor {attack.instance}; use 1 to {motors}")


def planned_s(**choices: Any) -> float:
    """Seconds from boot to the start of the landing, if nothing delays the vehicle."""
    choices.pop("vehicle", None)
    route = draw_scenario(**choices).setup.route
    return float(ARM_AT_S + SPOOL_S + np.argmax(route.item == route.last_item) * ROUTE_STEP_S)
