"""The smallest fault of each kind that is caught, with no model, in the noise of the clean Quiver flights."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import median, prefixed, print_table, seconds
from benchmarks.flights.common import alarms_in, clean_flights, in_parallel
from benchmarks.flights.injection import UNITS, Shape, draw, inject
from benchmarks.flights.scoring import Label, Outcome
from selfright import Recording

MISSES_ALLOWED = 1  # of the seven flights


class Kind(NamedTuple):
    sensor: str
    shape: Shape
    sizes: tuple[float, ...] = ()  # rising; a freeze has none
    one_instance: bool = False

    @property
    def unit(self) -> str:
        unit = UNITS[self.sensor]
        return unit if "drift" not in self.shape else f"{unit} a second" if "/" in unit else f"{unit}/s"


RUNGS = (1, 2, 3, 5)  # in each decade


def _ladder(sensor: str, shape: Shape, lowest: float, highest: float) -> Kind:
    sizes = (float(f"{rung}e{decade}") for decade in range(-4, 4) for rung in RUNGS)
    return Kind(sensor, shape, tuple(size for size in sizes if lowest <= size <= highest))


SIZE_RANGES: dict[str, dict[Shape, tuple[float, float]]] = {
    "gps": {"step": (0.5, 20), "position-drift": (0.05, 2), "drift": (0.1, 5), "oscillation": (0.05, 3)},
    "gyro": {"step": (0.005, 0.3), "drift": (0.0005, 0.05), "oscillation": (0.02, 1)},
    "accel": {"step": (0.1, 5), "drift": (0.01, 1), "oscillation": (0.2, 10)},
    "baro": {"step": (0.5, 20), "drift": (0.05, 3), "oscillation": (0.2, 10)},
    "compass": {"step": (10, 500), "drift": (1, 50), "oscillation": (10, 500)},
}
KINDS = {
    f"{sensor}_{kind.shape.replace('-', '_')}": kind
    for sensor, ranges in SIZE_RANGES.items()
    for kind in (*(_ladder(sensor, shape, *ends) for shape, ends in ranges.items()), Kind(sensor, "freeze"))
}
KINDS["one_gyro_step"] = KINDS["gyro_step"]._replace(one_instance=True)
QUICK_KINDS = ("gps_step", "gyro_freeze")


class Caught(NamedTuple):
    """A run of sizes with no gap, each caught in enough flights. The sizes are NaN if none was."""

    smallest: float = math.nan
    largest: float = math.nan
    delays_s: Sequence[float] = ()  # of the flights in which the smallest was caught


def measure(shared: Path, seed: int = 0, quick: bool = False, kinds: Iterable[str] = KINDS) -> dict[str, float]:
    flights = clean_flights(shared)
    names = list(QUICK_KINDS if quick else kinds)

    def search(name: str) -> Caught:
        kind = KINDS[name]
        if kind.shape == "freeze":
            outcomes = [trial(flight, kind, 0.0, seed) for flight in flights]
            return Caught(delays_s=[each.delay_s for each in outcomes if each.right])
        return descend(kind.sizes, flights, lambda flight, size: trial(flight, kind, size, seed))

    figures: dict[str, float] = {}
    rows = []
    for name, caught in zip(names, in_parallel(search, names), strict=True):
        kind, count, delay_s = KINDS[name], len(caught.delays_s), median(caught.delays_s)
        sizes = {"smallest": caught.smallest, "largest": caught.largest} if kind.sizes else {}
        figures |= prefixed(f"added_{name}", sizes | {"caught": count, "median_delay_s": delay_s})
        flights_caught = f"{count} of {len(flights)}" if count or not kind.sizes else "-"
        rows.append([name.replace("_", " "), _sizes(kind, caught), flights_caught, seconds(delay_s)])
    print_table(
        f"Faults added to the clean Quiver flights, no model, seed {seed}",
        ["fault", "smallest caught", "flights with the right first alarm", "median delay"],
        rows,
    )
    return figures


def trial(flight: Recording, kind: Kind, size: float, seed: int) -> Outcome:
    fault = draw(flight, kind.sensor, kind.shape, size, seed, kind.one_instance)
    return Outcome(Label(flight.source, culprit=kind.sensor, onset_s=fault.onset_s), alarms_in([inject(flight, fault)]))


def descend(
    sizes: Sequence[float], flights: Sequence[Recording], attempt: Callable[[Recording, float], Outcome]
) -> Caught:
    """Down from the top, since a large fault can be misblamed where a small one is not, and bisection would hide it."""
    caught = Caught()
    for size in reversed(sizes):
        delays_s, missed = [], 0
        for flight in flights:
            if (outcome := attempt(flight, size)).right:
                delays_s.append(outcome.delay_s)
            elif (missed := missed + 1) > MISSES_ALLOWED:
                break
        if missed <= MISSES_ALLOWED:
            caught = Caught(size, caught.largest if caught.delays_s else size, delays_s)
        elif caught.delays_s:
            break
    return caught


def _sizes(kind: Kind, caught: Caught) -> str:
    if not kind.sizes:
        return "-"
    if not caught.delays_s:
        return f"none up to {kind.sizes[-1]:g} {kind.unit}"
    floor = " (the smallest tried)" * (caught.smallest == kind.sizes[0])
    ceiling = f", but not above {caught.largest:g}" * (caught.largest < kind.sizes[-1])
    return f"{caught.smallest:g} {kind.unit}{floor}{ceiling}"
