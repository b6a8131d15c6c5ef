"""Results kept on disk under a digest of the source that made them, so that a run resumes where it stopped."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

import selfright
from selfright.core.files import write_atomically

PACKAGE = Path(selfright.__file__).parent


def digest(folders: Sequence[Path]) -> str:
    files = (file for folder in folders for file in sorted(folder.rglob("*")) if file.suffix in (".py", ".toml"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


class Results:
    """Keys and results are whatever JSON can hold. `settings` are what all of a run's results depend on."""

    def __init__(self, benchmark: str, *settings: object) -> None:
        name = "-".join(map(str, (digest([PACKAGE, Path(__file__).parent]), *settings)))
        self._folder = platformdirs.user_cache_path("selfright-results") / benchmark / name
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: Any) -> Any:
        """None if there is no result yet."""
        path = self._path(key)
        return json.loads(path.read_text()) if path.exists() else None

    def keep(self, key: Any, result: Any) -> None:
        write_atomically(self._path(key), json.dumps(result).encode())

    def _path(self, key: Any) -> Path:
        return self._folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]}.json"
