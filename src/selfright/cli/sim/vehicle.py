"""`selfright sim copter` and `sim rover`: one unguarded mission, logged or served over MAVLink."""

import signal
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from selfright.cli.paths import among, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.core.inputs.plan import Plan
from selfright.formats.missions import read_mission
from selfright.sim import simulate
from selfright.sim.served.ports import open_port

SPEEDS = (0.1, 100.0)


def sim_vehicle(
    vehicle: str, attacks: Sequence[str], output: Path | None, mission: str | None = None, **choices: Any
) -> Status:
    """`mission` is a shape's name or a file. `choices` are the other arguments of `simulate`."""
    screen = Screen()
    if output:
        require_writable(output)
        if mission and among([Path(mission)])(output):
            raise InputError(f"{output}: the log would overwrite the mission; give -o another name")
    plan = _plan(mission)
    with screen.progress("Driving" if vehicle == "rover" else "Flying", 1):
        flight = simulate(vehicle, attacks=attacks, mission=plan, **choices)
        if output:
            flight.write_tlog(output)
    screen.say(flight.outcome)
    screen.note(f"Log: {output}" if output else "No log was written; add -o FILE for one.")
    return Status.OK


def serve_vehicle(
    vehicle: str, attacks: Sequence[str], address: str, speed: float, mission: str | None = None, **choices: Any
) -> Status:
    from selfright.sim.served.server import Server
    from selfright.sim.served.vehicle import ServedVehicle

    if not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise InputError(f"--speed cannot be {speed:g}; give a number from {SPEEDS[0]:g} to {SPEEDS[1]:g}")
    screen = Screen()
    with closing(open_port(address)) as port:
        with screen.progress("Starting", 1):
            served = ServedVehicle(vehicle, attacks=attacks, mission=_plan(mission), waits=True, **choices)
            served.step()  # which compiles
        screen.note(f"The {vehicle} arms once it hears a client's heartbeat. Try: selfright watch {port.address}")
        server = Server(served, port, speed, screen.say, screen.note)
        before = {each: signal.signal(each, lambda *_: server.stop()) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            server.run()
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
    screen.say(served.outcome)
    for name, (old, new) in served.changed.items():
        screen.say(f"{name} is {new:.7g}, and was {old:.7g} at the start")
    if not served.changed:
        screen.say("Every parameter is as it was at the start.")
    for attack in served.attacks:
        if served.ending == "finished" and attack.start_s + served.waited_s >= served.end_s:
            screen.warn(f"attack {attack.spec!r}: the mission was over before it; give an earlier at=")
    return Status.OK


def _plan(mission: str | None) -> str | Plan | None:
    return read_mission(mission) if mission and (Path(mission).is_file() or Path(mission).suffix) else mission
