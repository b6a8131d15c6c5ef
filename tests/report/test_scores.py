import csv
from dataclasses import replace

import polars as pl
import pytest

from selfright.report.scores import score_file
from tests.report import results


def written(path, *given, with_source=False):
    with score_file(path, with_source) as add:
        add(given)
    with path.open(newline="") as file:
        return list(csv.reader(file))


def scored(times, culprit=None, **changes):
    columns = {"time": times, "score": [0.1234567, float("nan")], "alarm": [False, True], "culprit": [None, culprit]}
    return replace(results.plant(), scores=pl.DataFrame(columns), **changes)


@pytest.mark.parametrize(
    ("clock", "times", "spelled"),
    [
        ("calendar", [0.0, 86_400.0], ["1970-01-01T00:00:00", "1970-01-02T00:00:00"]),
        ("calendar", [1e9, 1e9 + 0.1], ["2001-09-09T01:46:40.000", "2001-09-09T01:46:40.100"]),
        ("row", [0.0, 1.0], ["0", "1"]),
    ],
)
def test_one_line_a_row(tmp_path, clock, times, spelled):
    assert written(tmp_path / "s.csv", scored(times, "L,1", clock=clock)) == [
        ["time", "score", "alarm", "culprit"],
        [spelled[0], "0.123457", "0", ""],
        [spelled[1], "", "1", "L,1"],
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("=1+1", "'=1+1"), ("@A1", "'@A1"), (" -2", "' -2"), ("a;+1", "a;'+1"), ("FT-101", "FT-101")],
)
def test_no_cell_is_a_formula(tmp_path, name, cell):
    assert written(tmp_path / "s.csv", scored([0.0, 1.0], name, source=name), with_source=True)[2][3:] == [cell, cell]


def test_what_a_terminal_would_obey_is_spelled_out(tmp_path):
    name = "a\x1b[2J\t=1\n\u202e"
    row = written(tmp_path / "s.csv", scored([0.0, 1.0], name, source=name + "\udcff"), with_source=True)[2]
    assert row[3:] == [r"a\x1b[2J\t=1\n\u202e", r"a\x1b[2J\t=1\n\u202e\udcff"]


def test_no_scores_leave_the_old_file(tmp_path):
    (tmp_path / "s.csv").write_text("old")
    assert written(tmp_path / "s.csv", results.clean()) == [["old"]]
