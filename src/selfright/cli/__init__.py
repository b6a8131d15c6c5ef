"""The `selfright` command: how it starts, and how it ends."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from selfright.cli.garbage import COLLECT_AFTER_OBJECTS
from selfright.cli.status import Status, explain


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file's name may not fit the terminal's encoding
    # Our matrices are small. OpenBLAS's threads gain nothing on them, and spin for seconds on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    sys.unraisablehook = _obey_lost_interrupt
    try:
        status = run(None)
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    if status in (Status.INTERRUPTED, Status.PIPE_CLOSED):
        os._exit(status)  # an orderly exit would wait for the checks that are still running
    gc.freeze()  # or Python would search every library for garbage on its way out
    sys.exit(status)


def run(arguments: Sequence[str] | None) -> int:
    """Run one command and return its exit status. None stands for the process's own arguments."""
    import typer

    try:
        from selfright.cli.commands import app

        return int(app(args=arguments, prog_name="selfright", standalone_mode=False) or Status.OK)
    except SystemExit:  # Typer's answer to a closed pipe, with the status that here means an alarm
        return Status.PIPE_CLOSED
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        problem = " ".join(error.format_message().split()).rstrip(".")
        line = f"{problem} (see `{context.command_path if context else 'selfright'} --help`)"
    except Exception as error:
        line = explain(error)

    from selfright.cli.screen import Screen

    Screen().error(line)
    return Status.FAILED


def _obey_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a callback of the garbage collector, and JAX installs one."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        from selfright.cli.screen import Screen

        Screen().err.show_cursor()
        os._exit(Status.INTERRUPTED)
    sys.__unraisablehook__(lost)
