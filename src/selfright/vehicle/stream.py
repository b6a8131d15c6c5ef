"""The guard for one tick at a time, as a live link or a simulator drives it."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.core.finding import Finding
from selfright.vehicle import guard
from selfright.vehicle.episodes import Episode, Episodes
from selfright.vehicle.model import Model
from selfright.vehicle.sample import CHANNEL_OF_SENSOR, SENSORS, Sample
from selfright.vehicle.wording import to_finding

_step = Program(guard.step, guard.RESULT)


class Guard:
    """Gives each finding twice: when it is raised, with `end` None, and again when it has ended."""

    def __init__(self, model: Model, source: str = "", instances: Mapping[str, Sequence[int]] | None = None) -> None:
        """`instances` numbers each sensor's slots, as `Flight.instances` does; by default they count from 0."""
        self._twin, self._state = jax.device_put(model.twin), guard.start()
        self._source, self._instances = source, instances
        self._slots = np.ones(len(SENSORS), int)
        self._episodes = Episodes()

    def step(self, sample: Sample) -> list[Finding]:
        self._state, evidence = _step(self._twin, self._state, sample)
        self._slots = np.maximum(self._slots, np.isfinite(sample.age_s[list(CHANNEL_OF_SENSOR)]).sum(axis=1))
        stretch = jax.tree.map(lambda values: np.asarray(values)[None], evidence)
        return self._worded(self._episodes.extend(np.array([sample.time_s]), stretch))

    def finish(self) -> list[Finding]:
        """There will be no more samples: end whatever still stands."""
        return self._worded(self._episodes.finish())

    def _worded(self, episodes: list[Episode]) -> list[Finding]:
        instances = self._instances or dict(zip(SENSORS, map(range, self._slots), strict=True))
        return [to_finding(episode, self._source, instances) for episode in episodes]
