"""The installed command against pymavlink's message loop, on the same files in the same run."""

import os
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from benchmarks import reading
from benchmarks.flights.common import FLIGHT_LOGS, prefixed, print_table, seconds, unpacked

COMMAND = Path(sysconfig.get_path("scripts")) / "selfright"
QUICK_LOGS = 2


def measure(shared: Path, quick: bool = False) -> dict[str, float]:
    """A quick run leaves out the cold start."""
    read = reading.measure(shared, quick)
    print_table(
        "Reading, by processor time",
        ["format", "selfright", "pymavlink's loop", "ratio"],
        [
            [
                kind,
                f"{read[f'{kind}_mb_per_s']:.0f} MB/s",
                f"{read[f'{kind}_pymavlink_mb_per_s']:.1f} MB/s",
                f"{read[f'{kind}_speedup']:.1f}",
            ]
            for kind in reading.LOGS
        ],
    )
    packed = sorted((shared / FLIGHT_LOGS).glob("quiver/*.BIN*"))[: QUICK_LOGS if quick else None]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = [folder / path.name.removesuffix(".xz") for path in packed]
        for source, path in zip(packed, plain, strict=True):
            path.write_bytes(unpacked(source))
        largest = max(plain, key=lambda path: path.stat().st_size)
        one_log = (largest, "--report", folder / "report.html")
        check_s(*plain)  # fills the compilation cache
        logs, log = f"{len(plain)} Quiver logs", f"the largest ({largest.stat().st_size / 1e6:.0f} MB) with `--report`"
        timings = {
            "pymavlink_read_s": (f"pymavlink's loop reads {logs}, unpacked; no start-up", _loop_s(plain)),
            "check_s": (f"`selfright check` of {logs}, unpacked", check_s(*plain)),
            "check_packed_s": (f"`selfright check` of {logs}, packed", check_s(*packed)),
            "one_log_warm_s": (f"{log}, warm", check_s(*one_log)),
        }
        if not quick:
            timings["one_log_cold_s"] = (f"{log}, nothing compiled yet", check_s(*one_log, cache=folder / "cache"))
    print_table("Wall time", ["job", "time"], [[job, seconds(time_s)] for job, time_s in timings.values()])
    figures = {key: time_s for key, (_, time_s) in timings.items()}
    return prefixed("read", read) | figures | {"check_speedup": figures["pymavlink_read_s"] / figures["check_s"]}


def check_s(*arguments: str | Path, cache: Path | None = None) -> float:
    """Wall time of the whole process. With `cache`, that new folder stands in for the user's own."""
    environment = dict(os.environ)
    if cache:
        cache.mkdir()
        environment["XDG_CACHE_HOME"] = str(cache)
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    start_s = time.perf_counter()
    ran = subprocess.run([COMMAND, "check", *arguments], env=environment, capture_output=True, text=True)
    elapsed_s = time.perf_counter() - start_s
    if ran.returncode not in (0, 1) or "Traceback" in ran.stderr:  # Python too exits with 1, as for an alarm
        raise RuntimeError(f"selfright check failed, so its time means nothing:\n{ran.stderr}")
    return elapsed_s


def _loop_s(paths: list[Path]) -> float:
    start_s = time.perf_counter()
    for path in paths:
        reading.message_loop(path)
    return time.perf_counter() - start_s
