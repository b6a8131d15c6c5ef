"""Exports that hold more than a plain reading of them would give."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xlsxwriter

from selfright.core.errors import InputError
from selfright.formats.tables import holding, read_table
from selfright.formats.tables.readers import delimited

ROWS = 60
A, B = np.round(10 + np.random.default_rng(0).normal(size=(2, ROWS)), 3)


def at(minutes, start=datetime(2026, 3, 14, 12)):
    return start + timedelta(minutes=float(minutes))


def read(folder, header, lines, **options):
    (folder / "export").write_text("\n".join([header, *lines]) + "\n")
    return read_table(folder / "export", **options)


@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize("late", [0, 0.1])
@pytest.mark.parametrize(
    ("header", "row", "tags"),
    [
        ("entity_id,state,last_changed", "sensor.x{n},{v},{t}", "sensor.x{n}"),
        ("ts,topic,payload", "{t},site/{n},{v}", "site/{n}"),
        ("when,what,how much", "{t},x{n},{v}", "x{n}"),
        ("time,tag_id,value", "{t},{n},{v}", "{n}"),
        ("time,device_id,reading", "{t},{n},{v}", "{n}"),
        ("time,unit,tag,value", "{t},pump{n},flow,{v}", "pump{n} flow"),
        ("time,tag,value,skid", "{t},flow,{v},S{n}", "S{n} flow"),
        ("time,tag,value,unit no", "{t},flow,{v},{n}", "{n} flow"),
        ("time,tag,value,unit,remark", "{t},x{n},{v},m{n},row {i} {n}", "x{n}"),
        ("table,_time,_value,_field,_measurement,host", "{n},{t},{v},rpm,pumps,p{n}", "p{n} rpm"),
    ],
)
def test_every_series_of_a_long_table_is_a_tag(tmp_path, monkeypatch, header, row, tags, late, by_tag):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1000)  # by tag, the first batch shows only one
    samples = sorted(((i, n) for i in range(ROWS) for n in (0, 1)), key=lambda sample: sample[by_tag])
    table = read(tmp_path, header, [row.format(i=i, n=n, t=at(i + late * n), v=(A, B)[n][i]) for i, n in samples])
    assert table.tags == (tags.format(n=0), tags.format(n=1))
    np.testing.assert_array_equal(table.values, np.c_[A, B])
    assert not table.lost


@pytest.mark.parametrize(("name", "late"), [("Pump", 0), ("Pump", 0.1), ("Unit", 0), ("Asset ID", 0.1)])
def test_units_with_several_values_a_row_are_never_merged(tmp_path, name, late):
    lines = [f"{at(i + late * n)},{'P' * (name == 'Pump')}{n},{A[i] + n},{B[i]}" for n in (0, 1) for i in range(ROWS)]
    with pytest.raises(InputError, match=f"a row for each '{name}'"):
        read(tmp_path, f"Time,{name},Flow,Head", lines)


def test_a_long_table_with_no_times_is_refused(tmp_path):
    with pytest.raises(InputError, match="no times"):
        read(tmp_path, "entity_id,state", [f"sensor.x{i % 2},{A[i]}" for i in range(ROWS)])


def test_a_shift_a_mode_or_a_pump_makes_no_table_long(tmp_path):
    lines = [f"{at(i)},{'AB'[i // 20 % 2]} shift,{i % 2},{A[i]}" for i in range(ROWS)]
    assert read(tmp_path, "Time,Shift,Pump,Flow", lines).tags == ("Pump", "Flow")


def test_a_tag_whose_unit_changes_in_a_long_table_is_lost(tmp_path):
    lines = [f"{at(i)},{row}" for i in range(ROWS) for row in (f"A,{A[i]},{'mm'[i // 40 :]}", f"B,{B[i]},bar")]
    table = read(tmp_path, "time,tag,value,unit", lines)
    assert table.tags == ("B",)
    assert "m beside mm" in table.lost_tags["A"]


def test_series_that_nothing_tells_apart_are_lost(tmp_path):
    table = read(tmp_path, "time,tag,value", [f"{at(i)},flow,{v[i]}" for i in range(ROWS) for v in (A, B)])
    assert table.lost == ("left out 60 of 120 rows, which have the time of another row and other values",)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("The operation succeeded. StatusGood (0x0)", "StatusBadNoCommunication (0x80310000)"),
        ("GoodLocalOverride", "UncertainLastUsableValue"),
        ("Good (192)", "Not Good"),
        ("StatusCode(Good)", "StatusCode(BadTimeout)"),
        ("0x00000000", "0x80310000"),
        ("0xC0", "0x18"),
        ("0", "2150694912"),
        ("9830400", "1083179008"),
        ("262336", "262144"),
        ("Valid", "Invalid"),
        ("OK", "Not OK"),
        ("1", "0"),
        ("True", "False"),
    ],
)
def test_words_and_codes_for_quality(tmp_path, good, bad):
    table = read(tmp_path, "Time,A,A Quality", [f"{at(i)},{A[i]},{bad if i == 7 else good}" for i in range(ROWS)])
    assert table.tags == ("A",)
    np.testing.assert_array_equal(table.values[:, 0], np.where(np.arange(ROWS) == 7, np.nan, A))


@pytest.mark.parametrize("states", [{}, {5: 1}, {5: 1, 6: 1, 7: 2}, dict.fromkeys(range(20), 2)], ids=str)
def test_a_standby_pumps_status_is_a_tag(tmp_path, states):
    table = read(tmp_path, "Time,P2,P2 Status", [f"{at(i)},{A[i]},{states.get(i, 0)}" for i in range(ROWS)])
    assert table.tags == ("P2", "P2 Status")
    assert not np.isnan(table.values).any()


@pytest.mark.parametrize(
    ("header", "cell", "cause"),
    [
        ("A,A Quality", lambda i: f"{A[i]},Splendid", "marks as good"),
        ("A", lambda i: "I/O Timeout", "only bad samples"),
        ("A", lambda i: f"{A[i]} {'mm' if i < 40 else 'm'}", "m beside mm"),
        ("A", lambda i: f"{A[i]} {'kW' if i != 50 else 'MW'}", "MW beside kW"),
        ("A", lambda i: f"{A[i]}{' K' * (i % 9 == 0)}", "plain numbers beside K"),
    ],
)
def test_a_tag_that_cannot_be_read_is_lost(tmp_path, monkeypatch, header, cell, cause):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 700)
    table = read(tmp_path, f"Time,B,Remark,{header}", [f"{at(i)},{B[i]},fine,{cell(i)}" for i in range(ROWS)])
    assert (table.tags, list(table.lost_tags)) == (("B",), ["A"])
    assert cause in table.lost_tags["A"]


@pytest.mark.parametrize("label", ["Fault Detection Ground Truth", "EVENT", "is_outlier", "Attack Label", "y_true"])
def test_labels_are_no_tags(tmp_path, label):
    table = read(tmp_path, f"Time,Pump Fault,{label}", [f"{at(i)},{i // 9 % 2},{i // 50}" for i in range(ROWS)])
    assert (table.tags, table.labels) == (("Pump Fault",), (label,))


@pytest.mark.parametrize(
    ("written", "silent"),
    [
        (range(25), range(25, 60)),
        ([*range(12), *range(50, 60)], range(12, 50)),
        (range(0, 24, 2), range(25, 60)),
        ([0], []),
        ([0, 3, 4, 11, 20], []),
        ([*range(5), 40], []),
    ],
)
def test_an_empty_cell_holds_the_last_value_unless_a_sample_is_overdue(tmp_path, monkeypatch, written, silent):
    monkeypatch.setattr(holding, "BLOCK_CELLS", 14)
    table = read(tmp_path, "Time,A,B", [f"{at(i)},{A[i] if i in written else ''},{B[i]}" for i in range(ROWS)])
    assert np.flatnonzero(np.isnan(table.values[:, 0])).tolist() == list(silent)


def test_a_valve_that_rests_and_a_pump_that_stops_keep_their_values(tmp_path):
    lines = [f"{at(i)},{i if i % 60 < 20 else ''},{i // 4 % 2 if i % 4 == 0 and i < 99 else ''},1" for i in range(300)]
    assert not np.isnan(read(tmp_path, "Time,Valve,Pump,B", lines).values).any()


AUTUMN = datetime(2026, 10, 25)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("order", ["recorded", "newest first", "sorted"])
@pytest.mark.parametrize("step", [5, 30, 60])
def test_the_hour_that_comes_twice_is_two_hours(tmp_path, step, order, long):
    rows = [(at(step * i - 60 * (step * i >= 180), AUTUMN), A[i], B[i]) for i in range(ROWS)]
    rows = {"recorded": rows, "newest first": rows[::-1], "sorted": sorted(rows, key=lambda row: row[0])}[order]
    if long:
        table = read(tmp_path, "time,tag,value", [f"{row[0]},{'AB'[n]},{row[1 + n]}" for n in (0, 1) for row in rows])
    else:
        table = read(tmp_path, "time,A,B", ["{},{},{}".format(*row) for row in rows])
    np.testing.assert_array_equal(table.values[:, np.argsort(table.tags)], np.c_[A, B])
    assert set(np.diff(table.time_s)) == {60 * step}
    assert "2026-10-25 02:00:00 comes twice" in table.notes[0]


def test_the_hour_is_given_back_in_spring(tmp_path):
    hours = [*range(3), *range(2, 154 * 24 + 2), *range(154 * 24 + 3, 160 * 24)]
    table = read(tmp_path, "time,A", [f"{at(60 * hour, AUTUMN)},{row}" for row, hour in enumerate(hours)])
    assert set(np.diff(table.time_s)) == {3600}
    assert table.time_s[-1] == at(60 * hours[-1], AUTUMN).replace(tzinfo=UTC).timestamp()


def test_a_clock_that_starts_again_makes_runs(tmp_path):
    table = read(tmp_path, "time,A", [f"{i % 20 / 2},{A[i]}" for i in range(ROWS)])
    np.testing.assert_array_equal(table.values[:, 0], A)
    assert np.flatnonzero(np.diff(table.time_s) != 0.5).tolist() == [19, 39]
    assert "3 runs" in table.notes[0]


@pytest.mark.parametrize(
    "rows", [[*range(40), *range(25, 60)], [*range(20), *range(30, 60), *range(20, 30)], [*range(30, 60), *range(30)]]
)
def test_exports_that_overlap_and_rows_that_came_late_make_none(tmp_path, rows):
    table = read(tmp_path, "time,A", [f"{at(4 * i, AUTUMN)},{A[i]}" for i in rows])
    np.testing.assert_array_equal(table.values[:, 0], A[sorted(rows)])
    assert (table.resets, table.notes) == ((), ())


@pytest.mark.parametrize("spelling", ["%y-%m-%d %H:%M", "%y/%m/%d %H:%M", "%d.%m.%y %H:%M", "%m/%d/%y %H:%M"])
def test_a_year_of_two_digits_is_settled_by_the_days_that_follow(tmp_path, spelling):
    table = read(tmp_path, "time,A", [f"{at(30 * i):{spelling}},{A[i]}" for i in range(ROWS)])
    assert (table.time_s[0], table.notes) == (at(0).replace(tzinfo=UTC).timestamp(), ())


def test_or_else_the_doubt_is_told(tmp_path):
    table = read(tmp_path, "time,A", [f"{at(i):%y-%m-%d %H:%M},{A[i]}" for i in range(ROWS)])
    assert "may begin with the year" in table.notes[0]


def workbook(folder, **sheets):
    with xlsxwriter.Workbook(folder / "book", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return read_table(folder / "book")


def sheet(rows=range(ROWS), late=0, **columns):
    return [["Time", *columns], *([at(i + late), *(column[i] for column in columns.values())] for i in rows)]


@pytest.mark.parametrize(
    ("sheets", "tags"),
    [
        ({"April": sheet(range(45, 60), B=B, A=A), "March": sheet(range(45), A=A, B=B)}, ("A", "B")),
        ({"Intake": sheet(A=A), "Outlet": sheet(late=0.1, B=B)}, ("A", "B")),
        ({"P1": sheet(Flow=A), "P2": sheet(Flow=B)}, ("P1 Flow", "P2 Flow")),
        ({"A": sheet(Value=A), "B": sheet(Value=B)}, ("A", "B")),
        (
            {
                "About": [["Exported by", "the night shift"]],
                "Data": sheet(A=A, B=B),
                "Copy": sheet(range(30), B=B),
                "Hourly": sheet(range(0, 60, 10), A=B, B=A),
                "Summary": [["", "A", "B"], ["Min", 8, 7], ["Max", 12, 13]],
                "Empty": [],
            },
            ("A", "B"),
        ),
    ],
    ids=["months", "areas", "units", "a sheet a tag", "with summaries"],
)
def test_every_sheet_of_readings_is_read(tmp_path, sheets, tags):
    table = workbook(tmp_path, **sheets)
    assert (sorted(table.tags), table.lost) == (list(tags), ())
    np.testing.assert_array_equal(table.values[:, np.argsort(table.tags)], np.c_[A, B])


def test_a_tag_that_one_month_lacks_has_no_reading_in_it(tmp_path):
    table = workbook(tmp_path, March=sheet(range(25), A=A, B=B), April=sheet(range(25, 60), A=A))
    np.testing.assert_array_equal(table.values, np.c_[A, np.where(np.arange(ROWS) < 25, B, np.nan)])


def test_a_sheet_of_readings_that_cannot_be_read_is_lost(tmp_path):
    table = workbook(tmp_path, March=sheet(A=A), April=[["Time", "A"], *(["########", value] for value in B)])
    assert table.lost[0].startswith("left out the sheet 'April': '########'")


@pytest.mark.parametrize("cells", [["1.498,5", "1.599", "999,5", "2"], ["1.498,5", "1.599", 999.5, 2]])
def test_cells_of_text_are_read_as_in_a_csv_and_numbers_as_numbers(tmp_path, cells):
    table = workbook(tmp_path, Data=sheet(range(4), A=cells, B=[1.599, 2.25, 3.125, 4.5]))
    assert table.values.T.tolist() == [[1498.5, 1599, 999.5, 2], [1.599, 2.25, 3.125, 4.5]]
