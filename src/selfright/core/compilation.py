"""Keeps JAX's programs between runs: tracing and compiling take seconds, loading a fraction of one.

That rests on parts of JAX that are private or experimental. Each is imported where it is used, and where one fails the
function runs under plain `jax.jit`, which only costs time.
"""

import hashlib
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import jax
import jaxlib
import numpy as np

from selfright.core.cache import cache_folder, keep, recall, source_digest

# For programs of many small operations, XLA's older CPU code generator is a third quicker, and its code as fast.
QUICK_TO_COMPILE = {"xla_cpu_use_fusion_emitters": False}
# One kernel can hold no call of the YNN library, and is not to wait for Eigen's threads.
_IN_ONE_KERNEL = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_multi_thread_eigen": False}


class _Cache:
    """JAX's own leaves half a file on a full disk, and then warns of it on every run without replacing it."""

    def get(self, key: str) -> bytes | None:
        return recall(f"{key}.xla")

    def put(self, key: str, value: bytes) -> None:
        keep(f"{key}.xla", value)


@cache
def enable_cache() -> None:
    """Use the user's cache folder, unless the program around us has chosen one already."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
        with suppress(ImportError):
            import_module("jax._src.compilation_cache")._cache = _Cache()  # type: ignore[attr-defined]


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Has XLA compile it as one function, as it does small loops: launching each operation is up to 7 times slower."""
    try:
        from jax.experimental.xla_metadata import set_xla_metadata
    except ImportError:
        return function

    @wraps(function)
    def kernel(*arguments: Any) -> Any:
        return set_xla_metadata(jax.jit(function)(*arguments), xla_cpu_small_call="true", inlineable="false")

    return kernel


class Program:
    """A jitted function of fixed shapes, whose machine code is kept: JAX's own cache only starts after tracing.

    `result` is any tree with the structure of what the function returns. The function may depend on nothing but its
    arguments and the source of its own layer (all of `vehicle`, say), of `core` and of the packages `also`: it is
    filed under those.

    As `one_kernel` it takes longer to compile, but runs in the caller's thread: it never waits for another to wake.
    """

    def __init__(
        self, function: Callable[..., Any], result: Any, also: Sequence[ModuleType] = (), one_kernel: bool = False
    ) -> None:
        self._function, self._also, self._one_kernel = function, also, one_kernel
        self._result: Any = jax.tree.structure(result)
        self._compiled: Callable[..., Any] | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        with self._lock:
            if self._compiled is None:
                self._compiled = self._runnable(leaves, structure)
        return jax.tree.unflatten(self._result, self._compiled(*leaves))

    def _runnable(self, leaves: list[Any], structure: Any) -> Callable[..., Any]:
        def flat(*leaves: Any) -> list[Any]:
            return jax.tree.leaves(self._function(*jax.tree.unflatten(structure, leaves)))

        shapes = [jax.ShapeDtypeStruct(kind.shape, kind.dtype) for kind in map(jax.typeof, leaves)]
        try:
            name = f"{self._function.__name__}-{self._digest(shapes, structure)}.program"
            return self._load(name, shapes) or self._compile(name, flat, shapes)
        except Exception:  # an error of the function's own is raised again when it is traced
            return jax.jit(flat)

    def _load(self, name: str, shapes: list[jax.ShapeDtypeStruct]) -> Callable[..., Any] | None:
        if kept := recall(name):
            with suppress(Exception):
                from jax.experimental.serialize_executable import deserialize_and_load

                trees = jax.tree.structure((tuple(shapes), {})), jax.tree.structure([0] * self._result.num_leaves)
                return deserialize_and_load(kept, *trees, backend="cpu", execution_devices=jax.devices("cpu")[:1])
        return None

    def _compile(self, name: str, flat: Callable[..., Any], shapes: list[jax.ShapeDtypeStruct]) -> jax.stages.Compiled:
        function, options = (as_one_kernel(flat), _IN_ONE_KERNEL) if self._one_kernel else (flat, {})
        # What comes out of JAX's own cache is saved without its code, so take a name that cannot be in there.
        function.__name__ = f"{self._function.__name__}_{secrets.token_hex(8)}"
        with jax.default_device(jax.devices("cpu")[0]):
            compiled = jax.jit(function, compiler_options=QUICK_TO_COMPILE | options).lower(*shapes).compile()
        with suppress(Exception):
            from jax.experimental.serialize_executable import serialize

            keep(name, serialize(compiled)[0])
        return compiled

    def _digest(self, shapes: list[jax.ShapeDtypeStruct], structure: Any) -> str:
        """Of all that the code depends on. Machines with different processors may share a home."""
        from jaxlib.xla_client import get_topology_for_devices

        processor = get_topology_for_devices(jax.devices("cpu")).fingerprint()
        libraries = (jax.__version__, jaxlib.__version__, np.__version__, jax.config.values["jax_enable_x64"])
        digest = hashlib.sha256(f"{libraries} {processor} {shapes} {structure} {self._one_kernel}".encode())
        modules = (self._function.__module__, __name__, *(package.__name__ for package in self._also))
        for layer in sorted({".".join(module.split(".")[:2]) for module in modules}):
            digest.update(source_digest(layer))
        return digest.hexdigest()[:32]
