"""Contact with the ground, from made-up thrust and weight."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.recovery import touchdown
from selfright.vehicle.sampling.sample import ticks


def footings(*stretches, known=True):
    """Each stretch is seconds, thrust and weight as shares of a hover's, and the tilt that the autopilot believes."""
    twin = SimpleNamespace(is_copter=np.True_, copter=SimpleNamespace(known=np.bool_(known), hover=1.0))

    def step(state, row):
        lift, weight, tilt = row
        phase = SimpleNamespace(under_way=lift > 0.1, near_ground=np.True_, response=lift[None])
        force, down = jnp.array([0, 0, -GRAVITY_MPS2 * weight]), jnp.array([0, jnp.sin(tilt), jnp.cos(tilt)])
        state = touchdown.step(twin, state, SimpleNamespace(armed=np.True_), phase, force, down, np.False_)
        return state, state

    rows = np.concatenate([np.tile(np.float32(row), (ticks(seconds), 1)) for seconds, *row in stretches])
    return jax.lax.scan(step, touchdown.start(), rows)[1]


def test_a_landing_is_steadied_only_once_the_autopilot_is_wrong_about_down():
    seen = footings((2, 1, 1, 0.2), (5, 0.2, 1, 0.02), (1, 0.2, 1, 0.2))
    assert (np.argmax(seen.standing), np.argmax(seen.steadying)) == (ticks(2), ticks(7) + 1)


def test_the_wait_before_take_off_is_no_landing():
    assert not footings((5, 0, 1, 0.2)).standing.any()


def test_a_copter_that_leaves_its_load_behind_is_not_taken_to_stand_for_good():
    seen = footings((2, 1, 1, 0), (5, 0, 1, 0), (3, 0.75, 1, 0), (10, 0.75, 1, 0.3))
    assert seen.standing[ticks(6)] and not seen.steadying.any()


def test_a_fall_with_the_throttle_cut_is_no_landing():
    assert not footings((2, 1, 1, 0.3), (2, 0, 0.2, 0.3), known=False).standing.any()
