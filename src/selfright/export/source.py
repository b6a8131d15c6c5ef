"""Compiles a model's guard, and fills the templates with it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from selfright.core.arrays import Array
from selfright.export import gathering, sizes, vectors
from selfright.export.compiler import Compiled, Tables, compile_step, flat, literal
from selfright.export.methods import commands_of, method_of
from selfright.export.signals import Command, Field, Readings, blank, fields
from selfright.vehicle.action import Reason
from selfright.vehicle.model import Model
from selfright.vehicle.monitors.arbitration import SPARES, WATCHES
from selfright.vehicle.sampling import from_loop
from selfright.vehicle.sampling import sample as ticks

MARK = "Written by `selfright export`"
FILES = ("selfright.h", "selfright.c", "example.c", "selftest.c", "vectors.h", "Makefile", "board.c", "board.ld")
_SPREAD_US = 40_000  # sixteen calls of a 400 Hz loop
_WORK_OF_A_CALL = 200_000  # a guard with less to do than this is not spread

templates = Environment(
    loader=PackageLoader("selfright.export"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


class Source(NamedTuple):
    files: dict[str, str]
    table_bytes: int
    array_bytes: int  # the part of `selfright_guard` that grows with the guard


def to_source(model: Model) -> Source:
    method, tables = method_of(model), Tables()
    params, heard, readings = jax.tree.map(jnp.asarray, method.params), from_loop.start(), blank(Readings, np.nan)
    _, shapes = jax.eval_shape(gathering.close, heard, readings, np.False_)
    sample = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)
    programs = {
        "hear": compile_step(lambda h, given: (gathering.hear(h, *given), 0), heard, (readings, np.float32(0)), tables),
        "close": compile_step(lambda h, given: gathering.close(h, *given), heard, (readings, np.False_), tables),
        "decide": compile_step(partial(method.step, params), method.start, sample, tables),
    }
    work = np.array([piece.work for piece in programs["decide"].pieces])
    gathering_floats = max(programs["hear"].size, programs["close"].size)
    rows = vectors.scripted_run(model.twin)
    context = {
        "mark": MARK,
        "arm_flags": " ".join(sizes.FLAGS),
        "machine": model.machine,
        "method": method.name,
        "spread_us": _SPREAD_US if work.sum() > _WORK_OF_A_CALL else 0,
        "tick_us": round(ticks.TICK_S * 1e6),
        "readings": list(_members(Readings)),
        "command": list(_members(Command)),
        "readings_floats": flat(readings).size,
        "sample_floats": flat(sample).size,
        "gathering_floats": gathering_floats,
        "modes": {name: getattr(ticks, name) for name in ("PILOTED", "AUTOMATIC", "AEROBATIC")},
        "reasons": {reason.name: int(reason) for reason in Reason},
        "parts": [
            ("SPARE_" * (SPARES.start <= number < SPARES.stop) + name).upper().replace("-", "_")
            for number, name in enumerate(WATCHES)
        ],
        "programs": programs,
        "shares": ((work.cumsum() - work) * 1024 // work.sum()).tolist(),
        "starts": {"gathering": _runs(flat(heard)), "guard": _runs(flat(method.start))},
        "pools": {name: _pool(program, tables) for name, program in programs.items()},
        "tables": tables.declarations(),
        "each_tick": vectors.EACH_TICK,
        "given": _initialisers(rows),
        "expected": _initialisers(commands_of(model, rows, vectors.EACH_TICK)),
    }
    files = {name: templates.get_template(f"{name}.jinja").render(context) for name in FILES}
    return Source(files, tables.bytes, 4 * (gathering_floats + programs["decide"].size))


class _Member(NamedTuple):
    name: str
    field: Field
    at: int  # among the struct's values, laid flat

    @property
    def declaration(self) -> str:
        return f"{self.field.c_type} {self.name}{''.join(f'[{length}]' for length in self.field.shape)};"

    def each(self, statement: str) -> str:
        """The statement for every element, with its name for `@` and its flat address for `#`."""
        axes = list(zip("ij", self.field.shape, strict=False))
        loops = "".join(f"for (int {i} = 0; {i} < {length}; {i}++) " for i, length in axes)
        place = [[], ["i"], [f"{self.field.shape[-1:] and self.field.shape[-1]} * i", "j"]][len(axes)]
        element = self.name + "".join(f"[{i}]" for i, _ in axes)
        return loops + statement.replace("@", element).replace("#", " + ".join([str(self.at), *place]))


def _members(struct: type) -> Iterator[_Member]:
    at = 0
    for name, field in fields(struct).items():
        yield _Member(name, field, at)
        at += int(np.prod(field.shape))


def _pool(program: Compiled, tables: Tables) -> str | None:
    return tables.name(np.array(program.pool, np.float32)) if program.pool else None


def _runs(values: Array) -> list[tuple[int, int, str]]:
    """The start, length and value of each run of one value other than zero."""
    bits = values.view(np.uint32)
    starts = np.flatnonzero(np.append(True, bits[1:] != bits[:-1]))
    runs = zip(starts.tolist(), np.diff(starts, append=len(bits)).tolist(), strict=True)
    return [(start, length, literal(values[start])) for start, length in runs if bits[start]]


def _initialisers(rows: Any) -> list[str]:
    """Of a struct, for each row. Its first member is the time, which the self-test keeps."""

    def braced(values: Array) -> str:
        if values.ndim:
            return f"{{{', '.join(map(braced, values))}}}"
        return literal(values) if values.dtype.kind == "f" else str(int(values))

    return [f"{{0, {', '.join(map(braced, row))}}}" for row in zip(*rows, strict=True)]
