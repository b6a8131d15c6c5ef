"""What the rivals share: their clean flights, and how they read a sample."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.inputs.recording import Floats, Recording
from selfright.vehicle.pid_piper.features import bearing
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.sampling.sample import Sample

MARGIN = 2.0  # over the worst clean flight, where a method leaves its margin to be set by hand


def end_to_end(recordings: Sequence[Recording]) -> tuple[Sample, Array]:
    """The flights' samples in one run, each starting with a restart, and whether the vehicle is a rover."""
    flights = [to_flight(recording).samples for recording in recordings]
    return Sample(*map(np.concatenate, zip(*flights, strict=True))), np.bool_(recordings[0].machine == "rover")


def under_way(sample: Sample, is_rover: Array) -> Array:
    xp = sample.position.__array_namespace__()
    known = xp.isfinite(sample.position[..., 0] + sample.velocity[..., 0] + sample.attitude[..., 0])
    return sample.armed & ~sample.restart & (is_rover | ~sample.landed) & known


def wanted_angles(sample: Sample, is_rover: Array) -> Array:
    """A rover tells no attitude target: it is level, and toward its position target."""
    return jnp.where(is_rover, jnp.array([0, 0, 1]) * (sample.attitude[2] + bearing(sample)), sample.attitude_target)


def held(value: Array, last: Array) -> Array:
    return jnp.where(jnp.isfinite(value), value, last)


def least_squares(X: Floats, y: Floats) -> Array:
    """On the rows that are whole, with a little ridge for the columns that never move."""
    whole = np.isfinite(np.column_stack([X, y])).all(axis=1)
    X, y = X[whole].astype(np.float64), y[whole]
    return np.linalg.solve(X.T @ X + 1e-6 * len(X) * np.eye(X.shape[1]), X.T @ y).astype(np.float32)


def stretches(mask: Array) -> list[Array]:
    """The rows of each unbroken run of the mask."""
    rows = np.flatnonzero(mask)
    return np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
