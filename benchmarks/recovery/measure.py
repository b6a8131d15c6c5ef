"""Runs the parts of the benchmark. The figures are the default's, but for those with another method's name."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.figures import print_table
from benchmarks.flights.common import FLIGHT_LOGS, Answer, clean_flights, in_parallel
from benchmarks.recovery import drags, intervals, outages, reckoning, scenarios, speed
from benchmarks.recovery.fleet import AIRFRAMES, DEFAULT, IN_A_ROW, METHODS, UNGUARDED, Fleet
from benchmarks.recovery.rivals import designs
from benchmarks.results import Results
from benchmarks.sweep import workers_at
from selfright.sim import simulate
from selfright.trials import Scores, to_recording
from selfright.vehicle.pilot_learning import mean_error_deg
from selfright.vehicle.sampling.from_log import to_flight

TITLES = {
    "overt": "The paper's three attacks, in bursts",
    "sustained": "One sensor: the GPS for 30 s, or another to the end",
    "two_sensor": "Two kinds of sensor at once, in bursts",
    "clean": "No attack",
    "rover": "A rover under the paper's attacks",
    "rover_clean": "A rover with no attack",
}
DRAGS = {"stealthy": "GPS position dragged over 5 km", "coherent": "GPS position and velocity dragged together"}
PARTS = (*TITLES, *DRAGS, "outage", "pilot", "imu", "speed", "designs")
CLEAN = partial(scenarios.draw, "clean")


@dataclass(frozen=True)
class Size:
    """Each pair gives the default's missions, and then those of every other method, which are the first of the same."""

    missions: tuple[int, int]  # in each row
    slow: tuple[int, int]  # for each drag and each length of outage
    lessons: int  # clean flights to learn each airframe from
    probes: int  # missions at each rate in the search for a drag
    halvings: int
    outages_s: tuple[int, ...]
    others_fly: Sequence[str] = PARTS
    parts: Sequence[str] = PARTS
    methods: Sequence[str] = METHODS
    resumes: bool = False

    def counts(self, part: str) -> dict[str, int]:
        """How many missions each method flies."""
        methods = [each for each in self.methods if each in (DEFAULT, UNGUARDED) or part in self.others_fly]
        counts = self.missions if part in TITLES else self.slow
        # The clean rover's row is a check on the other methods.
        return {method: counts[method != DEFAULT or part == "rover_clean"] for method in methods}


# Sized to end within 20 minutes on two cores.
FULL = Size(
    missions=(100, 20),
    slow=(10, 3),
    lessons=10,
    probes=3,
    halvings=7,
    outages_s=(10, 20, 30, 45, 60, 90),
    resumes=True,
)
QUICK = Size(
    missions=(3, 2),
    slow=(3, 2),
    lessons=4,
    probes=1,
    halvings=3,
    outages_s=(10, 60),
    others_fly=("overt", "coherent"),
)


def measure(shared: Path, seed: int, size: Size, cluster: str | None = None) -> dict[str, float]:
    """With the address of a Dask scheduler, its workers fly the missions."""
    with workers_at(cluster) as workers:
        results = Results("recovery", seed, size.lessons) if size.resumes else None
        return _parts(Fleet(seed, size.lessons, workers, results), shared, seed, size)


def _parts(fleet: Fleet, shared: Path, seed: int, size: Size) -> dict[str, float]:
    figures, ours = {}, {}
    for part in size.parts:
        if part in TITLES or part in DRAGS:
            found, scores = (_row if part in TITLES else _drag)(fleet, part, size)
            figures |= found
            ours[part] = scores
        elif part == "outage":
            figures |= outages.measure(fleet, size.outages_s, size.counts(part))
        elif part == "designs":
            figures |= _designs(fleet, seed) if part in size.others_fly else {}
        elif part == "imu":
            figures |= _imu(fleet, shared)
        else:
            figures |= _pilot(fleet, size) if part == "pilot" else speed.measure(fleet, CLEAN)
    if any(ours.values()):
        figures["crashes"] = sum(each.crashed for scores in ours.values() for each in scores)
    if clean := ours.get("clean", []) + ours.get("rover_clean", []):
        figures["clean_recoveries"] = sum(each.recoveries for each in clean)
    return figures


def _each(job: Callable[[str], Answer], methods: Collection[str]) -> dict[str, Answer]:
    """Side by side, so that one method learns or compiles while another flies."""
    return dict(zip(methods, in_parallel(job, methods), strict=True))


def _key(method: str, name: str) -> str:
    return name if method == DEFAULT else f"{method.replace('-', '_')}_{name}"


