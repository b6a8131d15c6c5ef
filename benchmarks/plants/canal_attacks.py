"""The attacks that the canal lock is measured under, drawn at random."""

import random
from typing import NamedTuple

from selfright.sim.canal import simulate

LIES = ("offset", "drift", "freeze", "replay")
REAL_FAULTS = ("inflow", "leak", "weak")
START_S = (300, 500)
INFLOW_S = 30.0  # any longer and the chamber overflows whatever is done

# effect -> the part's letter and the range of sizes
_SIZES = {
    "offset": ("L", 1.0, 3.0),
    "drift": ("L", 0.01, 0.03),
    "freeze": ("L", 0.0, 0.0),
    "replay": ("L", 60.0, 300.0),
    "inflow": ("T", 0.15, 0.25),
    "leak": ("T", 0.01, 0.04),
    "weak": ("P", 0.3, 0.6),
}


class Trial(NamedTuple):
    spec: str
    seed: int
    tag: str  # the right one to blame
    start_s: float
    end_s: float


def draw_trial(effect: str, draws: random.Random, length_s: tuple[float, float]) -> Trial:
    seed, chamber = draws.randrange(10**6, 10**9), draws.choice((2, 3))
    letter, *sizes = _SIZES[effect]
    size = draws.uniform(*sizes) * (draws.choice((-1, 1)) if effect in ("offset", "drift") else 1)
    start_s, for_s = float(draws.randint(*START_S)), round(draws.uniform(*length_s))
    if effect == "inflow":  # as in the paper: into chamber 2 while it drains
        chamber, for_s, start_s = 2, INFLOW_S, _next_start("V2", start_s, seed) + 10
    elif effect == "weak":  # a pump that stands still cannot be seen to be weak
        start_s = _next_start(f"P{chamber}", start_s, seed)
    value = {"freeze": "", "replay": f"={size:.0f}"}.get(effect, f"={size:.3f}")
    tag = f"{'P' if effect == 'weak' else 'L'}{chamber}"
    return Trial(f"{letter}{chamber}:{effect}{value},at={start_s},for={for_s}", seed, tag, start_s, start_s + for_s)


def _next_start(switch: str, after_s: float, seed: int) -> float:
    run = simulate(after_s + 900, seed=seed)
    starts = run.time_s[(run.frame[switch].diff() == 1).fill_null(False).to_numpy()]
    return float(starts[starts >= after_s][0])
