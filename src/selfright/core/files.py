"""Writing a file so that a crash leaves the old one or the new one, never half of each."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from selfright.core.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def append_whole(file: io.FileIO, data: bytes) -> None:
    """Adds all of it, or nothing and raises OSError: half a line would spoil the next one too."""
    size = file.seek(0, os.SEEK_END)
    if file.write(data) != len(data):
        file.truncate(size)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def write_atomically(path: str | Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the old one's place when the block ends without an error."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must be written to, not replaced
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()  # keep a symbolic link, and replace what it points to
        draft = target.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)  # a private file stays private
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another place") from error
