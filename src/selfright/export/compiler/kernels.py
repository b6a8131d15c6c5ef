"""Collects the loops that a step needs, and leaves out whatever is known when the model is: constants and zeros."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.operations import OPERATIONS

# Zero times NaN is NaN, and the guard passes on a missing reading that way. Only from this size on, where the arrays
# are the filter's matrices and no longer readings, is a product with a constant zero left out.
_MATRIX = 100
_LARGE = 1000  # elements: scattered over several buffers, it would cost every reader a long table of addresses
_HUGE = 5000  # elements: a table of where its zeros are would cost more flash than they save
_FEW_TERMS = 16  # a large product with no more is not worth scattering for its zeros
_SHORT_SUM = 4  # terms: written out, so that it can join the loop that reads it


@dataclass(frozen=True, eq=False)
class Kernel:
    """One loop nest, which fills one buffer in order with `code` of the operands, all of one shape.

    With `along`, the operands have one more axis, and an element is their `add`, `max` or the like along it, their
    `argmax`, or the one that `pick` gives the number of.
    """

    buffer: int
    shape: tuple[int, ...]
    code: str
    operands: tuple[Cells, ...]
    along: str | None = None
    pick: Cells | None = None
    by_columns: bool = False  # its matrix is stored transposed

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def result(self) -> Cells:
        return c.whole(self.buffer, self.shape[::-1]).T if self.by_columns else c.whole(self.buffer, self.shape)

    @property
    def inputs(self) -> tuple[Cells, ...]:
        return self.operands if self.pick is None else (*self.operands, self.pick)

    @cached_property
    def reads(self) -> list[set[int]]:
        """The buffers of each input."""
        return [c.buffers(cells) for cells in self.inputs]


@dataclass
class Builder:
    kernels: list[Kernel] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of each buffer
    _known: dict[tuple[object, ...], Cells] = field(default_factory=dict)

    def buffer(self, shape: tuple[int, ...]) -> Cells:
        self.sizes.append(math.prod(shape))
        return c.whole(len(self.sizes) - 1, shape)

    def loop(self, code: str, *operands: Cells, along: str | None = None, pick: Cells | None = None) -> Cells:
        shape = operands[0].shape[:-1] if along else operands[0].shape
        out = self.buffer(shape)
        self.kernels.append(Kernel(len(self.sizes) - 1, shape, code, operands, along, pick))
        return out

    def _shared_loop(self, code: str, *operands: Cells, along: str | None = None) -> Cells:
        """A small result that has been computed before is used again."""
        if operands[0].size >= _MATRIX:
            return self.loop(code, *operands, along=along)
        key = (code, along, operands[0].shape, *(cells.tobytes() for cells in operands))
        if key not in self._known:
            self._known[key] = self.loop(code, *operands, along=along)
        return self._known[key]

    def apply(self, name: str, *operands: Cells) -> Cells:
        """An operation on each element."""
        shape = np.broadcast_shapes(*(cells.shape for cells in operands))
        operands = np.broadcast_arrays(*map(c.without_repeats, operands))
        result, settled = _without_computing(name, operands, _MATRIX <= math.prod(shape) < _HUGE)
        if not settled.all():
            todo, code = ~settled, OPERATIONS[name].code
            full = (todo | ~c.is_constant(result)).mean() > 0.5
            if todo.all() or (full and result.size >= _LARGE) or (todo.mean() > 0.6 and result.size >= _MATRIX):
                result = self._shared_loop(code, *operands)
            else:
                result[todo] = self._shared_loop(code, *(cells[todo] for cells in operands))
        return np.broadcast_to(result, shape)

    def reduce(self, name: str, cells: Cells) -> Cells:
        """Along the last axis."""
        operation = OPERATIONS[name]
        cells = cells[..., (c.value(cells) != operation.neutral).reshape(-1, cells.shape[-1]).any(axis=0)]
        if cells.shape[-1] <= _SHORT_SUM:
            result = np.broadcast_to(c.constant(operation.neutral or 0), cells.shape[:-1])
            for term in np.moveaxis(cells, -1, 0):
                result = self.apply(name, result, np.asarray(term))
            return result
        todo = ~c.is_constant(cells).all(axis=-1)
        if todo.all():
            return self._shared_loop("{0}", cells, along=name)
        result = c.constant(operation.fold.reduce(c.value(cells), axis=-1))  # type: ignore[attr-defined]
        if todo.any():
            result[todo] = self._shared_loop("{0}", cells[todo], along=name)
        return result

    def product(self, left: Cells, right: Cells) -> Cells:
        """`left @ right.T`, of two matrices."""
        if c.is_constant(left).all() and c.is_constant(right).all():
            return c.constant(c.value(left) @ c.value(right).T)
        if len(left) * right.size < _MATRIX:
            return self._sum_of_products(left[:, None], right)
        shared = (c.value(left) != 0).any(axis=0) & (c.value(right) != 0).any(axis=0)
        left, right = left[:, shared], right[:, shared]
        in_left, in_right = c.value(left) != 0, c.value(right) != 0
        if shared.any() and min(in_left.mean(), in_right.mean()) > 0.75:
            return self._sum_of_products(left[:, None], right)
        result = np.full((len(left), len(right)), c.ZERO)
        if (in_left.sum(axis=0) @ in_right.sum(axis=0)) < _LARGE:  # few terms in all: list those of each element
            used = in_left[:, None] & in_right
            for count in np.unique(counts := used.sum(axis=-1)):
                if count:
                    i, j, k = (index.reshape(-1, count) for index in np.nonzero(used & (counts == count)[..., None]))
                    result[counts == count] = self._sum_of_products(left[i, k], right[j, k])
            return result
        if result.size >= _LARGE and shared.sum() <= _FEW_TERMS:
            return self._sum_of_products(left[:, None], right)
        if not (rows := in_left.any(axis=1)).all():
            result[rows] = self.product(left[rows], right)
            return result
        if in_right.mean() < in_left.mean():
            return self.product(right, left).T
        # One loop for the rows that have equally many terms.
        others = in_right.any(axis=1)
        for count in np.unique(counts := in_left.sum(axis=1)):
            if count:
                i, k = (index.reshape(-1, count) for index in np.nonzero(in_left & (counts == count)[:, None]))
                terms = left[i, k][:, None], right[others][:, k].swapaxes(0, 1)
                result[np.ix_(counts == count, others)] = self._sum_of_products(*terms)
        block = np.ix_(counts > 0, others)
        if result.size < _LARGE and len(c.buffers(result)) > 1:  # gathered, its readers need no tables
            result[block] = self.loop("{0}", result[block])
        return result

    def _sum_of_products(self, left: Cells, right: Cells) -> Cells:
        left, right = np.broadcast_arrays(left, right)
        if left.shape[-1] == 1:
            return self.apply("mul", left[..., 0], right[..., 0])
        if left.shape[-1] > _SHORT_SUM or left.size < _LARGE:
            return self.loop("({0} * {1})", left, right, along="add")
        code = " + ".join(f"{{{2 * k}}} * {{{2 * k + 1}}}" for k in range(left.shape[-1]))
        return self.loop(f"({code})", *(side[..., k] for k in range(left.shape[-1]) for side in (left, right)))


def _without_computing(name: str, operands: tuple[Cells, ...], matrix: bool) -> tuple[Cells, np.ndarray]:
    """The elements that are a constant or one of the operands, and which those are."""
    operation, values = OPERATIONS[name], [c.value(cells) for cells in operands]
    with np.errstate(all="ignore"):
        rules = [(np.all([c.is_constant(cells) for cells in operands], axis=0), c.constant(operation.fold(*values)))]
    if name == "select_n":
        _, no, yes = operands
        rules += [((values[0] == 0) | (no == yes), no), (values[0] == 1, yes)]
    elif name in ("sub", "div"):
        rules.append((values[1] == (name == "div"), operands[0]))
        if name == "div" and matrix:
            rules.append((values[0] == 0, c.ZERO))
    elif operation.neutral is not None:
        absorbing = 0 if name == "mul" and matrix else operation.absorbing
        for one, other in ((0, 1), (1, 0)):
            rules += [(values[one] == operation.neutral, operands[other]), (values[one] == absorbing, operands[one])]
    holds, results = zip(*rules, strict=True)
    return np.array(np.select(holds, results)), np.asarray(np.any(holds, axis=0))
