"""Whether a vehicle that flies itself keeps to its course, and gets on: `trajectory-offset` and `freeze`."""

import math
from dataclasses import dataclass

import numpy as np

from selfright.core.arrays import Array
from selfright.core.finding import Finding, Trace, finding_id
from selfright.core.open_findings import OpenFindings
from selfright.vehicle.checks.coverage import MIN_UNDER_WAY_S
from selfright.vehicle.checks.interface import Check, VehicleInfo
from selfright.vehicle.checks.route import Route
from selfright.vehicle.findings.episodes import RELAPSE_S
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import SPARES
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import AUTOMATIC, TICK_S, Held, Sample

OFFSET, FREEZE = "trajectory-offset", "freeze"
OFF_COURSE_M = {"copter": 4.0, "rover": 6.0}  # twice the autopilots' usual waypoint radius
_LAG_S = 0.6  # at speed, a vehicle swings wide by what it covers in this time
_OFF_HEIGHT_M = 8.0
_OFFSET_S = 3.0  # off course, less a third of the time on it
_FORGIVING = 1 / 3
_SETTLING_S = 20.0  # to make good what the pilot left it with, unless it is on course sooner
_FREEZE_S = 20.0
_PROGRESS_M = 1.0
_SHORT_M = 2.5  # outside the usual waypoint radius
_RESTLESS_MPS = 0.5  # a copter that holds its place in gusts moves less
_DRIVING_THROTTLE = 0.1
_AFTERMATH_S = 30.0  # the autopilot's estimate, and the vehicle, take this long to come back after another fault
_ADVICE = {
    OFFSET: "Put back any gains or limits that were changed. Compare the wind or the ground with the speed asked for.",
    FREEZE: "Put back any gains or limits that were changed. Look for a strong head wind, or something in the way.",
}


@dataclass
class _Stall:
    """The time since the vehicle last came nearer to a standing target."""

    since_s: float
    target: complex
    nearest_m: float
    down_m: float
    trying_s: float = 0.0


