"""Where compiled programs are kept. A cache that is damaged, full, read-only or missing only costs time."""

import hashlib
import os
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from selfright.core.errors import InputError
from selfright.core.files import write_atomically

_DIGEST_BYTES = 32
_SUFFIXES = (".program", ".xla", ".numba")
UNUSED_S = 90 * 86_400  # a judgement: a program that has not been loaded for a season is of an earlier version


def cache_folder() -> Path:
    """The user's alone, since what is in it is run."""
    folder = user_cache_path("selfright")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def keep(name: str, content: bytes) -> None:
    """Also deletes the programs that have long been unused."""
    with suppress(InputError):
        write_atomically(cache_folder() / name, hashlib.sha256(content).digest() + content)
    for suffix in _SUFFIXES:
        for path in cache_folder().glob(f"*{suffix}"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - UNUSED_S:
                    path.unlink()


def recall(name: str) -> bytes | None:
    """What was kept, unless it is missing or damaged."""
    with suppress(OSError):
        kept = (cache_folder() / name).read_bytes()
        if hashlib.sha256(content := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
            with suppress(OSError):
                os.utime(cache_folder() / name)
            return content
    return None


def source_digest(package: str) -> bytes:
    """Of all the source under a package, with its subfolders, so that no edit there leaves a kept program in use."""
    spec = find_spec(package)
    assert spec and spec.submodule_search_locations, f"{package} is no package"
    sources = (path for folder in spec.submodule_search_locations for path in sorted(Path(folder).rglob("*.py")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
