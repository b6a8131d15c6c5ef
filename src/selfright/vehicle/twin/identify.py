"""From flights to a twin."""

from collections.abc import Sequence

import jax
import numpy as np

from selfright.vehicle.twin import Copter, Rover, Twin, noise
from selfright.vehicle.twin.airframe import AirframeFit, TrainingFlight, fit_copter, fit_rover


def identify(examples: Sequence[TrainingFlight]) -> tuple[Twin, dict[str, float]]:
    """The twin, and the share of variance that each of its parts explains. The flights are of one machine."""
    machine = examples[0].flight.recording.machine
    fitter = {"copter": fit_copter, "rover": fit_rover}.get(machine)
    fit = fitter(examples) if fitter else AirframeFit(Copter(), Rover(), {}, {})
    measured = [noise.measure(example, fit.residuals.get(id(example))) for example in examples if example.usable.any()]
    twin = Twin(
        np.bool_(machine == "copter"), np.bool_(machine == "rover"), fit.copter, fit.rover, noise.settle(measured)
    )
    return jax.tree.map(_as_stored, twin), fit.quality


def _as_stored(value: np.ndarray) -> np.ndarray:
    array = np.asarray(value)
    return array if array.dtype == bool else array.astype(np.float32)
