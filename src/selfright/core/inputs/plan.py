"""A mission as a user planned it, reduced to where the vehicle goes."""

from typing import Literal, NamedTuple


class Step(NamedTuple):
    action: Literal["take off", "go", "circle", "land"]
    place_m: tuple[float, float] | None = None  # north and east of home; None is where the vehicle is
    height_m: float | None = None  # above home; None keeps the height
    wait_s: float = 0.0
    turns: float = 0.0  # positive is clockwise
    radius_m: float = 0.0
    speed_mps: float | None = None  # None leaves it to the vehicle


class Plan(NamedTuple):
    source: str
    steps: tuple[Step, ...]  # with jumps unrolled; a landing is the last
