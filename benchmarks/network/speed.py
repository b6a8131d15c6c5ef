"""The command on a million lines of Zeek's, from its start to its end."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks import meter
from benchmarks.figures import print_table
from benchmarks.network.logs import from_bytes
from selfright.network import model
from selfright.sim import traffic

SHIFT_S = 12 * 3600
# Zeek's other fields, so that the lines are as long as real ones.
PADDING = {"service": "-", "orig_bytes": "120", "resp_bytes": "480", "local_orig": "T", "local_resp": "F"}
PADDING |= {"missed_bytes": "0", "history": "ShADadfF", "tunnel_parents": "-"}


def _rows(seed: int, lines: int, attacks: Sequence[str]) -> pl.DataFrame:
    shift = traffic.traffic(seed, SHIFT_S / traffic.HOUR_S, attacks)
    starts = range(0, SHIFT_S * (lines // shift.height + 1), SHIFT_S)
    rows = pl.concat(shift.with_columns(pl.col("ts") + start) for start in starts)[:lines]
    return rows.with_columns(**{name: pl.lit(text) for name, text in PADDING.items()})


def large_log(seed: int, lines: int, attacks: Sequence[str] = ()) -> bytes:
    """A Zeek log from our simulator: one shift, again and again."""
    return traffic.zeek_log(_rows(seed, lines, attacks))


def measure(seed: int, quick: bool) -> dict[str, float]:
    ordinary = _rows(seed + 1, 100_000 if quick else 1_000_000, traffic.ATTACKS)
    flood = ordinary.with_columns(ts=traffic.START_S + pl.int_range(pl.len()) / 1000, conn_state=pl.lit("S0"))
    flood = flood.with_columns(pl.lit(traffic.HMI).alias("id.resp_h"), pl.lit(80).alias("id.resp_p"))
    table, found = [], {}
    with tempfile.TemporaryDirectory() as folder:
        log, learned = Path(folder) / "conn.log", Path(folder) / "net.model"
        model.learn([from_bytes(traffic.zeek_log(traffic.traffic(seed, 12)))]).save(learned)
        for name, rows in (("mixed", ordinary), ("flood", flood)):
            log.write_bytes(traffic.zeek_log(rows))
            _, seconds, megabytes, _ = meter.cost([meter.SELFRIGHT, "check", log, "--model", learned, "--json"], (1,))
            table.append([name, f"{rows.height:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"])
            found |= {f"zeek_{name}_s": seconds, f"zeek_{name}_mb": megabytes}
    print_table("`selfright check` on a Zeek log", ["traffic", "lines", "processor time", "peak memory"], table)
    return found
