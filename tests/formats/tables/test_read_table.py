import gzip
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfright.core.errors import InputError
from selfright.core.inputs.table import Spool
from selfright.formats.tables import from_frame, gathering, read_table
from selfright.formats.tables.readers import delimited

START = datetime(2024, 3, 4, 22, tzinfo=UTC)  # 3 April would be a date too
TIMES = [START + timedelta(minutes=30 * row) for row in range(12)]
VALUES = np.array([[round(1234.5 - 301.25 * row, 2), row % 2] for row in range(12)])
SPELLINGS = ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S,000", "%d-%b-%y %H:%M"]


def read(folder, text, **options):
    path = folder / "export.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)


def assert_is_the_sample(table):
    assert (table.tags, table.clock) == (("Level °", "Pump"), "calendar")
    np.testing.assert_array_equal(table.time_s, [time.timestamp() for time in TIMES])
    np.testing.assert_array_equal(table.values, VALUES)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    spelling=st.sampled_from(SPELLINGS),
    states=st.sampled_from([("0", "1"), ("OFF", "ON"), ("False", "True")]),
    title=st.sampled_from(["", "Export of 2024\n\n", "# unit 3\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    order=st.permutations(range(12)),
    packed=st.booleans(),
)
def test_every_way_of_saving_gives_the_same_table(
    tmp_path_factory, separator, mark, spelling, states, title, ending, encoding, order, packed
):
    rows = [["Time", "Level °", "Pump"]]
    rows += [[TIMES[i].strftime(spelling), f"{VALUES[i, 0]:.2f}".replace(".", mark), states[i % 2]] for i in order]
    lines = [separator.join(f'"{cell}"' if separator in cell else cell for cell in row) for row in rows]
    data = (title + ending.join(lines) + ending).encode(encoding)
    assert_is_the_sample(read(tmp_path_factory.mktemp("table"), gzip.compress(data) if packed else data))


def test_frames_parquet_workbooks_and_long_tables_agree(tmp_path):
    times = [time.replace(tzinfo=None) for time in TIMES]
    frame = pl.DataFrame({"when": times, "Level °": VALUES[:, 0], "Pump": VALUES[:, 1] > 0})
    frame.write_parquet(tmp_path / "a[1].dat")
    frame.write_excel(tmp_path / "b.xlsx")
    frame.cast({"Pump": pl.Float64}).unpivot(index="when", variable_name="TagName").write_csv(tmp_path / "long.csv")
    for table in [from_frame(frame), *map(read_table, tmp_path.iterdir())]:
        assert_is_the_sample(table)
        assert_is_the_sample(from_frame(table.to_frame()))


def test_a_large_table_is_kept_on_disk_and_reads_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "MEMORY_CELLS", 8)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 100)
    rows = [f"{TIMES[i]:%d/%m/%Y %H:%M},{VALUES[i, 0]},idle,{i % 2}" for i in reversed(range(12))]
    table = read(tmp_path, "\n".join(["Time,Level °,Remark,Pump", *rows]))
    assert isinstance(table.cells, Spool)
    assert_is_the_sample(table)


@pytest.mark.parametrize(
    "text",
    [
        "time,LT1\n1,3.2\n2,No Data\n3,Scan Timeout\n4,3.3\n",
        "time,LT1,LT1 status\n1,3.2,0\n2,0,2\n3,9,6\n4,3.3,4\n",
        "time,LT1,LT1.Quality\n1,3.2,192\n2,0,0\n3,9,24\n4,3.3,192\n",
        "tag,time,value,status\nLT1,1,3.2,0\nLT1,2,7,1\nLT1,3,0,2\nLT1,4,3.3,4\n",
    ],
)
def test_bad_samples_are_missing_and_counted(tmp_path, text):
    table = read(tmp_path, text)
    np.testing.assert_array_equal(table.values, [[3.2], [np.nan], [np.nan], [3.3]])
    assert "2 of LT1" in table.notes[0]


def test_a_pump_status_a_temperature_and_a_constant_are_tags_and_a_label_is_not(tmp_path):
    table = read(tmp_path, "T,P1,P1 status,Spare,Attack\n20,0,0,0,0\n22,5,1,0,0\n21,6,1,0,1\n", label="attack")
    assert (table.tags, table.clock) == (("T", "P1", "P1 status", "Spare"), "row")
    assert table.abnormal.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Date,Time,a\n31/12/1970,23:59:59,1\n01/01/1971,00:00:01,2\n", [365 * 86400 - 1, 365 * 86400 + 1]),
        ("time,a\n23:59:59,1\n00:00:01,2\n", [86399, 86401]),
        ("time,a\n1970-01-02T02:00:00+02:00,1\n1970-01-01T23:30:00-01:00,2\n", [86400, 88200]),
        ("timestamp,a\n1700000000000,1\n1700000000500,2\n", [1.7e9, 1.7e9 + 0.5]),
        ("time  a\n1970-01-01 00:00:05   1\n1970-01-01 00:00:06  22\n", [5, 6]),
        ("time,a\n45000.0416666667,1\n45000.0833333333,2\n", [1678842000, 1678845600]),
        ("time,a\n0:01,1\n0:01,2\n0:02,3\n0:02,4\n", [60, 90, 120, 150]),
    ],
)
def test_times(tmp_path, text, seconds):
    assert read(tmp_path, text).time_s.tolist() == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,a\n01/01/2024,1\n01/02/2024,2\n01/03/2024,3\n", "day first or month first"),
        ("date,a\n13/01/2024,1\n01/13/2024,2\n", "neither day first"),
        ("a\tb\n1,234\t2\n2,345\t3\n", "decimals or thousands"),
        ("a,a\n1,2\n", "named 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "more cells"),
        ("", "no rows"),
        ("just some words\n", "no rows"),
        (b"PAR1 and then nothing", "damaged"),
        (b"PK\3\4", "workbook"),
        (bytes(range(256)), "neither a log nor a table"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"export.csv.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "shape", "interval_s"),
    [
        ("batadal/BATADAL_dataset04.csv", (4177, 43), 3600),
        ("skab/valve1/0.csv", (1147, 8), 1),
        ("tep/d00.dat", (500, 52), None),
        ("wdt/phy_norm.csv", (3428, 40), 1),
    ],
)
def test_public_exports(shared, name, shape, interval_s):
    table = read_table(shared / "data" / name)
    assert (table.values.shape, table.interval_s) == (shape, interval_s)
    assert not np.isnan(table.values).any()


def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path):
    assert read(tmp_path, "a,b\n" + "\u22123.66,1\n" * 9).values[0, 0] == -3.66
