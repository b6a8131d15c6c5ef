import threading
from functools import partial

import pytest

from selfright.core.parallel import pipelined, prefetch


def test_only_so_many_items_are_made_ahead():
    made = []
    given = [(item, len(made)) for item in prefetch((made.append(number) or number for number in range(5)), 2)]
    assert given == [(0, 3), (1, 4), (2, 5), (3, 5), (4, 5)]


def test_jobs_are_done_in_turn_by_one_other_thread_until_one_fails():
    threads, results = set(), []

    def job(number):
        threads.add(threading.get_ident())
        return 6 // (3 - number)

    with pytest.raises(ZeroDivisionError):
        results.extend(pipelined(partial(job, number) for number in range(100)))
    assert results == [2, 3, 6]
    assert len(threads - {threading.get_ident()}) == len(threads) == 1
