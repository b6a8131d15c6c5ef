"""`selfright demo plant` and `demo network`: learn from simulated recordings, then check one with an attack in it."""

import shlex
from pathlib import Path

from selfright import api
from selfright.cli.learn import learn_and_save
from selfright.cli.paths import make_outputs
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.report import terminal
from selfright.report.writer import write_report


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

    screen.note("")
    screen.note(f"2. Learning its ordinary work, as in: {_command('learn', *clean, '-o', model_file)}")
    model = learn_and_save(screen, clean, model_file)

    screen.note("")
    screen.note(
        f"3. Checking the attack, as in: {_command('check', attacked, '--model', model_file, '--report', report)}"
    )
    with screen.progress("Checking", 1):
        (result,) = api.check(attacked, model)
        write_report(result, report)
    terminal.show(screen.out, result, result.source)
    screen.say()
    screen.say(f"Open the report in a browser: {report.absolute()}")
    return Status.OK


def _command(*words: str | Path) -> str:
    return shlex.join(["selfright", *map(str, words)])
