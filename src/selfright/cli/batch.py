"""Gets many logs checked: recalls those that are unchanged, and shares out the rest to threads or to workers."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfright.cli.jobs import Checked, Job
from selfright.cli.workers import Processes, WorkerDied, Workers
from selfright.core.errors import InputError
from selfright.core.parallel import cores, prefetch, threads

if TYPE_CHECKING:
    from selfright.report.folder import Folder

# A process takes as long to start as several short logs take to check.
MIN_FOR_PROCESSES = 16  # logs
LOGS_A_PROCESS = 4  # at least
AHEAD = 4  # logs for each worker, so that a long one does not leave the others idle

Outcome = Callable[[], Checked]  # waits for the check, and raises what it raised


class Batch:
    def __init__(self, logs: Sequence[Path], job: Callable[[Path], Job], model: Any, folder: "Folder | None") -> None:
        self._logs, self._job, self._model, self._folder = logs, job, model, folder
        self._to_check = {log: None for log in logs if self._recalled(log) is None}
        self.unchanged = len(logs) - len(self._to_check)

    def outcomes(self, workers: Workers | None = None) -> Generator[tuple[Path, Outcome], None, None]:
        """Each log's, in order. Only a few run ahead, so memory does not grow with the number of logs."""
        with ExitStack() as stack:
            if workers is None and len(self._to_check) >= MIN_FOR_PROCESSES:
                workers = stack.enter_context(closing(Processes(min(cores(), len(self._to_check) // LOGS_A_PROCESS))))
            at_once = workers.count if workers else threads()
            pool = ThreadPoolExecutor(at_once)
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            started = prefetch((pool.submit(self._check, log, workers) for log in self._to_check), AHEAD * at_once)
            for log in self._logs:
                yield log, partial(_awaited, next(started)) if log in self._to_check else partial(self._again, log)

    def _recalled(self, log: Path) -> Checked | None:
        """Not if other findings are muted than when its pages were drawn: they keep too little to be drawn again."""
        if self._folder is None or (key := (job := self._job(log)).key()) is None:
            return None
        runs = self._folder.recall(str(log), key)
        if runs is None or any(job.mutes.mark(each).muted != each.muted for run in runs for each in run.findings):
            return None
        return Checked(runs, recalled=True)

    def _again(self, log: Path) -> Checked:
        return self._recalled(log) or self._check(log, None)  # it may have changed since the run began

    def _check(self, log: Path, workers: Workers | None) -> Checked:
        job = self._job(log)
        key = job.key() if job.draws else None
        try:
            checked = workers.call(job.elsewhere) if workers and job.can_travel else job.here(self._model)
        except WorkerDied as death:
            raise InputError(f"{log}: {death}") from death
        if isinstance(checked, str):
            raise InputError(checked)
        return replace(checked, key=key)


def _awaited(future: Future[Checked]) -> Checked:
    """Waits in short turns: once Polars has hooked SIGINT, Ctrl-C no longer breaks an endless wait."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
