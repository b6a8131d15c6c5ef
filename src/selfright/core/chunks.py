"""Runs a step function over a flight of any length with one compiled shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from selfright.core.compilation import enable_cache

_CHUNK_TICKS = 128


def in_chunks(run: Callable[[Any, Any, Any], tuple[Any, Any]], params: Any, state: Any, inputs: Any) -> Any:
    """`run(params, state, inputs)` scans one chunk. Gives the outputs of every tick; there must be at least one."""
    count, chunks = len(jax.tree.leaves(inputs)[0]), []
    params, inputs = jax.device_put(params), jax.tree.map(np.asarray, inputs)
    for first in range(0, count, _CHUNK_TICKS):
        rows = np.minimum(np.arange(first, first + _CHUNK_TICKS), count - 1)  # the last chunk is padded
        state, outputs = run(params, state, jax.tree.map(partial(np.take, indices=rows, axis=0), inputs))
        chunks.append(outputs)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)


@partial(jax.jit, static_argnums=0)
def _scan(step: Callable[..., Any], params: Any, state: Any, inputs: Any) -> Any:
    return jax.lax.scan(partial(step, params), state, inputs)


def replay(step: Callable[..., Any], params: Any, state: Any, inputs: Any) -> Any:
    """The outputs of `step(params, state, input)` on every tick."""
    enable_cache()
    return in_chunks(partial(_scan, step), params, state, inputs)
