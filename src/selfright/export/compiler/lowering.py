"""Walks a jaxpr with cells in place of numbers. Loops are unrolled; JAX itself says where an element moves to."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal

from selfright.core.compilation import QUICK_TO_COMPILE
from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.kernels import Builder
from selfright.export.compiler.operations import OPERATIONS

_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}
_REDUCTIONS = {f"reduce_{name}": name for name in ("max", "min", "and", "or")}
_REDUCTIONS |= {"reduce_sum": "add", "reduce_prod": "mul"}
_SCATTERS = {f"scatter-{name}": name for name in ("add", "mul", "max", "min")}
# Those that only move elements, with the operands that are moved. The others are indices.
_MOVES = dict.fromkeys(("pad", "rev", "tile", "split", "unstack"), (0, 1))
_MOVES |= {"gather": (0,), "dynamic_slice": (0,), "dynamic_update_slice": (0, 1), "scatter": (0, 2)}


def _broadcast(x: Cells, shape: tuple[int, ...], broadcast_dimensions: tuple[int, ...], **_: Any) -> Cells:
    return np.broadcast_to(np.expand_dims(x, [i for i in range(len(shape)) if i not in broadcast_dimensions]), shape)


# The commonest moves, which JAX would take seconds to compile one by one.
_QUICK_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "copy": lambda x: x,
    "reshape": lambda x, new_sizes, dimensions, **_: (x.transpose(dimensions) if dimensions else x).reshape(new_sizes),
    "slice": lambda x, start_indices, limit_indices, strides: x[
        tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))
    ],
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "stop_gradient": lambda x: x,
    "transpose": lambda x, permutation: x.transpose(permutation),
}


def lower(builder: Builder, closed: ClosedJaxpr, arguments: Sequence[Cells]) -> list[Cells]:
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(c.constant, closed.consts), *arguments], strict=True))

    def read(variable: Any) -> Cells:
        return c.constant(variable.val) if isinstance(variable, Literal) else known[variable]

    for equation in jaxpr.eqns:
        results = _equation(builder, equation, [read(variable) for variable in equation.invars])
        for variable, cells in zip(equation.outvars, results if isinstance(results, list) else [results], strict=True):
            known[variable] = np.broadcast_to(cells, variable.aval.shape)  # type: ignore[attr-defined]
    return [read(variable) for variable in jaxpr.outvars]


def _equation(builder: Builder, equation: JaxprEqn, operands: list[Cells]) -> Cells | list[Cells]:
    name, params = equation.primitive.name, equation.params
    kinds = [variable.aval.dtype for variable in equation.invars]  # type: ignore[attr-defined]
    if name in _QUICK_MOVES:
        return _QUICK_MOVES[name](*operands, **params)
    if name in _CALLS:
        return lower(builder, params[_CALLS[name]], operands)
    if name == "platform_index":  # the last branch is the one for any platform
        return c.constant(len(params["platforms"]) - 1)
    if name == "cond":
        return _cond(builder, params["branches"], *operands)
    if name == "scan":
        return _scan(builder, operands, **params)
    if name in _MOVES:
        return _move(builder, name, equation, operands, params)
    if name in _SCATTERS:
        return _scatter(builder, _SCATTERS[name], equation, operands)
    if name == "dot_general":
        return _dot(builder, *operands, params["dimension_numbers"])  # type: ignore[call-arg]
    if name in _REDUCTIONS:
        return builder.reduce(_REDUCTIONS[name], _as_last_axis(operands[0], params["axes"]))
    if name in ("argmax", "argmin"):
        cells = operands[0] if name == "argmax" else builder.apply("neg", operands[0])
        return builder.loop("{0}", _as_last_axis(cells, params["axes"]), along="argmax")
    if (cells := _arithmetic(builder, name, operands, kinds, params)) is not None:
        return cells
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
    if name == "ne" and np.array_equal(*operands):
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
        cells = _as_last_axis(np.moveaxis(cells, [*batch, *summed], range(len(batch) + len(summed))), [
            len(batch) + axis for axis in range(len(summed))
        ])  # fmt: skip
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


def _scatter(builder: Builder, name: str, equation: JaxprEqn, operands: list[Cells]) -> Cells:
    """The updates are set out on a neutral ground, and that is combined with the operand."""
    base, indices, updates = operands
    params = equation.params | {"update_jaxpr": None, "update_consts": ()}
    rows = indices.reshape(-1, indices.shape[-1] or 1)
    if len(rows) > 1 and not (c.is_constant(rows).all() and len(np.unique(rows, axis=0)) == len(rows)):
        raise NotImplementedError(f"JAX's `scatter-{name}` has no translation to C unless its places are distinct")
    ground = np.broadcast_to(c.constant(OPERATIONS[name].neutral or 0), base.shape)
    return builder.apply(
        name, base, np.asarray(_move(builder, "scatter", equation, [ground, indices, updates], params))
    )


def _move(builder: Builder, name: str, equation: JaxprEqn, operands: list[Cells], params: Any) -> Any:
    """Runs the primitive on the numbers of the elements. An index that is not known yet is given every value."""
    moved = [at for at in _MOVES[name] if at < len(operands)]
    placed = [at for at in range(len(operands)) if at not in moved]
    fill = params.get("fill_value")
    elements = np.concatenate([c.constant([np.nan if fill is None else fill]), *(operands[at].ravel() for at in moved)])
    starts = np.cumsum([1, *(operands[at].size for at in moved)])
    numbers = {
        at: np.arange(start, end, dtype=np.int32).reshape(operands[at].shape)
        for at, start, end in zip(moved, starts, starts[1:], strict=False)
    }
    primitive = jax.lax.scatter_p if name == "scatter" else equation.primitive
    params = params | {"fill_value": 0} if name == "gather" else params

    def run(*indices: Any) -> Any:
        arguments = numbers | dict(zip(placed, indices, strict=True))
        return primitive.bind(*(arguments[at] for at in range(len(operands))), **params)

    if all(c.is_constant(operands[at]).all() for at in placed):
        result = run(*(c.value(operands[at]).astype(np.int32) for at in placed))
        return jax.tree.map(lambda taken: np.asarray(elements[np.asarray(taken)]), result)
    if name.startswith("dynamic"):
        index, axes = np.stack([operands[at] for at in placed]), range(operands[0].ndim)
        return _pick(builder, lambda row: run(*row), elements, index, [operands[0].shape[axis] for axis in axes], ())
    numbering, index = params["dimension_numbers"], operands[1]
    if name == "scatter" and index.ndim > 1:
        raise NotImplementedError("JAX's `scatter` has no translation to C for several places that vary")
    axes = numbering.start_index_map if name == "gather" else numbering.scatter_dims_to_operand_dims
    lengths = [operands[0].shape[axis] for axis in axes]
    within = numbering.offset_dims if name == "gather" else range(operands[0].ndim)
    result = _pick(builder, run, elements, index, lengths, tuple(within))
    if params["mode"] != jax.lax.GatherScatterMode.FILL_OR_DROP:
        return result
    last = np.subtract(lengths, [params["slice_sizes"][axis] for axis in axes] if name == "gather" else 1)
    inside = builder.apply("and", builder.apply("ge", index, c.ZERO), builder.apply("le", index, c.constant(last)))
    inside = np.expand_dims(builder.reduce("and", inside), tuple(within))
    return builder.apply("select_n", inside, np.asarray(elements[0]) if name == "gather" else operands[0], result)


def _quickly(function: Callable[..., Any], *arguments: Any) -> Any:
    """It runs once, so only the time to compile it counts."""
    return jax.jit(function, compiler_options=QUICK_TO_COMPILE | {"xla_backend_optimization_level": 0})(*arguments)


def _pick(
    builder: Builder,
    run: Callable[..., Any],
    elements: Cells,
    index: Cells,
    lengths: list[int],
    within: tuple[int, ...],
) -> Cells:
    """`index` has one column for each of `lengths`, and a row for each place in the result but those `within` one."""
    varying = [column for column in range(len(lengths)) if not c.is_constant(index[..., column]).all()]
    choices = np.array(list(np.ndindex(*(lengths[column] for column in varying))))
    tried = np.repeat(np.nan_to_num(c.value(index)).astype(np.int32)[None], len(choices), axis=0)
    tried[..., varying] = np.expand_dims(choices, tuple(range(1, index.ndim)))
    candidates = np.moveaxis(elements[np.asarray(_quickly(jax.vmap(run), tried))], 0, -1)
    if (candidates == candidates[..., :1]).all():
        return candidates[..., 0]
    choice = c.ZERO
    for column in varying:
        clipped = builder.apply(
            "min", builder.apply("max", index[..., column], c.ZERO), c.constant(lengths[column] - 1)
        )
        choice = builder.apply("add", builder.apply("mul", choice, c.constant(lengths[column])), clipped)
    pick = np.broadcast_to(np.expand_dims(choice, within), candidates.shape[:-1])
    return builder.loop("{0}", candidates, along="pick", pick=pick)
