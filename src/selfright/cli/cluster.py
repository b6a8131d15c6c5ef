"""Workers on other machines, through a Dask scheduler that is already running."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from selfright.cli.jobs import release
from selfright.cli.workers import Answer, WorkerDied, WorkersLost
from selfright.core.errors import InputError

CONNECT_S = 10.0  # for the scheduler to answer, and again for its first worker
DESERTED_S = 60.0  # with no worker left; Dask's nanny restarts one in a few seconds
TURN_S = 2.0


class Cluster:
    """A job whose worker dies is given to another by the scheduler."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError("--cluster needs Dask; in selfright's checkout, run: pip install '.[cluster]'") from error
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("--cluster has no address; give the scheduler's, as in tcp://10.0.0.5:8786")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each failure gets one line of ours
        warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)
        self._address, self._killed = address, distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
        except Exception as error:
            way_out = "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
            raise InputError(f"{address}: no Dask scheduler can be reached there; {way_out}") from error
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_S)
        except TimeoutError as error:
            self.close()
            raise InputError(f"{address}: the scheduler has no workers; start some with `dask worker`") from error
        self.count: int = max(sum(self._client.nthreads().values()), 1)

    def call(self, job: Callable[[], Answer]) -> Answer:
        sent = pickle.dumps(job)  # a worker opens it only once it knows that it runs the same code
        try:
            return self._awaited(self._client.submit(_perform, release(), sent, pure=False))
        except self._killed as error:
            cause = "every worker that took it died; the memory may have run out, so check it alone"
            raise WorkerDied(cause) from error
        except WorkersLost as error:
            raise WorkersLost(f"{self._address}: {error}") from error
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            way_out = "see that the scheduler runs, and that it and its workers have this selfright, then run again"
            raise WorkersLost(f"{self._address}: the cluster failed ({cause}); {way_out}") from error

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=TURN_S)

    def _awaited(self, future: Any) -> Any:
        staffed_s = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                return future.result(timeout=TURN_S)
            if self._client.nthreads():
                staffed_s = time.monotonic()
            elif time.monotonic() - staffed_s > DESERTED_S:
                raise WorkersLost("all the workers have gone; start some with `dask worker`, then run again")
        return future.result()


def _perform(wanted: str, job: bytes) -> Any:
    if release() != wanted:
        raise WorkersLost(f"a worker runs selfright {release()} and this is {wanted}; install the same, and restart it")
    return pickle.loads(job)()
