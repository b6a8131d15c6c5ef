"""`selfright demo` and `demo rover`: learn a simulated vehicle, then send it on one attacked mission twice."""

from pathlib import Path
from typing import Any

import numpy as np

from selfright.cli.demo.steps import check_step, learn_step
from selfright.cli.paths import make_outputs
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.finding import Track
from selfright.sim import simulate
from selfright.sim.clock import FUSION_TICKS
from selfright.sim.flight import SimulatedFlight
from selfright.trials import fly_guarded
from selfright.vehicle import recovery

CLEAN_SEEDS = (1, 2, 3)
ATTACKED: dict[str, Any] = {"seed": 4, "mission": "polygon", "attacks": ["gps:drift=1,dir=180,at=50"]}
ATTACK_IN_WORDS = "GPS is dragged south at 1 m/s from 50 s"
DOWN_TO_UP = np.array([1, 1, -1])  # the simulator counts north, east and down, and a track has the height


def demo_vehicle(vehicle: str, folder: Path) -> Status:
    screen = Screen()
    # The prefix keeps them apart from whatever else the folder holds.
    prefix = "demo" if vehicle == "copter" else f"demo-{vehicle}"
    clean_logs = [folder / f"{prefix}-clean-{seed}.tlog" for seed in CLEAN_SEEDS]
    unguarded_log, guarded_log = folder / f"{prefix}-gps-drift.tlog", folder / f"{prefix}-gps-drift-guarded.tlog"
    model_file, report = folder / f"demo-{vehicle}.model", folder / f"{prefix}-report.html"
    make_outputs(folder, *clean_logs, unguarded_log, guarded_log, model_file, report)

    def keep(flight: SimulatedFlight, log: Path, outcome: str) -> None:
        flight.write_tlog(log)
        screen.say(f"{log}: {outcome}")
        screen.advance()

    screen.note(f"1. Simulating {len(clean_logs)} clean missions. The first run also compiles, for a minute or so")
    with screen.progress("Simulating", len(clean_logs)):
        for log, seed in zip(clean_logs, CLEAN_SEEDS, strict=True):
            clean = simulate(vehicle, seed=seed)
            keep(clean, log, clean.outcome)

    model = learn_step(screen, f"2. Learning the {vehicle} from them", clean_logs, model_file)

    screen.note("")
    screen.note(f"3. The same mission twice, while {ATTACK_IN_WORDS}")
    with screen.progress("Simulating", 2):
        choices = {"vehicle": vehicle, **ATTACKED}
        unguarded = simulate(**choices)
        keep(unguarded, unguarded_log, f"unguarded, {unguarded.outcome}")
        (trial,) = fly_guarded([choices], recovery, (model.twin, model.pilot), keep_logs=True)
        assert trial.flight is not None
        keep(trial.flight, guarded_log, f"guarded, {trial.outcome}")

    tracks = {
        f"true track, {name} ({flight.miss_m:.0f} m from the goal)": _track(flight, trial.origin_m)
        for name, flight in {"unguarded": unguarded, "guarded": trial.flight}.items()
    }
    check_step(screen, "4. Checking the guarded mission's log", guarded_log, model_file, report, tracks)
    return Status.OK


def _track(flight: SimulatedFlight, origin_m: np.ndarray) -> Track:
    return Track(flight.time_s[::FUSION_TICKS], (flight.position_m[::FUSION_TICKS] - origin_m) * DOWN_TO_UP)
