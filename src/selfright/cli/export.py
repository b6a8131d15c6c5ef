"""`selfright export`: writes a vehicle's guard as C."""

from pathlib import Path

from selfright import api
from selfright.cli.screen import Screen
from selfright.cli.status import Status


def export(model: Path, folder: Path) -> Status:
    screen = Screen()
    with screen.progress("Compiling", 1):
        exported = api.export_c(model, folder)
    for line in exported.summary:
        screen.say(line)
    screen.note(f"Guard: {folder / 'selfright.c'} and selfright.h. Run `make` in that folder to test it.")
    return Status.OK
