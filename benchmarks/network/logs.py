"""Flow logs and captures: what is found, and how quiet the guard is, when it learns from normal traffic alone."""

import io
import socket
import struct
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import dpkt
import polars as pl

from benchmarks.figures import prefixed, print_table
from benchmarks.flights.common import unpacked
from selfright.core.inputs.connections import NORMAL, Connections
from selfright.formats.connections import read_connections
from selfright.network import model
from selfright.sim import traffic

LABELLED = {"iot23": "iot23_34-1.conn.log.labeled.xz", "ctu": "ctu-sme-11.conn.log.labeled"}
# IoT-23 calls these benign, though they are unanswered attempts of the infected device.
DOUBTFUL = pl.format("{}:{}", "target", "target_port").is_in(["50.50.50.53:53", "1.1.1.1:1"]) & ~pl.col("answered")
STRANGER = "192.0.2.99"
WRITE_COIL = struct.pack(">HHHBBHH", 1, 0, 6, 1, 5, 0, 0xFF00)
READ_REGISTER = struct.pack(">HHHBBHH", 1, 0, 6, 1, 4, 0, 1)

Frames = Sequence[tuple[float, bytes]]


def from_bytes(content: bytes) -> Connections:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "log").write_bytes(content)
        return read_connections(path)


def measure_generated(seed: int, quick: bool) -> dict[str, float]:
    days = range(1, 2 if quick else 4)
    learned = model.learn([from_bytes(traffic.zeek_log(traffic.traffic(1000 * seed, 24)))])
    table, found = [], {}
    for name, check in (("model", learned.check), ("alone", model.check_alone)):
        false_alarms = caught = findings = 0
        for day in days:
            clean = from_bytes(traffic.zeek_log(traffic.traffic(1000 * seed + day, 24, day=day)))
            false_alarms += len(check(clean).alarms)
            rows = traffic.traffic(1000 * seed + 500 + day, 8, traffic.ATTACKS, day)
            result = check(from_bytes(traffic.zeek_log(rows)))
            caught += len(set(rows.filter(result.scores["alarm"])["label"]) - {"benign"})
            findings += len(result.alarms)
        attacks = len(days) * len(traffic.ATTACKS)
        table.append([name, f"{false_alarms} in {len(days)} days", f"{caught} of {attacks}", findings])
        found |= prefixed(f"generated_{name}", {"false_alarms": false_alarms, "caught": caught / attacks})
    print_table("Generated traffic", ["guard", "false alarms", "attacks caught", "findings for them"], table)
    return found


def measure_labelled(data: Path, names: Sequence[str] = tuple(LABELLED)) -> dict[str, float]:
    """It learns from the earlier half of the benign rows, and checks all the other rows with their labels removed."""
    table, found = [], {}
    for name in names:
        log = read_connections(data / "network/zeek" / LABELLED[name])
        benign = (pl.col("label") == NORMAL).fill_null(False)
        early = benign & (pl.col("time") <= pl.col("time").filter(benign).median())
        known, rest = log.frame.filter(early), log.frame.filter(~early)
        unlabelled = replace(log, frame=rest.with_columns(label=pl.lit(None, pl.String)))
        with_model, alone = model.learn([replace(log, frame=known)]).check(unlabelled), model.check_alone(unlabelled)
        pair = pl.struct("target", "target_port")
        new_pair = rest.select(~pair.is_in(known.select(pair).to_series().implode())).to_series()
        for method, alarm, findings in (
            ("model", with_model.scores["alarm"], len(with_model.alarms)),
            ("no model", alone.scores["alarm"], len(alone.alarms)),
            ("any new target and port", new_pair, rest.filter(new_pair).select(pair.n_unique()).item()),
        ):
            judged = rest.with_columns(alarm=alarm)
            bad, good = judged.filter(pl.col("label") != NORMAL)["alarm"], judged.filter(benign & ~DOUBTFUL)["alarm"]
            shares = (f"{rows.sum():,} of {len(rows):,} ({rows.mean():.2%})" for rows in (bad, good))
            table.append([name, method, *shares, findings])
            if method == "model":
                found |= prefixed(name, {"detected": bad.mean(), "false_alarms": good.mean(), "findings": findings})
    print_table("Labelled Zeek logs", ["log", "method", "malicious flagged", "benign flagged", "findings"], table)
    return found


def capture(frames: Frames) -> bytes:
    file = io.BytesIO()
    dpkt.pcap.Writer(file, snaplen=65535).writepkts(sorted(frames, key=lambda frame: frame[0]))
    return file.getvalue()


def request(source: str, target: str, payload: bytes, sequence: int = 1) -> bytes:
    segment = dpkt.tcp.TCP(sport=50_123, dport=502, seq=sequence, flags=dpkt.tcp.TH_ACK, data=payload)
    packet = dpkt.ip.IP(src=socket.inet_aton(source), dst=socket.inet_aton(target), p=6, data=segment)
    return bytes(dpkt.ethernet.Ethernet(data=packet))


def modbus_trial(path: Path) -> tuple[int, bool, bool]:
    """The alarms on the second half, and whether one packet of a new master, and one first write, are found in it."""
    frames = list(dpkt.pcap.Reader(io.BytesIO(unpacked(path))))
    first, second = frames[: len(frames) // 2], frames[len(frames) // 2 :]
    training = from_bytes(capture(first))
    learned = model.learn([training])
    master, server = training.frame.drop_nulls("function").select("source", "target").row(0)

    def found(source: str, payload: bytes, words: str) -> bool:
        planted = (second[len(second) // 2][0], request(source, server, payload))
        alarms = learned.check(from_bytes(capture([*second, planted]))).alarms
        return any(words in alarm.message and alarm.details["sources"] == [source] for alarm in alarms)

    quiet = len(learned.check(from_bytes(capture(second))).alarms)
    return quiet, found(STRANGER, READ_REGISTER, "master"), found(master, WRITE_COIL, "write")


def measure_modbus(data: Path) -> dict[str, float]:
    trials = {path.name: modbus_trial(path) for path in sorted((data / "network/modbus").iterdir())}
    header = ["capture", "alarms on the second half", "new master found", "first write found"]
    print_table("Modbus captures", header, [[name, *trial] for name, trial in trials.items()])
    alarms, masters, writes = map(sum, zip(*trials.values(), strict=True))
    return prefixed(
        "modbus", {"false_alarms": alarms, "masters": masters / len(trials), "writes": writes / len(trials)}
    )
