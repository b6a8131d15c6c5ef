"""`selfright demo plant` and `demo network`: learn from simulated recordings, then check one with an attack in it."""

from pathlib import Path

from selfright.cli.demo.steps import check_step, learn_step
from selfright.cli.paths import make_outputs
from selfright.cli.screen import Screen
from selfright.cli.status import Status


def demo_recorded(machine: str, folder: Path) -> Status:
    if machine == "plant":
        from selfright.sim.canal import write_demo
    else:
        from selfright.sim.traffic import write_demo

    screen = Screen()
    model_file, report = folder / f"demo-{machine}.model", folder / f"demo-{machine}-report.html"
    make_outputs(folder, model_file, report)
    screen.note(f"1. Simulating {'a canal lock' if machine == 'plant' else 'a control network'}")
    with screen.progress("Simulating", 1):
        clean, attacked, sentence = write_demo(folder)
    screen.say(f"{attacked}: {sentence}")
    learn_step(screen, "2. Learning its ordinary work", clean, model_file)
    check_step(screen, "3. Checking the attack", attacked, model_file, report)
    return Status.OK
