"""The twin's verdict on a vehicle's parameters, which may change again while it is being reached."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from selfright.vehicle.parameters.repair_requests import Submit
from selfright.vehicle.repair.known_good import KnownGood, Values
from selfright.vehicle.tuning.verdict import Verdict


class PendingVerdict:
    def __init__(self, judge: Callable[[Values], Verdict], excused: Callable[[Values], bool], submit: Submit) -> None:
        """Values that are `excused` are never called unsafe."""
        self.verdict: Verdict | None = None  # None until the present values are judged, or if they need not be
        self.due_s = math.inf  # when they are to be judged next
        self._judge, self._excused, self._submit = judge, excused, submit
        self._judging: tuple[Values, Future[Verdict | None]] | None = None
        self._suspected = False  # the last verdict was unsafe, but the values had moved on

    @property
    def undecided(self) -> bool:
        return self._judging is not None or self.due_s < math.inf

    @property
    def unsafe(self) -> bool:
        return self.verdict is not None and self.verdict.verdict == "unsafe"

    def step(self, time_s: float, present: Values, good: KnownGood) -> bool:
        """True if a verdict of unsafe has just come in."""
        if self._judging is None and self.due_s <= time_s:
            self.due_s = math.inf
            self._judging = present, self._submit(partial(self._weigh, present, good.is_proven(present), good.proven()))
        if self._judging is None or not self._judging[1].done():
            return False
        (values, future), self._judging = self._judging, None
        verdict = future.result()
        unsafe = verdict is not None and verdict.verdict == "unsafe" and not self._excused(values)
        # Half of a sound retuning can be unsound, so a burst gets one more look before it is undone.
        if values is not present and not (unsafe and self._suspected and not good.has(present)):
            self._suspected = unsafe
            return self.step(time_s, present, good)
        self._suspected, self.due_s = False, math.inf
        self.verdict = verdict if unsafe or (verdict and verdict.verdict != "unsafe") else None
        return unsafe

    def _weigh(self, values: Values, proven: bool, flown: Values | None) -> Verdict | None:
        """Flight outranks the twin, and a twin that condemns values which have flown well is not believed."""
        if proven:
            return None
        verdict = self._judge(values)
        return None if verdict.verdict == "unsafe" and flown and self._judge(flown).verdict == "unsafe" else verdict
