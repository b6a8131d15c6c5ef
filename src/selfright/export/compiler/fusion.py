"""Drops the loops whose results nobody reads, and moves those with one reader into it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from selfright.export.compiler import cells as c
from selfright.export.compiler.kernels import Kernel

_MAX_OPERANDS = 12  # more addresses than this do not stay in a Cortex-M's registers
_LARGE = 400  # elements: a buffer whose RAM is worth some flash, or this much more work
_RECOMPUTED_AT_MOST = 25_000


def needed(kernels: Sequence[Kernel], results: set[int]) -> list[Kernel]:
    wanted, kept = set(results), []
    for kernel in reversed(kernels):
        if kernel.buffer in wanted:
            kept.append(kernel)
            wanted.update(*kernel.reads)
    return kept[::-1]


def fused(kernels: Sequence[Kernel], results: set[int]) -> list[Kernel]:
    readers, elements_read = Counter[int](), Counter[int]()
    for kernel in kernels:
        for cells, read in zip(kernel.inputs, kernel.reads, strict=True):
            readers.update(read)
            elements_read.update(dict.fromkeys(read, cells.size))

    def worth_it(source: Kernel) -> bool:
        """Every reader gets a copy of the code, and every element is computed as often as it is read."""
        once, alone = elements_read[source.buffer] <= source.size, readers[source.buffer] == 1
        if source.size < _LARGE:
            return once and alone
        return once or (alone and elements_read[source.buffer] <= _RECOMPUTED_AT_MOST)

    done: dict[int, Kernel] = {}
    for kernel in kernels:
        for slot in reversed(range(len(kernel.operands))):
            source = done.get(min(read)) if len(read := kernel.reads[slot]) == 1 else None
            if source and source.buffer not in results and worth_it(source) and _can_join(source, kernel, slot):
                kernel = _joined(source, kernel, slot)
        done[kernel.buffer] = kernel
    return needed(list(done.values()), results)


def _can_join(source: Kernel, reader: Kernel, slot: int) -> bool:
    few = len(source.operands) + len(reader.operands) <= _MAX_OPERANDS
    return source.along is None and few and not c.is_constant(reader.operands[slot]).any()


def _joined(source: Kernel, reader: Kernel, slot: int) -> Kernel:
    """The source's operands take the place of the one that it fills."""
    at = c.position(reader.operands[slot])
    inner = source.code.format(*(f"{{{slot + number}}}" for number in range(len(source.operands))))

    def renumbered(match: re.Match[str]) -> str:
        number = int(match[1])
        return inner if number == slot else f"{{{number + (number > slot) * (len(source.operands) - 1)}}}"

    taken = (cells.reshape(-1)[at.reshape(-1)].reshape(at.shape) for cells in source.operands)
    operands = (*reader.operands[:slot], *taken, *reader.operands[slot + 1 :])
    return replace(reader, code=re.sub(r"\{(\d+)\}", renumbered, reader.code), operands=operands)
