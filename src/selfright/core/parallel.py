"""How much may run side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_THREADS = 4  # more would only wait for Python's lock, and each may hold a whole log in memory


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    return min(cores(), MAX_THREADS)


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """As `map`, in threads."""
    with ThreadPoolExecutor(threads()) as pool:
        yield from pool.map(function, items)


def prefetch(items: Iterable[Item], most: int) -> Iterator[Item]:
    """The same items, each made that many turns before it is given."""
    made: deque[Item] = deque()
    for item in items:
        made.append(item)
        if len(made) > most:
            yield made.popleft()
    while made:
        yield made.popleft()


def pipelined(jobs: Iterable[Callable[[], Item]]) -> Iterator[Item]:
    """Does the jobs in turn in another thread, while this one makes the next job and uses the last result."""
    with ThreadPoolExecutor(1) as pool:
        for future in prefetch(map(pool.submit, jobs), 1):
            yield future.result()
