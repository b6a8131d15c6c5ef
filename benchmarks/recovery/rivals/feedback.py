"""The paper's other design, FBC: a network predicts the state, and the controller works from that prediction.

A log cannot be asked what its autopilot would have done, so the learned copy of the cascade stands in for it.
"""

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.inputs.recording import Floats
from selfright.vehicle.pid_piper.features import among, turned
from selfright.vehicle.pid_piper.network import Network, blank_cells, predict
from selfright.vehicle.pid_piper.training import STEPS, Dataset, inputs_of, train
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.pilot_learning import shadow
from selfright.vehicle.sampling.sample import Sample

_STATE = among("position error", "attitude", "velocity") & (np.cumsum(among("velocity")) < 3)  # not the climb
_MOTION = among("velocity", "acceleration", "gyro")


def _a_tick_late(inputs: Floats) -> Floats:
    """The motion belongs to y(t - 1)."""
    return np.where(_MOTION, np.concatenate([inputs[:1], inputs[:-1]]), inputs)


def train_feedback(dataset: Dataset, seed: int, *, prune: bool = True, steps: int = STEPS) -> Network:
    """Equation 2: x(t) from y(t - 1) and u(t)."""
    late = dataset._replace(present=_a_tick_late(dataset.present))
    candidates = _MOTION | among("target", "last output")
    return train(late, dataset.present[:, _STATE], candidates, seed, prune=prune, steps=steps)


def feedback_targets(network: Network, pilot: Pilot, samples: Sample) -> Array:
    """The roll, pitch and yaw that the controller asks for on the predicted state."""
    present = inputs_of(samples)
    x = replay(predict, network, blank_cells(), _a_tick_late(present))
    yaw = samples.attitude[:, 2]
    moved = turned((present[:, among("position error")] - x[:, :2]).T, -yaw).T
    predicted = samples._replace(
        position=samples.position + jnp.pad(moved, ((0, 0), (0, 1))),
        attitude=np.column_stack([x[:, 2:4], yaw]),
        velocity=np.column_stack([turned(x[:, 4:].T, -yaw).T, samples.velocity[:, 2]]),
    )
    return shadow(pilot, predicted, np.ones(len(yaw), bool)).targets
