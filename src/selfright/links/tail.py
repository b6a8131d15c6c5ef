"""Follows a growing file of lines, across rotation, truncation and half-written lines."""

import os
from pathlib import Path
from typing import BinaryIO

from selfright.core.errors import InputError
from selfright.core.inputs.connections import LONGEST_LINE_BYTES, line_too_long

READ_BYTES = 2**22  # at a time, so that a backlog does not block its reader
MARK_BYTES = 256  # the last ones read, which must still be in their place


class Tail:
    """Reads from the start of the file. `generation` rises when what `read` returns comes from a new file."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.generation = 0
        self._partial = self._mark = b""
        self._replaced = False
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{path}: not a plain file; give the log that is being written")
        try:
            self._file: BinaryIO = self.path.open("rb", buffering=0)
        except OSError as error:
            raise InputError(
                f"{path}: cannot be read ({error.strerror}); check the name and its permissions"
            ) from error

    @property
    def present(self) -> bool:
        return self.path.is_file()

    @property
    def unread_bytes(self) -> int:
        """In the file that is being read."""
        return max(os.fstat(self._file.fileno()).st_size - self._file.tell(), 0)

    def close(self) -> None:
        self._file.close()

    def read(self) -> bytes:
        """The whole lines that are new, if any."""
        if self._replaced or self._rewritten():
            self._file.seek(0)
            self._partial = self._mark = b""
            self._replaced = False
            self.generation += 1
        successor = self._successor()  # looked for first: once it has content, the old file is complete
        while piece := self._file.read(READ_BYTES):
            self._mark = (self._mark + piece[-MARK_BYTES:])[-MARK_BYTES:]
            whole, newline, self._partial = (self._partial + piece).rpartition(b"\n")
            if len(self._partial) > LONGEST_LINE_BYTES:
                raise line_too_long(self.path)
            if newline:
                return whole + newline
        if not successor:
            return b""
        try:
            new = self.path.open("rb", buffering=0)
        except OSError:
            return b""  # rotated again, or not yet given its permissions
        self._file.close()
        self._file, self._replaced = new, True
        return self._partial + b"\n" if self._partial else self.read()

    def _rewritten(self) -> bool:
        """The size alone would miss a file that was emptied and has grown back between two reads."""
        self._file.seek(-len(self._mark), os.SEEK_CUR)
        return self._file.read(len(self._mark)) != self._mark

    def _successor(self) -> bool:
        try:
            named = self.path.stat()
        except OSError:
            return False
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(self._file.fileno()))
