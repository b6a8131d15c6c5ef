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
# Flight logs pack 2 to 10 times, and connection logs up to 50. A run of one byte packs over 1,000 times.
HIGHEST_RATIO = 200
ANY_RATIO_BYTES = 2**26  # so much does no harm, however well it packs
CHUNK_BYTES = 2**20


@contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedIOBase]:
    """The file, unpacked as it is read."""
    with _opened_with_packing(path) as (file, _):
        yield file


def chunks(path: str | Path, chunk_bytes: int = CHUNK_BYTES) -> Iterator[bytes | None]:
    """The content piece by piece, then None if the packing is broken and the rest is lost."""
    size = 0
    with _opened_with_packing(path) as (file, packed):
        try:
            while chunk := file.read1(chunk_bytes):
                size += len(chunk)
                require_size(path, size)
                if packed.seekable() and size > ANY_RATIO_BYTES + HIGHEST_RATIO * packed.tell():
                    cause = f"unpacks to more than the limit of {HIGHEST_RATIO} times its size"
                    raise InputError(f"{path}: {cause}; if it really is a log, unpack it first")
                yield chunk
        except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile):
            yield None


def require_size(path: str | Path, size_bytes: int) -> None:
    if size_bytes > LARGEST_BYTES:
        limit = f"{LARGEST_BYTES / 2**30:g} GiB"
        raise InputError(f"{path}: larger than the limit of {limit} unpacked; split it into shorter logs")


@contextmanager
def _opened_with_packing(path: str | Path) -> Iterator[tuple[io.BufferedIOBase, io.BufferedIOBase]]:
    try:
        with Path(path).open("rb") as file:
            magic = file.peek(6)
            if magic.startswith(b"\xfd7zXZ\0"):
                with lzma.open(file) as unpacked:
                    yield unpacked, file
            else:
                yield gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file, file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the name and its permissions") from error