class CrossTrack(Check):
    name, needs_evidence = "course", True

    def __init__(self, vehicle: VehicleInfo, whole_flight: bool = False) -> None:
        super().__init__(vehicle, whole_flight)
        self.open = OpenFindings()  # by incident
        self.signs: dict[str, float] = {}  # each open incident -> when it last showed
        self._machine = vehicle.machine
        self._ardupilot = vehicle.autopilot != "px4"  # it flies splines, and pauses a mission without leaving its mode
        self._off_m: dict[float, float] = {}  # by time, for the plot
        self._worst_m = self._worst_s = 0.0
        self._troubled_s = self._last_s = -math.inf
        self._start_afresh()

    def step(self, ticks: Sample, evidence: Evidence | None, held: Held) -> list[Finding]:
        """It also takes one tick with no leading axis."""
        if self._machine not in OFF_COURSE_M or evidence is None:
            return []
        time_s, form = np.atleast_1d(ticks.time_s), np.atleast_2d(evidence.verdict.form)
        troubled = form[:, : SPARES.start].any(axis=1) | form[:, SPARES.stop :].any(axis=1)
        troubled_s = np.maximum.accumulate(np.maximum(np.where(troubled, time_s, -np.inf), self._troubled_s))
        self._troubled_s = float(troubled_s[-1])
        watched = _followed(ticks, evidence) & (time_s - troubled_s > _AFTERMATH_S)
        parts = (ticks.position, ticks.velocity, ticks.position_target, ticks.outputs)
        rows = (np.atleast_2d(part)[watched, :3].tolist() for part in parts)
        for row in zip(time_s[watched].tolist(), *rows, strict=True):
            self._tick(*row)
        self._close(float(time_s[-1]))
        return self.open.take()

    def finish(self) -> list[Finding]:
        self._close(math.inf)
        return self.open.take()

    def coverage(self, flight: Flight, evidence: Evidence) -> str | None:
        """A pilot's course is their own affair, and telemetry tells no target in a take-off, a circle or a landing."""
        automatic_s = TICK_S * np.sum(evidence.under_way & (flight.samples.mode == AUTOMATIC))
        if automatic_s <= MIN_UNDER_WAY_S or self._machine not in OFF_COURSE_M:
            return None
        followed_s = TICK_S * _followed(flight.samples, evidence).sum()
        return "" if followed_s > MIN_UNDER_WAY_S else "no position, velocity and target in the log"

    def traces(self, finding: Finding, flight: Flight) -> tuple[Trace, ...]:
        if finding.culprit == OFFSET:
            title = "Distance from the course"
            distance_m = np.array([self._off_m.get(time_s, np.nan) for time_s in flight.time_s.tolist()])
        else:
            title = "Distance to the autopilot's target"
            distance_m = np.linalg.norm((flight.samples.position_target - flight.samples.position)[:, :2], axis=1)
        return (Trace(title, "m", flight.time_s, distance_m, np.zeros(len(flight))),)

    def _start_afresh(self) -> None:
        self._route = Route(splines=self._ardupilot and self._machine == "copter")
        self._stall: _Stall | None = None
        self._astray_s, self._left_s = 0.0, math.inf
        self._settling_s = _SETTLING_S
        self._heights_m = (math.nan, math.nan, math.nan)  # the target's, and the range on the way to it

    def _tick(
        self, time_s: float, position: list[float], velocity: list[float], target: list[float], outputs: list[float]
    ) -> None:
        self._close(time_s)
        if not 0 < time_s - self._last_s < 1:
            self._start_afresh()
        self._last_s = time_s
        place, goal, motion = complex(*position[:2]), complex(*target[:2]), complex(*velocity[:2])
        off_m = self._route.off_m(time_s, place, motion, goal)
        off_height_m = self._off_height_m(position[2], target[2])
        allowed_m = max(OFF_COURSE_M[self._machine], _LAG_S * abs(motion))
        astray = off_m > allowed_m or off_height_m > _OFF_HEIGHT_M
        self._settling_s -= TICK_S * (1 if off_m > OFF_COURSE_M[self._machine] else _SETTLING_S / _OFFSET_S)
        astray &= self._settling_s < 0
        self._astray_s = min(max(self._astray_s + TICK_S * (1 if astray else -_FORGIVING), 0), 2 * _OFFSET_S)
        self._left_s = min(self._left_s, time_s) if self._astray_s else math.inf
        farthest_m = max(off_m, off_height_m)
        if self.whole_flight:
            self._off_m[time_s] = farthest_m
        if not (self._astray_s or OFFSET in self.open):
            self._worst_m = 0.0
        elif farthest_m > self._worst_m:
            self._worst_m, self._worst_s = farthest_m, time_s
        if astray and (self._astray_s > _OFFSET_S or OFFSET in self.open):
            message = f"The vehicle strayed {self._worst_m:.0f} m from its course"
            self._sign(OFFSET, self._left_s, time_s, message, f", most at {self._worst_s:.1f} s")
        trying = abs(outputs[1]) > _DRIVING_THROTTLE if self._machine == "rover" else self._is_trying(motion)
        stall = self._stalled(time_s, abs(goal - place), goal, position[2], trying)
        if time_s - stall.since_s > _FREEZE_S and stall.trying_s > (time_s - stall.since_s) / 2:
            message = f"The vehicle came no nearer than {stall.nearest_m:.1f} m to its target"
            self._sign(FREEZE, stall.since_s, time_s, message)

    def _is_trying(self, velocity: complex) -> bool:
        """A copter that hovers calmly, with its waypoint far off, may have been told to pause."""
        return abs(velocity) > _RESTLESS_MPS or self._route.is_setpoint or not self._ardupilot

    def _off_height_m(self, down_m: float, target_m: float) -> float:
        if not abs(target_m - self._heights_m[0]) < _PROGRESS_M:
            ends = [each for each in (down_m, target_m) if not math.isnan(each)] or [math.nan]
            self._heights_m = (target_m, min(ends), max(ends))
        off_m = max(self._heights_m[1] - down_m, down_m - self._heights_m[2])
        return off_m if off_m > 0 and self._machine == "copter" else 0.0

    def _stalled(self, time_s: float, to_go_m: float, target: complex, down_m: float, trying: bool) -> _Stall:
        stall = self._stall
        if (
            stall is None
            or max(abs(target - stall.target), stall.nearest_m - to_go_m) > _PROGRESS_M
            or abs(down_m - stall.down_m) > 3 * _PROGRESS_M  # a take-off or a landing
            or to_go_m < _SHORT_M
        ):
            stall = self._stall = _Stall(time_s, target, to_go_m, down_m)
        stall.trying_s += TICK_S * trying
        return stall

    def _sign(self, incident: str, start_s: float, time_s: float, message: str, peak: str = "") -> None:
        self.signs[incident] = time_s
        if incident in self.open:
            self.open.revise(incident, message=f"{message} from {self.open[incident].start:.1f} s{peak}")
            return
        finding = Finding(
            source=self.vehicle.source,
            severity="alarm",
            kind="control",
            culprit=incident,
            suspects=(incident,),
            start=round(start_s, 1),
            raised=round(time_s, 1),
            message=f"{message} from {start_s:.1f} s{peak}",
            advice=_ADVICE[incident],
            id=finding_id(round(time_s, 1), incident),
        )
        self.open.begin(incident, finding)

    def _close(self, time_s: float) -> None:
        over = sorted((seen_s, name) for name, seen_s in self.signs.items() if time_s - seen_s > 3 * RELAPSE_S)
        for _, name in over:
            self.open.end(name, round(self.signs.pop(name), 1))


def _followed(sample: Sample, evidence: Evidence) -> Array:
    """The ticks on which the autopilot steers for a target that it tells."""
    parts = (sample.position_target, sample.position, sample.velocity)
    told = np.isfinite([part[..., 0] for part in parts]).all(axis=0)
    return np.atleast_1d(told & (sample.mode == AUTOMATIC) & evidence.under_way & sample.armed)
