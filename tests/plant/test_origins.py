"""One fault is one finding, that ends with it; and a second fault is a second finding."""

import re

import numpy as np
import pytest

import selfright
from tests.plant.test_plant_guard import lock, model
from tests.plant.works import checked_both_ways, offset, works, works_model


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("start", [70, 95, 140])
@pytest.mark.parametrize(("tag", "by"), [("Pressure", 0.8), ("Pressure", -3), ("Level", 150), ("Flow", -12)])
def test_a_false_reading_is_one_alarm_on_its_tag_that_ends_with_it(tag, by, start, rows):
    (alarm,) = works_model().check(offset(works(300, 1), tag, slice(start, start + rows), by)).alarms
    assert (alarm.culprit, alarm.raised) == (tag, start)
    assert start + rows <= alarm.end <= start + rows + 2


@pytest.mark.parametrize(
    ("tag", "by"), [("Level", 150), ("Temperature", np.arange(60) / 30), ("Flow", np.arange(60) / 5)]
)
def test_a_fault_of_another_tag_is_its_own_finding(tag, by):
    table = offset(offset(works(300, 1), "Pressure", slice(50, None), 0.8), tag, slice(200, 260), by)
    first, second = checked_both_ways(works_model(), table)
    assert (first.culprit, first.end, second.culprit) == ("Pressure", 299, tag)
    assert 200 <= second.raised < 220


@pytest.mark.parametrize(
    ("first", "second", "culprits"),
    [
        ("L2:offset=-0.5,at=200", "P2:weak=0.7,at=700,for=400", ["L2", "P2"]),
        ("L2:offset=0.7,at=200", "P2:weak=0.7,at=700,for=400", ["L2", "P2"]),
        ("L2:offset=-0.5,at=200", "T2:leak=0.03,at=700,for=100", ["L2", "L2"]),
        ("P2:weak=0.5,at=100", "L2:freeze,at=700", ["P2", "L2"]),
    ],
)
def test_so_is_one_that_shows_in_the_same_tag(first, second, culprits):
    (alone,) = model().check(lock(900, 3, first)).alarms
    earlier, later = model().check(lock(900, 3, first, second)).alarms
    assert [earlier.culprit, later.culprit] == culprits
    assert (earlier.kind, earlier.raised) == (alone.kind, alone.raised)
    assert later.kind != earlier.kind
    table = lock(900, 3, first, second)
    running_s = table.time_s[(table.values[:, table.tags.index("P2")] > 0) & (table.time_s >= 700)]
    shows_s = running_s[0] if "weak" in second else 700  # a pump that rests cannot be seen to be weak
    assert shows_s - 1 <= later.start <= later.raised < shows_s + 20


def test_a_quoted_reading_has_its_time_and_is_in_the_plot():
    table = offset(works(2000, 1), "Temperature", slice(100, 1900), np.r_[np.full(1201, 1), 3, np.full(598, 1)])
    (alarm,) = works_model().check(table).alarms
    read, time_s, expected = map(float, re.findall(r"[\d.]+", alarm.message))
    trace = alarm.traces[0]
    assert time_s == 1301
    assert len(trace.time_s) < 600
    assert trace.measured[trace.time_s == time_s] == pytest.approx([read], abs=0.05)
    assert trace.expected[trace.time_s == time_s] == pytest.approx([expected], abs=0.05)


def test_noise_on_a_steady_offset_is_no_second_trouble():
    """Each row's noise enters two forecasts with opposite signs, so the slow tests' limits are very tight."""
    extra = 0
    for seed in range(10):
        rows, noise = np.arange(3500), np.random.default_rng(seed).normal(0, 0.02, (2, 3500))
        inflow, outflow = 5 + np.sin(rows / 20) + noise - [0 * rows, rows >= 2800]
        model = selfright.learn({"inflow": inflow[:2500], "outflow": outflow[:2500]}, false_alarms=1e-4)
        (result,) = selfright.check({"inflow": inflow[2500:], "outflow": outflow[2500:]}, model)
        extra += sum(alarm.raised > 320 for alarm in result.alarms)
        assert any(300 <= alarm.raised <= 305 for alarm in result.alarms)
    assert extra == 0
