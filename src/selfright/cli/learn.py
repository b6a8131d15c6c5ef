"""`selfright learn`: fits a model to ordinary logs and saves it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from selfright import api
from selfright.cli.paths import among, gather_logs, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.core.modelfile import read_model
from selfright.formats.kinds import evident_kind


def learn(paths: Sequence[Path], output: Path, **options: Any) -> Status:
    screen = Screen()
    require_writable(output)
    logs, failures = gather_logs(paths, screen.note)
    # In `learn -o *.bin` the first log is no input, and must survive all the same.
    if among(logs)(output) or evident_kind(output):
        raise InputError(f"{output}: the model would overwrite a log; give -o another name")
    if _holds_something_else(output):
        raise InputError(f"{output}: is no model, so it is not replaced; give -o another name")
    for line in failures.values():
        (screen.warn if logs else screen.error)(line)
    if not logs:
        return Status.FAILED
    learn_and_save(screen, logs, output, **options)
    return Status.OK


def learn_and_save(screen: Screen, logs: Sequence[Path], output: Path, **options: Any) -> Any:
    with screen.progress("Learning", len(logs)):
        model = api.learn(logs, progress=lambda _: screen.advance(), **options)
    model.save(output)
    for line in model.summary:
        screen.say(line)
    for line in model.warnings:
        screen.warn(line)
    screen.note(f"Model: {output}")
    return model


def _holds_something_else(output: Path) -> bool:
    """A file that is named as a model may be replaced even when it is damaged."""
    if not output.is_file() or not output.stat().st_size or output.suffix == ".model":
        return False
    try:
        read_model(output)
    except InputError:
        return True
    return False
