"""`selfright sim copter` and `sim rover`: one unguarded mission, and its log."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from selfright.cli.paths import among, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.formats.missions import read_mission
from selfright.sim import simulate


def sim_vehicle(
    vehicle: str, attacks: Sequence[str], output: Path | None, mission: str | None = None, **choices: Any
) -> Status:
    """`mission` is a shape's name or a file. `choices` are the other arguments of `simulate`."""
    screen = Screen()
    is_file = mission is not None and (Path(mission).is_file() or bool(Path(mission).suffix))
    if output:
        require_writable(output)
        if mission and among([Path(mission)])(output):
            raise InputError(f"{output}: the log would overwrite the mission; give -o another name")
    plan = read_mission(mission) if mission and is_file else mission
    with screen.progress("Driving" if vehicle == "rover" else "Flying", 1):
        flight = simulate(vehicle, attacks=attacks, mission=plan, **choices)
        if output:
            flight.write_tlog(output)
    screen.say(flight.outcome)
    screen.note(f"Log: {output}" if output else "No log was written; add -o FILE for one.")
    return Status.OK
