"""ConFix in flight: it judges one segment after another, and uploads a configuration after each that is unstable."""

from concurrent.futures import Future
from functools import partial
from typing import Any, Protocol

import numpy as np

from selfright.core.arrays import Array
from selfright.core.finding import Finding
from selfright.core.open_findings import OpenFindings
from selfright.core.parameter_names import canonical, canonical_one, native, same_value
from selfright.vehicle.confix import predictor
from selfright.vehicle.confix.predictor import HISTORY, SEGMENT, ConFix
from selfright.vehicle.confix.ranges import RANGES, as_shares
from selfright.vehicle.confix.search import rectify
from selfright.vehicle.parameters.repair_requests import RepairRequests, Submit, at_once
from selfright.vehicle.sampling.sample import ACCEL, GYRO, TICK_S, Sample
from selfright.vehicle.tuning.learned import Learned

_ADVICE = "ConFix does not say what is at fault; check the log without this model to find out."


class LearnedWithConFix(Learned, Protocol):
    @property
    def confix(self) -> ConFix: ...


class Rectifier:
    """It is driven as the default's `Mender` is."""

    origin = "values that ConFix found"

    def __init__(
        self, model: LearnedWithConFix, autopilot: str, machine: str, source: str = "", submit: Submit = at_once
    ) -> None:
        self.names = tuple(RANGES[model.autopilot]) if (autopilot, machine) == (model.autopilot, model.machine) else ()
        self.trends: list[tuple[float, float]] = []  # the end of each segment, and its deviation trend value
        self.unstable = False  # the newest segment was
        self._confix, self._autopilot, self._source, self._submit = model.confix, model.autopilot, source, submit
        self._learned = canonical(model.parameters)
        self._told: dict[str, float] = {}  # as the vehicle spells them
        self._values: dict[str, float] = {}
        self._changed: dict[str, None] = {}  # in order
        self._rows: list[Array] = []
        self._search: Future[dict[str, float]] | None = None
        self._wanted: dict[str, float] = {}
        self._uploaded: dict[str, float] = {}
        self._alarms = OpenFindings()
        self._time_s = 0.0

    @property
    def undecided(self) -> bool:
        return self._search is not None

    def autotuning(self, time_s: float) -> None:
        """The paper makes no exception for the firmware's autotune."""

    def hear(self, time_s: float, name: str, value: float, ours: bool = False) -> None:
        self._told[name] = value
        known, amount = canonical_one(name, value, self._told)
        if known not in self.names:
            return
        if not same_value(self._values.get(known, self._learned.get(known, amount)), amount):
            self._changed[known] = None
        self._values[known] = amount
        if known in self._wanted and (ours or same_value(self._wanted[known], amount)):
            del self._wanted[known]
            self._uploaded[name] = value

    def tick(self, sample: Sample, evidence: Any = None) -> RepairRequests:
        self.watch(sample)
        return self.decide(float(sample.time_s), bool(sample.armed))

    def watch(self, sample: Sample, evidence: Any = None) -> None:
        row = np.array([sample.attitude, sample.readings[GYRO, 0], sample.readings[ACCEL, 0]])
        if sample.restart or self._search:
            self._rows = []
        if not (self.names and sample.armed and not sample.landed and np.isfinite(row).all()):
            self._rows = []
        else:
            self._rows.append(row)
        if len(self._rows) > SEGMENT:
            self._judge(float(sample.time_s), predictor.entries(*np.stack(self._rows, axis=1)))
            self._rows = self._rows[-1:]

    def decide(self, time_s: float, armed: bool) -> RepairRequests:
        self._time_s, news = time_s, []
        if not armed:
            self._alarms.end_all(round(time_s, 1))
            if self._uploaded:
                listed = ", ".join(f"{name} {value:.6g}" for name, value in self._uploaded.items())
                news.append(f"ConFix's values stay on the vehicle: {listed}")
            self._search, self._wanted, self._uploaded, self.unstable = None, {}, {}, False
        if self._search and self._search.done():
            found, self._search = self._search.result(), None
            self._wanted = {name: value for name, value in found.items() if not same_value(self._values[name], value)}
        writes = dict(native(name, value, self._told) for name, value in self._wanted.items())
        return RepairRequests(self._alarms.take(), writes, news, False)

    def finish(self) -> RepairRequests:
        return self.decide(self._time_s, armed=False)

    def _judge(self, time_s: float, segment: Array) -> None:
        history, values = HISTORY[self._autopilot], self._learned | self._values
        deviations = predictor.deviations(self._confix, segment, as_shares(self._autopilot, values), history)
        trend, start_s = float(predictor.trend(deviations, history)), round(time_s - SEGMENT * TICK_S, 1)
        self.trends.append((time_s, trend))
        self.unstable = bool(trend > self._confix.threshold)
        if not self.unstable:
            self._alarms.end_all(start_s)
            return
        self._alarms.begin("unstable", self._worded(start_s, round(time_s, 1), trend))
        if self._changed:
            job = partial(rectify, self._confix, self._autopilot, segment, values, tuple(self._changed))
            self._search = self._submit(partial(job, seed=len(self.trends)))

    def _worded(self, start_s: float, raised_s: float, trend: float) -> Finding:
        names = tuple(native(name, self._values[name], self._told)[0] for name in self._changed)
        what = names[0] if len(names) == 1 else f"{len(names)} parameters"
        message = (
            f"The flight left ConFix's prediction from {start_s:.1f} s, with a deviation trend of {trend:.2f} against "
            f"a threshold of {self._confix.threshold:.2f}{f', with {what} changed since training' * bool(names)}"
        )
        return Finding(
            source=self._source,
            severity="alarm",
            kind="config" if names else "control",
            suspects=names,
            start=start_s,
            raised=raised_s,
            message=message,
            advice=_ADVICE,
        )
