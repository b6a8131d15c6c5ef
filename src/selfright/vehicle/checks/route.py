"""Where an autopilot means to go, as far as its position target tells. Places are north + 1j * east, in metres.

Onboard logs give the moving setpoint. Telemetry gives only the waypoint, so the line to it has to be inferred.
"""

import math

_STEP_M = 0.02  # above the rounding of a target in 1e-7 degrees
_SETPOINT_MPS = 40.0  # a target that moves faster has jumped to the next waypoint
_SETPOINT_S = 1.5  # a moving setpoint is told again within this
_LEASH_M = 15.0  # no setpoint starts further from the vehicle
_ON_LINE_M = 1.5
_STRAIGHT_SHARE = 0.25  # a cubic that stays on the line for this share of a leg never leaves it by 5 m
_SWING_M, _SPLINE_SWINGS = 2.0, 3  # a spline turns back towards its chord twice at most
_BRAKING_MPS2 = 1.0  # the gentlest that ArduPilot has ever had by default
_CORNER_M, _CORNER_S = 10.0, 2.0  # corners are cut within PX4's default acceptance radius, and sooner at speed
_ARRIVED_M = 3.0


def _off_segment(place: complex, start: complex, end: complex) -> float:
    share = min(max(((place - start) / (end - start)).real, 0), 1) if end != start else 0
    return abs(place - start - share * (end - start))


class Leg:
    """The way to one standing target."""

    def __init__(self, place: complex, velocity: complex, before: complex | None, target: complex, straight: bool):
        """`before` is the last waypoint. Unless it is `straight` for certain, it may be a spline."""
        self.target, self.straight = target, straight
        self._entry = place
        self._start = place if before is None else before
        self._way = (target - self._start) / abs(target - self._start) if target != self._start else 1 + 0j
        along = velocity / self._way
        self._overshoot_m = (along.imag**2 + min(along.real, 0) ** 2) / (2 * _BRAKING_MPS2)
        self._joined_m = math.inf  # how far along the vehicle has been on the line since
        self._arrived = False
        self._turn_m, self._side, self._swings = ((place - self._start) / self._way).imag, 0.0, 0

    def off_m(self, place: complex, velocity: complex) -> float:
        """How far the vehicle is from anywhere that it may fairly be."""
        self._follow(place)
        to_go = self.target - place
        cutting = abs(to_go) < _CORNER_M + _CORNER_S * abs(velocity) and (velocity * to_go.conjugate()).real > 0
        if not self.straight or (cutting and not self._arrived):
            return 0.0
        sides = [((place - each) * (self.target - each).conjugate()).imag for each in (self._start, self._entry)]
        off_m = min(_off_segment(place, self._start, self.target), _off_segment(place, self._entry, self.target))
        between = sides[0] * sides[1] < 0 and abs(to_go) < abs(self.target - self._entry) and not self._arrived
        return 0.0 if between else max(off_m - self._overshoot_m, 0)

    def _follow(self, place: complex) -> None:
        local = (place - self._start) / self._way
        self._joined_m = min(self._joined_m, local.real) if abs(local.imag) < _ON_LINE_M else math.inf
        swing_m = local.imag - self._turn_m
        if swing_m * self._side > 0:
            self._turn_m = local.imag
        elif abs(swing_m) > _SWING_M:
            self._turn_m, self._side, self._swings = local.imag, swing_m, self._swings + 1
        self._arrived |= abs(self.target - place) < _ARRIVED_M
        kept_line = local.real - self._joined_m > _STRAIGHT_SHARE * abs(self.target - self._start)
        if kept_line or self._swings > _SPLINE_SWINGS:  # the last corner is behind it
            self._entry, self._overshoot_m = self._start, 0.0
        self.straight |= kept_line or self._arrived or self._swings > _SPLINE_SWINGS + 1


class Route:
    """Follows the target from tick to tick."""

    def __init__(self, splines: bool) -> None:
        self.is_setpoint = False  # the target has been seen to glide
        self._splines = splines
        self._leg: Leg | None = None
        self._moved_s = self._glided_s = -math.inf
        self._way, self._steps = 0j, 0

    def off_m(self, time_s: float, place: complex, velocity: complex, target: complex) -> float:
        leg = self._leg
        if leg is None or abs(target - leg.target) > _STEP_M:
            leg = self._leg = self._next(time_s, place, velocity, target)
        if time_s - self._glided_s < _SETPOINT_S:  # older firmware leads the vehicle by a leash, so lag is no fault
            error = (place - target) / self._way
            return abs(error) if error.real > 0 else abs(error.imag)
        return leg.off_m(place, velocity)

    def _next(self, time_s: float, place: complex, velocity: complex, target: complex) -> Leg:
        last, since_s = self._leg, time_s - self._moved_s
        self._moved_s = time_s
        if last is None:
            return Leg(place, velocity, None, target, straight=not self._splines)
        step = target - last.target
        self._steps = self._steps + 1 if since_s < _SETPOINT_S and abs(step) < _SETPOINT_MPS * since_s else 0
        if self._steps > 1 and (abs(target - place) < _LEASH_M or time_s - self._glided_s < _SETPOINT_S):
            self.is_setpoint, self._glided_s, self._way = True, time_s, step / abs(step)
            return Leg(target, 0j, None, target, straight=True)
        if abs(step) < _ON_LINE_M:
            last.target = target
            return last
        return Leg(place, velocity, last.target, target, straight=not self._splines)
