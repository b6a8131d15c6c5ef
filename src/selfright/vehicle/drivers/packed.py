"""The recovery as one compiled program on flat arrays: a call costs more for each array than for each number."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import Program
from selfright.vehicle import guard, recovery
from selfright.vehicle.action import Action
from selfright.vehicle.estimation import states
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.sampling.sample import CHANNELS, MAX_MOTORS, SLOTS, Sample
from selfright.vehicle.twin import Twin


class Answer(NamedTuple):
    evidence: guard.Evidence
    action: Action
    motion_error: Array  # (4,): by how much the twin missed what the vehicle did, in `ekf`'s motion rows
    motion_bias: Array  # (3,): and what the filter has had to add to it


class Layout:
    """Where each array of a tree lies in one of float32, which holds flags and counts exactly."""

    def __init__(self, like: Any) -> None:
        leaves, self._structure = jax.tree.flatten(like)
        ends = np.cumsum([np.size(leaf) for leaf in leaves]).tolist()
        self._places = [
            (slice(end - np.size(leaf), end), np.shape(leaf), jax.dtypes.canonicalize_dtype(np.result_type(leaf)))
            for leaf, end in zip(leaves, ends, strict=True)
        ]

    def unpack(self, flat: Array) -> Any:
        leaves = [
            flat[at].reshape(shape) if dtype == np.float32 else flat[at].reshape(shape).astype(dtype)
            for at, shape, dtype in self._places
        ]
        return jax.tree.unflatten(self._structure, leaves)


def pack(tree: Any) -> Array:
    return np.concatenate(jax.tree.leaves(tree), axis=None, dtype=np.float32)


def _traced_pack(tree: Any) -> Array:
    return jnp.concat([jnp.ravel(leaf).astype(np.float32) for leaf in jax.tree.leaves(tree)])


def blank_sample() -> Sample:
    """A tick in which nothing was heard."""
    shapes = dict.fromkeys(("readings", "spread", "roughness"), (len(CHANNELS), SLOTS, 3)) | {
        **dict.fromkeys(("age_s", "interval_s"), (len(CHANNELS), SLOTS)),
        **dict.fromkeys(("outputs", "output_spread"), (MAX_MOTORS,)),
        **dict.fromkeys(("attitude", "attitude_target", "position", "velocity", "position_target"), (3,)),
        "gps_accuracy": (2,),
        "gps_fix": (SLOTS,),
    }
    unknown = Sample(*(np.full(shapes.get(name, ()), np.nan, np.float32) for name in Sample._fields))
    return unknown._replace(armed=np.False_, landed=np.False_, restart=np.True_)


_PARAMS, _STATE, _SAMPLE = Layout((Twin(), Pilot())), Layout(recovery.start()), Layout(blank_sample())
_DTYPES = {"f": np.float32, "i": np.int32, "b": np.bool_}
_RESULT = Answer(guard.RESULT[1], Action(), 0, 0)


def _packed_step(params: Array, state: Array, sample: Array) -> tuple[Array, Array, Array]:
    new, evidence, action = recovery.step_with_evidence(
        _PARAMS.unpack(params), _STATE.unpack(state), _SAMPLE.unpack(sample)
    )
    filtered = new.guard.navigation
    answer = Answer(evidence, action, filtered.last_innovation[states.MOTION_ROWS], filtered.x[states.MOTION_BIAS])
    return _traced_pack(new), _traced_pack(answer), _forms(answer)


def _forms(answer: Answer) -> Array:
    """For each array: its kind's letter, then its shape padded with zeros. Only the trace knows them."""
    rows = [(ord(leaf.dtype.kind), *leaf.shape, 0, 0, 0)[:4] for leaf in jax.tree.leaves(answer)]
    return jnp.array(rows, np.int32)


_program = Program(_packed_step, (0, 0, 0), one_kernel=True)


class PackedRecovery:
    """From a fresh start. Making the first one compiles."""

    def __init__(self, twin: Twin, pilot: Pilot) -> None:
        self._params, self._state = jax.device_put(pack((twin, pilot))), pack(recovery.start())
        forms = np.asarray(_program(self._params, self._state, pack(blank_sample()))[2]).tolist()
        leaves: list[Array] = [np.zeros([size for size in shape if size], _DTYPES[chr(kind)]) for kind, *shape in forms]
        self._answer = Layout(jax.tree.unflatten(jax.tree.structure(_RESULT), leaves))

    def step(self, sample: Sample) -> Answer:
        self._state, answer, _ = _program(self._params, self._state, pack(sample))
        return self._answer.unpack(np.asarray(answer))

    @property
    def state(self) -> recovery.Recovery:
        return _STATE.unpack(np.array(self._state))

    @state.setter
    def state(self, state: recovery.Recovery) -> None:
        self._state = pack(state)
