"""Runs the guard over many ticks at once."""

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.vehicle import guard
from selfright.vehicle.sample import Sample
from selfright.vehicle.twin import Twin

CHUNK_TICKS = 128  # one compiled shape serves logs of any length


def _scan_chunk(twin: Twin, state: guard.State, samples: Sample) -> tuple[guard.State, guard.Evidence]:
    return jax.lax.scan(lambda state, sample: guard.step(twin, state, sample), state, samples)


_program = Program(_scan_chunk, guard.RESULT)


def scan(twin: Twin, samples: Sample) -> guard.Evidence:
    """The evidence of every tick, from a fresh start."""
    count = len(samples.restart)
    twin, state, chunks = jax.device_put(twin), guard.start(), []
    for first in range(0, count, CHUNK_TICKS):
        ticks = np.minimum(np.arange(first, first + CHUNK_TICKS), count - 1)  # the last chunk is padded
        state, evidence = _program(twin, state, Sample(*(part[ticks] for part in samples)))
        chunks.append(evidence)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)
