"""Fleet triage: peak memory against the number of logs, and two workers against one. Needs Linux and two cores.

The fleet is a few short real logs under many names. Each run is the whole command, in a new process.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import print_table
from benchmarks.flights.common import FLIGHT_LOGS
from benchmarks.meter import ROOT
from selfright.cli.workers import ONE_THREAD

LOGS = ("quiver/00000113.BIN.xz", "px4/motor_failure.ulg", "quiver/00000088.BIN.xz")  # the last has a crash to plot
COUNTS, QUICK_COUNTS = (200, 1000), (16, 48)
RACED, QUICK_RACED = 200, 16  # logs, for two workers against one
MEASURED = """
import json, os, resource, sys
from benchmarks.meter import peak_mb
from selfright import cli
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv.pop(1))])
try:
    cli.main()
except SystemExit as ending:
    status = ending.code
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(json.dumps([status, sum(own[:2]), sum(workers[:2]), peak_mb(os.getpid()), workers.ru_maxrss / 1024]))
"""


class Cost(NamedTuple):
    wall_s: float
    own_cpu_s: float
    workers_cpu_s: float
    own_mb: float
    worker_mb: float  # of the largest


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    counts, raced = (QUICK_COUNTS, QUICK_RACED) if quick else (COUNTS, RACED)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        originals = [Path(shutil.copy(shared / FLIGHT_LOGS / log, scratch)) for log in LOGS]
        fleets = {count: _fleet(originals, count, scratch) for count in {len(LOGS), raced, *counts}}
        _check(fleets[len(LOGS)], "warm")  # compiles
        costs = {f"{count:,} logs": _check(fleets[count], "two") for count in counts}
        first, *_, last = costs.values()
        costs[f"{counts[-1]:,} logs, again"] = again = _check(fleets[counts[-1]], "two")
        costs[f"{raced} logs, on one core"] = one = _check(fleets[raced], "one", cores=1)
        on_dask = {workers: _on_dask(fleets[raced], workers) for workers in (1, 2)}
    costs |= {f"{raced} logs, Dask with {workers}": cost for workers, cost in on_dask.items()}
    header = ("run", "wall, s", "command, processor s", "workers, processor s", "command, MB", "largest worker, MB")
    title = f"Triage on two cores, under a load average of {os.getloadavg()[1]:.1f}"
    print_table(title, header, [(name, *(f"{value:.1f}" for value in cost)) for name, cost in costs.items()])
    return {
        "command_growth_mb": last.own_mb - first.own_mb,
        "worker_growth_mb": last.worker_mb - first.worker_mb,
        "logs_per_s": counts[-1] / last.wall_s,
        "again_share": again.wall_s / last.wall_s,
        "two_workers_speedup": one.wall_s / costs[f"{raced} logs"].wall_s,
        "two_dask_workers_speedup": on_dask[1].wall_s / on_dask[2].wall_s,
    }


def _fleet(originals: list[Path], count: int, scratch: Path) -> Path:
    """Each fleet links to copies of its own, since a new link counts as a change to the file."""
    logs = scratch / str(count) / "logs"
    logs.mkdir(parents=True)
    copies = [Path(shutil.copy(original, logs.parent)) for original in originals]
    for number in range(count):
        copy = copies[number % len(copies)]
        (logs / f"{number}-{copy.name}").hardlink_to(copy)
    return logs


def _check(logs: Path, report: str, *options: str, cores: int = 2) -> Cost:
    command = [sys.executable, "-c", MEASURED, str(cores), "check", str(logs), "--report", str(logs.parent / report)]
    began_s = time.perf_counter()
    ran = subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True, check=True)
    wall_s = time.perf_counter() - began_s
    status, *used = json.loads(ran.stdout.splitlines()[-1])
    if status > 1:
        raise RuntimeError(ran.stderr)
    return Cost(wall_s, *used)


def _on_dask(logs: Path, workers: int) -> Cost:
    """The workers are new, and not the command's children, so the time has their imports and no more is known."""
    from distributed import LocalCluster

    private = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, threads_per_worker=1, env=ONE_THREAD, **private) as cluster:
        cost = _check(logs, f"dask-{workers}", "--cluster", cluster.scheduler_address)
    return cost._replace(workers_cpu_s=float("nan"), worker_mb=float("nan"))