def _row(fleet: Fleet, row: str, size: Size) -> tuple[dict[str, float], list[Scores]]:
    draw = partial(scenarios.draw, row)
    counts = size.counts(row)
    flown = _each(lambda method: fleet.fly(method, draw, range(counts[method])), counts)
    figures, lines = {}, []
    for method, scores in flown.items():
        all_of = Scores(*zip(*scores, strict=True))
        figures[_key(method, f"{row}_success")] = float(np.mean(all_of.success))
        figures[_key(method, f"{row}_paper_success")] = float(np.mean(all_of.paper_success))
        if row == "overt":
            figures[_key(method, "mean_miss_m")] = float(np.mean(all_of.miss_m))
        shares = intervals.share(all_of.success), intervals.share(all_of.paper_success)
        tallies = sum(all_of.crashed), sum(all_of.stalled), np.count_nonzero(all_of.recoveries)
        lines.append((method, len(scores), *shares, intervals.mean(all_of.miss_m), *tallies))
    if row == "overt" and UNGUARDED in flown:
        figures["unguarded_success"] = figures.pop("unguarded_overt_success")
    header = ("method", "missions", "success", "the paper's", "mean miss, m", "crashed", "stalled", "with a recovery")
    print_table(f"{TITLES[row]} (95% intervals)", header, lines)
    failed = [str(mission) for mission, each in enumerate(flown.get(DEFAULT, [])) if not each.success]
    if failed:
        print(f"The default failed missions {', '.join(failed)}.\n")
    return figures, flown.get(DEFAULT, [])


def _drag(fleet: Fleet, part: str, size: Size) -> tuple[dict[str, float], list[Scores]]:
    candidates = np.random.default_rng(0).permutation(size.missions[1])[: 3 * size.probes].tolist()
    counts = size.counts(part)
    counts.pop(UNGUARDED, None)  # it has no threshold to stay under
    search = (part == "coherent", candidates, size.probes, size.halvings)
    found = _each(lambda method: drags.drag(fleet, method, *search, counts[method]), counts)
    figures, lines = {}, []
    for method, drag in found.items():
        figures[_key(method, f"{part}_drift_mps")] = drag.caught_mps
        figures[_key(method, f"{part}_miss_m")] = float(np.mean(drag.misses_m))
        all_of = Scores(*zip(*drag.scores, strict=True))
        rates = f"{drag.caught_mps:.3f}" if math.isfinite(drag.caught_mps) else "none", f"{drag.allowed_mps:.3f}"
        misses = intervals.mean(drag.misses_m), intervals.mean(all_of.miss_m)
        lines.append((method, *rates, len(drag.scores), all_of.recoveries.count(0), *misses, sum(all_of.crashed)))
    for name in (f"{part}_drift_mps", f"{part}_miss_m"):
        if theirs := [figures[_key(method, name)] for method in found if method != DEFAULT]:
            figures[f"best_rival_{name}"] = min(theirs)
    header = ("method", "slowest caught, m/s", "flown at, m/s", "missions", "with no alarm", "their mean miss, m")
    print_table(f"{DRAGS[part]} (95% intervals)", (*header, "that of all, m", "crashed"), lines)
    return figures, found[DEFAULT].scores if DEFAULT in found else []


def _pilot(fleet: Fleet, size: Size) -> dict[str, float]:
    """On five scored clean missions of each airframe, none of which it learned from."""
    errors_deg, missions = [], size.missions[0]
    for first in range(0, min(missions, AIRFRAMES * IN_A_ROW), IN_A_ROW):
        flights = [simulate(**fleet.flight(CLEAN, mission)) for mission in range(first, min(first + 5, missions))]
        pilot = fleet.guards.model(DEFAULT, "copter", fleet.airframe_seed(first)).pilot
        errors_deg.append(mean_error_deg(pilot, [to_flight(to_recording(flight)).samples for flight in flights]))
    ours, level = np.mean(errors_deg, axis=0).tolist()
    rows = [("the pilot", f"{ours:.2f}"), ("a level attitude", f"{level:.2f}")]
    print_table("Roll and pitch against the autopilot's, on clean flights", ("", "mean error, degrees"), rows)
    return {"pilot_mae_deg": ours, "level_mae_deg": level}


def _designs(fleet: Fleet, seed: int) -> dict[str, float]:
    airframe_seed, seeds = fleet.airframe_seed(0), [fleet.flight(CLEAN, mission)["seed"] for mission in range(5)]
    errors = designs.compare(
        fleet.guards.recordings("copter", airframe_seed), seeds, seed, **scenarios.airframe(airframe_seed)
    )
    print(f"### PID-Piper's designs, as in section IV of its paper\n\n{designs.table(errors)}\n", flush=True)
    return {f"design_{name.lower().replace(', ', '_')}_deg": attacked for name, (_, attacked) in errors.items()}


def _imu(fleet: Fleet, shared: Path) -> dict[str, float]:
    logs = {"simulator": fleet.guards.recordings("copter", fleet.airframe_seed(0))}
    if (shared / FLIGHT_LOGS).is_dir():
        logs["real Quiver flights"] = clean_flights(shared)
    drifts_m = {name: np.concatenate([reckoning.drifts_m(log) for log in each]) for name, each in logs.items()}
    rows = [(name, len(each), *np.percentile(each, [25, 50, 75]).round(1)) for name, each in drifts_m.items()]
    header = ("logs", "stretches", "lower quartile, m", "median, m", "upper quartile, m")
    print_table("Plain inertial dead reckoning after 30 s", header, rows)
    return {"imu_drift_30s_m": float(np.median(drifts_m["simulator"]))}
