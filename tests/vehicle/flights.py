"""Simulated flights, flown once for all tests, and ways to edit their recordings."""

import re
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import selfright

ONSET_S = 45.0  # the simulator's default
SEED = 11  # of the flight under test; the model learns from others


@cache
def flown(*attacks, seed=SEED, **options):
    return selfright.simulate(attacks=attacks, seed=seed, **options)


@cache
def recorded(*attacks, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flight.tlog")
        flown(*attacks, **options).write_tlog(path)
        (recording,) = selfright.read(path)
    return replace(recording, source=path.name)


@cache
def learned():
    return selfright.learn([recorded(seed=seed) for seed in (1, 2, 3)])


def check(recording, with_model=False):
    (result,) = selfright.check(recording, learned() if with_model else None)
    return result


@cache
def checked(*attacks, with_model=False, **options):
    return check(recorded(*attacks, **options), with_model)


def alarms(result):
    """As sentences, which is what a failing test should show."""
    return [alarm.message for alarm in result.alarms]


def size_in(message, unit):
    match = re.search(rf"([\d.]+) ?{re.escape(unit)}(?![\w/])", message)
    assert match, message
    return float(match[1])


def without(recording, *names):
    return replace(recording, signals={name: each for name, each in recording.signals.items() if name not in names})


def edited(recording, name, change):
    """`change(time_s, values)` gives the new values of every instance of one signal."""
    instances = recording.signals[name].items()
    changed = {number: replace(each, values=change(each.time_s, each.values.copy())) for number, each in instances}
    return replace(recording, signals={**recording.signals, name: changed})


def cut_out(recording, from_s=-np.inf, until_s=np.inf):
    """The recording less everything in that stretch."""
    signals = {}
    for name, instances in recording.signals.items():
        for number, series in instances.items():
            if (keep := (series.time_s <= from_s) | (series.time_s >= until_s)).any():
                kept = replace(series, time_s=series.time_s[keep], values=series.values[keep])
                signals.setdefault(name, {})[number] = kept
    return replace(recording, signals=signals)
