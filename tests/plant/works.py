"""A small waterworks, whose pressure follows its level, and ways to make it go wrong."""

from dataclasses import replace
from functools import cache

import numpy as np

from selfright.formats.tables import from_frame
from selfright.plant.model import learn


def works(rows, seed):
    """A row a second, from time 0."""
    noise, time = np.random.default_rng(seed).normal(size=(4, rows)), np.arange(rows)
    pump, level = time // 110 % 2, 1500 + 200 * np.sin(time / 15)
    readings = {"Flow": 20 + 30 * pump + 0.3 * noise[0], "Level": level + 2 * noise[1]}
    readings |= {"Pressure": level / 400 + 0.01 * noise[2], "Temperature": 18.5 + 0.1 * noise[3]}
    return from_frame({"time": time, **readings, "Pump": pump})


@cache
def works_model():
    return learn([works(2000, 0)])


def changed(table, tag, rows, value):
    values = table.values.copy()
    values[rows, table.tags.index(tag)] = value
    return replace(table, cells=values)


def offset(table, tag, rows, by):
    return changed(table, tag, rows, table.values[rows, table.tags.index(tag)] + by)


def live(guard, table):
    rows = zip(table.time_s, table.values, strict=True)
    found = [finding for time, row in rows for finding in guard.step(time, dict(zip(table.tags, row, strict=True)))]
    return found + guard.finish()


def checked_both_ways(model, table):
    """The file's findings, once it is seen that a live guard raises and ends the same."""
    findings, told = model.check(table).findings, live(model.guard(table.source, table.clock), table)
    ended = [finding for finding in told if finding.end is not None]
    assert sorted(ended, key=repr) == sorted(findings, key=repr)
    return findings
