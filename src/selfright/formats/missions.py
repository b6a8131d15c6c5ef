"""Mission files: Mission Planner's and MAVProxy's `.waypoints`, and QGroundControl's `.plan`."""

import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pymap3d

from selfright.core.errors import InputError
from selfright.core.inputs.plan import Plan, Step
from selfright.formats import small_files

LARGEST_BYTES = 2**23  # a .plan takes about 700 bytes an item
MAX_STEPS = 20_000  # with jumps unrolled; ArduPilot stores about 700 items
FIELDS = 12  # in a row of a .waypoints file

# MAV_CMD
WAYPOINT, LOITER_FOREVER, LOITER_TURNS, LOITER_TIME, RETURN, LAND, TAKEOFF = range(16, 23)
LOITER_TO_HEIGHT, SPLINE, VTOL_TAKEOFF, VTOL_LAND, DELAY, JUMP, CHANGE_SPEED = 31, 82, 84, 85, 93, 177, 178
_TAKEOFFS, _LANDINGS = (TAKEOFF, VTOL_TAKEOFF), (LAND, VTOL_LAND)
_PLACED = (WAYPOINT, LOITER_FOREVER, LOITER_TURNS, LOITER_TIME, LOITER_TO_HEIGHT, SPLINE, *_TAKEOFFS, *_LANDINGS)
_ABOVE_SEA, _ABOVE_HOME = (0, 5), (3, 6, 10, 11)  # MAV_FRAME; the simulator's terrain is level with home
_GROUND_SPEEDS = (0, 1)  # SPEED_TYPE; a copter takes airspeed as ground speed
_TOO_LONG = f"the mission has over {MAX_STEPS:,} steps; shorten it, or repeat its loops less"
_NO_MISSION = "not a mission file; give a .waypoints file that starts with QGC WPL, or a .plan"


class _Item(NamedTuple):
    number: float  # what a jump names
    frame: float
    command: float
    params: tuple[float, ...]  # seven, with 0 for one left unset: the last three are latitude, longitude and altitude


