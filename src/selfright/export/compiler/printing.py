"""Writes a kernel as C. Addresses follow from the loops' counters where they can, and come from tables elsewhere."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.kernels import Kernel
from selfright.export.compiler.memory import Layout
from selfright.export.compiler.operations import OPERATIONS

_UNROLLED_FROM = 4000  # terms in all: writing a sum out saves two of every five instructions, and costs flash
_LONGEST_UNROLLED = 64
_LONG_TABLE = 500


def literal(number: float) -> str:
    if not np.isfinite(number):
        return "NAN" if np.isnan(number) else "INFINITY" if number > 0 else "(-INFINITY)"
    text = f"{np.float32(number)!s}f"
    return f"({text})" if np.signbit(number) else text


@dataclass
class Tables:
    """The constant arrays of one source file, each kept once."""

    names: dict[tuple[str, bytes], str] = field(default_factory=dict)

    def name(self, values: NDArray) -> str:
        kind = np.dtype(np.float32) if values.dtype.kind == "f" else np.min_scalar_type(values.max())
        return self.names.setdefault((kind.name, values.astype(kind).tobytes()), f"t{len(self.names)}")

    @property
    def bytes(self) -> int:
        return sum(len(data) for _, data in self.names)

    def declarations(self) -> list[str]:
        lines = []
        for (kind, data), name in self.names.items():
            items = list(map(literal if kind == "float32" else str, np.frombuffer(data, kind)))
            rows = ",\n    ".join(", ".join(items[first : first + 16]) for first in range(0, len(items), 16))
            lines.append(f"static const {'float' if kind == 'float32' else kind + '_t'} {name}[] = {{{rows}}};")
        return lines


@dataclass
class Printer:
    layout: Layout
    tables: Tables
    pool: dict[int, int] = field(default_factory=dict)  # the constants that stand among variables, and their addresses

    def statement(self, kernel: Kernel, shared_out: bool) -> str:
        """If `shared_out`, it does only the rows `first` up to `last`."""
        staged, out = kernel.buffer in self.layout.staged, kernel.result
        inputs = [self._placed(cells) for cells in (out, *kernel.inputs)]
        rank = len(kernel.shape)
        if not (staged or shared_out):
            inputs, rank = _fewer_axes(inputs, rank)
        counters = [f"i{axis}" for axis in range(rank)]
        target, operands = self._element(inputs[0], counters), inputs[1 : 1 + len(kernel.operands)]

        def term(last: str | int) -> str:
            if isinstance(last, int):
                return kernel.code.format(*(self._element(cells[..., last], counters) for cells in operands))
            return kernel.code.format(*(self._element(cells, [*counters, last]) for cells in operands))

        store = f"row[{counters[-1]}]" if staged else target
        if kernel.along == "pick":
            body = f"{{ int k = (int){self._element(inputs[-1], counters)}; {store} = {term('k')}; }}"
        elif kernel.along == "argmax":
            scan = f"float x = {term('k')}; if (beats(x, best)) {{ best = x; at = k; }}"
            loop = f"for (int k = 0; k < {operands[0].shape[-1]}; k++) {{ {scan} }}"
            body = f"{{ float best = -INFINITY; int at = 0; {loop} {store} = (float)at; }}"
        elif kernel.along and _is_unrolled(kernel, operands):
            body = f"{store} = " + "\n        + ".join(term(k) for k in range(operands[0].shape[-1])) + ";"
        elif kernel.along:
            operation = OPERATIONS[kernel.along]
            loop = f"for (int k = 0; k < {operands[0].shape[-1]}; k++) s = {operation.code.format('s', term('k'))};"
            body = f"{{ float s = {literal(operation.neutral or 0)}; {loop} {store} = s; }}"
        else:
            body = f"{store} = {kernel.code.format(*(self._element(cells, counters) for cells in operands))};"
        loops = [f"for (int {i} = 0; {i} < {n}; {i}++) " for i, n in zip(counters, inputs[0].shape, strict=True)]
        if shared_out:
            loops[0] = "for (int i0 = first; i0 < last; i0++) "
        if staged:
            return f"{loops[0]}{{ float row[{kernel.shape[1]}]; {loops[1]}{body} {loops[1]}{target} = row[i1]; }}"
        return "".join(loops) + body

    def work(self, kernel: Kernel) -> int:
        """About how many instructions it takes."""
        if kernel.along in (None, "pick"):
            return kernel.size * (4 * len(kernel.operands) + 4)
        unrolled = _is_unrolled(kernel, [self._placed(cells) for cells in kernel.operands])
        return kernel.operands[0].size * (len(kernel.operands) + 1) * (1 if unrolled else 3)

    def _placed(self, cells: Cells) -> Cells:
        """As addresses, unless all are constants."""
        if c.is_constant(cells).all():
            return cells
        short = np.asarray(cells[tuple(slice(None if stride else 1) for stride in cells.strides)])
        addresses = np.array(self.layout.offsets[c.buffer_of(short).clip(0)] + c.position(short))
        for cell in np.unique(short[c.is_constant(short)]).tolist():
            addresses[short == cell] = self.pool.setdefault(cell, self.layout.size + len(self.pool))
        return np.broadcast_to(addresses, cells.shape)

    def _element(self, cells: Cells, counters: list[str]) -> str:
        """`cells` are all constants or all addresses."""
        cells = c.without_repeats(np.asarray(cells))
        if c.is_constant(cells).all():
            if cells.size == 1:
                return literal(c.value(cells).item())
            return f"{self.tables.name(c.value(cells))}[{_row_major(cells.shape, counters)}]"
        terms, base = [], 0
        for axis, counter in enumerate(counters):
            steps = c.without_repeats(cells - (first := cells.take([0], axis)))
            if steps.size == cells.shape[axis] > 1:  # this axis adds the same, wherever the others stand
                steps, cells = steps.ravel(), first
                if (steps == steps[1] * np.arange(len(steps))).all():
                    terms.append(counter if steps[1] == 1 else f"{steps[1]} * {counter}")
                else:
                    terms.append(f"{self.tables.name(steps - steps.min())}[{counter}]")
                    base += steps.min()
        if cells.size > 1:
            terms.append(self._looked_up(cells - cells.min(), counters))
        return f"m[{' + '.join([*terms, str(base + cells.min())])}]"

    def _looked_up(self, table: Cells, counters: list[str]) -> str:
        """A long table whose rows repeat keeps each once."""
        rows, which = np.unique(table, axis=0, return_inverse=True)
        if table.size - rows.size > _LONG_TABLE:
            table, counters = rows, [f"{self.tables.name(which.ravel())}[{counters[0]}]", *counters[1:]]
        return f"{self.tables.name(table)}[{_row_major(table.shape, counters)}]"


def _is_unrolled(kernel: Kernel, operands: list[Cells]) -> bool:
    """Not where each term would need a table of its own."""
    if kernel.along != "add" or operands[0].size < _UNROLLED_FROM or operands[0].shape[-1] > _LONGEST_UNROLLED:
        return False
    return all(not c.is_constant(x).any() and c.without_repeats(x - x[..., :1]).size <= x.shape[-1] for x in operands)


def _row_major(shape: tuple[int, ...], counters: list[str]) -> str:
    strides = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    used = ((stride, counter) for stride, counter, n in zip(strides, counters, shape, strict=True) if n > 1)
    return " + ".join(counter if stride == 1 else f"{stride} * {counter}" for stride, counter in used)


def _fewer_axes(inputs: list[Cells], rank: int) -> tuple[list[Cells], int]:
    """Two loops become one where that makes no table longer."""

    def runs_on(cells: Cells, axis: int) -> bool:
        short = c.without_repeats(cells)
        if c.is_constant(short).all():
            return (short.shape[axis] > 1) == (short.shape[axis + 1] > 1)
        steps = np.diff(merged(cells, axis), axis=axis)
        return bool((steps == steps.flat[0]).all())

    def merged(cells: Cells, axis: int) -> Cells:
        return cells.reshape(*cells.shape[:axis], -1, *cells.shape[axis + 2 :])

    for axis in reversed(range(rank - 1)):
        if 1 in inputs[0].shape[axis : axis + 2] or all(runs_on(cells, axis) for cells in inputs):
            inputs, rank = [merged(cells, axis) for cells in inputs], rank - 1
    return ([cells[0, ...] for cells in inputs], 0) if inputs[0].shape == (1,) else (inputs, rank)
