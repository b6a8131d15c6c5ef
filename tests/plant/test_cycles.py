"""A machine that repeats itself exactly has averages that hardly move, until its cycle is entered in another phase."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from selfright.formats.tables import from_frame
from selfright.plant.model import learn
from selfright.plant.twin.control_limits import MARGIN, SPANS, Spread, averaged, bounds

ROWS, LEARNED_ROWS = np.arange(7000), 4000


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(0, size, len(ROWS))


def square(period):
    return (ROWS % period < period / 2) * 1.0


MACHINES = {
    "heartbeat": {"beat": square(2), "flow": noise(1)},
    "clock bits": {"slow": square(34), "quick": square(20)},
    "wheel": {"x": np.cos(ROWS * np.pi / 12) + noise(0.02), "y": np.sin(ROWS * np.pi / 12) + noise(0.02, 1)},
    "press": {"valve": square(30), "stroke": np.round(np.cumsum(square(30) - 0.5) + noise(0.05), 2)},
}
BREAKS = [slice(100 + 200 * number, 101 + 204 * number) for number in range(14)]


@cache
def learned(machine):
    table = from_frame({"time": 1.7e9 + ROWS, **MACHINES[machine]})
    return learn([table.part(0, LEARNED_ROWS)]), table.part(LEARNED_ROWS)


@pytest.mark.parametrize("machine", MACHINES)
def test_may_be_joined_in_any_phase(machine):
    model, table = learned(machine)
    assert not [alarm for start in range(0, 35, 5) for alarm in model.check(table.part(start, 200)).alarms]


@pytest.mark.parametrize("machine", MACHINES)
def test_gaps_and_a_tags_outages_raise_nothing(machine):
    model, table = learned(machine)
    kept, values = np.ones(len(table), bool), table.values
    kept[np.r_[*BREAKS]] = False
    assert not model.check(replace(table, time_s=table.time_s[kept], cells=values[kept])).alarms
    assert not model.check(replace(table, cells=np.where(kept[:, None] | [False, True], values, np.nan))).alarms


def test_a_heartbeat_that_stops_is_caught_at_once():
    model, table = learned("heartbeat")
    stopped = np.where((ROWS[: len(table), None] > 500) & [True, False], 1.0, table.values)
    (alarm,) = model.check(replace(table, cells=stopped)).alarms
    assert (alarm.culprit, alarm.end) == ("beat", table.time_s[-1])
    assert alarm.raised - table.time_s[500] <= 4


def test_noise_pays_nothing_for_it_and_a_sine_what_the_closed_form_says():
    white, sine, span = noise(1)[None], np.sin(ROWS * np.pi / 10)[None], SPANS[-1]
    assert Spread.of(white, 1e-6).limits[:, -1] == pytest.approx(bounds(averaged(white - white.mean(), span), 1e-6))
    decay = 1 - 1 / span
    amplitude = (1 - decay) / abs(1 - decay * np.exp(-1j * np.pi / 10))
    # It breaks off at a crest, resumes at a trough, and is at the next crest half a period later.
    assert Spread.of(sine, 1e-6).limits[:, -1] == pytest.approx(MARGIN * amplitude * (1 + 2 * decay**10), rel=0.05)
