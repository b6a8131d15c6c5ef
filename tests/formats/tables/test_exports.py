"""One small recording, as historians, loggers, Excel and pandas give it."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from selfright.core.errors import InputError
from selfright.formats.tables import from_frame, gathering, read_table
from selfright.formats.tables.readers import delimited

TIMES = [datetime(2024, 3, 14, 23, 20) + timedelta(minutes=10 * row) for row in range(9)]
A, B = [round(10.25 + np.sin(row), 2) for row in range(9)], [row // 3 % 2 for row in range(9)]
ROWS = list(zip(range(9), TIMES, A, B, strict=True))


def text(header, row, footer=""):
    rows = (row.format(i=i, t=t, a=a, b=b, comma=str(a).replace(".", ",")) + "\n" for i, t, a, b in ROWS)
    return header + "\n" + "".join(rows) + footer


def read(folder, content):
    (folder / "export").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "export")


def assert_is_the_sample(table, scale=1):
    assert [tag[0] for tag in table.tags] == ["A", "B"]
    assert table.time_s.tolist() == [time.replace(tzinfo=UTC).timestamp() for time in TIMES]
    np.testing.assert_allclose(table.values, np.c_[np.multiply(A, scale), B], rtol=1e-12)


EXPORTS = {
    "line breaks in cells": ('Time,"A\n(m)","B\n(on)",Remark', '{t},{a},{b},"shift\nchange, 2"'),
    "inches": ('Time,A 6" pipe,B,Remark', '{t},{a},{b},6" pipe'),
    "totals below": ("Time,A,B", "{t},{a},{b}", "\nMin,9,0\nMax,11,1\nMean,10,0.5\nTotal,300,15\n"),
    "no times": ("Time,A,B", "{t},{a},{b}", "0001-01-01 00:00:00,1,1\n2024-03-15 99:99:99,1,1\n"),
    "cut short": ("Time,A,B", "{t},{a},{b}", "2024-03-1"),
    "power lost": ("Time,A,B", "{t},{a},{b}", "\0" * 99),
    "a time for each tag": ("Timestamp,A,Timestamp,B", "{t},{a},{t},{b}"),
    "a quality for each tag": ("Time,A,Quality,B,Quality", "{t},{a},Good,{b},Good"),
    "WinCC": ("VarName;TimeString;VarValue;Validity", "A;{t};{comma};1\nB;{t};{b};1", "$RT_COUNT$;62;;\n"),
    "long, under unknown names": ("When,Where,PV,Unit", "{t},A,{a},m\n{t},B,{b},-"),
    "a record number": ('"TIMESTAMP","RECORD","A","B"\n"TS","RN","m",""', '"{t}",{i},{a},{b}'),
    "units in cells": ("Time,A,B", "{t},{a} m³/h,{b}"),
    "kept from Excel": ("Time,A,B", '="{t}",\'{a},{b}'),
    "a zone's name": ("Time,A,B", "{t} CET,{a},{b}"),
    "Java": ("Time,A,B", "{t:%a %b %d %H:%M:%S} UTC {t:%Y},{a},{b}"),
    "IEC": ("Time,A,B", "DT#{t:%Y-%m-%d-%H:%M:%S},{a},{b}"),
    "digits alone": ("Date,Time,A,B", "{t:%Y%m%d},{t:%H:%M},{a},{b}"),
    "a column for each field": ("Year,Month,Day,Hour,Minute,A,B", "{t:%Y,%m,%d,%H,%M},{a},{b}"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_the_same_table(tmp_path, name):
    assert_is_the_sample(read(tmp_path, text(*EXPORTS[name])))


def test_each_tag_of_a_trend_goes_by_its_own_times(tmp_path):
    rows = [f"{t},{a}," + (f"{TIMES[3 * i]},{B[3 * i]}" if i < 3 else ",") for i, t, a, _ in ROWS]
    assert_is_the_sample(read(tmp_path, "\n".join(["A Time,A,B Time,B", *rows])))


def test_values_written_on_change_stand_on_disk_too(tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "MEMORY_CELLS", 4)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 60)
    rows = [f"{t},{a},{'' if i % 3 else b}" for i, t, a, b in ROWS]
    assert_is_the_sample(read(tmp_path, "\n".join(["Time,A,B", *rows])))


def test_later_batches_may_bring_the_first_decimal_comma_and_words(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 10)
    cells = ["1", "2", "3", "4", "1,234", "5,5", "6,5", "7,5", "8,5", "1.234,5", "1.234", "Bad", "9,5"]
    table = read(tmp_path, "a;b\n" + "".join(f"{cell};0\n" for cell in cells))
    np.testing.assert_array_equal(
        table.values[:, 0], [1, 2, 3, 4, 1.234, 5.5, 6.5, 7.5, 8.5, 1234.5, 1234, np.nan, 9.5]
    )


def test_a_late_thousand_beside_decimal_commas_is_no_fraction(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 10)
    table = read(tmp_path, "a;b\n" + "999,5;0\n" * 30 + "1.001;0\n")
    assert table.values[-2:, 0].tolist() == [999.5, 1001]


def test_mixed_units_are_no_readings(tmp_path):
    assert read(tmp_path, "Time,A,B\n" + "".join(f"{t},{a} {'kM'[b]}W,{b}\n" for _, t, a, b in ROWS)).tags == ("B",)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (("Time,A,B", "{t:%M:%S}.0,{a},{b}"), "'20:00.0' in 'Time' is no time"),
        (("Time,A,B", "########,{a},{b}"), "'########' in 'Time' is no time"),
        (('"Time,A,B"', '"{t},{a},{b}"'), "whole row in one cell"),
        (("Time,A,B", "{t},{a},{b}", "Time,B,A\n2024-03-15 01:00:00,1,9\n"), "second header"),
        (("Time,Pump,Flow,Head", "{t},P1,{a},{b}\n{t},P2,{a},{b}"), "a row for each 'Pump'"),
        (("Tag,Time,Value,Status", "A,{t},{a},Fine"), "no reading that 'Status' marks as good"),
        (("Time,A,B", "{t},{a},{b}", '2024-03-15 01:00:00,"1,9\n'), "never closed"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, parts, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text(*parts))


def workbook(folder, header, row, formats):
    with xlsxwriter.Workbook(folder / "book") as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, header)
        for i, *values in ROWS:
            for column, value in enumerate(row(i, *values)):
                sheet.write(3 + i, 1 + column, value, book.add_format({"num_format": formats.get(column, "General")}))
    return read_table(folder / "book")


def test_a_workbook_keeps_its_times_of_day_its_durations_and_its_smallest_numbers(tmp_path):
    def row(i, t, a, b):
        return t.date(), t.time(), a * 1e-11, bool(b)

    assert_is_the_sample(workbook(tmp_path, ["Date", "Time", "A", "B"], row, {0: "d/m/yy", 1: "hh:mm"}), 1e-11)
    elapsed = workbook(tmp_path, ["Time", "A"], lambda i, t, a, b: (i / 4, [1.234, "2,5"][i > 0]), {0: "[h]:mm"})
    assert (elapsed.clock, elapsed.time_s.tolist()) == ("boot", [6 * 3600 * row for row in range(9)])
    assert elapsed.values[:2, 0].tolist() == [1.234, 2.5]


def test_pandas_frames_keep_their_index():
    pd = pytest.importorskip("pandas")
    indexed = pd.DataFrame({"A": A, "B": pd.array(B, "Int64")}, index=pd.DatetimeIndex(TIMES, tz="UTC"))
    worded = pd.DataFrame({"Time": list(map(str, TIMES)), "A": A, "B": [["Off", "On"][b] for b in B]})
    for frame in (indexed, indexed.tz_convert("Asia/Tokyo"), worded):
        assert_is_the_sample(from_frame(frame))


def test_dictionaries_and_lazy_frames():
    columns = {"Time": TIMES, "A": A, "B": [0, *map(float, B[1:])]}
    for frame in (columns, pl.LazyFrame(columns, strict=False)):
        assert_is_the_sample(from_frame(frame))
    with pytest.raises(InputError, match="of one length"):
        from_frame({"A": A, "B": B[1:]})


def mangled(data, seed):
    draw, data = random.Random(seed), bytearray(data)
    for _ in range(draw.randint(1, 6)):
        at = draw.randrange(len(data))
        data[at : at + draw.choice([0, 1, 1, 30])] = draw.choice([*b'",;\n\r\t :-.09e\0\xff']).to_bytes()
    return bytes(data[: draw.choice([None, None, draw.randrange(len(data))])])


@pytest.mark.parametrize("seed", range(3 * len(EXPORTS)))
def test_a_mangled_export_is_read_or_refused(tmp_path, seed):
    with suppress(InputError):
        table = read(tmp_path, mangled(text(*list(EXPORTS.values())[seed % len(EXPORTS)]).encode(), seed))
        assert table.values.shape == (len(table), len(table.tags))
        assert (np.diff(table.time_s) >= 0).all()
        assert not np.isinf(table.values).any()
