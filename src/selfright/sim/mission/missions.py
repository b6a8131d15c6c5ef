"""Missions: their items as a ground station lists them, and the smooth route that the autopilot makes of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.errors import InputError

WAYPOINT, LOITER_TURNS, LOITER_TIME, LAND, TAKEOFF = 16, 18, 19, 21, 22  # MAV_CMD_NAV_*

CRUISE_S = 85.0  # between the top of the climb and the start of the descent, about
CLIMB_MPS = 2.5  # the default of WPNAV_SPEED_UP
TURNING_MPS2 = 2.5  # the default of WPNAV_ACCEL
ROUTE_STEP_S = 0.1
LONGEST_MISSION_S = 3600.0  # far beyond a battery
_ROUTE_ROWS = round((LONGEST_MISSION_S + 20) / ROUTE_STEP_S)  # every route is padded, to share one compiled step
_PAUSE_S = 1.5  # at each item; with the smoothing, corners are cut by about WPNAV_RADIUS, 2 m
_SMOOTHING_S = (2.5, 1.0)  # two moving averages, which bound acceleration and jerk


class Item(NamedTuple):
    command: int
    position_m: Array  # north, east and down from home; a circle's centre
    amount: float = 0.0  # seconds to loiter, or turns clockwise
    radius_m: float = 0.0
    speed_mps: float = 0.0  # 0 is the mission's


class Mission(NamedTuple):
    name: str
    items: tuple[Item, ...]  # from take-off to landing
    speed_mps: float


class Setpoints(NamedTuple):
    """Where to be, one row each ROUTE_STEP_S. From the first row of the last item on, the vehicle lands."""

    motion: Array  # (rows, 3, 3): position, velocity and acceleration
    heading_rad: Array
    item: Array  # counted from 1, as MAVLink does
    last_item: Array
    top_speed_mps: Array
    cruise_mps: Array  # the mission's speed, which the route was planned for
    headroom: Array  # how many times as fast each row could be flown, turning and braking at TURNING_MPS2


def _toward(bearing_rad: Array) -> Array:
    return np.stack([np.cos(bearing_rad), np.sin(bearing_rad), np.zeros_like(bearing_rad)], axis=-1)


def _legs(top: Array, bearings_rad: Array, lengths_m: Array) -> list[Item]:
    return [Item(WAYPOINT, top + offset) for offset in np.cumsum(_toward(bearings_rad) * lengths_m, axis=0)]


def _line(random: np.random.Generator, top: Array, bearing: float, length_m: float) -> list[Item]:
    return _legs(top, np.array([bearing]), length_m)


def _polygon(random: np.random.Generator, top: Array, bearing: float, length_m: float) -> list[Item]:
    sides = random.integers(3, 6)
    return _legs(top, bearing + random.choice([-2, 2]) * np.pi * np.arange(sides) / sides, 0.92 * length_m / sides)


def _multi(random: np.random.Generator, top: Array, bearing: float, length_m: float) -> list[Item]:
    shares = random.uniform(1, 2, (7, 1))
    legs = _legs(top, bearing + np.cumsum(random.uniform(-2, 2, 7)), 0.88 * length_m * shares / shares.sum())
    return [Item(WAYPOINT, np.append(leg.position_m[:2], -random.uniform(15, 25))) for leg in legs]


def _circle(random: np.random.Generator, top: Array, bearing: float, length_m: float) -> list[Item]:
    radius_m = round(length_m / (4 * np.pi))
    return [Item(LOITER_TURNS, top + radius_m * _toward(bearing), 2, radius_m)]


def _hover(random: np.random.Generator, top: Array, bearing: float, length_m: float) -> list[Item]:
    return [Item(LOITER_TIME, top, CRUISE_S)]


SHAPES: dict[str, Callable[[np.random.Generator, Array, float, float], list[Item]]] = {
    "line": _line,
    "polygon": _polygon,
    "circle": _circle,
    "multi": _multi,
    "hover": _hover,
}


def draw_mission(
    random: np.random.Generator,
    name: str,
    length_m: float | None = None,
    speed_mps: float | None = None,
    pace: float = 1,
) -> Mission:
    top = np.array([0, 0, -float(random.integers(15, 26))])
    usual_mps = random.integers(8, 13) / 2
    speed_mps = speed_mps or pace * usual_mps
    cruise = SHAPES[name](random, top, random.uniform(-np.pi, np.pi), length_m or speed_mps * CRUISE_S)
    end = top if cruise[-1].command == LOITER_TURNS else cruise[-1].position_m
    return Mission(name, (Item(TAKEOFF, top), *cruise, Item(LAND, end * [1, 1, 0])), speed_mps)


def on_the_ground(mission: Mission) -> Mission:
    """The same for a rover: no take-off, and a last waypoint in place of the landing."""
    *way, last = (item._replace(position_m=item.position_m * [1, 1, 0]) for item in mission.items)
    return mission._replace(items=(*(way[1:] or [last._replace(command=WAYPOINT)]), last._replace(command=WAYPOINT)))


def require_time(needed_s: float, left_s: float = LONGEST_MISSION_S) -> None:
    if not needed_s <= left_s:
        way_out = "make it shorter, lower or faster, or check the home in its file"
        raise InputError(f"the mission takes over {LONGEST_MISSION_S / 60:.0f} minutes; {way_out}")


def _trace(item: Item, start: Array, speed_mps: float, left_s: float) -> Array:
    """The points of one item at constant speed."""

    def progress(seconds: float, wait_s: float = 0) -> Array:
        require_time(seconds + wait_s, left_s)
        return np.linspace(0, 1, max(round(seconds / ROUTE_STEP_S), 1) + 1)[1:]

    if item.command == LOITER_TURNS:
        north, east, _ = start - item.position_m
        sweep = 2 * np.pi * item.amount
        angle = np.arctan2(east, north) + sweep * progress(abs(sweep) * item.radius_m / speed_mps)
        return item.position_m + item.radius_m * _toward(angle)
    way = item.position_m - start
    seconds = max(np.hypot(*way[:2]) / speed_mps, abs(way[2]) / CLIMB_MPS)
    return _hold(start + progress(seconds, item.amount)[:, None] * way, item.amount)


def _hold(points: Array, seconds: float) -> Array:
    return np.pad(points, ((0, round(seconds / ROUTE_STEP_S)), (0, 0)), "edge")


def _headings(points: Array, first_rad: float) -> Array:
    """Along the way, or as before where the route does not move."""
    way = np.diff(points, axis=0, append=points[-1:])
    moving = np.hypot(way[:, 0], way[:, 1]) > 1e-6
    bearings = np.append(first_rad, np.arctan2(way[:, 1], way[:, 0])[moving])
    return bearings[np.cumsum(moving)]


def _headroom(velocity: Array, acceleration: Array) -> Array:
    speed = np.linalg.norm(velocity, axis=1) + 1e-3
    squares = speed**2 * np.maximum(TURNING_MPS2 / (np.linalg.norm(acceleration, axis=1) + 1e-3), 1)
    braking = 2 * TURNING_MPS2 * ROUTE_STEP_S * np.cumsum(speed)
    squares = np.minimum.accumulate((squares + braking)[::-1])[::-1] - braking
    return np.sqrt(np.maximum(squares / speed**2, 1))


def plan_route(mission: Mission, heading_rad: float) -> Setpoints:
    traces, left_s = [np.zeros((1, 3))], LONGEST_MISSION_S
    for item in mission.items[:-1]:
        traces.append(_hold(_trace(item, traces[-1][-1], item.speed_mps or mission.speed_mps, left_s), _PAUSE_S))
        left_s -= len(traces[-1]) * ROUTE_STEP_S
    traces[-1] = _hold(traces[-1], sum(_SMOOTHING_S))  # come to rest before the descent
    points = np.vstack(traces)
    items = np.repeat(np.arange(len(traces)).clip(1), [len(trace) for trace in traces])
    points = _hold(points, sum(_SMOOTHING_S) + 1)  # until the smoothed route stands still too
    position = points
    for seconds in _SMOOTHING_S:
        rows = round(seconds / ROUTE_STEP_S)
        padded = np.pad(position, ((rows - 1, 0), (0, 0)), "edge")
        position = np.lib.stride_tricks.sliding_window_view(padded, rows, axis=0).mean(axis=-1)
    velocity = np.gradient(position, ROUTE_STEP_S, axis=0)
    acceleration = np.gradient(velocity, ROUTE_STEP_S, axis=0)
    return Setpoints(
        motion=_padded(np.stack([position, velocity, acceleration], axis=1)),
        heading_rad=_padded(_headings(points, heading_rad)),
        item=_padded(np.append(items, len(mission.items))),
        last_item=len(mission.items),
        top_speed_mps=np.hypot(velocity[:, 0], velocity[:, 1]).max().clip(1),
        cruise_mps=float(mission.speed_mps),
        headroom=_padded(_headroom(velocity[: len(items)], acceleration[: len(items)])),
    )


def _padded(rows: Array) -> Array:
    return rows.take(np.arange(_ROUTE_ROWS), axis=0, mode="clip")
