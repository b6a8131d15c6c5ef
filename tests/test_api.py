import subprocess
import sys
from pathlib import Path

import pytest

import selfright
from selfright.api.settings import Rate, between
from tests.formats.builders import Dataflash
from tests.vehicle.flights import flown

BENCH_LOG = Dataflash().fly(1, 3).binary()


def test_every_public_name_exists():
    assert all(getattr(selfright, name).__name__ == name for name in selfright.__all__)
    assert not hasattr(selfright, "unheard_of")


def test_reading_needs_no_jax(tmp_path):
    (tmp_path / "a.BIN").write_bytes(BENCH_LOG)
    script = "import sys, selfright; selfright.read(*selfright.find_logs(['.'])); print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


def test_logs_are_found_by_content_and_once(tmp_path):
    (tmp_path / "day").mkdir()
    for name, content in {"day/b.dat": BENCH_LOG, "a.BIN": BENCH_LOG, "notes.BIN": b"windy"}.items():
        (tmp_path / name).write_bytes(content)
    assert selfright.find_logs([tmp_path, str(tmp_path / "a.BIN")]) == [tmp_path / "a.BIN", tmp_path / "day/b.dat"]


def test_learn_passes_over_a_bad_file_among_good_ones(tmp_path):
    good, bad, done = tmp_path / "good.tlog", tmp_path / "bad.tlog", []
    flown().write_tlog(good)
    bad.touch()
    model = selfright.learn([bad, good], progress=done.append)
    assert (model.flights, done) == (1, [str(bad), str(good)])
    assert [warning.startswith(f"{bad}: the file is empty") for warning in model.warnings] == [True]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: selfright.learn([]), "no logs were given"),
        (lambda: selfright.learn("empty"), "empty: no flight logs"),
        (lambda: selfright.learn("bench.BIN"), "nothing to learn from"),
        (lambda: selfright.learn("missing.BIN"), "missing.BIN: cannot be read"),
        (lambda: selfright.check("missing.BIN"), "missing.BIN: cannot be read"),
        (lambda: selfright.check("bench.BIN", "missing.model"), "missing.model: no such model"),
        (lambda: selfright.load("bench.BIN"), "bench.BIN: not a selfright model"),
    ],
)
def test_wrong_input_is_one_line(tmp_path, monkeypatch, call, cause):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("bench.BIN").write_bytes(BENCH_LOG)
    with pytest.raises(selfright.InputError, match=rf"^[^\n]*{cause}[^\n]*$"):
        call()


@pytest.mark.parametrize(
    ("given", "share"),
    [
        (0.001, 0.001),
        ("1e-3", 0.001),
        ("0.1%", 0.001),
        ("1/1000", 0.001),
        ("1/1e3", 0.001),
        ("1/day", 1 / 1440),
        ("2 / Week", 2 / 10_080),
        ("1/8h", 1 / 480),
        ("1/10 days", 1 / 14_400),
    ],
)
def test_rates_of_false_alarms_at_a_row_a_minute(given, share):
    assert Rate(given).per_row("export.csv", 60) == pytest.approx(share)


@pytest.mark.parametrize("given", ["0", "1", "-0.1", "nan", "inf", "0.1/", "1/0", "1/fortnight", "2/minute", "day"])
def test_what_is_no_rate_is_refused(given):
    with pytest.raises(selfright.InputError, match="--false-alarms"):
        Rate(given).per_row("export.csv", 60)


def test_a_rate_by_the_day_needs_times():
    with pytest.raises(selfright.InputError, match="has no times"):
        selfright.learn({"a": range(500), "b": range(500, 0, -1)}, false_alarms="1/day")


def test_since_and_until_keep_both_ends():
    (table,) = selfright.read({"time": [f"2030-01-0{day} 00:00" for day in range(1, 6)], "a": [1, 2, 3, 4, 6]})
    assert between(table, "2030-01-02T01:00+01:00", "2030-01-04").values.ravel().tolist() == [2, 3, 4]
