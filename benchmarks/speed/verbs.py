"""Each verb as a command, as a call, and as its peer does it. Every figure comes from a process of its own."""

import math
import sys
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import selfright
from benchmarks import meter
from benchmarks.figures import print_table
from benchmarks.recovery.speed import rotorpy_steps_per_s
from selfright.sim.clock import SUBSTEP_S

SIZES = ("usual", "large")
REPEATS = 2  # of a usual job; the quicker counts
SECOND_CALL = """
import pathlib, sys, time
import selfright
exec(sys.argv[1])
began_s = time.perf_counter()
exec(sys.argv[2])
print(time.perf_counter() - began_s)
"""


class Job(NamedTuple):
    """`{}` stands for each input in turn: the usual one, then the large one."""

    key: str
    title: str
    inputs: tuple[tuple[str, str], ...]  # what it is, and its name
    command: str
    call: str = ""
    peer: str = ""
    statuses: tuple[int, ...] = (0, 1)


_BIN = (("one real flight", "flight.BIN"), ("an hour", "hour.BIN"))
_JUMP = "gps:step=30,at=150,for=20"
MISSIONS = (("3 minutes", "600"), ("an hour", "11000"))  # metres
_TABLES = (("five weeks", "weeks"), ("a year", "year"))
ZEEK = (("21,000 lines", "shift"), ("a million lines", "million"))

# Later jobs read what earlier ones write.
JOBS = (
    Job("help", "`--help`", (("", ""),), "--help", statuses=(0,)),
    Job("sim", "`sim copter`", MISSIONS, f"sim copter --mission polygon --length {{0}} --attack {_JUMP} -o {{0}}.tlog",
        f"simulate(mission='polygon', length_m={{0}}, attacks=['{_JUMP}']).write_tlog('{{0}}.tlog')", "rotorpy {}.tlog",
        (0,)),
    Job("check_bin", "`check`, `.BIN`", _BIN, "check {}", "check('{}')", "pymavlink {}"),
    Job("check_folder", "`check`, `.BIN`", (("13 real flights", "quiver"),), "check {}",
        "[selfright.check(log) for log in pathlib.Path('{}').iterdir()]", "pymavlink {}"),
    Job("report", "`check --report`", _BIN, "check {} --report report.html",
        "write_report(selfright.check('{}'), 'report.html')", "pymavlink {}"),
    Job("check_tlog", "`check --model`, `.tlog`", MISSIONS, "check {}.tlog --model simulated.model",
        "check('{}.tlog', 'simulated.model')", "pymavlink {}.tlog", (1,)),
    Job("check_ulog", "`check`, ULog", (("one real flight", "flight.ulg"),), "check {}", "check('{}')", "pyulog {}"),
    Job("learn_copter", "`learn`, `.BIN`", (("3 real flights", "clean"), _BIN[1]), "learn {} -o copter.model",
        "learn('{}')", "pymavlink {}", (0,)),
    Job("vet", "`vet --model`", (("one file", "tune.param"), ("100 files", "tunes")), "vet {} --model copter.model",
        "[selfright.vet(file, 'copter.model') for file in sorted(pathlib.Path('{0}').glob('*')) or ['{0}']]"),
    Job("export", "`export`", (("", ""),), "export copter.model -o c", "export_c('copter.model', 'c')", statuses=(0,)),
    Job("demo", "`demo`", (("", ""),), "demo -o demo", statuses=(0,)),
    Job("learn_plant", "`learn`, 40 tags", _TABLES, "learn {0}.csv -o {0}.model", "learn('{}.csv')",
        "geco learn {}.csv", (0,)),
    Job("check_plant", "`check --model`, 40 tags", _TABLES, "check {0}.csv --model {0}.model",
        "check('{0}.csv', '{0}.model')", "geco check {}.csv"),
    Job("check_plant_alone", "`check`, 40 tags", _TABLES, "check {}.csv", "check('{}.csv')", "geco alone {}.csv"),
    Job("learn_network", "`learn`, Zeek", ZEEK, "learn {0}.log -o {0}.model", "learn('{}.log')",
        "forest learn {0}.log {0}.forest", (0,)),
    Job("check_network", "`check --model`, Zeek", ZEEK, "check {0}-attacked.log --model {0}.model",
        "check('{0}-attacked.log', '{0}.model')", "forest check {0}-attacked.log {0}.forest", (1,)),
)  # fmt: skip


class Row(NamedTuple):
    """Wall seconds; NaN for what was not timed."""

    cold_s: float
    warm_s: float
    peer_s: float
    call_s: float
    peer_call_s: float
    peak_mb: float
    peer_mb: float


def measure(folder: Path, quick: bool) -> dict[str, float]:
    """A quick run has the usual inputs only, and one cache for all jobs, so no cold starts."""
    figures, table = {}, []
    for job in JOBS:
        environment = meter.with_cache(folder / "caches" / ("all" if quick else job.key))
        for size, (about, name) in zip(SIZES, job.inputs[: 1 if quick else None], strict=False):
            print(f"Timing {job.title} {about}", file=sys.stderr)
            row = _row(job, name, folder, environment)
            row = row._replace(cold_s=math.nan) if quick else row
            figures |= known(f"{job.key}_{size}", row._asdict())
            table.append([job.title, about, *map(cell, row), job.peer.partition(" ")[0]])
    header = ["job", "input", "cold, s", "warm, s", "peer, s", "call, s", "peer's call, s", "MB", "peer's MB", "peer"]
    print_table("Commands and calls", header, table)
    return figures


def _row(job: Job, name: str, folder: Path, environment: dict[str, str]) -> Row:
    """The usual input comes first, and meets the empty cache. The large one is run once."""
    usual = job.inputs[0][1]
    run = partial(meter.cost, [meter.SELFRIGHT, *job.command.format(name).split()], job.statuses, folder, environment)
    cold_s = run().wall_s if name == usual else math.nan
    warm = min(run() for _ in range(REPEATS if name == usual else 1))
    call_s = math.nan
    if job.call:
        call = job.call if job.call.startswith("[") else f"selfright.{job.call}"
        calls = [sys.executable, "-c", SECOND_CALL, call.format(usual), call.format(name)]
        call_s = float(meter.cost(calls, (0,), folder, environment).printed[-1])
    peer_s, peer_call_s, peer_mb = peer_cost(job.peer.format(name), folder)
    return Row(cold_s, warm.wall_s, peer_s, call_s, peer_call_s, warm.peak_mb, peer_mb)


@cache
def peer_cost(peer: str, folder: Path) -> tuple[float, float, float]:
    """The seconds of its process and of its call, and its megabytes."""
    if not peer:
        return math.nan, math.nan, math.nan
    if peer.startswith("rotorpy"):
        return _rotorpy(folder / peer.split()[1])
    environment = meter.with_cache(folder / "caches")
    ran = meter.cost([sys.executable, "-m", "benchmarks.speed.peers", *peer.split()], (0,), folder, environment)
    call_s, excused_s = map(float, ran.printed[-1].split())
    return ran.wall_s - excused_s, call_s, ran.peak_mb


def _rotorpy(log: Path) -> tuple[float, float, float]:
    """Scaled up from a few seconds of flight, since the hour would take it a quarter of one. No start-up is counted."""
    first_s, last_s = selfright.read(log)[0].span_s
    flight_s = (last_s - first_s) / SUBSTEP_S / rotorpy_steps_per_s() if find_spec("rotorpy") else math.nan
    return flight_s, math.nan, math.nan


def cell(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{2 if value < 1 else 1 if value < 30 else 0}f}"


def known(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in figures.items() if not math.isnan(value)}
