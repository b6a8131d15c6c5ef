import json
import threading
from pathlib import Path

import pytest

from selfright import api
from tests.cli import scripted


@pytest.fixture
def logs(selfright, monkeypatch):
    """Writes one scripted log for each text, and returns their names."""
    monkeypatch.setattr(api, "check", scripted.check)

    def write(*scripts):
        names = [f"{number}.bin" for number in range(len(scripts))]
        for name, script in zip(names, scripts, strict=True):
            Path(name).write_text(script)
        return names

    return write


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize(
    ("scripts", "status"),
    [
        (["clean"], 0),
        (["unchecked clean"], 0),
        (["clean", "crashed", "clean"], 1),
        (["unchecked crashed"], 1),
        (["unchecked"], 2),
        ([""], 2),
        (["crashed", "unchecked unchecked"], 2),
        (["damaged", "crashed"], 2),
        (["bug"], 2),
    ],
)
def test_exit_status(selfright, logs, scripts, status, form):
    ran = selfright("check", *logs(*scripts), *form)
    assert ran.status == status
    assert ran.err.count("error: ") == (status == 2)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_nothing_checked_is_never_nothing_found(selfright, logs, form):
    ran = selfright("check", *logs("unchecked"), *form)
    assert ran.err == "error: 0.bin: nothing could be checked: the vehicle never left the ground\n"
    assert "found" not in ran.out


@pytest.mark.parametrize("script", ["partial", "clean partial", "partial-crashed"])
def test_lost_data_is_status_2_and_is_said_in_the_verdict(selfright, logs, script):
    ran = selfright("check", *logs(script))
    assert ran.status == 2
    assert any("Verdict" in line and "Only partly checked: 40 s are damaged." in line for line in ran.out.splitlines())
    ran = selfright("check", *logs(script), "--json")
    assert (ran.status, json.loads(ran.out.splitlines()[-1])["lost"]) == (2, True)


def test_lost_data_is_never_green_also_when_it_is_told_from_its_page(selfright, logs):
    names = logs("partial", "partial")
    for _ in range(2):
        ran = selfright("check", *names, "--report", "fleet")
        assert (ran.status, ran.out.splitlines()[-1]) == (2, "2 logs: 2 partly checked")
        for page in Path("fleet").glob("*.html"):
            assert 'class="badge partial"' in page.read_text()
            assert 'class="badge clear"' not in page.read_text()
    assert "unchanged" in ran.err


def test_a_loss_that_is_known_can_be_muted(selfright, logs):
    Path("mutes.toml").write_text('[[mute]]\nkind = "link"\nreason = "old card"\nuntil = 2999-01-01\n')
    assert selfright("check", *logs("partial"), "--mute", "mutes.toml").status == 0


def test_bad_files_get_a_line_each_and_do_not_stop_the_rest(selfright, logs):
    Path("empty").mkdir()
    ran = selfright("check", "empty", "missing.bin", *logs("damaged", "bug", "crashed", "clean"), "--report", "r.html")
    *errors, report = ran.err.splitlines()
    assert [line.split(": ")[1] for line in errors] == ["empty", "missing.bin", "0.bin", "1.bin"]
    assert "internal error (EOFError: first line)" in errors[-1]
    assert "GPS was dragged" in ran.out
    assert ran.out.endswith("6 logs: 1 with an alarm, 1 with no alarm, 4 not checked\n")
    assert report == "Report: r.html"
    assert "4 not checked" in Path("r.html").read_text()


def test_json_is_findings_and_nothing_else(selfright, logs):
    ran = selfright("check", *logs("clean", "unchecked crashed"), "--json", "--report", "pages")
    findings = [json.loads(line) for line in ran.out.splitlines()]
    assert [finding["culprit"] for finding in findings] == ["compass", "gps", "crash"]
    assert len({finding.pop("id") for finding in findings}) == 3
    assert findings[1] == {
        "source": "1.bin",
        "severity": "alarm",
        "kind": "sensor",
        "culprit": "gps",
        "instance": 0,
        "suspects": ["gps"],
        "start": 87.9,
        "raised": 93.4,
        "end": 150.0,
        "message": "GPS was dragged 62 m south from 87.9 s",
    }
    assert "1.bin, run 1 of 2: not checked: gps, gyro: the vehicle never left the ground" in ran.err
    assert {page.name for page in Path("pages").iterdir()} == {"index.html", "0.html", "1.html", "1-2.html"}


def test_logs_are_checked_side_by_side_and_told_once_in_order(selfright, logs, monkeypatch):
    names = logs(*["clean"] * 12)
    second_done = threading.Event()

    def first_finishes_late(log, model):
        assert log.name != "0.bin" or second_done.wait(10)
        second_done.set()
        return scripted.check(log)

    monkeypatch.setattr(api, "check", first_finishes_late)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    ran = selfright("check", *names, Path("3.bin").absolute())
    assert [line.split(":")[0] for line in ran.out.splitlines() if ".bin" in line] == names


@pytest.mark.parametrize("report", ["missing/r.html", "0.bin", "0.bin/pages", "link.html", "hard.html", "folder.html"])
def test_a_bad_report_path_is_refused_before_the_work(selfright, logs, report):
    (log,) = logs("crashed")
    Path("link.html").symlink_to(log)
    Path("hard.html").hardlink_to(log)
    Path("folder.html").mkdir()
    ran = selfright("check", log, "--report", report)
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert ran.err.startswith(f"error: {report}: ")
    assert Path(log).read_text() == "crashed"


def test_a_mistyped_log_leaves_the_old_report(selfright):
    Path("r.html").write_text("old")
    assert selfright("check", "missing.bin", "--report", "r.html").status == 2
    assert Path("r.html").read_text() == "old"


def test_a_file_name_stays_text(selfright, logs):
    name = "[bold]\x1b]0;title\x07\n.bin"
    Path(name).write_text("unchecked")
    ran = selfright("check", name)
    assert r"[bold]\x1b]0;title\x07\n.bin: " in ran.out
    assert r"[bold]\x1b]0;title\x07\n.bin: " in ran.err
