"""Runs the guard on one boot's ticks, over the same stretches as `check`, and turns its evidence into findings."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from selfright.core.arrays import Array
from selfright.core.finding import Finding
from selfright.core.inputs.recording import Event, Recording
from selfright.live.vehicle.model_fit import ModelFit
from selfright.live.vehicle.sampler import Sampler
from selfright.live.vehicle.self_calibration import Calibrated, SelfCalibration
from selfright.vehicle import recovery
from selfright.vehicle.action import Action
from selfright.vehicle.checks.interface import VehicleInfo
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.checks.registry import held_signals
from selfright.vehicle.drivers.packed import Answer, PackedRecovery
from selfright.vehicle.drivers.stream import Reporter
from selfright.vehicle.model import Model, misfit_note
from selfright.vehicle.monitors import arbitration
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.sampling.from_log import MARGIN_S, Flight
from selfright.vehicle.sampling.sample import TICK_S, Held, Sample, ticks
from selfright.vehicle.twin import Twin

_MAX_MESSAGES = 200  # of the autopilot's, to say whether it noticed
_ROUNDING_S = TICK_S / 2
_HELD_TICKS = ticks(300)  # longer than the flight that a calibration looks back on


class Detector:
    def __init__(
        self,
        source: str,
        model: Model | None,
        sampler: Sampler,
        recording: Callable[[], Recording],
        tell: Callable[[Finding], None],
    ) -> None:
        self.messages: deque[Event] = deque(maxlen=_MAX_MESSAGES)
        self.twin = model.twin if model else Twin()
        self.fit = ModelFit(model.twin) if model else None
        self.judging = model is not None  # else there is no twin yet, and the guard keeps quiet
        self.calibration: SelfCalibration | None = None
        self._source, self._sampler, self._recording, self._tell = source, sampler, recording, tell
        self._recovery = PackedRecovery(self.twin, model.pilot if model else Pilot())
        self._signals = held_signals()
        self._held: OrderedDict[float, Held] = OrderedDict()  # by time, since some ticks are judged later
        self._before: deque[Sample] = deque(maxlen=ticks(MARGIN_S) - 1)
        self._unreported: list[tuple[Sample, Answer]] = []
        self._armed_s = self._judged_s = -np.inf
        self._told_overdue = self._misfit = False
        self.troubled = False  # by the last verdict

    @property
    def fits(self) -> bool:
        return self.fit is not None and self.fit.seen

    @cached_property
    def _reporter(self) -> Reporter:
        """Made at the first arming, since a vehicle that is starting up may not yet say what it is."""
        vehicle = self._sampler.stream.vehicle
        return Reporter(VehicleInfo(self._source, vehicle.autopilot, vehicle.machine))

    def step(self, sample: Sample) -> Answer | None:
        """All that an action needs, and no more; `report` does the rest. None while the vehicle is at rest."""
        self._held[float(sample.time_s)] = self._sampler.held(self._signals, float(sample.time_s))
        if len(self._held) > _HELD_TICKS:
            self._held.popitem(last=False)
        if sample.armed:
            self._armed_s, self._sampler.pinned = sample.time_s, True
        elif sample.time_s > self._armed_s + MARGIN_S + _ROUNDING_S:
            self._before.append(sample)
            if self.fit:
                self.fit.reset()
            return None
        while self._before:  # the guard settles on the last seconds before the arming
            if (earlier := self._before.popleft()).time_s > sample.time_s - MARGIN_S + _ROUNDING_S:
                self._judge(earlier)
        answer = self._judge(sample)
        if not self.judging:
            return answer._replace(evidence=answer.evidence._replace(verdict=arbitration.start()), action=Action())
        return answer._replace(action=Action()) if self._misfit else answer

    def report(self, latest: Sample) -> None:
        time_s = float(latest.time_s)
        unreported, self._unreported = self._unreported, []
        for sample, answer in unreported:
            self._announce(self._reporter.observe(sample, self._held_at(sample)))
            self.troubled = bool(answer.evidence.verdict.troubled)
            if self.fit:
                self._weigh(self.fit, sample, answer)
            elif self.calibration is None:
                self.calibration = SelfCalibration(self._as_flight, self._recording().machine == "rover")
            self._report(sample, answer)
            if self.calibration and (found := self.calibration.take(sample)):
                self._adopt(found, answer)
        if not unreported and self._sampler.pinned:
            self._announce(self._reporter.rest(time_s, self._sampler.instances, self.messages))

    def finish(self) -> None:
        self._announce(self._reporter.finish(self._sampler.instances, self.messages))

    def forget(self) -> None:
        """What the guard has learned of the sensors may be a fault."""
        self._recovery.state = recovery.start()

    def resume(self, fault_estimates: Array) -> None:
        self._recovery.state = recovery.resumed(self._recovery.state, fault_estimates)
        if self.fit:  # the earlier run saw it fit before it wrote, and under a standing alarm it cannot be seen again
            self.fit.seen = True

    def _judge(self, sample: Sample) -> Answer:
        if sample.time_s - self._judged_s > TICK_S + _ROUNDING_S:
            sample = sample._replace(restart=np.True_)
        self._judged_s, answer = sample.time_s, self._recovery.step(sample)
        self._unreported.append((sample, answer))
        return answer

    def _report(self, sample: Sample, answer: Answer) -> None:
        if self.judging:
            held, instances = self._held_at(sample), self._sampler.instances
            self._announce(self._reporter.step(sample, answer.evidence, held, instances, self.messages))

    def _held_at(self, sample: Sample) -> Held:
        return self._held.get(float(sample.time_s), {})

    def _announce(self, findings: list[Finding]) -> None:
        for finding in findings:
            if self.calibration and finding.severity == "alarm":
                self.calibration.stop()
            self._tell(finding)

    def _weigh(self, fit: ModelFit, sample: Sample, answer: Answer) -> None:
        fit.step(sample, answer)
        now_s = [float(sample.time_s)]
        if fit.hover_change:
            self._tell(misfit_note(self._source, now_s, fit.hover_change, "the guard calibrates, and will not act"))
            self._announce(self._reporter.drop_the_twin(self._sampler.instances, self.messages))
            self.fit, self.judging, self._misfit = None, False, True
        elif fit.overdue and not self._told_overdue:
            message = "The model has not been seen to fit this flight, so the guard will not act until it does"
            advice = "Learn a model from flights of this vehicle with this load, recorded over this link."
            self._tell(flight_note(self._source, "config", None, now_s, message, advice))
        self._told_overdue = fit.overdue

    def _adopt(self, found: Calibrated, latest: Answer) -> None:
        """The first twin also judges the flight so far. A later one takes over only while all is well."""
        if self.judging and (latest.evidence.verdict.troubled or found.answers[-1][1].evidence.verdict.troubled):
            return
        first, self.judging, self.twin, self._recovery = not self.judging, True, found.twin, found.recovery
        for sample, answer in found.answers if first else ():
            self._report(sample, answer)

    def _as_flight(self) -> Callable[[Sample], Flight]:
        recording, sampler = self._recording(), self._sampler
        blank = Flight(recording, Sample(*[None] * len(Sample._fields)), dict(sampler.instances), sampler.origin)
        return lambda samples: replace(blank, samples=samples)
