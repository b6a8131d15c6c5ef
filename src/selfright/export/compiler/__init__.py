"""Compiles a JAX step `(state, input) -> (state, output)` to C that works in one array of floats."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np

from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.fusion import fused, needed
from selfright.export.compiler.kernels import Builder, Kernel
from selfright.export.compiler.lowering import lower
from selfright.export.compiler.memory import lay_out
from selfright.export.compiler.printing import Printer, Tables, literal

__all__ = ["Compiled", "Tables", "compile_step", "flat", "literal"]

_PIECE_WORK = 20_000  # roughly instructions: the finest share into which a step can be cut
_PIECE_KERNELS = 40  # the C compiler's time grows faster than a function's length


class Piece(NamedTuple):
    """One call of a function `(float *m, int first, int last)`."""

    function: int
    first: int
    last: int
    work: int


@dataclass(frozen=True)
class Compiled:
    """Addresses count floats. The state's leaves lie from address 0 on, and the pool at the end."""

    functions: list[list[str]]  # the statements of each
    pieces: list[Piece]  # a step is all of them, in order
    input_at: int
    output_at: int
    pool_at: int
    pool: list[float]  # constants that must be in the array before the first step

    @property
    def size(self) -> int:
        return self.pool_at + len(self.pool)


def flat(tree: Any) -> np.ndarray:
    """As it lies in the array."""
    return np.concatenate([np.ravel(leaf).astype(np.float32) for leaf in jax.tree.leaves(tree)])


def compile_step(step: Callable[[Any, Any], tuple[Any, Any]], state: Any, given: Any, tables: Tables) -> Compiled:
    """`state` and `given` are examples, for their shapes and types."""
    builder = Builder()
    old = [builder.buffer(np.shape(leaf)) for leaf in jax.tree.leaves(state)]
    shapes = [np.shape(leaf) for leaf in jax.tree.leaves(given)]
    parts = np.split(builder.buffer(flat(given).shape), np.cumsum([np.prod(shape, dtype=int) for shape in shapes]))
    results = lower(builder, jax.make_jaxpr(step)(state, given), [*old, *map(np.reshape, parts, shapes)])
    new = [_in_one_buffer(builder, cells, own, len(old)) for cells, own in zip(results, old, strict=False)]
    output = min(c.buffers(builder.loop("{0}", np.concatenate([cells.ravel() for cells in results[len(old) :]]))))
    kept = {*new, output}
    layout = lay_out(fused(needed(builder.kernels, kept), kept), builder.sizes, new, output)

    printer, pieces = Printer(layout, tables), []
    functions: list[list[str]] = []
    works = {kernel: printer.work(kernel) for kernel in layout.kernels}
    for kernels in _groups(works):
        work, rows = sum(works[kernel] for kernel in kernels), (*kernels[0].shape, 1)[0]
        shares = min(-(-work // _PIECE_WORK), rows) if len(kernels) == 1 else 1
        bounds = np.linspace(0, rows, shares + 1).astype(int).tolist()
        pieces += [Piece(len(functions), first, last, work // shares) for first, last in pairwise(bounds)]
        functions.append([printer.statement(kernel, shares > 1) for kernel in kernels])
    input_at, output_at = layout.offsets[[len(old), output]].tolist()
    pool = c.value(np.array(list(printer.pool), np.int64)).tolist()
    return Compiled(functions, pieces, input_at, output_at, layout.size, pool)


def _in_one_buffer(builder: Builder, cells: Cells, own: Cells, input_buffer: int) -> int:
    """A new leaf, in a buffer of its own unless it is the old one."""
    assert cells.shape == own.shape, "a step must keep the shapes of its state"
    buffer = int(c.buffer_of(cells).flat[0])
    computed = buffer > input_buffer and np.array_equal(cells.ravel(), c.whole(buffer, (builder.sizes[buffer],)))
    return buffer if computed or np.array_equal(cells, own) else min(c.buffers(builder.loop("{0}", cells)))


def _groups(works: Mapping[Kernel, int]) -> Iterator[list[Kernel]]:
    group: list[Kernel] = []
    for kernel, work in works.items():
        if group and (len(group) == _PIECE_KERNELS or work + sum(works[each] for each in group) > _PIECE_WORK):
            yield group
            group = []
        group.append(kernel)
    yield group
