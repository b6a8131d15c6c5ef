"""How the real process starts and ends."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

import selfright as package

ROOT = Path(__file__).parents[2]


@pytest.fixture
def start(tmp_path):
    """Starts `check` on scripted logs."""
    started = []

    def start_check(scripts, *options, environment=(), **streams):
        logs = [tmp_path / f"flüg{number}.bin" for number in range(len(scripts))]
        for log, script in zip(logs, scripts, strict=True):
            log.write_text(script)
        command = [sys.executable, "-m", "tests.cli.scripted", "check", *logs, *options]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        started.append(subprocess.Popen(command, cwd=ROOT, env=os.environ | dict(environment), text=True, **streams))
        return started[-1]

    yield start_check
    for process in started:
        process.kill()


@pytest.mark.parametrize("arguments", [["--help"], ["check", "--help"], ["sim", "canal-lock", "--help"], ["--version"]])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "selfright", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "jax", "jinja2", "pymavlink", "pydantic", "rich"}
    assert "selfright" in ran.stdout


def test_version(selfright):
    assert selfright("--version") == (0, f"selfright {version('selfright')}\n", "")


def test_every_public_name_can_be_imported():
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


@pytest.mark.parametrize(
    "line", ["chek", "check", "check a --jsn", "learn a", "sim", "sim boat", "sim copter --seed -1"]
)
def test_wrong_usage_gets_one_line(selfright, line):
    ran = selfright(*line.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert "--help" in ran.err


def test_no_command_gets_the_help(selfright):
    ran = selfright()
    assert ran.status == 2
    assert "check" in ran.err


def test_ctrl_c_ends_at_once_and_quietly(start):
    process = start(["clean", "endless"])
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[1] == ""
    assert process.returncode == 130


def test_a_closed_pipe_ends_the_work_quietly(start):
    process = start(["crashed", "endless"], "--json")
    process.stdout.close()
    assert process.wait(timeout=30) == 141
    assert all("not checked" in line for line in process.stderr)


def test_a_closed_pipe_does_not_cost_the_report(start, tmp_path):
    process = start(["clean", "crashed"], "--report", tmp_path / "r.html")
    process.stdout.close()
    assert process.wait(timeout=30) == 1
    assert "GPS was dragged" in (tmp_path / "r.html").read_text()


def test_a_terminal_gets_a_bar_and_results_survive_a_narrow_encoding(start):
    ours, theirs = pty.openpty()
    process = start(["clean", "crashed"], stderr=theirs, environment={"TERM": "xterm", "PYTHONIOENCODING": "ascii"})
    os.close(theirs)
    drawn = b""
    with os.fdopen(ours, "rb", 0) as terminal, suppress(OSError):  # Linux ends a terminal's output with EIO
        while chunk := terminal.read(4096):
            drawn += chunk
    assert b"Checking" in drawn and b"2/2" in drawn
    results = process.stdout.read()
    assert r"fl\xfcg1.bin" in results
    assert "\x1b" not in results
    assert process.wait() == 1
