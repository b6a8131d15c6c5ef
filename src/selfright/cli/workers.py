"""Worker processes that fail one at a time. In the standard library's pool, one death fails every job in hand."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Protocol, TypeVar

from selfright.cli.garbage import COLLECT_AFTER_OBJECTS
from selfright.core.errors import InputError

Answer = TypeVar("Answer")

# The workers fill the cores already.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "PJRT_NPROC"), "1")


class WorkerDied(Exception):
    """It cost one job. The text says how."""


class WorkersLost(InputError):
    """No further job can be done."""


class Workers(Protocol):
    count: int

    def call(self, job: Callable[[], Answer]) -> Answer:
        """Waits for the answer. As many threads as `count` may call at once."""

    def close(self) -> None: ...


class Processes:
    """Each starts when it is first needed, and ends when its input does, so none outlives a killed parent for long."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._all: set[subprocess.Popen[bytes]] = set()
        self._idle: SimpleQueue[subprocess.Popen[bytes] | None] = SimpleQueue()
        for _ in range(count):
            self._idle.put(None)

    def call(self, job: Callable[[], Answer]) -> Answer:
        process = self._idle.get()
        try:
            if process is None or process.poll() is not None:
                process = self._start()
            assert process.stdin and process.stdout
            try:
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                raise WorkerDied(_ending(self._reap(process))) from error
        finally:
            self._idle.put(process)

    def close(self) -> None:
        for process in list(self._all):
            with suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P: nothing is imported from the folder of logs
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self._all.add(process)
        return process

    def _reap(self, process: "subprocess.Popen[bytes]") -> int:
        self._all.discard(process)
        process.communicate()
        return process.returncode


def _ending(status: int) -> str:
    if status >= 0:
        return f"its worker ended with status {status}; please report it, with the input if you can"
    way_out = "the memory may have run out, so " * (-status == signal.SIGKILL) + "check it alone"
    return f"its worker died ({signal.strsignal(-status)}); {way_out}"


def _serve() -> None:
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    channel = os.dup(1)
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(EOFError, BrokenPipeError), os.fdopen(channel, "wb") as answers:
        while True:
            pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
