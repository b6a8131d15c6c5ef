"""Runs the guard over many ticks at once."""

import jax

from selfright.core.chunks import in_chunks
from selfright.core.compilation import Program
from selfright.vehicle import guard
from selfright.vehicle.sampling.sample import Sample
from selfright.vehicle.twin import Twin


def _scan_chunk(twin: Twin, state: guard.State, samples: Sample) -> tuple[guard.State, guard.Evidence]:
    return jax.lax.scan(lambda state, sample: guard.step(twin, state, sample), state, samples)


_program = Program(_scan_chunk, guard.RESULT)


def scan(twin: Twin, samples: Sample) -> guard.Evidence:
    """The evidence of every tick, from a fresh start."""
    return in_chunks(_program, twin, guard.start(), samples)
