"""Processor time to learn and to step, and the memory that a very large file takes."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from benchmarks import meter
from benchmarks.figures import print_table
from benchmarks.plants.peers import geco
from selfright.formats.tables import from_frame, read_table
from selfright.plant.model import learn

LIVE_TAGS, LARGE_TAGS = 500, 50
LARGE_ROWS, QUICK_ROWS, BATCH_ROWS = 10_000_000, 500_000, 100_000
CHECK = "import sys, selfright; selfright.check(sys.argv[1], sys.argv[2])"


def plant(tags: int, seed: int) -> Callable[[int], pl.DataFrame]:
    """A made-up plant that gives its next rows: every five tags measure one slow cause."""
    random, row, state = np.random.default_rng(seed), 0, np.zeros((1, tags // 5))

    def next_rows(count: int) -> pl.DataFrame:
        nonlocal row, state
        causes, state = lfilter([0.3], [1, -0.95], random.normal(size=(count, tags // 5)), axis=0, zi=state)
        values = np.round(50 + np.repeat(causes, 5, axis=1) + random.normal(0, 0.1, (count, tags)), 3)
        row += count
        frame = pl.DataFrame(values, schema=[f"tag_{tag}" for tag in range(tags)], orient="row")
        return frame.insert_column(0, pl.Series("time", 1.7e9 + np.arange(row - count, row)))

    return next_rows


def _cost_s(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def _large(rows: int, seed: int) -> tuple[float, float]:
    source = plant(LARGE_TAGS, seed)
    with tempfile.TemporaryDirectory() as folder:
        model, table = Path(folder, "model"), Path(folder, "large.csv")
        learn([from_frame(source(20_000))]).save(model)
        with table.open("wb") as file:
            for start in range(0, rows, BATCH_ROWS):
                source(BATCH_ROWS).write_csv(file, include_header=not start)
        used = meter.cost([sys.executable, "-c", CHECK, table, model])
    return used.processor_s, used.peak_mb * 1024 / 1e6


def measure(data: Path, seed: int, quick: bool) -> dict[str, float]:
    year = read_table(data / "batadal/BATADAL_dataset03.csv.xz")
    learn([year.part(0, 100)])  # imports
    figures = {"learn_s": _cost_s(lambda: learn([year])), "geco_learn_s": _cost_s(lambda: geco(year))}
    source = plant(LIVE_TAGS, seed)
    guard = learn([from_frame(source(1000))]).guard("live")
    steps_s = [_cost_s(lambda row=row: guard.step(row["time"], row)) for row in source(300).iter_rows(named=True)]
    figures |= {"step_ms": 1e3 * float(np.median(steps_s)), "step_ms_99": 1e3 * float(np.quantile(steps_s, 0.99))}
    figures["large_rows"] = QUICK_ROWS if quick else LARGE_ROWS
    figures["large_s"], figures["large_gb"] = _large(int(figures["large_rows"]), seed)
    print_table("Speed, in processor time", list(figures), [[f"{value:.3g}" for value in figures.values()]])
    return figures
