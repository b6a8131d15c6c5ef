"""The connections of a small plant's network, as Zeek would log them, with and without an intruder.

The outside addresses are from the ranges reserved for documentation, and the rates and sizes are guesses.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from selfright.core.files import write_atomically

START_S = 1_767_571_200.0  # Monday, 5 January 2026
HOUR_S = 3600.0
HMI, HISTORIAN, ENGINEER, GATEWAY, MONITOR = (f"10.0.0.{host}" for host in (10, 11, 20, 1, 12))
PLCS = [f"10.0.1.{host}" for host in range(1, 7)]
DESKS = [f"10.0.2.{host}" for host in range(1, 9)]
WEB = [f"198.51.100.{host}" for host in range(1, 255)] + [f"2001:db8::{host:x}" for host in range(1, 3000)]
INTRUDER, CONTROLLER = "10.0.2.66", "203.0.113.7"
ATTACKS = ("scan", "sweep", "beacon", "master", "upload", "flood")
FIELDS = (
    *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "duration", "conn_state"),
    *("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
)


class _Network:
    def __init__(self, seed: int, start_s: float, hours: float) -> None:
        self.random, self.start_s, self.span_s = np.random.default_rng(seed), start_s, hours * HOUR_S
        self.parts: list[pl.DataFrame] = []

    def every(self, period_s: float) -> np.ndarray:
        times = np.arange(self.random.uniform(0, period_s), self.span_s, period_s)
        return times + self.random.uniform(0, 0.02 * period_s, len(times))

    def now_and_then(self, per_hour: float) -> np.ndarray:
        return self.random.uniform(0, self.span_s, self.random.poisson(per_hour * self.span_s / HOUR_S))

    def talk(
        self,
        times: np.ndarray,
        source: str,
        targets: Sequence[str] | np.ndarray,
        port: int | np.ndarray,
        sizes: tuple[float, float],
        *,
        protocol: str = "tcp",
        spread: float = 0.2,
        failing: float = 0.002,
        label: str = "benign",
    ) -> None:
        count, random = len(times), self.random
        failed = random.random(count) < failing
        sent, received = (np.ceil(size * random.lognormal(0, spread, count)) for size in sizes)
        sent, received = np.where(failed, 60, sent).astype(int), np.where(failed, 0, received).astype(int)
        columns = (
            *(self.start_s + times, np.char.mod("C%x", random.integers(2**60, size=count)), np.full(count, source)),
            *(random.integers(32768, 61000, count), np.resize(targets, count), np.resize(port, count)),
            *(np.full(count, protocol), np.where(failed, 0, random.lognormal(-2, 1.5, count))),
            *(np.where(failed, "S0", "SF"), -(-sent // 500), sent, -(-received // 500), received),
        )
        if count:
            self.parts.append(pl.DataFrame(dict(zip(FIELDS, columns, strict=True))).with_columns(label=pl.lit(label)))

    def work(self) -> None:
        for plc in PLCS:
            self.talk(self.every(30), HMI, [plc], 502, (400, 600))
            self.talk(self.every(120), HISTORIAN, [plc], 502, (900, 2500))
            self.talk(self.every(1024), plc, [GATEWAY], 123, (76, 76), protocol="udp", spread=0)
        self.talk(self.now_and_then(2), ENGINEER, [HISTORIAN], 22, (2e4, 6e4), spread=1)
        self.talk(self.every(HOUR_S), HISTORIAN, [GATEWAY], 445, (4e7, 2e5))
        for start in self.every(HOUR_S):  # an inventory sweep, which is routine here
            hosts = [f"10.0.1.{host}" for host in range(1, 31)]
            self.talk(start + np.arange(30) / 5, MONITOR, hosts, 161, (80, 120), protocol="udp", failing=0.8)
        for desk in DESKS:
            pages = self.now_and_then(20)
            visits = np.repeat(np.arange(len(pages)), self.random.geometric(0.25, len(pages)))
            sites = np.take(WEB, self.random.zipf(1.3, len(pages)) % len(WEB))
            self.talk(pages, desk, [GATEWAY], 53, (70, 140), protocol="udp")
            times = pages[visits] + self.random.exponential(2, len(visits))
            self.talk(times, desk, sites[visits], 443, (2e3, 2e4), spread=1.5, failing=0.02)
            self.talk(self.now_and_then(3), desk, [HISTORIAN], 8080, (1e3, 3e4), spread=1)

    def attack(self, name: str) -> None:
        """Each has its own stretch of the log, in the order of `ATTACKS`."""
        start = self.span_s * (ATTACKS.index(name) + self.random.uniform(1, 1.5)) / (len(ATTACKS) + 2)

        def spaced(count: int, gap_s: float) -> np.ndarray:
            return start + gap_s * np.arange(count)

        if name == "scan":
            self.talk(spaced(400, 0.1), INTRUDER, [HISTORIAN], np.arange(1, 401), (60, 60), failing=0.99, label=name)
        elif name == "sweep":
            hosts = [f"10.0.3.{host}" for host in range(1, 255)]
            self.talk(spaced(254, 1), DESKS[2], hosts, 445, (300, 300), failing=0.97, label=name)
        elif name == "beacon":
            self.talk(spaced(40, 45), HMI, [CONTROLLER], 8443, (700, 300), label=name)
        elif name == "master":
            self.talk(spaced(5, 8), ENGINEER, [PLCS[2]], 502, (300, 250), failing=0, label=name)
        elif name == "upload":
            self.talk(spaced(1, 0), DESKS[0], [WEB[1]], 443, (9e8, 4e6), failing=0, label=name)
        else:
            self.talk(spaced(14_000, 0.01), INTRUDER, [PLCS[0]], 80, (60, 60), failing=1, label=name)


def traffic(seed: int, hours: float, attacks: Sequence[str] = (), day: int = 0) -> pl.DataFrame:
    """Zeek's fields and a `label`, in the order in which the connections ended."""
    network = _Network(seed, START_S + 24 * HOUR_S * day, hours)
    network.work()
    for name in attacks:
        network.attack(name)
    return pl.concat(network.parts).sort(pl.col("ts") + pl.col("duration"), maintain_order=True)


def zeek_log(rows: pl.DataFrame, labelled: bool = False) -> bytes:
    rows = rows if labelled else rows.drop("label")
    header = "#separator \\x09\n#unset_field\t-\n#path\tconn\n" + "\t".join(["#fields", *rows.columns]) + "\n"
    return (header + rows.write_csv(separator="\t", include_header=False, float_precision=6)).encode()


def write_demo(folder: str | Path) -> tuple[list[Path], Path, str]:
    """An ordinary day's log, an attacked day's, and what happens in that."""
    clean, attacked = Path(folder) / "demo-monday.conn.log", Path(folder) / "demo-tuesday.conn.log"
    write_atomically(clean, zeek_log(traffic(0, 12)))
    write_atomically(attacked, zeek_log(traffic(1, 4, ("scan", "beacon", "master", "flood"), day=1)))
    story = (
        f"An intruder scans the historian, the operator's station starts calling {CONTROLLER}, "
        "a workstation speaks Modbus to a PLC for the first time, and another PLC is flooded."
    )
    return [clean], attacked, story
