"""Walks a jaxpr with cells in place of numbers. Loops are unrolled."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from selfright.export.compiler import cells as c
from selfright.export.compiler import moves
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.kernels import Builder
from selfright.export.compiler.operations import OPERATIONS

_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}
_REDUCTIONS = {f"reduce_{name}": name for name in ("max", "min", "and", "or")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}


def lower(builder: Builder, closed: ClosedJaxpr, arguments: Sequence[Cells]) -> list[Cells]:
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(c.constant, closed.consts), *arguments], strict=True))

    def read(variable: Any) -> Cells:
        return c.constant(variable.val) if isinstance(variable, Literal) else known[variable]

    for equation in jaxpr.eqns:
        results = _equation(builder, equation, [read(variable) for variable in equation.invars])
        for variable, cells in zip(equation.outvars, results if isinstance(results, list) else [results], strict=True):
            known[variable] = np.broadcast_to(cells, variable.aval.shape)
    return [read(variable) for variable in jaxpr.outvars]


def _equation(builder: Builder, equation: JaxprEqn, operands: list[Cells]) -> Cells | list[Cells]:
    name, params = equation.primitive.name, equation.params
    kinds = [variable.aval.dtype for variable in equation.invars]  # type: ignore[attr-defined]
    if name in moves.NAMES:
        return moves.moved(builder, equation, operands)
    if name in _CALLS:
        return lower(builder, params[_CALLS[name]], operands)
    if name == "platform_index":  # the last branch is the one for any platform
        return c.constant(len(params["platforms"]) - 1)
    if name == "cond":
        return _cond(builder, params["branches"], *operands)
    if name == "scan":
        return _scan(builder, operands, **params)
    if name == "dot_general":
        return _dot(builder, *operands, params["dimension_numbers"])  # type: ignore[call-arg]
    if name in _REDUCTIONS:
        return builder.reduce(_REDUCTIONS[name], _as_last_axis(operands[0], params["axes"]))
    if name in ("argmax", "argmin"):
        cells = operands[0] if name == "argmax" else builder.apply("neg", operands[0])
        return builder.loop("{0}", _as_last_axis(cells, params["axes"]), along="argmax")
    if (result := _arithmetic(builder, name, operands, kinds, params)) is not None:
        return result
    if all(c.is_constant(cells).all() for cells in operands):
        values = [c.value(cells).astype(kind) for cells, kind in zip(operands, kinds, strict=True)]
        return jax.tree.map(c.constant, equation.primitive.bind(*values, **params))
    raise NotImplementedError(f"JAX's `{name}` of {', '.join(map(str, kinds))} has no translation to C")


def _arithmetic(builder: Builder, name: str, operands: list[Cells], kinds: list[Any], params: Any) -> Cells | None:
    if name == "convert_element_type":
        if params["new_dtype"] == np.bool_ and kinds[0] != np.bool_:
            return builder.apply("ne", operands[0], c.ZERO)
        cut = kinds[0].kind == "f" and params["new_dtype"].kind in "iu"
        return builder.apply("to_integer", operands[0]) if cut else operands[0]
    if name == "integer_pow":
        x, y = operands[0], params["y"]
        factors = [builder.apply("square", x)] * (abs(y) // 2) + [x] * (abs(y) % 2)
        power = reduce(lambda a, b: builder.apply("mul", a, b), factors, c.ONE)
        return power if y >= 0 else builder.apply("div", c.ONE, power)
    if name == "pow" and (c.value(operands[1]) == -0.5).all():
        return builder.apply("rsqrt", operands[0])
    if name == "ne" and np.array_equal(operands[0], operands[1]):
        return builder.apply("is_nan", operands[0])
    if name == "clamp":
        return builder.apply("min", builder.apply("max", operands[1], operands[0]), operands[2])
    if name == "select_n" and len(operands) != 3:
        return _choose(builder, operands[0], operands[1:])
    if name not in OPERATIONS or (name in ("and", "or", "xor", "not") and kinds[0] != np.bool_):
        return None
    result = builder.apply(name, *operands)
    return builder.apply("to_integer", result) if name == "div" and kinds[0].kind in "iu" else result


def _as_last_axis(cells: Cells, axes: Sequence[int]) -> Cells:
    kept = [axis for axis in range(cells.ndim) if axis not in axes]
    return cells.transpose(*kept, *axes).reshape(*(cells.shape[axis] for axis in kept), -1)


def _dot(builder: Builder, left: Cells, right: Cells, dimension_numbers: Any) -> Cells:
    sides, shapes = [], []
    for cells, summed, batch in zip((left, right), *dimension_numbers, strict=True):
        leading = range(len(batch) + len(summed))
        cells = _as_last_axis(np.moveaxis(cells, [*batch, *summed], leading), leading[len(batch) :])
        batches = cells.shape[: len(batch)]
        shapes.append(cells.shape[len(batch) : -1])
        sides.append(cells.reshape(np.prod(batches, dtype=int), -1, cells.shape[-1]))
    if len(sides[0]) == 1:
        result = builder.product(sides[0][0], sides[1][0])
    else:
        result = builder.reduce("add", builder.apply("mul", sides[0][:, :, None], sides[1][:, None]))
    return result.reshape(batches + shapes[0] + shapes[1])


def _choose(builder: Builder, which: Cells, cases: Sequence[Cells]) -> Cells:
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = builder.apply("select_n", builder.apply("ge", which, c.constant(number)), result, case)
    return result


def _cond(builder: Builder, branches: Sequence[ClosedJaxpr], which: Cells, *operands: Cells) -> list[Cells]:
    """Every branch runs, so that a step always takes as long."""
    if c.is_constant(which):
        return lower(builder, branches[int(c.value(which))], operands)
    results = [lower(builder, branch, operands) for branch in branches]
    return [_choose(builder, which, cases) for cases in zip(*results, strict=True)]


def _scan(
    builder: Builder,
    operands: list[Cells],
    jaxpr: ClosedJaxpr,
    length: int,
    num_consts: int,
    num_carry: int,
    **more: Any,
) -> list[Cells]:
    fixed, carry = operands[:num_consts], operands[num_consts : num_consts + num_carry]
    order, rows = slice(None, None, -1 if more["reverse"] else 1), []
    for index in range(length)[order]:
        results = lower(builder, jaxpr, [*fixed, *carry, *(x[index, ...] for x in operands[num_consts + num_carry :])])
        carry = results[:num_carry]
        rows.append(results[num_carry:])
    return [*carry, *(np.stack(column) for column in zip(*rows[order], strict=True))]
