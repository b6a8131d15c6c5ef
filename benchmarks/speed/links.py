"""`selfright watch` on each kind of link: how soon it is ready, and what working through a stream costs it."""

import json
import math
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks import meter
from benchmarks.figures import print_table
from benchmarks.firmware.relay import TRUTH, queued_bytes
from benchmarks.firmware.replay import free_port, packets
from benchmarks.firmware.wire import LOOPBACK, Wire
from benchmarks.speed.verbs import MISSIONS, SIZES, ZEEK, cell, known, peer_cost

BURST, BURST_S = 100, 0.005  # packets; 20,000 a second at most, which is under the watch's limit
IDLE_S, IDLE_SHARE = 0.5, 0.1  # a watch that uses less of a core for this long has caught up
PLANT_RUNS = (("6 minutes", "360"), ("24 minutes", "1440"))  # seconds; the watch joins once it has started
PLANT_SPEED = "20"  # times real time


class Watched(NamedTuple):
    ready_s: float
    processor_s: float  # from then until it had caught up
    peak_mb: float


def measure(folder: Path, quick: bool) -> dict[str, float]:
    _selfright(folder, "sim", "canal-lock", "-o", "lock.csv")
    _selfright(folder, "learn", "lock.csv", "-o", "lock.model")
    figures, table = {}, []
    links = {  # a peer takes the same stream from a file, all at once, which is less work
        "mavlink": (_vehicle, MISSIONS, "pymavlink {}.tlog"),
        "modbus": (_plant, PLANT_RUNS, ""),
        "zeek": (_network, ZEEK, "forest check {0}-attacked.log {0}.forest"),
    }
    for key, (watch, inputs, peer) in links.items():
        environment = meter.with_cache(folder / "caches" / f"watch-{key}")
        cold_s = watch(folder, inputs[0][1], environment).ready_s
        for size, (about, name) in zip(SIZES, inputs[: 1 if quick else None], strict=False):
            watched = watch(folder, name, environment)
            row = {"cold_s": cold_s, **watched._asdict(), "peer_s": peer_cost(peer.format(name), folder)[1]}
            figures |= known(f"watch_{key}_{size}", row)
            table.append([key, about, *map(cell, row.values())])
            cold_s = math.nan
    header = ["link", "stream", "ready cold, s", "ready warm, s", "processor, s", "MB", "peer's call, s"]
    print_table("Live links", header, table)
    return figures


def _vehicle(folder: Path, name: str, environment: dict[str, str]) -> Watched:
    port = free_port(socket.SOCK_DGRAM)
    sent = [packet.data for packet in packets(folder / f"{name}.tlog") if packet.number not in TRUTH]

    def replay() -> None:
        wire, due_s = Wire.udp(0, port), 0.0
        with wire.socket:
            for count, packet in enumerate(sent):
                if count % BURST == 0:
                    while queued_bytes(port) or time.monotonic() < due_s:
                        time.sleep(0.001)
                    due_s = time.monotonic() + BURST_S
                wire.write(packet)

    return _watch(folder, [f"udp:{LOOPBACK}:{port}", "--model", "simulated.model"], environment, replay)


def _plant(folder: Path, duration_s: str, environment: dict[str, str]) -> Watched:
    port = free_port(socket.SOCK_STREAM)
    attack = f"L2:offset=-2,at={int(duration_s) - 40}"
    serve = [meter.SELFRIGHT, "sim", "canal-lock", "--serve", str(port), "--speed", PLANT_SPEED, "--attack", attack]
    serve += ["--duration", duration_s, "--map", "lock.toml"]
    source = [f"modbus://{LOOPBACK}:{port}", "--map", "lock.toml", "--model", "lock.model"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as plant:
        try:
            next(line for line in plant.stderr if "ready" in line)
            return _watch(folder, source, environment, plant.communicate, queues=False)
        finally:
            plant.kill()


def _network(folder: Path, name: str, environment: dict[str, str]) -> Watched:
    head, start, rest = (folder / f"{name}-attacked.log").read_bytes().partition(b"\n1")  # a time, after the header
    growing = folder / "growing.log"
    growing.write_bytes(head + b"\n")

    def append() -> None:
        with growing.open("ab") as file:
            file.write(start[1:] + rest)

    return _watch(folder, [growing.name, "--model", f"{name}.model"], environment, append)


def _watch(
    folder: Path, arguments: Sequence[str], environment: dict[str, str], feed: Callable[[], object], queues: bool = True
) -> Watched:
    """A source that `queues` may still have work for the watch once it has been fed."""
    began_s = time.perf_counter()
    with _ready(folder, arguments, environment) as process:
        ready_s, ready_processor_s = time.perf_counter() - began_s, meter.processor_s(process.pid)
        feed()
        before_s, used_s = -math.inf, meter.processor_s(process.pid)
        while queues and used_s - before_s > IDLE_S * IDLE_SHARE:
            time.sleep(IDLE_S)
            before_s, used_s = used_s, meter.processor_s(process.pid)
        watched = Watched(ready_s, used_s - ready_processor_s, meter.peak_mb(process.pid))
    said = (folder / "watch.txt").read_text()
    findings = (json.loads(line) for line in said.splitlines() if line.startswith("{"))
    if not any(finding["severity"] == "alarm" and finding["kind"] != "link" for finding in findings):
        raise RuntimeError(f"watch {arguments[0]} should have seen the attack:\n{said}")
    return watched


@contextmanager
def _ready(folder: Path, arguments: Sequence[str], environment: dict[str, str]) -> Iterator[subprocess.Popen]:
    command, said = [meter.SELFRIGHT, "watch", *arguments, "--json"], folder / "watch.txt"
    with said.open("w") as log, subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as watch:
        try:
            while "ready" not in said.read_text():
                if watch.poll() is not None:
                    raise RuntimeError(said.read_text())
                time.sleep(0.02)
            yield watch
        finally:
            watch.terminate()


def _selfright(folder: Path, *arguments: str) -> None:
    meter.cost([meter.SELFRIGHT, *arguments], (0,), folder)
