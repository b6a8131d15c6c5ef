"""Through real worker processes. tests/cli/test_cluster.py holds Dask's to the same interface."""

import os
from contextlib import closing

import pytest

from benchmarks import sweep
from benchmarks.sweep import Sweep, workers_at
from selfright import InputError
from selfright.cli.workers import Processes, WorkersLost


@pytest.fixture(scope="module")
def workers():
    with closing(Processes(2)) as processes:
        yield processes


def test_workers_give_the_local_answers_in_order(workers):
    here, there = (Sweep(each, int, "11", 2).map(pow, range(20)) for each in (None, workers))
    assert here == there == [3**power for power in range(20)]


def test_a_worker_makes_what_is_shared_once(workers):
    assert len(set(Sweep(workers, os.urandom, 8).map(bytes.__mul__, [1] * 10))) <= workers.count


def test_a_job_that_kills_its_worker_ends_the_sweep_with_one_line(workers):
    with pytest.raises(InputError, match="died"):
        Sweep(workers, os.getpid).map(os.kill, [9])


def test_a_worker_with_other_benchmarks_refuses():
    with pytest.raises(WorkersLost, match="other benchmarks"):
        sweep._perform("another digest", int, (), pow, 1)


def test_an_empty_address_is_not_taken_for_none():
    with pytest.raises(InputError, match="no address"), workers_at(""):
        pass
