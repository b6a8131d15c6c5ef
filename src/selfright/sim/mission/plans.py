"""A user's plan as a mission that the simulator flies from its own home."""

from pathlib import PurePath

import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.plan import Plan
from selfright.sim.mission.missions import LAND, LOITER_TURNS, TAKEOFF, TURNING_MPS2, WAYPOINT, Item, Mission

USUAL_SPEED_MPS = 5.0  # QGroundControl's, and ArduCopter's before 4.2
USUAL_HEIGHT_M = 15.0  # the default of RTL_ALT
USUAL_RADIUS_M = 10.0  # the default of CIRCLE_RADIUS


def to_mission(plan: Plan, speed_mps: float | None, flies: bool) -> Mission:
    """It always starts with a take-off and ends with a landing, whether or not the plan has them."""
    heights_m = [step.height_m for step in plan.steps if step.height_m is not None]
    if flies and min(heights_m, default=1) < 0:
        raise InputError(f"{plan.source}: a waypoint is below home, and the simulated ground is level; raise it")
    here = np.array([0, 0, -next(iter(heights_m), USUAL_HEIGHT_M)])
    items = [Item(TAKEOFF, here)]
    for step in plan.steps:
        there = np.array([*(step.place_m or here[:2]), here[2] if step.height_m is None else -step.height_m])
        step_mps = speed_mps or step.speed_mps or USUAL_SPEED_MPS
        if step.action == "circle":
            radius_m = step.radius_m or USUAL_RADIUS_M
            enter = np.arctan2(*(here - there)[1::-1])
            edge, here = (there + radius_m * np.array([np.cos(a), np.sin(a), 0]) for a in _ends(enter, step.turns))
            circling_mps = min(step_mps, np.sqrt(TURNING_MPS2 * radius_m))
            items += [Item(WAYPOINT, edge, speed_mps=step_mps)]
            items += [Item(LOITER_TURNS, there, step.turns, radius_m, circling_mps)]
        elif step.wait_s or not np.array_equal(there, here):
            items.append(Item(WAYPOINT, there, step.wait_s, speed_mps=step_mps))
            here = there
    name = PurePath(plan.source).name
    return Mission(name, (*items, Item(LAND, here * [1, 1, 0])), speed_mps or USUAL_SPEED_MPS)


def _ends(enter_rad: float, turns: float) -> tuple[float, float]:
    return enter_rad, enter_rad + 2 * np.pi * turns
