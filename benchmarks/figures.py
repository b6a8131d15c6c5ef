"""Summing up and printing what a benchmark has measured. NaN stands for what it could not."""

import math
import statistics
from collections.abc import Sequence


def median(values: Sequence[float]) -> float:
    return statistics.median(values) if values else math.nan


def share(count: float, total: float) -> float:
    return count / total if total else math.nan


def prefixed(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in figures.items()}


def seconds(value_s: float) -> str:
    return f"{value_s:.1f} s" if math.isfinite(value_s) else "-"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)
    print(f"### {title}\n\n{table if rows else 'None.'}\n", flush=True)
