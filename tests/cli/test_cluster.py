"""`--cluster`, with a real scheduler and two workers on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from selfright import api
from selfright.cli import check, cluster, jobs
from tests.cli import scripted

ROOT = Path(__file__).parents[2]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """Starts one of Dask's programs, in a folder other than the command's."""
    folder, started = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        started.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start, folder
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def scheduler(dask):
    start, folder = dask
    process, file = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json"), folder / "scheduler.json"
    while not (file.exists() and file.read_text().rstrip().endswith("}")):
        assert process.poll() is None
        time.sleep(0.05)
    return process, json.loads(file.read_text())["address"]


@pytest.fixture(scope="module")
def workers(dask, scheduler):
    from distributed import Client

    started = [dask[0]("worker", scheduler[1], "--nthreads", "1", "--no-nanny") for _ in range(2)]
    with Client(scheduler[1], set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        client.run(jobs.release)  # all take their digest at one moment, in case the code is being edited
        jobs.release.cache_clear()
        jobs.release()
    return started


def outcome(selfright, report, *options):
    ran = selfright("check", "--report", report, *options)
    return ran.status, ran.out, ran.err.replace(report, ""), {p.name: p.read_bytes() for p in Path(report).iterdir()}


def refusal(ran):
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    return ran.err


def test_without_dask_the_line_gives_the_command(selfright, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[cluster]'" in refusal(selfright("check", "a.bin", "--cluster", "tcp://127.0.0.1:1"))


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nothing://127.0.0.1:{}", "tcp://127.0.0.1:port", ""])
def test_an_address_with_no_scheduler_gets_one_line(selfright, monkeypatch, address):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ran = selfright("check", "a.bin", "--report", "r", "--cluster", address.format(deaf.getsockname()[1]))
    assert "scheduler" in refusal(ran)
    assert not Path("r").exists()


# The tests below share one cluster, and the last two take it apart.


def test_real_logs_and_a_model_give_the_local_results(selfright, shared, scheduler, workers):
    Path("logs").mkdir()
    table = (shared / "data/batadal/test_dataset_labelled.csv").read_text().splitlines(keepends=True)
    Path("logs/a.csv").write_text("".join(table[:280]))
    Path("logs/b.csv").write_text("".join(table[:1] + table[280:400]))
    Path("logs/c.csv").write_text("")
    assert selfright("learn", "logs/a.csv", "-o", "m").status == 0
    shutil.copy(shared / "data/flight-logs/text/mechanical_fail.log", "flight.log")
    for name, options in {"plant": ["logs", "--model", "m"], "flight": ["flight.log", "--json"]}.items():
        local = outcome(selfright, f"{name}-1", *options)
        assert outcome(selfright, f"{name}-2", *options, "--cluster", scheduler[1]) == local
        assert "alarm" in local[1]


def test_workers_of_another_release_are_refused(selfright, scheduler, workers, monkeypatch):
    Path("a.bin").write_text("clean")
    monkeypatch.setattr(cluster, "release", lambda: "9.9")
    assert " and this is 9.9; install the same" in refusal(selfright("check", "a.bin", "--cluster", scheduler[1]))


def test_a_killed_worker_costs_nothing(selfright, scheduler, workers, monkeypatch):
    monkeypatch.setattr(api, "check", scripted.check)
    monkeypatch.setattr(check, "Job", scripted.Job)
    scripts = {"a": "crashed", "b": "clean", "c": "damaged", "d": "unchecked crashed", "e": "hostile", "f": "plant"}
    for name, script in scripts.items():
        Path(name).write_text(script)
    local = outcome(selfright, "pages-1", *scripts)
    Path("b").write_text("deadly clean")
    remote = outcome(selfright, "pages-2", *scripts, "--cluster", scheduler[1])
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
    assert remote[:3] == local[:3]
    assert remote[3] | {"b.html": b""} == local[3] | {"b.html": b""}  # which keeps the changed file's key


def test_a_cluster_that_goes_away_ends_the_run_with_one_line(selfright, scheduler, workers, monkeypatch):
    monkeypatch.setattr(check, "Job", scripted.Job)
    monkeypatch.setattr(cluster, "TURN_S", 0.1)
    monkeypatch.setattr(cluster, "DESERTED_S", 0.1)
    for name in "ab":
        Path(name).write_text("deadly")
    with closing(cluster.Cluster(scheduler[1])) as connected:
        assert "all the workers have gone" in refusal(selfright("check", "a", "b", "--cluster", scheduler[1]))
        monkeypatch.setattr(cluster, "CONNECT_S", 1.0)
        assert "scheduler" in refusal(selfright("check", "a", "--cluster", scheduler[1]))
        scheduler[0].kill()
        with pytest.raises(cluster.WorkersLost, match="the cluster failed"):
            connected.call(int)
