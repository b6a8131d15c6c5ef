"""Small steps through the compiler and gcc, against JAX."""

import ctypes
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from selfright.export.compiler import Tables, compile_step, flat
from selfright.export.source import templates

RANDOM = np.random.default_rng(0)
SPARSE = (RANDOM.normal(size=(36, 36)) * (RANDOM.random((36, 36)) < 0.1) + np.eye(36)).astype(np.float32) / 2


def numbers(*shape, random=RANDOM):
    return random.normal(size=shape).astype(np.float32)


def built(step, state, given, folder):
    """The C, as a function like `step` on flat arrays that keeps its own state."""
    tables = Tables()
    program = compile_step(step, state, given, tables)
    lines = ["#include <math.h>\n#include <stdbool.h>\n#include <stdint.h>"]
    lines += [templates.get_template("helpers.c.jinja").render(), *tables.declarations()]
    for number, statements in enumerate(program.functions):
        lines += [f"static void f{number}(float *m, int first, int last) {{", *statements, "}"]
    lines += ["void step(float *m) {", *(f"f{p.function}(m, {p.first}, {p.last});" for p in program.pieces), "}"]
    (folder / "step.c").write_text("\n".join(lines))
    subprocess.run(["gcc", "-Wall", "-Werror", "-shared", "-fPIC", "step.c", "-lm", "-o", "step.so"], cwd=folder)
    library, memory = ctypes.CDLL(str(folder / "step.so")), np.full(program.size, 1e9, np.float32)
    memory[: flat(state).size], memory[program.pool_at :] = flat(state), program.pool

    def run(given, outputs):
        memory[program.input_at :][: flat(given).size] = flat(given)
        library.step(memory.ctypes.data_as(ctypes.c_void_p))
        return memory[: flat(state).size], memory[program.output_at :][:outputs]

    return run, program


def missing_values(state, x):
    x = jnp.where(x > 1, np.nan, jnp.where(x < -1.5, -np.inf, x))
    reductions = [x.max(axis=1), x.min(axis=0), jnp.nansum(x, axis=1), jnp.argmax(x, axis=1), jnp.argmin(x, axis=0)]
    each = [0 * x, x.clip(-0.5, 0.5), jnp.fmax(x, 0), jnp.sign(x), jnp.isfinite(x), jnp.nan_to_num(x), x % 0.3, x > 0]
    return jnp.where(jnp.isnan(x), state, x), [*reductions, *each, (x > 0).any(axis=0), (x > -1).all(axis=1)]


def varying_indices(state, x):
    i, rows = jnp.argmax(x[0]), jnp.argmax(x, axis=1)
    beyond = jnp.take(x, rows + 2, axis=0, fill_value=7)
    moved = [x[i], x[:, i], x[i, i - 1], x[np.arange(6), rows], beyond, jnp.asarray(SPARSE)[i], (i - 3) // 2, -i % 4]
    branch = jax.lax.switch(i % 3, [jnp.sin, jnp.exp, jnp.square], x[1])
    return state.at[i].add(x[2]).at[i + 3, 1].set(5).at[np.array([0, 2]), 3].max(x[0, :2]), [*moved, branch]


def leaves_that_swap(state, x):
    a, b, c, same, shifted, _ = state
    doubled = c + x
    return (b * 2, a, doubled, same, jnp.concat([x[:1], shifted[:-1]]), doubled), c.T


def matrices(state, x):
    P, tall = state
    F = jnp.asarray(SPARSE).at[:6, :6].add(x / 9)
    dense = jnp.tile(x, (6, 6)) / 30 + jnp.eye(36) / 2
    P = dense @ (F @ P @ F.T + jnp.eye(36)) @ dense.T
    carried, rows = jax.lax.scan(lambda sum, row: (sum / 2 + row, sum @ row), x[0], x, reverse=True)
    return ((P + P.T) / 2, jnp.tanh(tall) @ dense), [carried, rows, jnp.einsum("bi,bj->bij", x, x), (F @ F)[:8]]


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (missing_values, numbers(6, 6)),
        (varying_indices, numbers(6, 6)),
        (leaves_that_swap, tuple(numbers(6, 6, 6))),
        (matrices, (numbers(36, 36), numbers(90, 36))),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_c_does_what_jax_does(step, state, tmp_path):
    run, _ = built(step, state, numbers(6, 6), tmp_path)
    in_jax = jax.jit(step)
    for given in numbers(12, 6, 6, random=np.random.default_rng(1)):
        state, output = in_jax(state, given)
        for found, wanted in zip(run(given, flat(output).size), (state, output), strict=True):
            assert_allclose(found, flat(wanted), rtol=1e-4, atol=1e-5)


def test_a_large_state_is_updated_in_place():
    state, given = numbers(200, 20), numbers(20, 20)
    program = compile_step(lambda state, x: ((state * 2 + 1) @ x, x[0, 0]), state, given, Tables())
    assert program.size < state.size + given.size + 10


def test_what_has_no_translation_is_refused_by_name():
    with pytest.raises(NotImplementedError, match="sort"):
        compile_step(lambda state, x: (jax.lax.sort(x), 0), numbers(3), numbers(3), Tables())
