"""The miss against the length of a GPS outage that lasts until the vehicle is down."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from benchmarks.figures import print_table
from benchmarks.recovery import scenarios
from benchmarks.recovery.fleet import DEFAULT, Fleet

PLOT = Path("build/recovery-outage.html")


def measure(fleet: Fleet, lengths_s: tuple[int, ...], missions: Mapping[str, int]) -> dict[str, float]:
    figure, rows, medians_m = go.Figure(), [], {}
    for method, count in missions.items():
        flown = [fleet.fly(method, partial(_outage, length_s), range(count)) for length_s in lengths_s]
        low, middle, high = np.percentile([[each.miss_m for each in scores] for scores in flown], [25, 50, 75], axis=1)
        quartiles = {"array": high - middle, "arrayminus": middle - low}
        figure.add_scatter(x=lengths_s, y=middle, error_y=quartiles, name=method)
        crashes = sum(each.crashed for scores in flown for each in scores)
        rows.append((method, count, *(f"{miss_m:.1f}" for miss_m in middle), crashes))
        medians_m[method] = middle
    header = ("method", "missions each", *(f"{length_s} s" for length_s in lengths_s), "crashes")
    print_table("Median miss in metres, by the length of a GPS outage", header, rows)
    figure.update_layout(
        template="simple_white", title="Miss after a GPS outage, in the simulator: median and quartiles"
    )
    figure.update_xaxes(title="outage before touchdown, s").update_yaxes(title="miss, m", type="log")
    PLOT.parent.mkdir(exist_ok=True)
    figure.write_html(PLOT)
    print(f"The plot: {PLOT}\n")
    pairs = zip(lengths_s, medians_m.get(DEFAULT, ()), strict=False)
    return {f"outage_{length_s}s_miss_m": float(miss_m) for length_s, miss_m in pairs}


def _outage(length_s: float, seeds: list[int], airframe_seed: int) -> list[scenarios.Flight]:
    return scenarios.outage(seeds, length_s, airframe_seed)
