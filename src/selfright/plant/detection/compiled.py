"""Compiles the guard's loops over rows with Numba, once for all plants, and keeps them in the user's cache folder."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from selfright.core.cache import keep, recall, source_digest

# Dividing by zero gives infinity, as in NumPy. The loops make no arrays, so they need no reference counts.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER_OPTIONS: dict[str, Any] = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def inner(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls."""
    return numba.njit(**INNER_OPTIONS)(function)


class _Cache(NullCache):
    """Numba's own fails on a damaged file or a full disk, and notices changes to the function's file alone.

    It also sets up the whole compiler before it loads, for 0.3 s. The loops need none of that to run.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function.__name__
        self._source = source_digest("selfright.plant")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        code = recall(self._name(sig, target_context.codegen()))
        return code and CompileResult._rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses that hold in this process alone
            keep(self._name(sig, cres.codegen), dumps(cres._reduce()))

    def _name(self, signature: Any, codegen: Any) -> str:
        """Machines with different processors may share a home."""
        facts = f"{signature} {codegen.magic_tuple()} {numba.__version__} {sys.version}"
        return f"{self._function}-{hashlib.sha256(self._source + facts.encode()).hexdigest()[:32]}.numba"


def kept(function: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    compiled: Any = numba.njit(nogil=True, **OPTIONS)(function)
    compiled._cache = _Cache(function)
    return compiled
