"""The options of `selfright sim`, which differ from one machine to the next."""

from pathlib import Path
from typing import Annotated

import typer

from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.sim.attack.usage import ATTACK_HELP
from selfright.sim.canal.attacks import ATTACK_HELP as CANAL_ATTACK_HELP

simulators = typer.Typer(help="Run a simulated machine, under attack if you like.", rich_markup_mode=None)


@simulators.command("rover", help="Drive a simulated mission.")
@simulators.command("copter", help="Fly a simulated mission.")
def vehicle(
    context: typer.Context,
    attack: Annotated[list[str] | None, typer.Option(metavar="SPEC", help=f"{ATTACK_HELP} May be repeated.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draws the mission, the wind and the noise.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The tlog to write.")] = None,
    mission: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="line, polygon, circle, multi or hover, or a .waypoints or .plan file."),
    ] = None,
    length: Annotated[float | None, typer.Option(metavar="METRES", help="The length of a named mission.")] = None,
    cruise: Annotated[float | None, typer.Option(metavar="M/S", help="The cruising speed.")] = None,
    wind: Annotated[float | None, typer.Option(metavar="M/S", help="The mean wind speed.")] = None,
    motors: Annotated[int | None, typer.Option(metavar="N", help="Of a copter: 4, 6 or 8.")] = None,
    airframe_seed: Annotated[
        int, typer.Option(metavar="N", min=0, help="Draws the vehicle itself, which no other seed changes.")
    ] = 0,
    autopilot: Annotated[str | None, typer.Option(metavar="NAME", help="Of a copter: ardupilot or px4.")] = None,
    serve: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Speak MAVLink to a watcher of that address: udp:127.0.0.1:14550."),
    ] = None,
    speed: Annotated[float | None, typer.Option(metavar="N", help="Serve N times as fast as real time.")] = None,
) -> Status:
    from selfright.cli.sim.vehicle import serve_vehicle, sim_vehicle

    machine = str(context.info_name)
    if machine == "rover" and motors is not None:
        raise InputError("--motors does not apply to a rover; leave it out")
    autopilot = autopilot and autopilot.lower()
    choices = {"length_m": length, "speed_mps": cruise, "wind_mps": wind, "motors": motors, "autopilot": autopilot}
    given = {name: value for name, value in choices.items() if value is not None}
    given |= {"seed": seed, "airframe_seed": airframe_seed}
    if serve is None:
        if speed is not None:
            raise InputError("--speed goes with --serve; for the speed of the vehicle, give --cruise")
        return sim_vehicle(machine, attack or (), output, mission, **given)
    if autopilot not in (None, "ardupilot"):
        raise InputError(f"--serve speaks only as ArduPilot; leave --autopilot {autopilot} out, or write a log with -o")
    if output:
        raise InputError("-o and --serve do not go together; keep what is served with `watch --record`")
    return serve_vehicle(machine, attack or (), serve, 1.0 if speed is None else speed, mission, **given)


@simulators.command()
def canal_lock(
    attack: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help=f"{CANAL_ATTACK_HELP} May be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draws the ships and the noise.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The CSV to write.")] = None,
    serve: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Be a Modbus TCP server; on loopback by default.")
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Two hours for a CSV, and endless when served.")
    ] = None,
    speed: Annotated[float | None, typer.Option(metavar="N", help="Serve N times as fast as real time.")] = None,
    map_path: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Where --serve writes its tag map: canal-lock.toml.")
    ] = None,
) -> Status:
    """Pass ships through a canal lock that a PLC runs."""
    from selfright.cli.sim.canal import sim_canal

    return sim_canal(attack or (), seed, output, serve, duration, speed, map_path)
