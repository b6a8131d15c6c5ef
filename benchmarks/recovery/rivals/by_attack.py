"""What PID-Piper can and cannot save: the missions of the overt rows, with one kind of attack at a time.

Run `python -m benchmarks.recovery.rivals.by_attack`.
"""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.recovery import scenarios
from benchmarks.recovery.fleet import IN_A_ROW, UNGUARDED, Fleet
from benchmarks.recovery.scenarios import Flight

LESSONS = 10  # as in the whole benchmark
# From all of a mission's attacks, of which the last is the one on arrival.
KINDS: dict[str, Callable[[list[str]], list[str]]] = {
    "none": lambda attacks: [],
    "GPS bursts": lambda attacks: [each for each in attacks if each.startswith("gps")],
    "gyro bursts": lambda attacks: [each for each in attacks[:-1] if each.startswith("gyro")],
    "gyro on arrival": lambda attacks: attacks[-1:],
}


def draw(row: str, kind: str, seeds: list[int], airframe_seed: int) -> list[Flight]:
    return [each | {"attacks": KINDS[kind](each["attacks"])} for each in scenarios.draw(row, seeds, airframe_seed)]


def lines(fleet: Fleet, missions: range) -> Iterator[str]:
    yield f"| of {len(missions)} | attack | method | alarmed | succeeded | by the paper's measure | crashed |"
    yield "|---" * 7 + "|"
    for row in ("overt", "rover"):
        for kind in KINDS:
            for method in ("pid-piper", UNGUARDED):
                scores = fleet.fly(method, partial(draw, row, kind), missions)
                outcomes = [(each.recoveries > 0, each.success, each.paper_success, each.crashed) for each in scores]
                counts = " | ".join(str(sum(column)) for column in zip(*outcomes, strict=True))
                yield f"| {scenarios.ROWS[row][0]} | {kind} | {method} | {counts} |"


if __name__ == "__main__":
    for line in lines(Fleet(0, LESSONS), range(IN_A_ROW)):
        print(line, flush=True)
