"""What a whole process costs."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SELFRIGHT = str(Path(sysconfig.get_path("scripts")) / "selfright")
ROOT = Path(__file__).resolve().parents[1]
# A child of a large process would start with its peak memory, so a small one stands between them.
_METER = """
import json, resource, subprocess, sys, time
began_s = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
wall_s, used = time.perf_counter() - began_s, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([status, wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
"""


class Cost(NamedTuple):
    wall_s: float
    processor_s: float
    peak_mb: float
    printed: list[str]


def cost(
    command: Sequence[object],
    statuses: Collection[int] = (0,),
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Cost:
    metered = [sys.executable, "-c", _METER, *map(str, command)]
    ran = subprocess.run(metered, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    *printed, last = ran.stdout.splitlines()
    status, *used = json.loads(last)
    if status not in statuses or "Traceback" in ran.stderr:  # Python too exits with 1, as for an alarm
        raise RuntimeError(f"{command} ended with {status}, so its time means nothing:\n{ran.stderr}")
    return Cost(*used, printed)


def with_cache(folder: Path) -> dict[str, str]:
    """An environment in which that folder holds all that is compiled, and which can import the benchmarks."""
    paths = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(ROOT))))
    own = {"XDG_CACHE_HOME": str(folder), "XDG_STATE_HOME": str(folder), "NUMBA_CACHE_DIR": str(folder / "numba")}
    unset = ("JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")  # an installed package has its bytecode
    return {name: value for name, value in os.environ.items() if name not in unset} | own | {"PYTHONPATH": paths}


def processor_s(pid: int) -> float:
    """Of a running process, on Linux."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    """Of a running process, on Linux. Unlike `ru_maxrss`, it is not inherited."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
