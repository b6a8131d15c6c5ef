"""The commands and their options. Each imports its work when it runs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import selfright
from selfright.cli.status import Status
from selfright.sim.attacks import ATTACK_HELP

app = typer.Typer(
    help="Finds out what went wrong in a drone's or rover's log: when, and which part.",
    epilog="Start with: selfright check flight.bin --report flight.html",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# Typer's own test of readability would stop every log for the sake of one.
Logs = Annotated[
    list[Path],
    typer.Argument(metavar="FILE|DIR", help="ArduPilot or PX4 logs, or folders of them.", readable=False),
]
Vehicle = Annotated[Literal["copter"], typer.Argument(metavar="VEHICLE", help="The machine to simulate.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"selfright {selfright.__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(Status.FAILED)


@app.command(epilog="Exit status: 0 nothing found, 1 at least one alarm, 2 wrong usage or a log that was not checked.")
def check(
    logs: Logs,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A model from `learn`. Without one, each log calibrates itself."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one finding a line, as JSON.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write a report: one file if PATH ends in .html, else a folder of pages."),
    ] = None,
) -> Status:
    """Say what went wrong in each log, when, and which part."""
    from selfright.cli.check import check

    return check(logs, model, as_json, report)


@app.command()
def learn(
    logs: Logs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    seed: Annotated[int, typer.Option(metavar="N", help="Has no effect: a vehicle's fit is deterministic.")] = 0,
) -> Status:
    """Learn one vehicle from its ordinary logs, for sharper checks."""
    from selfright.cli.learn import learn

    return learn(logs, output)


@app.command()
def sim(
    vehicle: Vehicle,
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
            vehicle,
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


@app.command()
def demo(
    vehicle: Vehicle = "copter",
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for its logs, model and report.")
    ] = Path("selfright-demo"),
) -> Status:
    """Simulate, learn, catch a GPS drift and write the report."""
    from selfright.cli.demo import demo

    return demo(vehicle, output)
