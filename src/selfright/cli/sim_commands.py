"""The options of `selfright sim`, which differ from one machine to the next."""

from pathlib import Path
from typing import Annotated

import typer

import selfright
from selfright.cli.status import Status
from selfright.sim.attacks import ATTACK_HELP
from selfright.sim.canal.attacks import ATTACK_HELP as CANAL_ATTACK_HELP

simulators = typer.Typer(help="Run a simulated machine, under attack if you like.", rich_markup_mode=None)


@simulators.command()
def copter(
    attack: Annotated[list[str] | None, typer.Option(metavar="SPEC", help=f"{ATTACK_HELP} May be repeated.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draws the mission, the wind and the noise.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The tlog to write.")] = None,
    mission: Annotated[str | None, typer.Option(metavar="NAME", help="line, polygon, circle, multi or hover.")] = None,
    wind: Annotated[float | None, typer.Option(metavar="M/S", help="The mean wind speed.")] = None,
    motors: Annotated[int, typer.Option(metavar="N", help="4, 6 or 8.")] = 4,
    airframe_seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draws the vehicle itself.")] = 0,
) -> Status:
    """Fly a simulated mission, under attack if you like."""
    from selfright.cli.paths import require_writable
    from selfright.cli.screen import Screen

    screen = Screen()
    if output:
        require_writable(output)
    with screen.progress("Flying", 1):
        flight = selfright.simulate(
            "copter",
            attacks=attack or (),
            seed=seed,
            airframe_seed=airframe_seed,
            mission=mission,
            wind_mps=wind,
            motors=motors,
        )
        if output:
            flight.write_tlog(output)
    screen.say(flight.outcome)
    screen.note(f"Log: {output}" if output else "No log was written; add -o FILE for one.")
    return Status.OK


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
    from selfright.cli.sim_canal import sim_canal

    return sim_canal(attack or (), seed, output, serve, duration, speed, map_path)
