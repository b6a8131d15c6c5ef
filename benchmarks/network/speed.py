"""The command on a million lines of Zeek's, from its start to its end."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.flights.common import print_table
from benchmarks.network.logs import from_bytes
from selfright.network import model
from selfright.sim import traffic

# Zeek's other fields, so that the lines are as long as real ones.
PADDING = {"service": "-", "orig_bytes": "120", "resp_bytes": "480", "local_orig": "T", "local_resp": "F"}
PADDING |= {"missed_bytes": "0", "history": "ShADadfF", "tunnel_parents": "-"}
# A child of this large process would start with its peak memory, so a small one stands between them.
METER = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


def measure(seed: int, quick: bool) -> dict[str, float]:
    lines = 100_000 if quick else 1_000_000
    shift = traffic.traffic(seed + 1, 12, traffic.ATTACKS)
    starts = range(0, 43_200 * (lines // shift.height + 1), 43_200)
    ordinary = pl.concat(shift.with_columns(pl.col("ts") + start) for start in starts)[:lines]
    flood = ordinary.with_columns(ts=traffic.START_S + pl.int_range(pl.len()) / 1000, conn_state=pl.lit("S0"))
    flood = flood.with_columns(pl.lit(traffic.HMI).alias("id.resp_h"), pl.lit(80).alias("id.resp_p"))
    table, found = [], {}
    with tempfile.TemporaryDirectory() as folder:
        log, learned = Path(folder) / "conn.log", Path(folder) / "net.model"
        model.learn([from_bytes(traffic.zeek_log(traffic.traffic(seed, 12)))]).save(learned)
        for name, rows in (("mixed", ordinary), ("flood", flood)):
            log.write_bytes(traffic.zeek_log(rows.with_columns(**{key: pl.lit(v) for key, v in PADDING.items()})))
            command = [sys.executable, "-m", "selfright", "check", log, "--model", learned, "--json"]
            answer = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, text=True, check=True)
            status, seconds, megabytes = map(float, answer.stdout.split())
            if status != 1:
                raise RuntimeError(f"the check should have found attacks: {answer.stderr}")
            table.append([name, f"{rows.height:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB"])
            found |= {f"zeek_{name}_s": seconds, f"zeek_{name}_mb": megabytes}
    print_table("`selfright check` on a Zeek log", ["traffic", "lines", "processor time", "peak memory"], table)
    return found
