"""Where compiled programs are kept."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's alone, since what is in it is run. It may be missing or read-only, which only costs time."""
    folder = user_cache_path("selfright")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
