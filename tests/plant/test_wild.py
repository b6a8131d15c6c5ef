"""Numbers that are no readings, and tags that have none."""

from dataclasses import replace

import numpy as np
import pytest

from selfright.plant.model import learn
from selfright.plant.readings.wild_values import leave_out
from selfright.plant.unsupervised.from_table import check_alone
from tests.plant.test_plant_guard import reloaded
from tests.plant.works import changed, checked_both_ways, live, offset, works, works_model

CODES = [-9999, -999.9, 9999, 32767, -32768, 65535, 6553.5, -999.25, float(np.float32(-999.9)), 4294967295]
FAR = [1e6, -4000, 3e25]


def left_out(table):
    values = table.values.copy()
    leave_out(table.tags, values)
    return np.argwhere(np.isnan(values)).tolist()


@pytest.mark.parametrize("value", [*CODES, *FAR, 0, -1, 850, 12])
@pytest.mark.parametrize("rows", [[0], [700], [1999], [5, 6, 7, 900], range(300, 360)], ids=str)
def test_a_wild_value_is_not_learned(value, rows):
    assert left_out(changed(works(2000, 0), "Pressure", rows, value)) == [[row, 2] for row in rows]


@pytest.mark.parametrize("value", [-9999, 1e6])
@pytest.mark.parametrize("rows", [range(0, 2000, 20), range(600)], ids=str)
def test_nor_are_many(value, rows):
    assert left_out(changed(works(2000, 0), "Pressure", rows, value)) == [[row, 2] for row in rows]


@pytest.mark.parametrize(("tag", "value"), [("Pressure", 3.3), ("Flow", 0), ("Pump", 255), ("Pump", -9999)])
def test_nor_is_a_spike_inside_the_range_or_in_a_switch(tag, value):
    table = works(2000, 0)
    assert left_out(changed(table, tag, 400, value)) == [[400, table.tags.index(tag)]]


def test_nor_a_far_one_that_comes_just_as_a_switch_turns():
    table = changed(changed(works(2000, 0), "Temperature", slice(None), np.arange(2000) >= 400), "Pump", 400, 255)
    assert left_out(table) == [[400, 4]]


def test_nor_is_a_row_of_zeros():
    table = works(2000, 0)
    table.cells[400] = 0
    assert left_out(table) == [[400, tag] for tag in range(4)]


def test_rare_states_are_learned():
    table, random, rows = works(4000, 0), np.random.default_rng(0), np.arange(4000)
    on = (rows % 1500 >= 700) & (rows % 1500 < 720)
    rare = {
        "standby": on,
        "its flow": np.where(on, 50 + random.normal(size=4000), 0.01 * random.normal(size=4000)),
        "its speed": on * 32767,
        "its current, with an inrush": on * (10 + random.normal(0, 0.1, 4000) + 50 * (rows % 1500 == 700)),
        "a flow that it stops": ~on * (50 + random.normal(0, 0.3, 4000)),
        "set point": np.where(rows == 50, 995, 990),
        "a mode": (rows == 80) * 3 + (rows > 2000),
        "limit": np.full(4000, 999),
    }
    values = np.column_stack([table.values, *rare.values()]).astype(float)
    assert left_out(replace(table, tags=(*table.tags, *rare), cells=values)) == []


@pytest.mark.parametrize("value", [-9999, 0])
def test_a_wild_value_is_told_and_does_not_blind_the_model(value):
    model = learn([changed(works(2000, 0), "Pressure", 300, value)])
    assert model.warnings == (f"data frame: left out 1 bad sample of Pressure, which read {value}",)
    (alarm,) = model.check(offset(works(200, 1), "Pressure", slice(70, 90), 0.8)).alarms
    assert (alarm.culprit, alarm.raised) == ("Pressure", 70)


@pytest.mark.parametrize("value", [-9999, 65535, *FAR])
def test_bad_samples_are_one_note(value):
    (note,) = checked_both_ways(works_model(), changed(works(200, 1), "Pressure", [50, 51, 130, 199], value))
    assert (note.severity, note.lost, note.culprit, note.start) == ("note", False, "Pressure", 50)
    assert note.message == f"Left out 4 bad samples of Pressure, which read {value:g}"


def test_with_no_model_a_code_hides_no_fault():
    table = offset(changed(works(2000, 0), "Pressure", 300, -9999), "Pressure", slice(1500, 1520), 0.8)
    note, alarm = check_alone(table).findings
    assert (note.severity, note.start, alarm.culprit, alarm.raised) == ("note", 300, "Pressure", 1500)


def test_a_far_value_that_lasts_is_an_alarm_and_ends_with_it():
    table = offset(works(200, 1), "Pressure", slice(70, 110), 4000)
    (alarm,) = checked_both_ways(works_model(), table)
    assert (alarm.severity, alarm.culprit, alarm.start, alarm.raised, alarm.end) == ("alarm", "Pressure", 70, 73, 110)
    assert works_model().check(table).scores["alarm"].arg_true().to_list() == list(range(73, 110))


@pytest.mark.parametrize(("value", "words"), [(np.nan, ""), (-9999, ", only the value -9999")])
def test_a_tag_with_no_reading_is_lost_since_then(value, words):
    table = changed(works(200, 1), "Pressure", slice(100, None), value)
    (lost,) = checked_both_ways(works_model(), table)
    assert (lost.lost, lost.culprit, lost.start, lost.raised) == (True, "Pressure", 100, 109)
    assert lost.message == f"Pressure has had no reading since 100.0 s{words}"
    assert live(works_model().guard(table.source, table.clock), table)[0] == replace(lost, end=None)


def test_a_tag_that_is_often_off_is_lost_only_when_it_stays_off(tmp_path):
    def nightly(table):
        return changed(table, "Temperature", table.time_s % 100 < 30, np.nan)

    model = reloaded(learn([nightly(works(2000, 0))]), tmp_path)
    result = model.check(nightly(works(300, 1)))
    assert (result.findings, list(result.not_checked)) == ((), ["Temperature at times"])
    (lost,) = checked_both_ways(model, changed(nightly(works(300, 1)), "Temperature", slice(200, None), np.nan))
    assert (lost.lost, lost.start, lost.raised) == (True, 200, 244)


def test_tags_that_fall_silent_together_are_one_finding_until_one_is_back():
    table = changed(changed(works(200, 1), "Level", slice(50, 80), np.nan), "Flow", slice(50, 120), np.nan)
    assert [finding.message for finding in checked_both_ways(works_model(), table)] == [
        "Flow and Level had no reading from 50.0 s until 80.0 s",
        "Flow had no reading from 50.0 s until 120.0 s",
    ]


@pytest.mark.parametrize("seed", range(4))
def test_any_mixture_of_them_is_told_alike_live_and_from_a_file(seed):
    table, random = works(300, 1), np.random.default_rng(seed)
    for _ in range(40):
        start, value = random.integers(300), random.choice([np.nan, -9999, 1e6])
        table.cells[start : start + random.choice([1, 2, 4, 9, 10, 30]), random.integers(5)] = value
    assert len(checked_both_ways(works_model(), table)) > 10


def test_a_tag_that_the_file_lacks_is_lost_and_one_that_the_model_lacks_is_not():
    table = works(200, 1)
    assert not works_model().check(replace(table, lost_tags={"Spare": "has no good sample"})).losses
    (lost,) = works_model().check(replace(table, tags=tuple(tag.replace("Flow", "X") for tag in table.tags))).losses
    assert lost.message == "Flow is missing from the file"
