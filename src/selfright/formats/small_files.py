"""Files that people edit, which are read whole."""

from pathlib import Path

from selfright.core.errors import InputError
from selfright.formats import unpacking


def whole(path: str | Path, largest_bytes: int, what: str) -> bytes:
    """The content, unpacked. `what` is such as "a mission"."""
    content = bytearray()
    for chunk in unpacking.chunks(path):
        if chunk is None:
            raise InputError(f"{path}: the compressed file is damaged; copy it again")
        content += chunk
        if len(content) > largest_bytes:
            limit = f"{largest_bytes >> 20} MiB"
            raise InputError(f"{path}: larger than the limit of {limit} for {what}; check that it is the right file")
    return bytes(content)
