"""The simulator with the guard in its loop, beside RotorPy with none. Both in processor time, at the same step."""

import math
import time
from importlib.util import find_spec

import numpy as np

from benchmarks.figures import print_table
from benchmarks.recovery.fleet import DEFAULT, Draw, Fleet
from selfright.sim.clock import SUBSTEP_S

MISSIONS = 3
PEER_STEPS = 1500


def measure(fleet: Fleet, clean: Draw) -> dict[str, float]:
    flights = [fleet.flight(clean, mission) for mission in range(MISSIONS)]
    fleet.guards.score(flights[0], DEFAULT)  # learns and compiles
    began_s = time.process_time()
    steps = sum(fleet.guards.score(flight, DEFAULT).end_s for flight in flights) / SUBSTEP_S
    ours = steps / (time.process_time() - began_s)
    theirs = rotorpy_steps_per_s() if find_spec("rotorpy") else math.nan
    rows = [
        ("selfright: body, sensors, autopilot and guard", f"{ours:,.0f}"),
        ("RotorPy: body and controller", f"{theirs:,.0f}" if theirs > 0 else "needs pip install '.[benchmarks]'"),
    ]
    print_table(f"Steps of {SUBSTEP_S * 1000:.0f} ms in a second of processor time", ("simulator", "steps"), rows)
    return {"steps_per_s": ours, "rotorpy_steps_per_s": theirs, "speed_ratio": ours / theirs}


def rotorpy_steps_per_s() -> float:
    """Its barest loop: no sensors, estimator, wind or record."""
    from rotorpy.controllers.quadrotor_control import SE3Control
    from rotorpy.trajectories.circular_traj import ThreeDCircularTraj
    from rotorpy.vehicles.hummingbird_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    vehicle, controller = Multirotor(quad_params), SE3Control(quad_params)
    route, state = ThreeDCircularTraj(radius=np.array([2.0, 2.0, 0.0])), vehicle.initial_state
    began_s = time.process_time()
    for time_s in np.arange(PEER_STEPS) * SUBSTEP_S:
        state = vehicle.step(state, controller.update(time_s, state, route.update(time_s)), SUBSTEP_S)
    return PEER_STEPS / (time.process_time() - began_s)
