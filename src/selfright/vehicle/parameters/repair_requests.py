"""What every method of repairing parameters answers with, and how it has its slow work done."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from selfright.core.finding import Finding

Submit = Callable[[Callable[[], Any]], Future[Any]]


class RepairRequests(NamedTuple):
    findings: list[Finding]  # each alarm twice: when it is raised, and when it has ended
    writes: dict[str, float]  # in the vehicle's names and units, the most urgent first, until they are heard back
    news: list[str]  # for the operator
    poll: bool  # read all the judged names now


def at_once(job: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(job())
    return future
