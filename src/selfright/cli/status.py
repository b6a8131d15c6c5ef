"""Exit statuses, and the one line that stands in for a traceback."""

from enum import IntEnum
from pathlib import Path

from selfright.core.errors import InputError


class Status(IntEnum):
    """Of several, the highest wins."""

    OK = 0
    ALARM = 1
    FAILED = 2  # wrong usage, or an input of which all or a part could not be checked
    INTERRUPTED = 130  # 128 + SIGINT, as shells report it
    PIPE_CLOSED = 141  # 128 + SIGPIPE


def explain(error: Exception, source: Path | None = None) -> str:
    if isinstance(error, InputError):
        return str(error)
    where = f"{source}: " if source else ""
    if isinstance(error, OSError):
        return f"{where}{error}"
    if isinstance(error, MemoryError):
        return f"{where}not enough memory; free some, or split the input into shorter ones"
    detail = "".join(str(error).strip().splitlines()[:1])
    return f"{where}internal error ({type(error).__name__}: {detail}); please report it, with the input if you can"
