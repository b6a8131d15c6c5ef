"""The closed loop, one tick at a time, on memory that Python reads and writes in place between ticks.

Handing JAX some 150 small arrays and taking as many back costs several times the tick itself, so they share one.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import QUICK_TO_COMPILE, enable_cache
from selfright.sim.autopilot.levers import UNTOUCHED, Levers
from selfright.sim.copter import Inputs, Logged, Setup
from selfright.sim.scenario import VEHICLES, Scenario, single_precision

WINDOW_ROWS = 3  # of the route: all that one tick can reach


class Memory(NamedTuple):
    inputs: Inputs
    setup: Setup  # with a window on the route
    levers: Levers
    state: Any
    sample: Logged  # with a leading axis of one, as a flight of one tick


class _Layout(NamedTuple):
    structure: Any
    leaves: tuple[tuple[tuple[int, ...], str], ...]  # the shape and the kind of type of each

    def unpack(self, words: Array, convert: Callable[[Array, str], Array]) -> Memory:
        leaves, end = [], 0
        for shape, kind in self.leaves:
            start, end = end, end + math.prod(shape)
            leaves.append(convert(words[start:end], kind).reshape(shape))
        memory: Memory = jax.tree.unflatten(self.structure, leaves)
        return memory


def _view(words: Array, kind: str) -> Array:
    return words.view(bool)[::4] if kind == "b" else words.view(f"{kind}4")  # JAX runs on little-endian machines alone


def _typed(words: Array, kind: str) -> Array:
    return words != 0 if kind == "b" else words.view(f"{kind}4")


def _words(leaf: Array) -> Array:
    return leaf.astype(np.int32) if leaf.dtype == bool else leaf.view(np.int32)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=QUICK_TO_COMPILE)
def _tick(step: Callable[..., Any], layout: _Layout, words: Array) -> Array:
    memory = layout.unpack(words, _typed)
    result = jax.tree.leaves(step(memory.setup, memory.state, memory.inputs, memory.levers))
    return jnp.concatenate([_words(jnp.asarray(leaf)).ravel() for leaf in result])


class Machine:
    def __init__(self, scenario: Scenario) -> None:
        enable_cache()
        self._inputs, self._step = jax.tree.leaves(scenario.inputs), VEHICLES[scenario.vehicle].step
        route = jax.tree.map(lambda leaf: leaf[:WINDOW_ROWS] if leaf.ndim else leaf, scenario.setup.route)
        setup, inputs = scenario.setup._replace(route=route), jax.tree.map(lambda leaf: leaf[0], scenario.inputs)
        shapes = jax.eval_shape(self._step, setup, scenario.start, inputs)[1]
        sample = jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape), leaf.dtype), shapes)
        leaves, structure = jax.tree.flatten(single_precision(Memory(inputs, setup, UNTOUCHED, scenario.start, sample)))
        self._layout = _Layout(structure, tuple((leaf.shape, leaf.dtype.kind) for leaf in leaves))
        self._words = np.concatenate([_words(leaf.ravel()) for leaf in leaves])
        self._rows = np.hstack([_words(np.ascontiguousarray(leaf).reshape(len(leaf), -1)) for leaf in self._inputs])
        self.memory = self._layout.unpack(self._words, _view)

    def load(self, row: int) -> None:
        """Takes the noise and the attacks of that tick of the scenario."""
        self._words[: self._rows.shape[1]] = self._rows[row]

    def run(self) -> None:
        result = np.asarray(_tick(self._step, self._layout, self._words))
        self._words[-len(result) :] = result
