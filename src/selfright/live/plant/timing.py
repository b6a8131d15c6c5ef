"""Turns polls into the samples that a guard wants: timed, fresh, and at the model's interval."""

import math
import re
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from selfright.core.finding import EPOCH, Finding, moment
from selfright.links.modbus.registers import Register

FALSE_STALE_CHANCE = 1e-9  # for each poll, that an honest plant repeats itself for long enough to be called stale
LONGEST_HOLD = 40  # polls; a plant that needs more is too quiet to be told from a stale one
TICK_SLIP = 0.05  # of an interval: ticks follow data that is this near, since a learned interval is never exact
MAX_RATE = 100.0  # of a clock against real time: a simulator's at its fastest
MAX_TICK_S = 60.0  # of a coarse clock
MIN_SETTING_S = 2.0  # by which the computer's clock must jump; NTP slews away smaller errors
DATE = re.compile(r"\b(?:19|20)\d\d-\d\d-\d\d \d\d:\d\d:\d\d")  # as `moment` writes it into a message


class Poll(NamedTuple):
    time_s: float  # since 1970
    values: dict[str, float]
    asked_s: float  # by the monotonic clock


class Timekeeper:
    """Calendar time that starts from this computer's, and runs by the device's clock where there is one."""

    def __init__(self, clock: Register | None, calendar_s: float, now_s: float) -> None:
        self._has_clock = clock is not None
        self._wrap_s = 2 ** (16 * clock.width) * clock.scale if clock and "int" in clock.type else math.inf
        self._time_s, self._at_s = calendar_s, now_s
        self._reading_s: float | None = None

    def present(self, now_s: float) -> float:
        return self._time_s + now_s - self._at_s

    def advance(self, now_s: float, reading_s: float) -> float | None:
        """The time of a poll, or None if the device's clock has not moved since the last."""
        passed_s = now_s - self._at_s
        if self._has_clock:
            if reading_s == self._reading_s or math.isnan(reading_s):
                return None
            if self._reading_s is not None:
                counted_s = (reading_s - self._reading_s) % self._wrap_s
                # Otherwise it was set or restarted, or has been away for too long to say how often it wrapped.
                if max(counted_s, passed_s) < self._wrap_s / 2 and counted_s < MAX_RATE * passed_s + MAX_TICK_S:
                    passed_s = counted_s
            self._reading_s = reading_s
        self._time_s, self._at_s = self._time_s + passed_s, now_s
        return self._time_s


def _boot_date_s() -> float:
    return time.time() - time.monotonic()


class Calendar:
    """Dates that follow this computer's clock when it is set, as on a board with no battery.

    The guard's own time runs on evenly, so that it sees no gap and drops no row.
    """

    def __init__(self, boot_date_s: Callable[[], float] = _boot_date_s) -> None:
        self._boot_date_s, self._first_s = boot_date_s, boot_date_s()
        self._since_s, self._shifts_s = [-math.inf], [0.0]

    def follow(self, after_s: float) -> bool:
        """Whether the clock was set. Times up to `after_s` may have been told, and keep their dates."""
        shift_s = self._boot_date_s() - self._first_s
        if was_set := abs(shift_s - self._shifts_s[-1]) >= MIN_SETTING_S:
            self._since_s.append(math.nextafter(after_s, math.inf))
            self._shifts_s.append(round(shift_s, 3))
        return was_set

    def date(self, time_s: float) -> float:
        return time_s + self._shift_s(time_s)

    def dated(self, finding: Finding) -> Finding:
        shift_s = self._shift_s(finding.raised)
        start, raised = finding.start + shift_s, finding.raised + shift_s
        end = None if finding.end is None else max(self.date(finding.end), raised)

        def redated(found: re.Match[str]) -> str:
            told_s = (datetime.fromisoformat(found[0]) - EPOCH).total_seconds()
            return moment(told_s + (shift_s if told_s <= finding.raised else self._shift_s(told_s)), "calendar")

        message = DATE.sub(redated, finding.message) if self._shifts_s[1:] else finding.message
        return replace(finding, start=start, raised=raised, end=end, message=message)

    def _shift_s(self, time_s: float) -> float:
        return self._shifts_s[bisect_right(self._since_s, time_s) - 1]


class Stillness:
    """Tells when a noisy plant has stopped changing altogether, as behind a gateway that serves its cache.

    Repeated polls are held back until that is decided, so that the guard does not blame the sensors for them.
    """

    def __init__(self) -> None:
        self._last = ""
        self._held: list[Poll] = []
        self._polls = self._repeats = self._longest_run = self._run = 0
        self.stale = False

    def add(self, sample: Poll) -> list[Poll]:
        """The samples that can now be trusted."""
        text = repr(sample.values)  # as text, NaN equals NaN
        if text != self._last:
            if not self.stale:
                self._polls += self._run + 1
                self._repeats += self._run
                self._longest_run = max(self._longest_run, self._run)
            released, self._held = [*self._held, sample], []
            self._last, self._run, self.stale = text, 0, False
            return released
        self._run += 1
        repeat_chance = (self._repeats + 1) / (self._polls + 2)
        limit = max(math.log(FALSE_STALE_CHANCE) / math.log(repeat_chance), 3 * self._longest_run, 6)
        if limit > LONGEST_HOLD or self._polls < LONGEST_HOLD:
            return [sample]
        self.stale = self._run >= limit
        self._held = [] if self.stale else [*self._held, sample]
        return []


class Resampler:
    """Keeps the first poll at each tick of the model's interval, and gives it that tick's time."""

    def __init__(self, interval_s: float, poll_s: float) -> None:
        self._interval_s, self._early_s = interval_s, poll_s / 2
        self._origin_s: float | None = None
        self._tick = -1

    def add(self, sample: Poll) -> Poll | None:
        if self._origin_s is None:
            self._origin_s = sample.time_s
        tick = math.floor((sample.time_s - self._origin_s + self._early_s) / self._interval_s)
        if tick <= self._tick:
            return None
        self._tick = tick
        late_s = sample.time_s - (self._origin_s + tick * self._interval_s)
        if abs(late_s) < TICK_SLIP * self._interval_s:
            self._origin_s += late_s
        return sample._replace(time_s=self._origin_s + tick * self._interval_s)
