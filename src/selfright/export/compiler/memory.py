"""Gives each buffer its place in one array of floats.

The state lies first, leaf by leaf. A result overwrites an operand that nobody needs any more, and the place of a leaf
is lent out between the last reading of its old value and the writing of its new one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.kernels import Kernel

_FOR_GOOD = 1 << 30


@dataclass(eq=False)
class _Tenancy:
    """Buffers that follow each other in one place, from one kernel to another."""

    size: int
    first: int
    last: int
    offset: int | None = None


@dataclass(frozen=True)
class Layout:
    kernels: list[Kernel]  # with the copies that put the new state in its place
    offsets: Cells  # by buffer
    staged: set[int]  # the buffers that replace an operand row by row, so that a row must be finished first
    size: int


def lay_out(kernels: Sequence[Kernel], sizes: Sequence[int], new_state: Sequence[int], output: int) -> Layout:
    """The first buffers are the old state's leaves, and the next is the input."""
    leaves, kernels, sizes = len(new_state), list(kernels), list(sizes)
    last_read = {buffer: time for time, kernel in enumerate(kernels) for read in kernel.reads for buffer in read}
    last_read |= dict.fromkeys([*new_state, output], _FOR_GOOD)
    places = np.cumsum([0, *sizes[:leaves]]).tolist()
    homes = [_Tenancy(sizes[leaf], -1, last_read.get(leaf, -1), places[leaf]) for leaf in range(leaves)]
    tenancies = dict(enumerate([*homes, _Tenancy(sizes[leaves], -1, last_read.get(leaves, -1))]))
    staged = set()
    for time, kernel in enumerate(kernels):
        tenancy = _Tenancy(kernel.size, time, time)
        bound_for = [homes[leaf] for leaf in range(leaves) if new_state[leaf] == kernel.buffer]
        for buffer in sorted(set().union(*kernel.reads), key=lambda buffer: tenancies[buffer].offset is None):
            theirs = tenancies[buffer]
            # A result that stays may not settle in the home of another leaf.
            welcome = theirs.offset is None or last_read[kernel.buffer] < _FOR_GOOD or bound_for == [theirs]
            if theirs.last != time or theirs.size != kernel.size or not welcome:
                continue
            if _overwrites_safely(kernel, buffer, by_rows=False):
                tenancy = theirs
            elif turned := next((k for k in _both_ways(kernel) if _overwrites_safely(k, buffer, by_rows=True)), None):
                tenancy, kernels[time] = theirs, turned
                staged.add(kernel.buffer)
            if tenancy is theirs:
                break
        tenancy.last = last_read[kernel.buffer]
        tenancies[kernel.buffer] = tenancy

    for home, buffer in zip(homes, new_state, strict=True):
        tenancy = tenancies[buffer]
        if tenancy.offset is None and tenancy.first > home.last:
            tenancy.offset = home.offset
        elif tenancy is not home:
            tenancies[len(sizes)] = _Tenancy(home.size, len(kernels), _FOR_GOOD, home.offset)
            kernels.append(Kernel(len(sizes), (home.size,), "{0}", (c.whole(buffer, (home.size,)),)))
            sizes.append(home.size)

    size = _pack(list(dict.fromkeys(tenancies.values())))
    offsets = np.zeros(len(sizes), np.int64)
    offsets[list(tenancies)] = [tenancy.offset or 0 for tenancy in tenancies.values()]
    return Layout(kernels, offsets, staged, size)


def _both_ways(kernel: Kernel) -> list[Kernel]:
    """A product of matrices, row by row and column by column."""
    if kernel.along != "add" or len(kernel.shape) != 2:
        return []
    operands = tuple(cells.swapaxes(0, 1) for cells in kernel.operands)
    return [kernel, replace(kernel, shape=kernel.shape[::-1], operands=operands, by_columns=True)]


def _overwrites_safely(kernel: Kernel, buffer: int, by_rows: bool) -> bool:
    """Whether no element of the buffer is read once the result has replaced it, one by one or a row at a time."""
    turn = np.arange(kernel.size).reshape(kernel.shape) // (kernel.shape[1] if by_rows else 1)
    replaced_in = np.empty(kernel.size, int)
    replaced_in[c.position(kernel.result)] = turn
    for cells, read in zip(kernel.inputs, kernel.reads, strict=True):
        if buffer in read:
            cells = cells.reshape(*kernel.shape, -1)
            theirs = c.buffer_of(cells) == buffer
            if (theirs & (replaced_in[c.position(cells) * theirs] < np.expand_dims(turn, -1))).any():
                return False
    return True


def _pack(tenancies: list[_Tenancy]) -> int:
    """The largest first, by size or by size times life, each into the lowest gap that stays free."""
    fixed = [tenancy for tenancy in tenancies if tenancy.offset is not None]
    loose = [tenancy for tenancy in tenancies if tenancy.offset is None]

    def placed(order: Callable[[_Tenancy], int]) -> list[_Tenancy]:
        done = list(fixed)
        for tenancy in sorted(loose, key=order):
            offset = 0
            for start, size in sorted(
                (t.offset or 0, t.size) for t in done if t.first <= tenancy.last and tenancy.first <= t.last
            ):
                if start - offset >= tenancy.size:
                    break
                offset = max(offset, start + size)
            tenancy.offset = offset
            done.append(tenancy)
        return done

    def size(order: Callable[[_Tenancy], int]) -> int:
        return max((tenancy.offset or 0) + tenancy.size for tenancy in placed(order))

    return size(min((lambda t: -t.size, lambda t: t.size * (t.first - t.last - 1)), key=size))
