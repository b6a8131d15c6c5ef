"""What the guard costs: its delay, its share of a core and its memory. Fed by our simulator, so with no firmware."""

import math
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.figures import print_table
from benchmarks.firmware.guard import SELFRIGHT, FlightError, Guard
from benchmarks.firmware.relay import TRUTH, queued_bytes
from benchmarks.firmware.replay import free_port
from benchmarks.firmware.wire import LOOPBACK, Wire
from benchmarks.meter import processor_s

ATTACK = "gps:step=30,at=30,for=30"
ACTING = ("--act", "--allow", "offsets", "--allow", "takeover")
TIMED_S = 75.0
HOURS, QUICK_HOURS = 10.0, 0.25
BURST = 100  # packets sent before waiting for the guard to read them
PAUSE_S = 5.0  # between flights
FLOOD_S, FLOOD_PACE_S = 5.0, 0.005  # of each kind, and between its datagrams
FLOOD_PACKETS = 1500  # in a datagram, which is nearly the longest
_CLOCKS = {"time_boot_ms": 1e3, "time_usec": 1e6, "time_unix_usec": 1e6}


def measure(seed: int, quick: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flights = {f"clean-{number}.tlog": ("--seed", seed + number) for number in (1, 2, 3)}
        flights["attacked.tlog"] = ("--seed", seed, "--attack", ATTACK)
        for log, options in flights.items():
            _selfright(*_sim(seed), *options, "-o", folder / log)
        _selfright("learn", *folder.glob("clean-*"), "-o", folder / "model")
        figures = _timing(folder, seed) | _memory(folder, QUICK_HOURS if quick else HOURS) | floods(folder, seed)
    print_table("The guard's cost", ("figure", "value"), [(key, f"{value:.3g}") for key, value in figures.items()])
    return figures


def _sim(seed: int) -> tuple[object, ...]:
    return "sim", "copter", "--airframe-seed", seed, "--mission", "polygon"  # which ends where it began


def _selfright(*arguments: object) -> None:
    subprocess.run([SELFRIGHT, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def _watching(folder: Path, *options: str) -> Iterator[Guard]:
    run = Path(tempfile.mkdtemp(dir=folder))
    common = ("--model", str(folder / "model"), "--record", str(run / "record"))
    guard = Guard(run, (*common, *options), free_port(socket.SOCK_DGRAM))
    try:
        guard.start()
        guard.wait_until_ready()
        yield guard
    finally:
        guard.kill()


def _timing(folder: Path, seed: int) -> dict[str, float]:
    """In real time, on a vehicle that answers, through an attack and its recovery."""
    page = free_port(socket.SOCK_STREAM)
    with _watching(folder, *ACTING, "--serve", str(page)) as guard:
        flight = (*_sim(seed), "--seed", seed, "--attack", ATTACK, "--serve", f"udp:{LOOPBACK}:{guard.port}")
        with subprocess.Popen([SELFRIGHT, *map(str, flight)], stdout=subprocess.DEVNULL) as vehicle:
            while not any(_histogram(page).values()):  # until the guard runs
                if vehicle.poll() is not None:
                    raise FlightError("the simulator ended before the guard had seen it fly")
                time.sleep(0.5)
            began_s, used_s = time.monotonic(), processor_s(guard.pid)
            time.sleep(TIMED_S)
            share = (processor_s(guard.pid) - used_s) / (time.monotonic() - began_s)
            counts = _histogram(page)
            vehicle.terminate()
    busy = os.getloadavg()[0] / os.cpu_count()  # near 1 or above, the delay is the machine's and not the guard's
    return {"latency_p99_ms": 1000 * upper_quantile(counts, 0.99), "core_share": share, "load_a_core": busy}


def _histogram(page: int) -> dict[float, float]:
    with build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{page}/metrics", timeout=10) as answer:
        families = text_string_to_metric_families(answer.read().decode())
    samples = (sample for family in families if family.type == "histogram" for sample in family.samples)
    return {float(sample.labels["le"]): sample.value for sample in samples if "le" in sample.labels}


def upper_quantile(counts: dict[float, float], share: float) -> float:
    """The edge of the bucket that holds it, of Prometheus's cumulative counts: never less than the true figure."""
    return min(edge for edge, count in counts.items() if count >= share * counts[math.inf])


def _resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _memory(folder: Path, hours: float) -> dict[str, float]:
    """One boot, in which the attacked flight is flown again and again, as fast as the guard reads it.

    Each flight should raise one alarm. The guard only watches, since `--act` refuses a vehicle that never answers.
    """
    log = mavutil.mavlink_connection(str(folder / "attacked.tlog"), dialect="ardupilotmega")
    messages = [message for message in iter(log.recv_msg, None) if message.get_msgId() not in TRUTH]
    log.close()
    messages = [message for message in messages if message.get_srcSystem() == messages[0].get_srcSystem()]
    lap_s = messages[-1]._timestamp - messages[0]._timestamp + PAUSE_S
    sender, sizes_mb = mavlink.MAVLink(None, messages[0].get_srcSystem(), 1), []
    # Else it would listen for a second vehicle while a whole flight piles up, and then drop that as a flood.
    with _watching(folder, "--system", str(sender.srcSystem)) as guard:
        wire = Wire.udp(0, guard.port)
        for _ in range(math.ceil(3600 * hours / lap_s)):
            for count, message in enumerate(messages):
                wire.write(message.pack(sender))
                sender.seq = (sender.seq + 1) % 256
                _advance(message, lap_s)
                while count % BURST == 0 and queued_bytes(guard.port):
                    time.sleep(0.001)
            wire.read()
            if not guard.running:
                raise FlightError(f"the guard ended during the replay: {guard.log.read_text()[-300:]}")
            sizes_mb.append(_resident_mb(guard.pid))
        wire.socket.close()
        alarms = len(guard.alarms())
    quarters = np.array_split(sizes_mb[1:], 4)  # the first flight fills its buffers
    return {
        "replayed_hours": len(sizes_mb) * lap_s / 3600,
        "replayed_flights": len(sizes_mb),
        "replayed_alarms": alarms,
        "memory_mb": max(sizes_mb),
        "memory_growth_mb": float(np.median(quarters[-1]) - np.median(quarters[0])),
    }


def floods(folder: Path, seed: int) -> dict[str, float]:
    """From the vehicle's own address, one after another: ten times the packets allowed, garbage, and a racing clock."""
    sender = mavlink.MAVLink(None, 1, 1)

    def attitudes(times_ms: Iterable[int]) -> bytes:
        return b"".join(sender.attitude_encode(each, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1).pack(sender) for each in times_ms)

    armed = sender.heartbeat_encode(2, 3, mavlink.MAV_MODE_FLAG_SAFETY_ARMED, 3, 4).pack(sender)
    same = attitudes([1000] * FLOOD_PACKETS)
    racing = [attitudes(range(lap * 10**6, (lap + 1) * 10**6, 10**6 // FLOOD_PACKETS + 1)) for lap in range(5)]
    with _watching(folder, *ACTING, "--system", "1") as guard:
        wire, sent, sizes_mb = Wire.udp(0, guard.port), 0, [_resident_mb(guard.pid)]
        wire.write(armed)
        for datagrams in ([same], [np.random.default_rng(seed).bytes(len(same))], racing):
            until_s, turns = time.monotonic() + FLOOD_S, cycle(datagrams)
            while time.monotonic() < until_s:
                wire.write(armed + next(turns))
                sent += len(same)
                sizes_mb.append(_resident_mb(guard.pid))
                time.sleep(FLOOD_PACE_S)
        used_s = before_s = processor_s(guard.pid)
        guard.stop()
        while guard.running:
            with suppress(OSError):  # it may have ended just now
                used_s = processor_s(guard.pid)
            time.sleep(0.05)
        wire.socket.close()
        told = guard.log.read_text().count("flooded")
    growth = {"flood_mb": sent / 1e6, "flood_growth_mb": max(sizes_mb) - sizes_mb[0]}
    return growth | {"flood_stop_processor_s": used_s - before_s, "flood_warnings": told}


def _advance(message: Any, seconds: float) -> None:
    for name, kind in zip(message.fieldnames, message.fieldtypes, strict=True):
        if name in _CLOCKS:
            later = getattr(message, name) + round(seconds * _CLOCKS[name])
            setattr(message, name, later % 2**32 if kind == "uint32_t" else later)
