"""The primitives that only move elements. They become addresses, and a loop only where an index varies."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from selfright.core.compilation import QUICK_TO_COMPILE
from selfright.export.compiler import cells as c
from selfright.export.compiler.cells import Cells
from selfright.export.compiler.kernels import Builder
from selfright.export.compiler.operations import OPERATIONS

_SCATTERS = {f"scatter-{name}": name for name in ("add", "mul", "max", "min")}
# With the operands that are moved. The others are indices.
_MOVES: dict[str, tuple[int, ...]] = dict.fromkeys(("pad", "rev", "tile", "split", "unstack"), (0, 1))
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
NAMES = {*_QUICK_MOVES, *_MOVES, *_SCATTERS}


def moved(builder: Builder, equation: JaxprEqn, operands: list[Cells]) -> Any:
    name = equation.primitive.name
    if name in _QUICK_MOVES:
        return _QUICK_MOVES[name](*operands, **equation.params)
    if name in _SCATTERS:
        return _scatter(builder, _SCATTERS[name], equation, operands)
    return _move(builder, name, equation, operands, equation.params)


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
    carried = [at for at in _MOVES[name] if at < len(operands)]
    placed = [at for at in range(len(operands)) if at not in carried]
    fill = params.get("fill_value")
    elements = np.concatenate(
        [c.constant([np.nan if fill is None else fill]), *(operands[at].ravel() for at in carried)]
    )
    starts = np.cumsum([1, *(operands[at].size for at in carried)])
    numbers = {
        at: np.arange(start, end, dtype=np.int32).reshape(operands[at].shape)
        for at, start, end in zip(carried, starts, starts[1:], strict=False)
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
