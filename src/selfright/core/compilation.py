"""Keeps JAX's programs between runs: tracing and compiling take seconds, loading a fraction of one."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from platformdirs import user_cache_path

from selfright.core.errors import InputError
from selfright.core.files import write_atomically

# For programs of many small operations, XLA's older CPU code generator is a third quicker, and its code as fast.
QUICK_TO_COMPILE = {"xla_cpu_use_fusion_emitters": False}
# One kernel can hold no call of the YNN library, and is not to wait for Eigen's threads.
_IN_ONE_KERNEL = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_multi_thread_eigen": False}


@cache
def enable_cache() -> None:
    """Use the user's cache folder, unless the program around us has chosen one already."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = user_cache_path("selfright")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home only costs time
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


class Program:
    """A jitted function of fixed shapes, whose trace is kept too: JAX's own cache only starts after tracing.

    `result` is any tree with the structure of what the function returns. The function may depend on nothing but its
    arguments and the source in its own package, in `core` and in the packages `also`: it is filed under those.

    As `one_kernel` it takes longer to compile, but runs in the caller's thread: it never waits for another to wake.
    """

    def __init__(
        self, function: Callable[..., Any], result: Any, also: Sequence[ModuleType] = (), one_kernel: bool = False
    ) -> None:
        self._function, self._result, self._also = function, jax.tree.structure(result), also
        self._one_kernel = one_kernel
        self._compiled: Callable[..., Any] | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        with self._lock:
            if self._compiled is None:
                self._compiled = self._compile(leaves, structure)
        return jax.tree.unflatten(self._result, self._compiled(*leaves))

    def _compile(self, leaves: list[Any], structure: Any) -> Callable[..., Any]:
        enable_cache()
        shapes = [jax.ShapeDtypeStruct(kind.shape, kind.dtype) for kind in map(jax.typeof, leaves)]
        homes = (self._function.__code__.co_filename, __file__, *(str(package.__file__) for package in self._also))
        digest = hashlib.sha256(f"{jax.__version__} {jax.default_backend()} {shapes}".encode())
        for source in sorted({source for home in homes for source in Path(home).parent.rglob("*.py")}):
            digest.update(source.read_bytes())
        path = user_cache_path("selfright") / f"{self._function.__name__}-{digest.hexdigest()[:32]}.trace"
        if path.is_file():
            traced = jax.export.deserialize(bytearray(path.read_bytes()))
        else:
            flat = jax.jit(lambda *leaves: jax.tree.leaves(self._function(*jax.tree.unflatten(structure, leaves))))
            traced = jax.export.export(flat)(*shapes)
            with suppress(InputError):  # a read-only home only costs time
                write_atomically(path, bytes(traced.serialize()))
        if not self._one_kernel:
            return jax.jit(traced.call, compiler_options=QUICK_TO_COMPILE).lower(*shapes).compile()

        def kernel(*leaves: Any) -> Any:
            return set_xla_metadata(jax.jit(traced.call)(*leaves), xla_cpu_small_call="true", inlineable="false")

        return jax.jit(kernel, compiler_options=QUICK_TO_COMPILE | _IN_ONE_KERNEL).lower(*shapes).compile()