def read_mission(path: str | Path) -> Plan:
    """The format follows from the content. Commands that do not move the vehicle are passed over."""
    content = small_files.whole(path, LARGEST_BYTES, "a mission")
    try:
        text = content.decode(json.detect_encoding(content), "replace")
        items, home, speed_mps = _from_json(text) if text.lstrip().startswith("{") else _from_rows(text)
        return Plan(str(path), tuple(_steps(items, home, speed_mps)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _numbers(values: list[Any]) -> tuple[float, ...]:
    numbers = [float(value or 0) for value in values]
    if any(map(math.isinf, numbers)):
        raise ValueError("a number is infinite")
    return tuple(0.0 if math.isnan(number) else number for number in numbers)


def _from_rows(text: str) -> tuple[list[_Item], tuple[float, ...] | None, None]:
    lines = enumerate(
        (line.replace('"', "").replace("\u2212", "-").strip("\t ;,\n") for line in io.StringIO(text, newline=None)), 1
    )
    if not any(re.match(r"QGC[\s;,]+WPL", line, re.IGNORECASE) for _, line in lines):
        raise InputError(_NO_MISSION)
    items: list[_Item] = []
    for line_number, line in lines:
        if not (line := line.partition("#")[0].strip()):
            continue
        fields = re.split(r"[\s;]+", line)  # then a comma is a decimal one
        fields = (
            [field.replace(",", ".") for field in fields] if re.search(r"[^,\s][\s;]+[^,\s]", line) else line.split(",")
        )
        try:
            number, _, frame, command, *params, _ = _numbers(fields)
        except ValueError:
            params = []
        if len(fields) != FIELDS or not params:
            raise InputError(f"line {line_number} is not {FIELDS} numbers; save the mission again from the planner")
        if len(items) > MAX_STEPS:
            raise InputError(_TOO_LONG)
        items.append(_Item(number, frame, command, tuple(params)))
    # ArduPilot's planners put home first; PX4's do not.
    if items and items[0].number == 0 and items[0].command in (0, WAYPOINT) and items[0].frame in _ABOVE_SEA:
        return items[1:], items[0].params[4:], None
    return items, None, None


def _from_json(text: str) -> tuple[list[_Item], tuple[float, ...] | None, float | None]:
    try:
        mission, items = json.loads(text)["mission"], []
        for entry in mission["items"]:
            parts = entry["TransectStyleComplexItem"]["Items"] if "TransectStyleComplexItem" in entry else [entry]
            for part in parts:
                if "complexItemType" in part:
                    kind = str(part["complexItemType"])[:40]
                    raise InputError(f"the file does not list the waypoints of its {kind!r}; replace it with waypoints")
                values = [part.get("doJumpId"), part["frame"], part["command"], *part["params"]]
                number, frame, command, *params = _numbers(values + part.get("coordinate", []))
                if len(params) != 7:
                    raise ValueError("an item does not have 7 params")
                items.append(_Item(number, frame, command, tuple(params)))
        latitude, longitude, altitude = _numbers(mission.get("plannedHomePosition", [0, 0, 0]))
        return items, (latitude, longitude, altitude), _numbers([mission.get("hoverSpeed")])[0] or None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"not a whole QGroundControl plan ({cause}); save it again from the planner") from None


def _in_order(items: list[_Item]) -> Iterator[_Item]:
    """With jumps followed. A loop without end is gone through once."""
    index_of, jumped = {item.number: index for index, item in enumerate(items)}, [0] * len(items)
    index = 0
    for _ in range(MAX_STEPS):
        if index == len(items):
            return
        item = items[index]
        target, repeats = item.params[:2]
        if item.command != JUMP:
            yield item
        elif target not in index_of:
            raise InputError(f"item {item.number:g} jumps to item {target:g}, which is not there; correct the jump")
        elif jumped[index] < repeats or (repeats < 0 and index_of[target] > index):
            jumped[index] += 1
            index = index_of[target] - 1
        index += 1
    raise InputError(_TOO_LONG)


def _steps(items: list[_Item], home: tuple[float, ...] | None, speed_mps: float | None) -> Iterator[Step]:
    located = [item for item in items if item.command in _PLACED and any(item.params[4:6])]
    if not located:
        raise InputError("the mission has no waypoint with a place; add one in the planner")
    known = home is not None and any(home[:2])
    latitude, longitude, ground_m = home if home and known else (*located[0].params[4:6], math.nan)
    for *place, _ in [(latitude, longitude, 0), *(item.params[4:] for item in located)]:
        if abs(place[0]) > 90 or abs(place[1]) > 180:
            raise InputError(f"{place[0]:g}, {place[1]:g} is no latitude and longitude; give them in degrees")

    def go(item: _Item) -> Step:
        *place, altitude_m = item.params[4:]
        if (any(place) or altitude_m) and item.frame not in (*_ABOVE_SEA, *_ABOVE_HOME):
            raise InputError(f"item {item.number:g} is in frame {item.frame:g}; give it a latitude and longitude")
        height_m = altitude_m - ground_m if altitude_m and item.frame in _ABOVE_SEA else altitude_m
        if math.isnan(height_m):
            raise InputError(f"item {item.number:g} is above sea level, but there is no home; set one in the planner")
        north, east, down = pymap3d.geodetic2ned(place[0], place[1], 0, latitude, longitude, 0)
        stretch = math.hypot(north, east, down) / (math.hypot(north, east) or 1)  # or the far side of the Earth is near
        place_m = (float(north * stretch), float(east * stretch)) if any(place) else None
        return Step("go", place_m, height_m or None, speed_mps=speed_mps)

    ordered = _in_order(items)
    for item in ordered:
        first, second, third = item.params[:3]
        if item.command == CHANGE_SPEED and first in _GROUND_SPEEDS and second > 0:
            speed_mps = second
        elif item.command == DELAY:
            yield Step("go", wait_s=max(first, 0))
        elif item.command in _TAKEOFFS:
            yield go(item)._replace(action="take off", place_m=None)
        elif item.command == LOITER_TURNS:
            yield go(item)._replace(action="circle", turns=math.copysign(first, third), radius_m=abs(third))
        elif item.command in (RETURN, *_LANDINGS):
            place_m = (0.0, 0.0) if item.command == RETURN else go(item._replace(params=(*item.params[:6], 0))).place_m
            if item.command != RETURN and any(later.command in _TAKEOFFS for later in ordered):
                raise InputError(f"the mission takes off again after item {item.number:g}; split it there")
            yield Step("land", place_m, speed_mps=speed_mps)
            return
        elif item.command in _PLACED:
            yield go(item)._replace(wait_s=max(first, 0) if item.command in (WAYPOINT, SPLINE, LOITER_TIME) else 0)
            if item.command == LOITER_FOREVER:
                return
