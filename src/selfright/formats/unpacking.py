"""A file's bytes, unpacked if it is an .xz or .gz."""

import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selfright.core.errors import InputError

LARGEST_BYTES = 2**31  # unpacked; hours of logging at the highest rates stay below it
CHUNK_BYTES = 2**20


@contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedIOBase]:
    """The file, unpacked as it is read."""
    try:
        with Path(path).open("rb") as file:
            magic = file.peek(6)
            if magic.startswith(b"\xfd7zXZ\0"):
                with lzma.open(file) as unpacked:
                    yield unpacked
            else:
                yield gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the name and its permissions") from error


def chunks(path: str | Path, chunk_bytes: int = CHUNK_BYTES) -> Iterator[bytes | None]:
    """The content piece by piece, then None if the packing is broken and the rest is lost."""
    size = 0
    with opened(path) as file:
        try:
            while chunk := file.read1(chunk_bytes):
                size += len(chunk)
                if size > LARGEST_BYTES:
                    limit = f"{LARGEST_BYTES / 2**30:g} GiB"
                    raise InputError(f"{path}: larger than the limit of {limit} unpacked; split it into shorter logs")
                yield chunk
        except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile):
            yield None
