"""The jobs of a sweep, done on this machine or by the workers of a Dask scheduler."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from selfright import InputError
from selfright.cli.cluster import Cluster
from selfright.cli.workers import WorkerDied, Workers, WorkersLost

Shared = TypeVar("Shared")
Answer = TypeVar("Answer")


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers | None]:
    """None with no address."""
    if address is None:
        yield None
        return
    with closing(Cluster(address)) as workers:
        yield workers


class Sweep(Generic[Shared]):
    """`make(*seeds)` gives what the jobs share, such as learned models. Each worker makes its own, once.

    So a job must depend on nothing but the seeds and its item. Then it may be done anywhere, and done again.
    """

    def __init__(self, workers: Workers | None, make: Callable[..., Shared], *seeds: Any) -> None:
        self.workers, self.shared = workers, make(*seeds)
        self._recipe = make, seeds

    def map(self, job: Callable[[Shared, Any], Answer], items: Iterable[Any]) -> list[Answer]:
        """`job(shared, item)` for each item, in their order."""
        if self.workers is None:
            return [job(self.shared, item) for item in items]
        sent = [partial(_perform, _release(), *self._recipe, job, item) for item in items]
        try:
            with ThreadPoolExecutor(self.workers.count) as pool:
                return list(pool.map(self.workers.call, sent))
        except WorkerDied as error:
            raise InputError("every worker that took one of the jobs died; give each more memory") from error


@cache
def _release() -> str:
    """The cluster compares only the package, and the benchmarks are no part of it."""
    sources = sorted(Path(__file__).parent.rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _made(make: Callable[..., Shared], seeds: tuple[Any, ...]) -> Shared:
    return make(*seeds)


def _perform(release: str, make: Callable[..., Any], seeds: tuple[Any, ...], job: Callable[..., Any], item: Any) -> Any:
    if release != _release():
        raise WorkersLost("a worker has other benchmarks than these; start it in a copy of this checkout")
    return job(_made(make, seeds), item)
