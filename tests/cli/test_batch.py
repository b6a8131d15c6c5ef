"""A fleet's logs: checked in worker processes, and not checked twice."""

import re
import shutil
from pathlib import Path

import pytest

from selfright import api
from selfright.cli import batch, check, jobs
from tests.cli import scripted

SCRIPTS = {"a/log.bin": "crashed", "b/log.bin": "unchecked clean", "c.bin": "plant", "d.bin": "hostile"}


@pytest.fixture
def fleet(selfright, monkeypatch):
    """Checks scripted logs into a folder. Gives the outcome, and the logs that this process really checked."""
    read = []
    monkeypatch.setattr(api, "check", lambda log, model, **_: read.append(str(log)) or scripted.check(log))
    monkeypatch.setattr(check, "Job", scripted.Job)
    for name, script in SCRIPTS.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(script)

    def run(*options, logs=SCRIPTS, report="fleet"):
        read.clear()
        return selfright("check", *logs, "--report", report, *options), sorted(read)

    return run


def files(folder="fleet"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_second_run_checks_nothing_and_tells_the_same(fleet, form):
    (first, read), pages = fleet(*form), files()
    second, read_again = fleet(*form)
    assert (read, read_again) == (list(SCRIPTS), [])
    assert (second.status, second.out) == (1, first.out)
    assert second.err == "4 of 4 logs are unchanged, and are told from their pages\n" + first.err
    assert files() == pages


def test_pages_share_one_plotly_which_comes_back_when_it_is_lost(fleet):
    fleet()
    (script,) = Path("fleet").glob("*.js")
    assert max(page.stat().st_size for page in Path("fleet").glob("*.html")) < script.stat().st_size / 10
    script.unlink()
    assert fleet()[1] == []
    assert script.exists()


def test_a_new_file_under_the_old_size_and_date_is_checked(fleet):
    fleet()
    Path("new").write_text("clean  ")
    shutil.copystat("a/log.bin", "new")
    Path("new").replace("a/log.bin")
    ran, read = fleet()
    assert read == ["a/log.bin"]
    assert "a/log.bin: quadcopter, ArduCopter V4.5.7, 127 s in the air\n  Verdict      No fault" in ran.out


@pytest.mark.parametrize("harm", [lambda text: text[:400], lambda text: text.replace('"suspects"', '"x"'), None])
def test_a_page_that_is_lost_or_damaged_is_made_again(fleet, harm):
    fleet()
    pages, page = files(), Path("fleet/log.html")
    page.write_text(harm(page.read_text())) if harm else page.unlink()
    assert fleet()[1] == ["a/log.bin"]
    assert files() == pages


def test_a_file_is_done_only_when_every_run_of_it_is(fleet):
    fleet()
    Path("fleet/log-3.html").unlink()
    assert fleet()[1] == ["b/log.bin"]


def test_another_model_option_or_release_checks_all_again(fleet, monkeypatch):
    monkeypatch.setattr(api, "load", lambda path: "model")
    monkeypatch.setattr(check, "kind_of_model", lambda model: "plant")
    monkeypatch.setattr(check, "kind_of", lambda log, of_a_pipe: "plant")
    Path("m").write_text("one")
    assert [len(fleet(*options)[1]) for options in ([], ["--model", "m"], ["--model", "m"])] == [4, 4, 0]
    Path("m").write_text("two")
    assert [len(fleet(*options)[1]) for options in (["--model", "m"], ["--time", "t"], ["--time", "t"])] == [4, 4, 0]
    monkeypatch.setattr(jobs, "release", lambda: "next")
    assert len(fleet("--time", "t")[1]) == 4


def test_mutes_are_applied_afresh_to_the_findings_and_the_pages(fleet):
    logs = list(SCRIPTS)[:2]
    fleet(logs=logs)
    mute = '[[mute]]\nsource = "a/*"\nreason = "known"\nuntil = {}-01-01'
    for year, status, to_redraw in [(2999, 0, ["a/log.bin"]), (2998, 0, []), (2001, 1, ["a/log.bin"])]:
        Path("mutes.toml").write_text(mute.format(year))
        ran, read = fleet("--mute", "mutes.toml", logs=logs)
        assert (ran.status, read) == (status, to_redraw)
        assert ("Muted: known" in Path("fleet/log.html").read_text()) == (status == 0)


def test_a_new_log_does_not_take_an_old_ones_page(fleet):
    fleet()
    Path("log.bin").write_text("clean")
    assert fleet(logs=["log.bin", *SCRIPTS])[1] == ["log.bin"]
    assert '<a href="log.html">a/log.bin' in Path("fleet/index.html").read_text()


def test_a_run_that_is_stopped_goes_on_where_it_was(fleet, monkeypatch):
    def stop_at_the_third(screen, runs):
        if runs[0].source == "c.bin":
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(check, "_tell", stop_at_the_third)
        fleet()
    assert not Path("fleet/index.html").exists()
    assert set(fleet()[1]) == {"c.bin", "d.bin"}
    fleet(report="whole")
    assert files() == files("whole")


def test_processes_give_what_threads_give_and_a_death_costs_one_log(fleet, monkeypatch):
    for name in ("damaged", "bug", "deadly"):
        Path(name).write_text(name)
    logs = ["damaged", *SCRIPTS, "bug", "missing"]
    threads, _ = fleet(logs=logs, report="threads")
    monkeypatch.setattr(batch, "MIN_FOR_PROCESSES", 4)
    monkeypatch.setattr(batch, "cores", lambda: 2)
    processes, read_here = fleet(logs=["deadly", *logs])
    cause = "its worker died (Killed); the memory may have run out, so check it alone"
    assert read_here == ["missing"]
    assert processes.err.splitlines()[:-1] == [f"error: deadly: {cause}", *threads.err.splitlines()[:-1]]
    assert processes.out.splitlines()[:-1] == threads.out.splitlines()[:-1]
    pages = files()
    assert re.search(f"<b>deadly</b><p>{re.escape(cause)}", pages["index.html"].decode())
    assert pages | {"index.html": b""} == files("threads") | {"index.html": b""}
