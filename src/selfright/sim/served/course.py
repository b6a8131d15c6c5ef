"""Where the setpoint goes: along the mission, off it in another mode, and back to the item that was left."""

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.clock import TICK_S
from selfright.sim.mission.missions import LOITER_TURNS, ROUTE_STEP_S, WAYPOINT, Item, plan_route
from selfright.sim.scenario import Scenario
from selfright.sim.served.memory import WINDOW_ROWS, Memory

BRAKING_MPS2 = 2.5  # the default of LOIT_BRK_ACCEL and of WPNAV_ACCEL
CLIMB_MPS2 = 1.0  # of WPNAV_ACCEL_Z
LEASH_M = 2.0  # a guess: how far a held height may be from the estimate, which can jump
NO_ITEM = -1


class RouteWindow:
    """It writes the window on the route that the compiled step follows."""

    def __init__(self, scenario: Scenario, memory: Memory) -> None:
        self._scenario, self._memory = scenario, memory
        self._route, self._row = scenario.setup.route, 0
        self._held = np.zeros((3, 3))  # off the route: position, velocity and acceleration
        self._estimate = memory.sample.telemetry.estimate

    def follow(self) -> None:
        route_s = self._memory.state.navigator.route_s
        if route_s >= ROUTE_STEP_S:
            route_s[...] -= ROUTE_STEP_S
            self._row = min(self._row + 1, len(self._route.item) - WINDOW_ROWS)
            self._show_route()

    def leave(self) -> None:
        plan, window = self._memory.state.navigator, self._memory.setup.route
        self._held[:] = self._estimate.position_m[0], self._estimate.velocity_mps[0], np.zeros(3)
        window.item[:], window.heading_rad[:], window.last_item[...] = plan.item, plan.setpoint.heading_rad, NO_ITEM

    def hold(self, climb_mps: float = 0.0, *, drifting: bool) -> None:
        """One tick off the route: it brakes and stays, or else keeps only its height."""
        (position, velocity, acceleration), plan = self._held, self._memory.state.navigator
        acceleration[:2] = -velocity[:2] / max(np.hypot(*velocity[:2]) / BRAKING_MPS2, TICK_S)
        acceleration[2] = min(max((-climb_mps - velocity[2]) / TICK_S, -CLIMB_MPS2), CLIMB_MPS2)
        velocity += acceleration * TICK_S
        position += velocity * TICK_S
        estimated_m = self._estimate.position_m[0]
        position[2] = min(max(position[2], estimated_m[2] - LEASH_M), estimated_m[2] + LEASH_M)
        if drifting:
            self._held[:, :2] = estimated_m[:2], self._estimate.velocity_mps[0, :2], (0, 0)
        self._memory.setup.route.motion[:] = self._held
        plan.route_s[...], plan.pace[...] = 0, 1

    def face(self, heading_rad: float) -> None:
        self._memory.setup.route.heading_rad[:] = heading_rad

    def resume(self) -> None:
        """As ArduPilot does: from where it can stop, straight to the current item, which starts afresh."""
        plan, mission = self._memory.state.navigator, self._scenario.mission
        velocity_mps = self._estimate.velocity_mps[0]
        start_m = self._estimate.position_m[0] + velocity_mps * np.linalg.norm(velocity_mps) / (2 * BRAKING_MPS2)
        start_m = np.nan_to_num(start_m) * [1, 1, self._scenario.vehicle == "copter"]
        number = int(plan.item)
        left = [item._replace(position_m=item.position_m - start_m) for item in mission.items[number - 1 :]]
        approach = _approach(left[0], last=len(left) == 1)
        route = plan_route(mission._replace(items=(*approach, *left)), float(plan.setpoint.heading_rad))
        # The last item's number is what starts the landing, so the way there goes by the number before.
        first = number - (len(left) == 1)
        items = np.maximum(route.item - len(approach) + number - 1, first)
        motion = route.motion + np.outer([1, 0, 0], start_m)
        self._route, self._row = route._replace(motion=motion, item=items), 0
        plan.route_s[...], plan.item[...] = 0, first
        self._memory.setup.route.last_item[...] = len(mission.items)
        self._show_route()

    def _show_route(self) -> None:
        window, rows = self._memory.setup.route, slice(self._row, self._row + WINDOW_ROWS)
        window.motion[:], window.item[:] = self._route.motion[rows], self._route.item[rows]
        window.heading_rad[:] = self._route.heading_rad[rows]


def _approach(item: Item, last: bool) -> list[Item]:
    """The leg from the origin to where an item starts, if the item does not fly it itself."""
    position_m: Array = item.position_m
    if last:
        return [Item(WAYPOINT, position_m * [1, 1, 0])]
    if item.command == LOITER_TURNS:
        bearing = np.arctan2(position_m[1], position_m[0])
        return [Item(WAYPOINT, position_m - item.radius_m * np.array([np.cos(bearing), np.sin(bearing), 0]))]
    return []
