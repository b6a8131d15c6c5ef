"""Keeps JAX's compiled programs between runs: compiling takes seconds, loading a fraction of one."""

import os
from functools import cache

import jax
from platformdirs import user_cache_path

# For programs of many small operations, XLA's older CPU code generator is a third quicker, and its code as fast.
QUICK_TO_COMPILE = {"xla_cpu_use_fusion_emitters": False}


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
