import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from selfright import InputError
from selfright.cli import watch
from selfright.core.finding import loss
from selfright.live.watcher import Status
from selfright.sim.traffic import write_demo
from tests.live.scripted import ScriptedWatcher, receiver
from tests.report.results import finding

RAISED = finding(culprit="L2", instance=None, end=None, clock="calendar", start=60.0, raised=61.5, message="L2 lies")
ENDED = replace(RAISED, end=90.0)


@pytest.fixture
def watched(selfright, monkeypatch):
    """Runs `watch` until the batches are told, then stops it with a real signal."""

    def run(batches, *options, stop=signal.SIGTERM, **script):
        watcher = ScriptedWatcher(*batches, lambda: os.kill(os.getpid(), stop), **script)
        monkeypatch.setattr(watch, "open_watcher", lambda orders: watcher)
        ran = selfright("watch", "plc", *options)
        assert watcher.closed
        return ran

    return run


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_quiet_watch_says_ready_and_ends_with_0(watched, stop):
    ran = watched([], stop=stop, status=Status(counters={"polls": 1200}))
    assert ran == (0, "", "ready: watching plc\nstopped: 0 alarms, polls 1,200\n")


def test_a_finding_is_told_when_raised_and_when_it_ends(watched):
    ran = watched([[RAISED], [ENDED]])
    assert (ran.status, ran.err.splitlines()[-1]) == (1, "stopped: 1 alarm")
    assert ran.out.splitlines() == [
        "Alarm  L2, from 1970-01-01 00:01:00 on, raised at 00:01:01: L2 lies",
        "Ended  L2, from 1970-01-01 00:01:00 to 00:01:30, raised at 00:01:01: L2 lies",
    ]


def test_a_fault_that_outlasts_the_watch_is_not_told_as_ended(watched):
    ran = watched([[RAISED]], last=[ENDED])
    assert (ran.status, ran.err.splitlines()[-1]) == (1, "stopped: 1 alarm (1 still standing)")
    assert ran.out.splitlines()[1:] == [
        "Open   L2, from 1970-01-01 00:01:00 on, raised at 00:01:01, still standing when the watch ended: L2 lies"
    ]
    lines = watched([[RAISED]], "--json", last=[ENDED]).out.splitlines()
    assert [json.loads(line).get("still_standing") for line in lines] == [None, True]


def test_a_watch_that_ends_while_calibrating_says_so(watched):
    ran = watched([], status=Status(state="still calibrating, 40 of 600 polls", calibrating=True))
    assert (ran.status, ran.err.splitlines()[-1]) == (0, "stopped: 0 alarms; still calibrating, 40 of 600 polls")


def test_lost_data_is_status_2_unless_it_is_muted(watched):
    silent = loss("plc", "L2 has had no reading", 60, None, "calendar", part="L2")
    ran = watched([[silent]], last=[replace(silent, end=90.0)])
    assert (ran.status, "only partly checked" in ran.err, "still standing" in ran.out) == (2, True, True)
    Path("m.toml").write_text('[[mute]]\nculprit = "L2"\nreason = "known"\nuntil = 2999-01-01')
    assert watched([[silent]], "--mute", "m.toml").status == 0


def test_output_to_a_full_disk_stops_no_watch(tmp_path):
    _, attacked, _ = write_demo(tmp_path)
    with receiver() as (url, requests), Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "selfright", "watch", attacked, "--webhook", url]
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
        with subprocess.Popen(command, stdout=full, stderr=subprocess.PIPE, text=True, env=environment) as process:
            assert "No space" in next(line for line in process.stderr if "standard output" in line)
            process.terminate()
            rest = process.stderr.read()
    assert (process.returncode, len(requests), rest.startswith("stopped: 2 alarms"), rest.count("\n")) == (
        1,
        2,
        True,
        1,
    )


def test_a_muted_alarm_is_printed_and_recorded_but_sets_no_status(watched):
    Path("m.toml").write_text('[[mute]]\nculprit = "L2"\nreason = "known"\nuntil = 2999-01-01')
    ran = watched([[RAISED], [ENDED]], "--json", "--mute", "m.toml", "--record", "kept/today")
    told = [(each["raised"], each["end"], each["muted"]) for each in map(json.loads, ran.out.splitlines())]
    assert told == [("1970-01-01T00:01:01.500", end, "known") for end in (None, "1970-01-01T00:01:30")]
    assert (ran.status, Path("kept/today/findings.jsonl").read_text()) == (0, ran.out)


def test_a_source_that_never_answered_is_not_a_clean_one(watched):
    ran = watched([], status=Status(connected=False))
    assert (ran.status, "nothing could be checked" in ran.err) == (2, True)


def test_a_watcher_that_fails_is_closed_and_its_findings_are_told(watched):
    def fail():
        raise InputError("plc: the disk is full; free some")

    ran = watched([[RAISED], fail], last=[ENDED])
    assert (ran.status, len(ran.out.splitlines())) == (2, 2)
    assert ran.err.endswith("error: plc: the disk is full; free some\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("udp:127.0.0.1:http", "port"),
        ("opc.tcp://plc.invalid", "cannot be watched"),
        (".", "cannot be watched"),
        ("conn.log --act", "--act does not apply"),
        ("conn.log --map m.toml", "--map applies to Modbus"),
        ("conn.log --serve web", "no port"),
        ("conn.log --webhook web", "not an http"),
        ("conn.log --mute m.toml", "m.toml: cannot be read"),
        ("conn.log --record conn.log", "cannot be recorded in"),
        ("missing.log", "missing.log: "),
    ],
)
def test_wrong_usage_gets_one_line(selfright, line, cause):
    Path("conn.log").touch()
    ran = selfright("watch", *line.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert cause in ran.err


def test_a_real_watch_on_a_terminal_follows_a_log_and_its_record_is_learned(selfright, tmp_path):
    clean, attacked, _ = write_demo(tmp_path)
    assert selfright("learn", *clean, "-o", "m").status == 0
    Path("conn.log").touch()
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "selfright", "watch", "conn.log", "--model", "m", "--json", "--record", "kept"]
    environment = os.environ | {"TERM": "xterm"}
    with (
        os.fdopen(ours, "rb", 0) as terminal,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process,
    ):
        os.close(theirs)
        try:
            assert b"ready" in terminal.readline()
            Path("conn.log").write_bytes(attacked.read_bytes())
            drawn = b""
            while b"connections " not in drawn:
                drawn += terminal.read(4096)
            process.send_signal(signal.SIGINT)
            with suppress(OSError):  # Linux ends a terminal's output with EIO
                while terminal.read(4096):
                    pass
            findings = [json.loads(line) for line in process.communicate(timeout=60)[0].splitlines()]
        finally:
            process.kill()
    assert process.returncode == 1
    assert sum(each["end"] is None for each in findings) == sum(each["end"] is not None for each in findings) > 0
    relearned = selfright("learn", "kept", "--until", findings[0]["start"], "-o", "new")
    assert (relearned.status, "findings.jsonl" in relearned.err) == (0, False)
