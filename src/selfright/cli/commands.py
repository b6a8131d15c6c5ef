"""The commands and their options. Each imports its work when it runs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import selfright
from selfright.cli.sim.commands import simulators
from selfright.cli.status import Status

# Typer loads Pydantic to convert even an absent --help, which doubles the time of `selfright VERB --help`.
HELP_IS_OFF = {"help": False, "sim": {"help": False}}

app = typer.Typer(
    help="Finds out what went wrong in a drone, a rover, a plant or its network: when, and which part.",
    epilog="Start with `selfright demo`, or `selfright check flight.BIN --report flight.html`.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "default_map": HELP_IS_OFF},
)

# Typer's own test of readability would stop every log for the sake of one.
Logs = Annotated[
    list[Path],
    typer.Argument(metavar="FILE|DIR", help="Flight logs, tables, connection logs, or folders.", readable=False),
]
ModelFile = Annotated[
    Path | None,
    typer.Option("--model", metavar="MODEL", help="A model from `learn`. Without one, the input calibrates itself."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one finding a line, as JSON.")]
TimeColumn = Annotated[str | None, typer.Option(metavar="COL", help="A table's time column, if it is not found.")]
IgnoredColumns = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A table's column to leave out. May be repeated.")
]
MuteFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of findings to mute, each with a reason and an expiry.")
]
WebhookUrl = Annotated[str | None, typer.Option(metavar="URL", help="Post each new alarm there, as JSON.")]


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


@app.command(epilog="Exit status: 0 nothing found, 1 at least one alarm, 2 wrong usage or data that was not checked.")
def check(
    logs: Logs,
    model: ModelFile = None,
    as_json: AsJson = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write a report: one file if PATH ends in .html, else a folder of pages."),
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the score of each row of a table or connection log.")
    ] = None,
    time: TimeColumn = None,
    ignore: IgnoredColumns = None,
    mute: MuteFile = None,
    webhook: WebhookUrl = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Check on the workers of this Dask scheduler.")
    ] = None,
) -> Status:
    """Say what went wrong in each log, when, and which part."""
    from selfright.api.inputs import Columns
    from selfright.cli.check import Outputs, check

    outputs = Outputs(as_json, report, scores, mute, webhook)
    return check(logs, model, Columns.of(time, ignore or (), None), outputs, cluster)


@app.command()
def learn(
    logs: Logs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        str,
        typer.Option(
            metavar="M",
            help="A method as published, in place of ours: pid-piper or confix for vehicles, rnn for plants, "
            "kernel-mlp for networks.",
            show_default=False,
        ),
    ] = "default",
    time: TimeColumn = None,
    ignore: IgnoredColumns = None,
    label: Annotated[
        str | None, typer.Option(metavar="COL", help="The column that marks a table's faults, or names attack classes.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="For what is random in the fit.")] = 0,
    false_alarms: Annotated[
        str | None, typer.Option(metavar="RATE", help="How many you accept: 1/day, 2/month, or 0.001 of the rows.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Leave out earlier rows, as in 2030-01-31T14:00.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out later rows.")] = None,
    interval: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Thin a table to one row in so many seconds.")
    ] = None,
    horizon: Annotated[
        list[int] | None,
        typer.Option(metavar="ROWS", help="How far ahead rnn forecasts, in place of 1, 5 and 10. May be repeated."),
    ] = None,
) -> Status:
    """Learn one machine from its ordinary logs, for sharper checks."""
    from selfright.cli.learn import learn

    rows: dict[str, Any] = {"time": time, "ignore": ignore or (), "label": label, "since": since, "until": until}
    rows |= {"interval_s": interval, "horizons": horizon}
    return learn(logs, output, method=method, seed=seed, false_alarms=false_alarms, **rows)


@app.command(epilog="Ends on Ctrl-C or SIGTERM. Exit status: 0 nothing found, 1 at least one alarm, 2 not all checked.")
def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A vehicle, as udp:HOST:PORT, tcp:HOST:PORT or DEVICE,BAUD; a PLC, as modbus://HOST:PORT or "
            "modbus-rtu://DEVICE; or a growing connection log.",
        ),
    ],
    model: ModelFile = None,
    act: Annotated[bool, typer.Option("--act", help="Correct the vehicle or the PLC. Needs a model.")] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVER", help="With --act, also use a lever that no failsafe backs: offsets or takeover."),
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Holds the vehicle's MAVLink signing key.")] = None,
    system: Annotated[int | None, typer.Option(metavar="N", help="Which vehicle, if the link has several.")] = None,
    map_path: Annotated[Path | None, typer.Option("--map", metavar="FILE", help="The Modbus tag map.")] = None,
    as_json: AsJson = False,
    serve: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve a live page and /metrics; on loopback by default.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep what was read, for `learn`, and what was found.")
    ] = None,
    mute: MuteFile = None,
    webhook: WebhookUrl = None,
) -> Status:
    """Guard a running vehicle, plant or network."""
    from selfright.cli.watch import WatchOptions, watch

    return watch(
        WatchOptions(
            source, model, act, map_path, as_json, serve, record, mute, webhook, tuple(allow or ()), key, system
        )
    )


@app.command(epilog="Exit status: 0 all safe, 1 any other verdict, 2 wrong usage or a file that could not be read.")
def vet(
    params: Annotated[
        list[Path],
        typer.Argument(metavar="PARAMS", help="Parameter files, whole or partial, or flight logs.", readable=False),
    ],
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="A model from `learn`. Without one, ordinary airframes stand in."
        ),
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="PARAMS", help="List what differs from this file or flight.")
    ] = None,
    fix: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write a copy with the smallest change that makes it safe.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line a file, as JSON.")] = False,
) -> Status:
    """Say whether a vehicle's parameters are safe to fly."""
    from selfright.cli.vet import vet

    return vet(params, model, against, fix, as_json)


@app.command()
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A copter's or a rover's model, from `learn`.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the C and its tests.")],
) -> Status:
    """Write a vehicle's guard as C, to run on its flight controller."""
    from selfright.cli.export import export

    return export(model, output)


@app.command()
def demo(
    machine: Annotated[
        Literal["copter", "rover", "plant", "network"],
        typer.Argument(metavar="MACHINE", help="copter, rover, plant or network."),
    ] = "copter",
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for its logs, model and report.")
    ] = Path("selfright-demo"),
) -> Status:
    """Simulate a machine, learn it, and report on an attack."""
    if machine in ("plant", "network"):
        from selfright.cli.demo.recorded import demo_recorded

        return demo_recorded(machine, output)
    from selfright.cli.demo.vehicle import demo_vehicle

    return demo_vehicle(machine, output)


app.add_typer(simulators, name="sim")
