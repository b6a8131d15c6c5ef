"""Compiles the guard's loops over rows with Numba, once for all plants, and keeps them in the user's cache folder."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from selfright.core.cache import cache_folder

# Dividing by zero gives infinity, as in NumPy. The loops make no arrays, so they need no reference counts.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER_OPTIONS: dict[str, Any] = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
SOURCES = ("compiled", "echo_filing", "limits", "step", "twin", "wiring")  # all that the loops take code or values from


def inner(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls."""
    return numba.njit(**INNER_OPTIONS)(function)


def kept(function: Callable[..., Any]) -> Any:
    """A function that Python calls. Numba alone would notice changes to its own file, and to no other."""
    digest = hashlib.sha256(b"".join(Path(__file__).with_stem(name).read_bytes() for name in SOURCES)).hexdigest()
    config: Any = numba.config
    compiled, chosen = numba.njit(nogil=True, **OPTIONS)(function), config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / f"plant-{digest[:16]}")
    with suppress(RuntimeError):  # a read-only home only costs time
        compiled.enable_caching()
        # The public one first sets up the whole compiler, for 0.3 s. The loops need none of it to run.
        compiled._cache.load_overload = compiled._cache._load_overload
    config.CACHE_DIR = chosen
    return compiled
