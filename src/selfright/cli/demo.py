"""`selfright demo`: the whole job on simulated flights."""

import shlex
from pathlib import Path

from selfright import api
from selfright.cli.learn import learn_and_save
from selfright.cli.paths import require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.report import terminal
from selfright.report.writer import write_report
from selfright.sim import simulate

CLEAN_SEEDS = (1, 2, 3)
ATTACKED_SEED = 4
ATTACK = "gps:drift=1,dir=180,at=50"
ATTACK_IN_WORDS = "GPS is dragged south at 1 m/s from 50 s"


def demo(vehicle: str, folder: Path) -> Status:
    screen = Screen()
    # The prefix keeps them apart from whatever else the folder holds.
    clean_logs = [folder / f"demo-clean-{seed}.tlog" for seed in CLEAN_SEEDS]
    attacked_log, model_file = folder / "demo-gps-drift.tlog", folder / f"demo-{vehicle}.model"
    report = folder / "demo-report.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}); give -o another") from error
    for output in (*clean_logs, attacked_log, model_file, report):
        require_writable(output)

    screen.note(f"1. Simulating {len(clean_logs)} clean flights, and one in which {ATTACK_IN_WORDS}")
    plans = [(log, seed, None, ()) for log, seed in zip(clean_logs, CLEAN_SEEDS, strict=True)]
    with screen.progress("Flying", len(plans) + 1):
        for log, seed, mission, attacks in [*plans, (attacked_log, ATTACKED_SEED, "polygon", (ATTACK,))]:
            flight = simulate(vehicle, attacks=attacks, seed=seed, mission=mission)
            flight.write_tlog(log)
            screen.say(f"{log}: {flight.outcome}")
            screen.advance()

    screen.note("")
    screen.note("2. Learning the vehicle from the clean flights")
    model = learn_and_save(screen, clean_logs, model_file)

    screen.note("")
    again = shlex.join(["selfright", "check", str(attacked_log), "--model", str(model_file), "--report", str(report)])
    screen.note(f"3. Checking the other, as in: {again}")
    with screen.progress("Checking", 1):
        results = api.check(attacked_log, model)
        write_report(results, report)
    for result in results:
        terminal.show(screen.out, result, result.source)
    screen.say()
    screen.say(f"Open the report in a browser: {report.absolute()}")
    return Status.OK
