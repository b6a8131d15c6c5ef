"""A time axis that folds long empty stretches, so that an hour's hole does not squash a minute's flight."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from selfright.core.finding import Clock, stamp
from selfright.core.inputs.recording import Floats

# All chosen by eye.
SHORTEST_FOLD_S = 60.0
FOLD_ABOVE_SHARE = 0.5  # an empty stretch is folded when it is longer than this share of the time worth showing
FOLD_WIDTH_SHARE = 0.06  # and is then drawn as wide as this share
MARGIN_S = 5.0  # stays unfolded on each side of a fold
TICK_COUNT = 7
TICK_SPACING_SHARE = 0.12  # of the axis: room for one label on a phone
DAY_S = 86_400
CALENDAR_TICK_COUNT = 4  # dates are wide
CALENDAR_STEPS_S = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY_S)


@dataclass(frozen=True)
class TimeAxis:
    """Maps seconds to places. With no fold, a place is the time itself."""

    edges_s: Floats  # start and end of each stretch drawn to scale; between two stretches lies a fold
    places: Floats
    clock: Clock = "boot"
    unit: str = "seconds since boot"

    @classmethod
    def plain(cls, moments: ArrayLike, clock: Clock, unit: str) -> "TimeAxis":
        """An axis with no folds, for tables and connection logs."""
        first = np.nanmin(moments)
        edges = np.array([first, max(np.nanmax(moments), first + 1)], float)
        return cls(edges, edges, clock, unit)

    @classmethod
    def around(cls, moments_s: ArrayLike, busy_s: Sequence[tuple[float, float]] = ()) -> "TimeAxis":
        """The axis over these moments. The `busy_s` stretches are never folded."""
        moments = np.unique(np.concatenate([np.ravel(moments_s), np.ravel(busy_s)]))
        moments = moments[np.isfinite(moments)]
        if len(moments) < 2:
            moments = moments.sum() + np.array([0.0, 1.0])
        gaps = np.diff(moments)
        empty = gaps > SHORTEST_FOLD_S
        for start, end in busy_s:
            empty &= (moments[1:] <= start) | (moments[:-1] >= end)
        folded = empty & (gaps > FOLD_ABOVE_SHARE * gaps[~empty].sum())
        if empty.all():  # nothing here would gain room
            folded[:] = False
        folds = np.column_stack([moments[:-1][folded] + MARGIN_S, moments[1:][folded] - MARGIN_S])
        edges = np.concatenate([moments[:1], folds.ravel(), moments[-1:]])
        widths = np.diff(edges)
        widths[1::2] = widths[::2].sum() * min(FOLD_WIDTH_SHARE, FOLD_ABOVE_SHARE / max(len(folds), 1))
        return cls(edges, edges[0] + np.concatenate([[0.0], np.cumsum(widths)]))

    @property
    def folds_s(self) -> list[tuple[float, float]]:
        return list(pairwise(self.edges_s.tolist()))[1::2]

    @property
    def first_day(self) -> str:
        return str(stamp(self.edges_s[0], "calendar")).partition("T")[0]

    def place(self, time_s: ArrayLike) -> Floats:
        return np.interp(np.asarray(time_s), self.edges_s, self.places)

    def share(self, time_s: float) -> float:
        """How far along the axis a moment lies, from 0 to 1."""
        return float((self.place(time_s) - self.places[0]) / (self.places[-1] - self.places[0]))

    def ticks_s(self) -> list[float]:
        """Round times outside the folds, far enough apart to be labelled."""
        step = self._step()
        ticks: list[float] = []
        for start, end in self.edges_s.reshape(-1, 2):
            inside = np.arange(np.ceil(start / step), np.floor(end / step) + 1) * step
            for tick in inside.tolist() or [float(np.ceil(start))]:
                if not ticks or self.share(tick) - self.share(ticks[-1]) >= TICK_SPACING_SHARE:
                    ticks.append(round(tick, 6) + 0.0)  # the sum turns -0.0 into 0.0
        return ticks

    def label(self, tick: float) -> str:
        if self.clock != "calendar":
            return f"{tick:.10g}"
        day, _, time = str(stamp(tick, self.clock)).partition("T")
        return day if time == "00:00:00" else time[: len("00:00") if self._step() >= 60 else None]

    def _step(self) -> float:
        length = self.places[-1] - self.places[0]
        if self.clock != "calendar":
            step = _round_above(length / TICK_COUNT)
            return max(step // 1, 1) if self.clock == "row" else step
        rough = length / CALENDAR_TICK_COUNT
        return next((step for step in CALENDAR_STEPS_S if step >= rough), _round_above(rough / DAY_S) // 1 * DAY_S)


def _round_above(rough: float) -> float:
    decade = 10.0 ** np.floor(np.log10(rough))
    return next(decade * factor for factor in (1, 2, 2.5, 5, 10) if decade * factor >= rough)
