"""A stretch of the lock's life as a table, and the files of the demonstration."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.inputs.recording import Floats
from selfright.sim.canal.attacks import LONGEST_S
from selfright.sim.canal.lock import ANALOG_TAGS, POLL_S, TAGS, Lock

FIRST_ROW_AT = datetime(2025, 1, 1)  # fixed, so that a seed always gives the same file


@dataclass(frozen=True)
class Run:
    frame: pl.DataFrame  # what a historian would hold: the time and the fourteen tags
    time_s: Floats
    true_levels_in: Floats  # (rows, 2): chambers 2 and 3
    lock: Lock  # as the run left it

    def write_csv(self, path: str | Path) -> None:
        write_atomically(path, self.frame.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.3f").encode())


def simulate(
    duration_s: float = 3600.0,
    *,
    attacks: Sequence[str] = (),
    seed: int = 0,
    lock_seed: int = 0,
    ships: Sequence[str] | None = None,
) -> Run:
    if not POLL_S <= duration_s <= LONGEST_S:
        raise InputError(f"the lock cannot run for {duration_s:g} s; give {POLL_S:g} to {LONGEST_S:.0f} s")
    lock = Lock(attacks, seed, lock_seed, ships)
    for attack in lock.attacks:
        if attack.start_s >= duration_s:
            raise InputError(f"attack {attack.spec!r} starts after the run's {duration_s:g} s; give an earlier at=")
    rows = np.empty((round(duration_s / POLL_S), len(TAGS) + 3))
    for row in rows:
        values = lock.step()
        row[:] = (lock.time_s, lock.chambers[2].level_in, lock.chambers[3].level_in, *values.values())
    frame = pl.DataFrame(rows[:, 3:], schema=TAGS, orient="row").select(
        (pl.lit(FIRST_ROW_AT) + pl.duration(milliseconds=pl.lit(rows[:, 0] * 1000).cast(pl.Int64))).alias("time"),
        *(pl.col(tag) if tag in ANALOG_TAGS else pl.col(tag).cast(pl.Int8) for tag in TAGS),
    )
    return Run(frame, rows[:, 0], rows[:, 1:3], lock)


def write_demo(folder: Path) -> tuple[list[Path], Path, str]:
    """Two ordinary hours to learn from, a run under attack, and a sentence on what was done to it."""
    clean, attacked = folder / "demo-lock-ordinary.csv", folder / "demo-lock-attacked.csv"
    simulate(7200, seed=1).write_csv(clean)
    simulate(1200, attacks=["L2:drift=-0.02,at=600,for=120"], seed=2).write_csv(attacked)
    return [clean], attacked, "From 00:10:00 to 00:12:00 the level sensor L2 drifts down by 0.02 inches a second."
