"""Made-up ticks, for the monitors that run outside the compiled guard."""

from types import SimpleNamespace

import numpy as np

from selfright.vehicle.monitors.arbitration import WATCHES
from selfright.vehicle.sampling.sample import AUTOMATIC

NOWHERE = complex(np.nan, np.nan)


def tick(time_s, place=NOWHERE, velocity=0j, target=NOWHERE, *, blamed=None, since_s=0.0, **changes):
    """A sample and its evidence. Places are north + 1j * east; `blamed` is a watch of the verdict."""

    def vector(level):
        return np.array([level.real, level.imag, 0])

    fields = {"position": vector(place), "velocity": vector(velocity), "position_target": vector(target)}
    fields |= {"time_s": time_s, "mode": np.float32(AUTOMATIC), "armed": np.True_, "outputs": np.full(4, 0.3)}
    fields["readings"] = np.zeros((6, 3, 3))
    form = np.array([watch == blamed and WATCHES.index(watch) == row for row, watch in enumerate(WATCHES)], int)
    verdict = SimpleNamespace(form=form, age_s=form * (time_s - since_s))
    sample = SimpleNamespace(**fields | changes)
    return sample, SimpleNamespace(verdict=verdict, under_way=sample.armed)
