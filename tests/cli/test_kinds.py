"""Tables and connection logs through the commands, alone and mixed with flight logs."""

import io
import json
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import polars as pl
import pytest

from selfright import cli, load
from tests.formats.builders import Dataflash
from tests.live.scripted import receiver


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """For each demo: its model, its attacked recording and its report."""
    made = {}
    for machine in ("plant", "network"):
        folder = tmp_path_factory.mktemp(machine)
        with redirect_stderr(io.StringIO()) as steps:
            assert cli.run(["demo", machine, "-o", str(folder)]) == 0
        attacked, _, model, _, report = shlex.split(steps.getvalue().partition("as in: selfright check")[2])
        made[machine] = Path(model), Path(attacked), Path(report)
    return made


@pytest.fixture
def mixed(selfright, demos):
    """A folder with one input of each kind, and things that are none. The models lie beside it."""
    Path("mixed").mkdir()
    for machine, name in {"plant": "export.csv", "network": "conn.log"}.items():
        shutil.copy(demos[machine][0], machine)
        shutil.copy(demos[machine][1], f"mixed/{name}")
    Path("mixed/bench.bin").write_bytes(Dataflash().fly(1, 3).binary())
    Path("mixed/index.csv").write_text("file,minutes\nbench.bin,3\n")
    Path("mixed/photo.jpg").write_bytes(b"\xff\xd8\xff\0" * 99)


@pytest.mark.parametrize("machine", ["plant", "network"])
def test_the_demo_catches_its_attack_and_says_nothing_of_flying(selfright, demos, machine):
    model, attacked, report = demos[machine]
    page = report.read_text().partition("<main>")[2].partition("</main>")[0].lower()
    assert "verdict alarm" in page
    assert [len(line) > 20 for line in load(model).summary[:1]] == [True]
    assert not any(word in page for word in ("autopilot", "flying", "flight", "since boot"))
    with receiver() as (url, requests):
        ran = selfright("check", attacked, "--model", model, "--json", "--scores", "s.csv", "--webhook", url)
    alarms = [each for each in map(json.loads, ran.out.splitlines()) if each["severity"] == "alarm"]
    assert (ran.status, [request["body"]["raised"] for request in requests]) == (1, [each["raised"] for each in alarms])
    scores = pl.read_csv("s.csv", try_parse_dates=True, infer_schema_length=None)
    assert scores.columns == ["time", "score", "alarm", "culprit"]
    assert scores["time"].dtype == pl.Datetime
    assert 0 < scores["alarm"].mean() < 1


def test_muted_findings_are_shown_and_set_no_status(selfright, mixed):
    Path("m.toml").write_text('[[mute]]\nsource = "*export.csv"\nreason = "a test"\nuntil = 2999-01-01')
    with receiver() as (url, requests):
        ran = selfright("check", "mixed/export.csv", "--model", "plant", "--mute", "m.toml", "--webhook", url)
    assert (ran.status, requests) == (0, [])
    assert "(muted: a test)" in ran.out


def test_a_folder_gives_every_kind_or_the_kind_of_the_model(selfright, mixed):
    def checked(*options):
        ran = selfright("check", "mixed", "--scores", "mixed/scores.csv", *options)
        return [line.partition(":")[0] for line in ran.out.splitlines() if line.startswith("mixed/")], ran.err

    names, notes = checked()
    assert names == ["mixed/bench.bin", "mixed/conn.log", "mixed/export.csv"]
    assert "index.csv: passed over" in notes
    assert set(pl.read_csv("mixed/scores.csv", infer_schema=False)["source"]) == set(names[1:])
    names, notes = checked("--model", "network")
    assert names == ["mixed/conn.log"]
    assert "1 flight log passed over" in notes


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check mixed/bench.bin --model plant", "needs a model of a vehicle, but this one is of a plant"),
        ("check mixed/export.csv --model network", "needs a model of a plant, but this one is of a network"),
        ("watch mixed/conn.log --model plant", "needs a model of a network"),
        ("watch mixed/export.csv", "a table cannot be followed"),
        ("check /dev/null --model plant", "cannot be read from a pipe"),
        ("check mixed/bench.bin --scores m", "--scores applies to tables"),
        ("check mixed/conn.log --time ts", "--time does not apply to a connection log"),
        ("check mixed/conn.log --scores mixed/export.csv", "would overwrite"),
        ("check mixed/conn.log --model network --scores network", "would overwrite"),
        ("check mixed/photo.jpg", "not a flight log, a connection log or a table"),
        ("learn mixed/conn.log mixed/export.csv -o m", "learn one model for each machine"),
        ("learn mixed/conn.log -o mixed/export.csv", "would overwrite a log"),
        ("learn mixed/bench.bin --label x -o m", "--label does not apply to a flight log"),
        ("learn mixed/bench.bin --since 3 -o m", "do not apply to a flight log"),
        ("learn mixed/conn.log --ignore x -o m", "--ignore does not apply"),
        ("learn mixed/conn.log --interval 1 -o m", "--interval does not apply"),
        ("learn mixed/conn.log --method rnn -o m", "rnn"),
        ("learn mixed/export.csv --horizon 3 -o m", "--method rnn alone"),
        ("learn mixed/export.csv --false-alarms rarely -o m", "not a rate"),
        ("learn mixed/export.csv --since 2999-01-01 -o m", "no row lies between"),
        ("learn mixed/export.csv --since monday -o m", "is no time in it"),
    ],
)
def test_what_does_not_fit_is_refused_in_one_line(selfright, mixed, line, cause):
    ran = selfright(*line.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert cause in ran.err
    assert not Path("m").exists()


@pytest.mark.parametrize(("name", "unwanted"), [("bench.bin", "polars"), ("conn.log", "selfright.vehicle")])
def test_a_check_imports_only_its_own_kind(mixed, name, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "selfright", "check", f"mixed/{name}"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert "Verdict" in ran.stdout
    assert unwanted not in {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
