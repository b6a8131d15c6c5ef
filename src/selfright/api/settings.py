"""Rates and times as people type them, in the units of the input that they are meant for."""

import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.table import Table

PERIODS_S = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 2_629_800}
PERIODS_S |= {"year": 31_557_600, "s": 1, "min": 60, "h": 3600, "d": 86_400}

Moment = str | float | datetime


class Rate:
    """False alarms: 0.001, 0.1% or 1/1000 of the rows, or so many in a period, such as 1/day or 1/8h."""

    def __init__(self, given: str | float) -> None:
        self._name = f"--false-alarms {given}"
        count, divided, per = str(given).strip().lower().partition("/")
        many, period = re.fullmatch(r"([^a-z]*(?:e\d+)?)\s*(.*)", per, re.DOTALL).groups()  # type: ignore[union-attr]
        try:
            self._count = (
                float(count.removesuffix("%")) / (100 if count.endswith("%") else 1) / float(many.strip() or 1)
            )
            self._period_s = PERIODS_S.get(period) or (PERIODS_S[period.removesuffix("s")] if period else None)
        except (ValueError, KeyError, ZeroDivisionError):
            self._count = math.nan
        if not self._count > 0 or (divided and not per) or (self._period_s is None and self._count >= 1):
            raise InputError(f"{self._name}: not a rate; give a share of the rows, such as 0.001, or one such as 1/day")

    def per_row(self, name: str, interval_s: float | None) -> float:
        if self._period_s is None:
            return self._count
        if interval_s is None:
            raise InputError(f"{name}: has no times, so {self._name} means nothing; give a share, such as 0.001")
        if (share := self._count * interval_s / self._period_s) >= 1:
            raise InputError(f"{name}: {self._name} would be an alarm in every row; ask for fewer")
        return share


def between(recorded: Any, since: Moment | None, until: Moment | None) -> Any:
    """The rows of a table or connection log from one moment to another, both included. There may be none."""
    if since is None and until is None:
        return recorded
    if isinstance(recorded, Table):
        clock, times = recorded.clock, recorded.time_s
    elif recorded.features == "flows":
        clock, times = "calendar", recorded.frame["time"].to_numpy()
    else:
        raise InputError(f"{recorded.source}: has no times; leave out --since and --until")
    first = -math.inf if since is None else _on_clock(recorded.source, "--since", since, clock)
    last = math.inf if until is None else _on_clock(recorded.source, "--until", until, clock)
    if isinstance(recorded, Table):
        return recorded.part(int(np.searchsorted(times, first)), int(np.searchsorted(times, last, "right")))
    return replace(recorded, frame=recorded.frame.filter((times >= first) & (times <= last)))


def _on_clock(name: str, option: str, moment: Moment, clock: str) -> float:
    """With no zone, a date is read as findings print it."""
    try:
        if clock != "calendar":
            return float(str(moment))
        parsed = datetime.fromisoformat(str(moment))
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except ValueError as error:
        form = {"calendar": "one such as 2030-01-31T14:00", "row": "a row number", "boot": "its seconds"}[clock]
        raise InputError(f"{name}: {option} {moment} is no time in it; give {form}") from error
