"""The watcher on real sockets and serial lines."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from selfright.cli.sim.canal import sim_canal
from selfright.core.errors import InputError
from selfright.formats.tables import read_table
from selfright.links.modbus.tagmap import read_tag_map
from selfright.live.plant import session
from selfright.live.plant import watcher as plant
from selfright.live.plant.watcher import open_watcher
from selfright.sim.canal import simulate
from selfright.sim.canal.lock import TAGS
from tests.links.devices import Device, over_serial, over_tcp, tag_map_of

MAP = """addresses = "from-0"
interval = 0.02
[tags]
level = { table = "input", address = 0, type = "int16", scale = 0.1 }
pump = { table = "coil", address = 1 }
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def started(folder, *arguments):
    """A selfright process, and its line that says it is ready."""
    command = [sys.executable, "-m", "selfright", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if "ready" in line)
        finally:
            process.kill()


def served(folder, *options):
    return started(folder, "sim", "canal-lock", "--serve", "0", *options)


@pytest.mark.parametrize("transport", [over_tcp, over_serial])
def test_it_polls_and_records_and_never_writes(transport, tmp_path):
    device = Device({0: 25, 1: 1})
    with transport(device) as source:
        watcher = open_watcher(source, None, map_path=tag_map_of(tmp_path, MAP).path, act=False, record=tmp_path / "r")
        watcher.start()
        wait_for(lambda: watcher.status().counters["samples"] >= 5)
        assert watcher.close() == []
    assert watcher.status().values == {"level": 2.5, "pump": 1}
    assert {function for _, function, *_ in device.requests} == {1, 4}
    assert len(list((tmp_path / "r").glob("*.csv"))) == 1


def test_a_lost_link_is_reported_and_found_again(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "MIN_PATIENCE_S", 0.1)
    with over_tcp(Device({0: 25, 1: 1})) as source:
        watcher = open_watcher(source, None, map_path=tag_map_of(tmp_path, MAP).path)
        watcher.start()
    try:
        (raised,) = wait_for(watcher.poll)
        assert (raised.kind, raised.end, watcher.status().connected) == ("link", None, False)
        with over_tcp(Device({0: 30, 1: 0}), int(source.rpartition(":")[2])):
            (ended,) = wait_for(watcher.poll)
        assert ended.raised == raised.raised and watcher.status().values == {"level": 3, "pump": 0}
    finally:
        watcher.close()


def test_a_device_that_is_down_at_the_start_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(plant, "START_PAUSE_S", 0.01)
    with over_tcp(Device({})) as source:
        watcher = open_watcher(source, None, map_path=tag_map_of(tmp_path, MAP).path)
    watcher.start()
    try:
        (warning,) = watcher.poll()
        assert "waits for the device" in warning and not watcher.status().connected and watcher.poll() == []
        monkeypatch.setattr(session, "START_PATIENCE_S", 0)
        (raised,) = wait_for(watcher.poll)
        assert (raised.severity, raised.kind, raised.end) == ("alarm", "link", None)
        with over_tcp(Device({0: 30, 1: 0}), int(source.rpartition(":")[2])):
            (ended,) = wait_for(watcher.poll)
            status = watcher.status()
        assert ended.raised == raised.raised and (status.connected, status.values) == (True, {"level": 3, "pump": 0})
        assert status.calibrating and "of 600 samples; nothing is checked yet" in status.state
    finally:
        watcher.close()


def test_what_cannot_work_is_refused_at_the_start(tmp_path):
    path = tag_map_of(tmp_path, MAP).path
    with over_tcp(Device({1: 1})) as source:
        watcher = open_watcher(source, None, map_path=path)
        with pytest.raises(InputError, match=r"\(level\).*illegal data address"):
            watcher.start()
        watcher.close()
    with pytest.raises(InputError, match="cannot be opened"):
        open_watcher(f"modbus-rtu://{tmp_path}/none", None, map_path=path).start()
    for model, map_path, cause in [
        (None, None, "--map"),
        (None, path, "--act needs a model of this plant"),
        (SimpleNamespace(tags=("level", "flow")), path, "lacks flow"),
        (SimpleNamespace(tags=("level",), interval_s=None), path, "knows its interval"),
        (SimpleNamespace(tags=("level",), interval_s=1, method="rnn"), path, "without --method rnn"),
        (SimpleNamespace(tags=("level",), interval_s=1, method="default"), path, "none of the model's tags writable"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_watcher(source, model, map_path=map_path, act=True, record=tmp_path)


def test_an_independent_client_reads_the_simulator_where_its_map_says(tmp_path):
    if not shutil.which("mbpoll"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mbpoll")
    with served(tmp_path, "--attack", "L2:offset=-5,at=0") as (server, line):
        port = re.search(r"modbus://127\.0\.0\.1:(\d+)", line)[1]

        def mbpoll(*options):
            done = subprocess.run(["mbpoll", "-1", "-0", "-p", port, *options], capture_output=True, text=True)
            return done.returncode, {int(a): int(v) for a, v in re.findall(r"\[(\d+)\]:\s+(\d+)", done.stdout)}

        _, words = wait_for(lambda: (got := mbpoll("-t3", "-r0", "-c16", "127.0.0.1"))[1][15] and got)
        assert mbpoll("-t4", "-r0", "127.0.0.1", "400", "7")[0] == 0
        assert mbpoll("-t4", "-r0", "-c4", "127.0.0.1") == (0, {0: 400, 1: 7, 2: 0, 3: 0})
        assert mbpoll("-t3", "-r16", "127.0.0.1")[0] != 0
        server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0 and "passed in" in server.stdout.read()
    tags = read_tag_map(tmp_path / "canal-lock.toml").tags
    row = simulate(60, attacks=["L2:offset=-5,at=0"]).frame.drop("time").row(words[15] // 500 - 1, named=True)
    assert {tag: register.decode([words[register.address]]) for tag, register in tags.items()} == row
    assert row["L2"] < 0


def test_a_killed_watch_leaves_a_recording_that_can_be_learned_from(tmp_path):
    with served(tmp_path, "--speed", "10") as (_, line):
        source = re.search(r"modbus://\S+", line)[0]
        with started(tmp_path, "watch", source, "--map", "canal-lock.toml", "--record", "kept"):
            wait_for(lambda: any(len(path.read_text().splitlines()) > 20 for path in tmp_path.glob("kept/*.csv")))
    table = read_table(max(tmp_path.glob("kept/*.csv"), key=lambda path: path.stat().st_size))
    assert table.tags == TAGS and table.interval_s == pytest.approx(0.5, abs=0.01) and len(table) >= 20


def test_the_simulator_keeps_a_map_that_is_not_its_own(tmp_path):
    path = tmp_path / "tags.toml"
    for speed in (50, 100):
        sim_canal(serve="0", duration_s=1, speed=speed, map_path=path)
    assert read_tag_map(path).interval_s == 0.0025
    path.write_text(edited := path.read_text().replace("max = 12", "max = 11"))
    sim_canal(serve="0", duration_s=1, speed=100, map_path=path)
    assert path.read_text() == edited


@pytest.mark.parametrize(
    "options", [{"serve": "plc"}, {"serve": "70000"}, {"serve": "0", "speed": 0}, {"speed": 2}, {"duration_s": -1}]
)
def test_wrong_simulator_options_are_refused(options):
    with pytest.raises(InputError):
        sim_canal(**options)
