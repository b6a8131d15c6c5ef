"""The steps that every demo has. Each names the command that does the same."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfright import api
from selfright.cli.learn import learn_and_save
from selfright.cli.screen import Screen
from selfright.core.finding import Track
from selfright.report import terminal
from selfright.report.writer import write_report


def learn_step(screen: Screen, title: str, logs: Sequence[Path], model_file: Path) -> Any:
    _announce(screen, title, "learn", *logs, "-o", model_file)
    return learn_and_save(screen, logs, model_file)


def check_step(
    screen: Screen, title: str, log: Path, model_file: Path, report: Path, tracks: Mapping[str, Track] | None = None
) -> None:
    """`tracks` are drawn beside the log's own."""
    _announce(screen, title, "check", log, "--model", model_file, "--report", report)
    with screen.progress("Checking", 1):
        (result,) = api.check(log, model_file)
        write_report(replace(result, other_tracks=tracks or {}), report)
    terminal.show(screen.out, result, result.source)
    screen.say()
    screen.say(f"Open the report in a browser: {report.absolute()}")


def _announce(screen: Screen, title: str, *arguments: str | Path) -> None:
    screen.note("")
    screen.note(f"{title}, as in: {shlex.join(['selfright', *map(str, arguments)])}")
