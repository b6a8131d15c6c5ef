"""Flies the rows, guarded and not, and sums them up as tables and flat figures."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.figures import print_table
from benchmarks.firmware import plans
from benchmarks.firmware.guard import FlightError
from benchmarks.firmware.hangar import Hangar
from benchmarks.firmware.lines import line
from benchmarks.firmware.scoring import NEAR_M, is_sound

MAX_DRAWS = 4  # for each bad parameter set that is wanted


class Pair(NamedTuple):
    number: int
    guarded: Mapping
    unguarded: Mapping | None


Flown = Mapping[tuple[str, str], Sequence[Pair]]  # by firmware and row


def fly_rows(hangar: Hangar, wanted: Mapping[tuple[str, str], range], jobs: int) -> tuple[Flown, int]:
    """Also returns how many flights the harness failed to fly. A second run tries those again."""
    failures = []

    def attempt(fly: Callable[[str, str, int], dict], firmware: str, row: str, number: int) -> dict | None:
        try:
            flight = fly(firmware, row, number)
        except FlightError as error:
            failures.append(error)
            print(f"not flown: {error}", file=sys.stderr)
            return None
        print(line(f"{firmware} {row}-{number} {fly.__name__}", flight), file=sys.stderr, flush=True)
        return flight

    def fly_row(key: tuple[str, str]) -> list[Pair]:
        numbers, row, pairs = wanted[key], key[1], []
        draws = len(numbers) * (MAX_DRAWS if row == "parameters" else 1)
        for number in range(numbers.start, numbers.start + draws):
            unguarded = None if plans.ROWS[row].mishap else attempt(hangar.unguarded, *key, number)
            if row == "parameters" and (not unguarded or is_sound(unguarded)):
                continue
            pairs.append(Pair(number, attempt(hangar.guarded, *key, number), unguarded))
            if len(pairs) == len(numbers):
                break
        return [pair for pair in pairs if pair.guarded]

    with ThreadPoolExecutor(jobs) as pool:
        flown = dict(zip(wanted, pool.map(fly_row, wanted), strict=True))
    return {key: pairs for key, pairs in flown.items() if pairs}, len(failures)


def _mean(values: Iterable[float]) -> float:
    values = list(values)
    return float(np.mean(values)) if values else math.nan


def _miss_m(flight: Mapping) -> float:
    """A landing by choice gives up the goal, so it is measured from the path."""
    return flight["end_off_path_m" if flight["outcome"] == "landed" else "miss_m"]


def summary(flights: Sequence[Mapping]) -> dict[str, float]:
    def ended(outcome: str) -> float:
        return _mean(flight["outcome"] == outcome for flight in flights)

    return {
        "flights": len(flights),
        "finished": ended("finished"),
        "on_path": _mean(flight["outcome"] == "finished" and flight["off_path_m"] <= NEAR_M for flight in flights),
        "sound": _mean(map(is_sound, flights)),
        "landed": ended("landed"),
        "crashed": ended("crashed"),
        "off_path_m": max((flight["off_path_m"] for flight in flights), default=math.nan),
        "miss_m": _mean(map(_miss_m, flights)),
    }


def row_figures(pairs: Sequence[Pair]) -> dict[str, float]:
    guarded = [pair.guarded for pair in pairs]
    ours, stock = summary(guarded), summary([pair.unguarded for pair in pairs if pair.unguarded])
    figures = {**ours, **{f"stock_{name}": value for name, value in stock.items()}}
    delays_s = [flight["repair_delay_s"] for flight in guarded if flight["repair_delay_s"] is not None]
    return figures | {
        "miss_ratio": ours["miss_m"] / max(stock["miss_m"], 1e-3),
        "alarmed": _mean(bool(flight["alarms"]) for flight in guarded),
        "alarms": sum(len(flight["alarms"]) for flight in guarded),
        "writes": sum(flight["writes"] for flight in guarded),
        "restored": _mean(not flight["left"] for flight in guarded),
        **({"repair_delay_s": max(delays_s), "repair_delay_median_s": float(np.median(delays_s))} if delays_s else {}),
    }


def _outcomes(flights: Iterable[Mapping | None]) -> str:
    counts = Counter(flight["outcome"] for flight in flights if flight)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())


def report(flown: Flown) -> dict[str, float]:
    attacks, repairs, mishaps, figures = [], [], [], {}
    for (firmware, row), pairs in flown.items():
        got = row_figures(pairs)

        def count(name: str, got: Mapping[str, float] = got) -> str:
            flights = got["stock_flights" if name.startswith("stock_") else "flights"]
            return f"{got[name] * flights:.0f}/{flights}"

        outcomes = _outcomes(pair.guarded for pair in pairs), _outcomes(pair.unguarded for pair in pairs)
        if plans.ROWS[row].mishap:
            mishaps += [(firmware, row, *_mishap_cells(pair.guarded, plans.ROWS[row])) for pair in pairs]
            got = {name: got[name] for name in ("flights", "finished", "crashed", "restored")}
        elif row == "parameters":
            delays = (f"{got.get(name, math.nan):.2f}" for name in ("repair_delay_median_s", "repair_delay_s"))
            repairs.append((firmware, count("sound"), outcomes[0], *delays, outcomes[1]))
        else:
            ours = (outcomes[0], count("on_path"), f"{got['off_path_m']:.1f}", f"{got['miss_m']:.1f}")
            stock = (
                outcomes[1],
                count("stock_on_path"),
                f"{got['stock_off_path_m']:.1f}",
                f"{got['stock_miss_m']:.1f}",
            )
            attacks.append((firmware, row, *ours, count("alarmed"), got["writes"], count("restored"), *stock))
        figures |= {f"{firmware}_{row.replace('-', '_')}_{name}": value for name, value in got.items()}
    judged = ("outcomes", "finished within 10 m", "farthest off, m", "mean miss, m")
    header = ("firmware", "row", *judged, "alarmed", "writes", "restored", *(f"stock: {name}" for name in judged))
    print_table("Sensors that lie", header, attacks)
    header = ("firmware", "saved", "outcomes", "echo to repair: median, s", "longest, s", "stock: outcomes")
    print_table("Bad parameters that fail unguarded", header, repairs)
    print_table("Mishaps", ("firmware", "mishap-lever", "outcome", "farthest off, m", "parameters"), mishaps)
    return figures | _conditions([pair.guarded for pairs in flown.values() for pair in pairs])


def _mishap_cells(flight: Mapping, row: plans.Row) -> tuple[str, ...]:
    untried = flight["mishap_s"] is None and row.mishap != "loss"
    outcome = flight["outcome"] + (" (no mishap: the lever was not pulled in time)" if untried else "")
    return (
        outcome,
        f"{flight['off_path_m']:.1f}",
        f"left: {', '.join(flight['left'])}" if flight["left"] else "restored",
    )


def _conditions(flights: Sequence[Mapping]) -> dict[str, float]:
    figures = {
        "guarded_flights": len(flights),
        "speed": _mean(flight["speed"] for flight in flights),
        "vehicle_delay_p99_s": max((flight["delay_s"]["p99"] for flight in flights), default=math.nan),
        "starved_flights": sum(flight["starved"] for flight in flights),
        "guard_deaths": sum(flight["guard_died"] for flight in flights),
    }
    print_table("Conditions", list(figures), [[f"{value:.3g}" for value in figures.values()]])
    return figures
