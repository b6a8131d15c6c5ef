"""The guard for one tick at a time, as a live link or a simulator drives it."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.core.finding import Finding
from selfright.core.recording import Event
from selfright.vehicle import guard
from selfright.vehicle.checks.cross_track import Course
from selfright.vehicle.findings.episodes import Episode, Episodes
from selfright.vehicle.findings.wording import to_finding
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, SENSORS, Sample
from selfright.vehicle.tuning.learned import Learned

_step = Program(guard.step, guard.RESULT)
Messages = Sequence[Event] | None
Instances = Mapping[str, Sequence[int]]  # each sensor's slots, numbered as `Flight.instances` does


class Reporter:
    """Turns evidence into findings. With the autopilot's `messages`, one that has ended says whether it noticed."""

    def __init__(self, source: str, autopilot: str, machine: str) -> None:
        self._source, self._episodes, self._course = source, Episodes(), Course(source, autopilot, machine)

    def step(
        self, sample: Sample, evidence: Evidence, instances: Instances, messages: Messages = None
    ) -> list[Finding]:
        episodes = self._episodes.step(float(sample.time_s), evidence)
        return self._worded(episodes, instances, messages) + self._course.step(sample, evidence)

    def rest(self, time_s: float, instances: Instances, messages: Messages = None) -> list[Finding]:
        """Time has passed in which the guard did not run."""
        return self._worded(self._episodes.rest(time_s), instances, messages) + self._course.finish()

    def finish(self, instances: Instances, messages: Messages = None) -> list[Finding]:
        return self._worded(self._episodes.finish(), instances, messages) + self._course.finish()

    def _worded(self, episodes: list[Episode], instances: Instances, messages: Messages) -> list[Finding]:
        return [to_finding(each, self._source, instances, messages if each.over else None) for each in episodes]


class Guard:
    """Gives each finding twice: when it is raised, with `end` None, and again when it has ended."""

    def __init__(self, model: Learned, source: str = "", instances: Instances | None = None) -> None:
        """`instances` numbers each sensor's slots, as `Flight.instances` does; by default they count from 0."""
        self._twin, self._state = jax.device_put(model.twin), guard.start()
        self._reporter, self._instances = Reporter(source, model.autopilot, model.machine), instances
        self._slots = np.ones(len(SENSORS), int)

    def step(self, sample: Sample) -> list[Finding]:
        self._state, evidence = _step(self._twin, self._state, sample)
        self._slots = np.maximum(self._slots, np.isfinite(sample.age_s[list(CHANNEL_OF_SENSOR)]).sum(axis=1))
        return self._reporter.step(sample, jax.tree.map(np.asarray, evidence), self._numbered())

    def finish(self) -> list[Finding]:
        """There will be no more samples: end whatever still stands."""
        return self._reporter.finish(self._numbered())

    def _numbered(self) -> Instances:
        return self._instances or dict(zip(SENSORS, map(range, self._slots), strict=True))
