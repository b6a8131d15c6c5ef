"""The guard for one tick at a time, as a live link or a simulator drives it."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from selfright.core.compilation import Program
from selfright.core.finding import Finding
from selfright.core.inputs.recording import Event
from selfright.vehicle import guard
from selfright.vehicle.checks.interface import VehicleInfo
from selfright.vehicle.checks.registry import TickByTick
from selfright.vehicle.estimation.fault_modes import SENSOR_OF_MODE, column
from selfright.vehicle.findings.episodes import Episode, Episodes
from selfright.vehicle.findings.wording import to_finding
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors.arbitration import SPARES
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, SENSORS, Held, LoggedSample, Sample
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.twin import Twin

_step = Program(guard.step, guard.RESULT)
Messages = Sequence[Event] | None
Instances = Mapping[str, Sequence[int]]  # each sensor's slots, numbered as `Flight.instances` does


def sensor_health(twin: Twin, evidence: Evidence, instances: Instances) -> dict[str, float]:
    """Each sensor's evidence over its threshold."""
    shares, form = np.nan_to_num(evidence.statistic / column("evidence")), evidence.verdict.form
    failed, scales = (form[: SPARES.start] > 0) | (form[SPARES] > 0), np.asarray(twin.caution)
    return {
        sensor: float(max(shares[row == SENSOR_OF_MODE].max() / scales[row], failed[row], 0))
        for row, sensor in enumerate(SENSORS)
        if instances[sensor]
    }


class Reporter:
    """Turns evidence into findings. With the autopilot's `messages`, one that has ended says whether it noticed."""

    def __init__(self, vehicle: VehicleInfo) -> None:
        self._source, self._episodes = vehicle.source, Episodes()
        self._on_signals, self._on_evidence = TickByTick(vehicle, False), TickByTick(vehicle, True)

    def observe(self, sample: Sample, held: Held) -> list[Finding]:
        """The checks that need no twin."""
        return self._on_signals.step(sample, None, held)

    def step(
        self, sample: Sample, evidence: Evidence, held: Held, instances: Instances, messages: Messages = None
    ) -> list[Finding]:
        episodes = self._episodes.step(float(sample.time_s), evidence)
        return self._worded(episodes, instances, messages) + self._on_evidence.step(sample, evidence, held)

    def rest(self, time_s: float, instances: Instances, messages: Messages = None) -> list[Finding]:
        """Time has passed in which the guard did not run."""
        ended = self._on_signals.finish() + self._worded(self._episodes.rest(time_s), instances, messages)
        return ended + self._on_evidence.finish()

    def drop_the_twin(self, instances: Instances, messages: Messages = None) -> list[Finding]:
        """Ends the findings that rest on it."""
        return self._worded(self._episodes.finish(), instances, messages) + self._on_evidence.finish()

    def finish(self, instances: Instances, messages: Messages = None) -> list[Finding]:
        return self.drop_the_twin(instances, messages) + self._on_signals.finish()

    def _worded(self, episodes: list[Episode], instances: Instances, messages: Messages) -> list[Finding]:
        return [to_finding(each, self._source, instances, messages if each.over else None) for each in episodes]


class Guard:
    """Gives each finding twice: when it is raised, with `end` None, and again when it has ended."""

    def __init__(self, model: Learned, source: str = "", instances: Instances | None = None) -> None:
        """`instances` numbers each sensor's slots, as `Flight.instances` does; by default they count from 0."""
        self._twin, self._state = jax.device_put(model.twin), guard.start()
        self._reporter, self._instances = Reporter(VehicleInfo(source, model.autopilot, model.machine)), instances
        self._slots, self._evidence = np.ones(len(SENSORS), int), None

    @property
    def health(self) -> dict[str, float]:
        return sensor_health(self._twin, self._evidence, self._numbered()) if self._evidence else {}

    def step(self, sample: Sample) -> list[Finding]:
        held, sample = sample.held if isinstance(sample, LoggedSample) else {}, Sample(*sample)
        self._state, evidence = _step(self._twin, self._state, sample)
        self._slots = np.maximum(self._slots, np.isfinite(sample.age_s[list(CHANNEL_OF_SENSOR)]).sum(axis=1))
        self._evidence = evidence = jax.tree.map(np.asarray, evidence)
        return self._reporter.observe(sample, held) + self._reporter.step(sample, evidence, held, self._numbered())

    def finish(self) -> list[Finding]:
        """There will be no more samples: end whatever still stands."""
        return self._reporter.finish(self._numbered())

    def _numbered(self) -> Instances:
        return self._instances or dict(zip(SENSORS, map(range, self._slots), strict=True))
