"""Compiles the guard's loops over rows with Numba, once for all plants, and keeps them in the user's cache folder.

Numba's own cache fails on a damaged file or a full disk, and notices changes to the function's file alone. So it is
given a temporary folder, and what it writes there is kept by `core.cache`, under the source of all of `plant`.
"""

import hashlib
import io
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numba

from selfright.core.cache import keep, recall, source_digest

# Dividing by zero gives infinity, as in NumPy. The loops make no arrays, so they need no reference counts, with which
# a check takes seven times as long.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER_OPTIONS: dict[str, Any] = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_CONFIGURING = threading.Lock()  # Numba's cache folder is one setting for the whole process


def inner(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls."""
    return numba.njit(**INNER_OPTIONS)(function)


class KeptLoop:
    """A function that Python calls, always with arguments of the same types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.compiled: Any = None  # Numba's dispatcher, from the first call on

    def __call__(self, *arguments: Any) -> Any:
        if self.compiled is None:
            with _CONFIGURING:
                self.compiled = self.compiled or self._runnable(tuple(map(numba.typeof, arguments)))
        return self.compiled(*arguments)

    def _runnable(self, types: tuple[Any, ...]) -> Any:
        try:
            with TemporaryDirectory() as folder:
                return self._load_or_compile(types, Path(folder))
        except (OSError, RuntimeError):  # Numba raises the second if it can write to no folder
            return numba.njit(types, nogil=True, **OPTIONS)(self._function)

    def _load_or_compile(self, types: tuple[Any, ...], folder: Path) -> Any:
        facts = f"{numba.__version__} {sys.version} {__file__}"
        digest = hashlib.sha256(source_digest("selfright.plant") + facts.encode(errors="replace")).hexdigest()[:32]
        name = f"{self._function.__name__}-{digest}.numba"
        if kept := recall(name):
            ZipFile(io.BytesIO(kept)).extractall(folder)
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            compiled = numba.njit(types, nogil=True, cache=True, **OPTIONS)(self._function)
        finally:
            config.CACHE_DIR = usual
        if compiled.stats.cache_misses:
            with ZipFile(packed := io.BytesIO(), "w") as archive:
                for path in folder.rglob("*"):
                    archive.write(path, path.relative_to(folder))
            keep(name, packed.getvalue())
        return compiled
