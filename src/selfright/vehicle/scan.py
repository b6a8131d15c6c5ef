"""Runs the guard over many ticks at once."""

from functools import partial

import jax
import numpy as np

from selfright.core.compilation import QUICK_TO_COMPILE, enable_cache
from selfright.vehicle import guard
from selfright.vehicle.sample import Sample
from selfright.vehicle.twin import Twin

CHUNK_TICKS = 128  # one compiled shape serves logs of any length


@partial(jax.jit, compiler_options=QUICK_TO_COMPILE)
def _scan_chunk(twin: Twin, state: guard.State, samples: Sample) -> tuple[guard.State, guard.Evidence]:
    return jax.lax.scan(lambda state, sample: guard.step(twin, state, sample), state, samples)


def scan(twin: Twin, samples: Sample) -> guard.Evidence:
    """The evidence of every tick, from a fresh start."""
    enable_cache()
    count = len(samples.restart)
    twin, state, chunks = jax.device_put(twin), guard.start(), []
    for first in range(0, count, CHUNK_TICKS):
        ticks = np.minimum(np.arange(first, first + CHUNK_TICKS), count - 1)  # the last chunk is padded
        state, evidence = _scan_chunk(twin, state, Sample(*(part[ticks] for part in samples)))
        chunks.append(evidence)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)
