"""A stand-in for the detector, so that the command's handling of each outcome is tested apart from detection.

A scripted log holds the words below, one for each run. `python -m tests.cli.scripted` is the command with it.
"""

import os
import signal
import time
from dataclasses import replace

from selfright import InputError, api, cli
from selfright.cli import jobs
from tests.report import results

RUNS = {"clean": results.clean, "crashed": results.crashed, "unchecked": results.unchecked}
RUNS |= {"plant": lambda: results.plant(clock="boot"), "hostile": results.hostile}
RUNS |= {"partial": results.partial, "partial-crashed": lambda: results.partial(results.crashed)}


def check(log, model=None):
    words = log.read_text().split()
    if words == ["damaged"]:
        raise InputError(f"{log}: is no flight log; give another")
    if words == ["bug"]:
        raise EOFError("first line\nsecond line")
    if words == ["endless"]:
        time.sleep(600)
    if words[:1] == ["deadly"]:
        log.write_text(" ".join(words[1:] or words))  # with more words, it kills only once
        os.kill(os.getpid(), signal.SIGKILL)
    runs = [RUNS[word]() for word in words]
    source = str(log)
    return [replace(r, source=source, findings=tuple(replace(f, source=source) for f in r.findings)) for r in runs]


class Job(jobs.Job):
    """Brings the stand-in to a worker."""

    def elsewhere(self):
        api.check = check
        return super().elsewhere()


if __name__ == "__main__":
    api.check = check
    cli.main()
