"""`selfright sim canal-lock`: writes a CSV, or serves the lock over Modbus TCP."""

import asyncio
import contextlib
import math
import re
import signal
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

from selfright.cli.paths import require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.sim.canal.lock import Lock
from selfright.sim.canal.memory import tag_map

USUAL_DURATION_S = 7200.0  # of a CSV: some 35 ships, enough to learn from
USUAL_MAP = Path("canal-lock.toml")
SPEEDS = (0.1, 100.0)


def sim_canal(
    attacks: Sequence[str] = (),
    seed: int = 0,
    output: Path | None = None,
    serve: str | None = None,
    duration_s: float | None = None,
    speed: float | None = None,
    map_path: Path | None = None,
) -> Status:
    screen = Screen()
    if serve is not None:
        if output:
            raise InputError("-o and --serve do not go together; keep what is served with `watch --record`")
        lock = Lock(attacks, seed)
        _serve(screen, lock, serve, duration_s, 1.0 if speed is None else speed, map_path or USUAL_MAP)
        screen.say(lock.outcome)
        return Status.OK
    if speed is not None or map_path:
        raise InputError("--speed and --map go with --serve; add --serve 5020, or leave them out")
    from selfright.sim.canal.run import simulate

    if output:
        require_writable(output)
    with screen.progress("Passing ships", 1):
        run = simulate(USUAL_DURATION_S if duration_s is None else duration_s, attacks=attacks, seed=seed)
        if output:
            run.write_csv(output)
    screen.say(run.lock.outcome)
    screen.note(f"Table: {output}" if output else "No table was written; add -o FILE.csv for one.")
    return Status.OK


def _serve(screen: Screen, lock: Lock, address: str, duration_s: float | None, speed: float, map_path: Path) -> None:
    from selfright.sim.canal.server import serve

    match = re.fullmatch(r"(?:modbus://)?(?:(\[[\da-fA-F:]+\]|[\w.-]*):)?(\d{1,5})", address, re.ASCII)
    if not match or int(match[2]) > 0xFFFF:
        raise InputError(f"--serve {address}: is no address; give PORT or HOST:PORT, such as 5020")
    if not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise InputError(f"--speed cannot be {speed:g}; give a number from {SPEEDS[0]:g} to {SPEEDS[1]:g}")
    if duration_s is not None and not duration_s > 0:
        raise InputError(f"the lock cannot run for {duration_s:g} s; give a time above 0")
    host = match[1] or "127.0.0.1"

    def ready(port: int) -> None:
        _write_map(screen, map_path, tag_map(speed))
        screen.note(f"The canal lock is ready. Try: selfright watch modbus://{host}:{port} --map {map_path}")

    serving = serve(lock, host.strip("[]"), int(match[2]), speed=speed, duration_s=duration_s or math.inf, ready=ready)
    asyncio.run(_until_stopped(serving))


async def _until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C, which asyncio turns into a cancellation, and SIGTERM both end it cleanly."""
    task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
    before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await task
    finally:
        signal.signal(signal.SIGTERM, before)


def _write_map(screen: Screen, path: Path, text: str) -> None:
    timing = re.compile(r"(?m)^(interval|pace) = .*$")  # all that the speed changes
    if path.is_file() and (old := path.read_text(errors="replace")) and timing.sub("", old) != timing.sub("", text):
        screen.warn(f"{path}: is kept, since it is not the lock's own map; name a new file with --map for that")
    else:
        write_atomically(path, text.encode())
