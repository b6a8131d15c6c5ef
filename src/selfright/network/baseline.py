"""Who talks to whom, how often and how much, and how far a connection departs from that.

Each test gives its evidence on a scale of its own; a score is the evidence over the test's threshold.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from selfright.core.parallel import thread_map
from selfright.network.windows import COUNTS, key_of, with_keys

MODBUS = "tcp/502"
MODBUS_READS = (1, 2, 3, 4)  # function codes of the Modbus application protocol
MODBUS_WRITES = (5, 6, 15, 16, 21, 22, 23)
MODBUS_TESTS = ("master", "function", "read")
CONVERSATION = ("source", "target", "service")
FOLDS = 5  # stretches of the training log
MARGIN = 1.25  # over held-out evidence, whose largest value is exceeded by every second log of the same length
MIN_FOR_SIZES = 30  # connections of a service, before their sizes say what is usual

# test -> whose peak it is measured against, the least peak assumed, and the value that alarms with no model.
# A threshold is at least three times the peak. The figures are judgements, tried on generated traffic.
PEAKS: dict[str, tuple[tuple[str, ...], float, float]] = {
    "ports": (("source",), 5, 20),
    "targets": (("source", "service"), 8, 40),
    "failures": (("service",), 100, 600),
    "rate": (("service",), 70, 6000),
    "sent_bytes": (("service",), 1e5, np.inf),
    "received_bytes": (("service",), 1e6, np.inf),
}
BURSTS = ("ports", "targets", "failures", "rate")
SIZES = ("sent_bytes", "received_bytes")
MIN_THRESHOLDS = dict.fromkeys(BURSTS, 3.0) | dict.fromkeys(SIZES, 10.0) | {"unfamiliar": 12.0}
UNANSWERED = 1.0  # nats of novelty for a new conversation that is not even answered
CERTAIN = 2.0  # the score of what is simply not on the list
WORTH_A_NOTE = 0.75  # a score that is told, but is no alarm

CONVERSATION_SCHEMA = pl.Schema(
    {**dict.fromkeys(CONVERSATION, pl.String()), **dict.fromkeys(("minutes", "count", *PEAKS), pl.Float64())}
)
REQUEST_SCHEMA = pl.Schema({"source": pl.String(), "target": pl.String(), "function": pl.Int32()})


def scores_alone(rows: pl.DataFrame) -> pl.DataFrame:
    """Scans and floods, against limits that hold on any network."""
    return rows.select(pl.col(test) / PEAKS[test][2] for test in BURSTS)


class _Lookup:
    """A value for each group of a table, to be looked up for rows with the same keys."""

    def __init__(self, table: pl.DataFrame, per: tuple[str, ...], value: pl.Expr) -> None:
        keyed = table.with_columns(key=key_of(table, per))
        groups = keyed.group_by("key").agg(value=value.cast(pl.Float64)).sort("key")
        self._per, self._keys = per, np.append(groups["key"].to_numpy(), np.uint64(2**64 - 1))
        self._values = np.append(groups["value"].to_numpy(), np.nan)

    def __call__(self, rows: pl.DataFrame | Mapping[str, Any]) -> np.ndarray:
        """NaN for a group that the table lacks."""
        keys = key_of(rows, self._per)
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._values[places], np.nan)


def _surprise(name: str) -> pl.Expr:
    """Minus the log of the chance of a value never seen before, by Witten and Bell's estimate."""
    return (pl.col("minutes").sum() / pl.col(name).n_unique()).log1p()


@dataclass(frozen=True, eq=False)
class Baseline:
    conversations: pl.DataFrame  # CONVERSATION_SCHEMA; `minutes` counts those in which it took place
    requests: pl.DataFrame  # REQUEST_SCHEMA

    @cached_property
    def _lookups(self) -> dict[str, _Lookup]:
        table, count = with_keys(self.conversations), pl.len()
        # A Modbus connection may stay open for ever, so its size is that of the capture.
        enough = (pl.col("count").sum() >= MIN_FOR_SIZES) & (pl.col("service").first() != MODBUS)
        return {
            **{test: _Lookup(table, PEAKS[test][0], pl.col(test).max()) for test in BURSTS},
            **{test: _Lookup(table, PEAKS[test][0], pl.when(enough).then(pl.col(test).max())) for test in SIZES},
            "conversation": _Lookup(table, CONVERSATION, count),
            "server": _Lookup(table, ("target", "service"), count),
            "target|source,service": _Lookup(table, ("source", "service"), _surprise("target")),
            "target|service": _Lookup(table, ("service",), _surprise("target")),
            "source|service": _Lookup(table, ("service",), _surprise("source")),
            "service|source": _Lookup(table, ("source",), _surprise("service")),
            "request": _Lookup(with_keys(self.requests), ("source", "target", "function"), count),
        }

    @cached_property
    def _overall(self) -> tuple[float, ...]:
        return self.conversations.select(_surprise("source").alias("a"), _surprise("service").alias("b")).row(0)

    def usual(self, test: str, rows: pl.DataFrame | Mapping[str, Any]) -> np.ndarray:
        return self._lookups[test](rows)

    def knows(self, what: Literal["source", "service", "client"], row: Mapping[str, Any]) -> bool:
        """Whether the row's source, its service, or that source on that service, was seen in training."""
        lookup = {"source": "service|source", "service": "source|service", "client": "target|source,service"}[what]
        return not np.isnan(self._lookups[lookup](row))

    def evidence(self, rows: pl.DataFrame) -> dict[str, np.ndarray]:
        evidence = {}
        for test, (_, least, _) in PEAKS.items():
            value = rows[test].to_numpy()
            if value.any():  # most logs have long stretches without a failure
                value = value / (np.maximum if test in SIZES else np.fmax)(self.usual(test, rows), least)
            evidence[test] = np.fmax(value, 0.0, dtype=float)  # 0 where no size is usual
        # A novelty that keeps coming back counts for more than a one-off.
        repeats = np.maximum(rows["repeats"].to_numpy(), 1)
        return evidence | {"unfamiliar": self._novelty(rows) * (1 + np.log(repeats))}

    def _novelty(self, rows: pl.DataFrame) -> np.ndarray:
        """How unlikely it was, in nats, that these hosts would start this conversation; 0 if they had it before."""
        look, novelty = self._lookups, np.zeros(rows.height)
        new = np.isnan(look["conversation"](rows)) & rows["function"].is_null().to_numpy()
        rows = rows.select("^.*_key$", "failed").filter(new)
        any_source, any_service = self._overall
        of_source, of_service = look["service|source"](rows), look["source|service"](rows)
        new_server = np.where(np.isnan(look["server"](rows)), look["target|service"](rows), 0)
        known_service = np.fmin(of_source, of_service) + new_server
        new_service = np.where(np.isnan(of_source), any_source, of_source) + any_service
        new_target = look["target|source,service"](rows)
        cases = [~np.isnan(new_target), ~np.isnan(of_service)]
        novelty[new] = (
            np.select(cases, [new_target, known_service], new_service) + UNANSWERED * rows["failed"].to_numpy()
        )
        return novelty

    def modbus_scores(self, rows: pl.DataFrame) -> dict[str, np.ndarray]:
        """Modbus has no login, so the list of who does what is the only check there is, and one breach is enough."""
        look, scores = self._lookups, {test: np.zeros(rows.height) for test in MODBUS_TESTS}
        modbus = ((rows["service"] == MODBUS) & rows["answered"]).to_numpy()
        rows = rows.select("^.*_key$", "function").filter(modbus)
        function = rows["function"].to_numpy()
        stranger = np.isnan(look["conversation"](rows))
        new = ~stranger & ~np.isnan(function) & np.isnan(look["request"](rows)) & bool(self.requests.height)
        mild = np.isin(function, MODBUS_READS)
        scores["master"][modbus] = CERTAIN * stranger
        scores["function"][modbus] = CERTAIN * (new & ~mild)
        scores["read"][modbus] = WORTH_A_NOTE * (new & mild)
        return scores


class _Tally:
    """Each conversation in each stretch of the rows, from which the baseline of any of the stretches follows."""

    def __init__(self, stretches: list[pl.DataFrame]) -> None:
        keys = [pl.Series("key", key_of(rows, CONVERSATION)) for rows in stretches]
        firsts = ((rows.select(CONVERSATION), key, key.arg_unique()) for rows, key in zip(stretches, keys, strict=True))
        self._names = pl.concat(names[at].with_columns(key[at]) for names, key, at in firsts).unique("key").sort("key")
        self._peaks = np.zeros((len(keys), len(PEAKS), self._names.height))
        self._counts, self._minutes = np.zeros((len(keys), self._names.height)), []
        for k, rows in enumerate(stretches):
            number = np.searchsorted(self._names["key"].to_numpy(), keys[k].to_numpy())
            for peaks, test in zip(self._peaks[k], PEAKS, strict=True):
                np.maximum.at(peaks, number, rows[test].cast(pl.Float64).to_numpy())
            self._counts[k] = np.bincount(number, rows["function"].is_null().to_numpy(), self._names.height)
            self._minutes.append(np.sort(number << 32 | rows["time"].to_numpy().astype(np.int64) // 60))

    def conversations(self, stretches: list[int]) -> pl.DataFrame:
        stamps = np.sort(np.concatenate([self._minutes[k] for k in stretches]), kind="stable")  # which merges
        minutes = np.bincount(stamps[np.diff(stamps, prepend=-1) > 0] >> 32, minlength=self._names.height)
        peaks = dict(zip(PEAKS, self._peaks[stretches].max(axis=0), strict=True))
        table = self._names.with_columns(minutes=minutes, count=self._counts[stretches].sum(axis=0), **peaks)
        return table.filter(minutes > 0).select(CONVERSATION_SCHEMA.names()).cast(CONVERSATION_SCHEMA)


def learn(rows: pl.DataFrame, false_alarms: float) -> tuple[Baseline, dict[str, float]]:
    """The baseline of normal rows, and the thresholds: each stretch of the rows is judged by that of the others."""
    starts = [math.ceil(k * rows.height / FOLDS) for k in range(FOLDS + 1)]
    stretches = [rows[start:end] for start, end in pairwise(starts)]
    tally = _Tally(stretches)
    requests = rows.select(REQUEST_SCHEMA.names()).drop_nulls("function").unique().sort(pl.all())
    # Only the highest values bear on a quantile near 1, so the others need not be kept.
    place = (rows.height - 1) * false_alarms / len(MIN_THRESHOLDS)  # from the top

    def highest(k: int) -> dict[str, np.ndarray]:
        others = Baseline(tally.conversations([other for other in range(FOLDS) if other != k]), requests)
        evidence = others.evidence(stretches[k])
        return {test: np.sort(values)[-int(place) - 2 :].copy() for test, values in evidence.items()}

    folds, thresholds = list(thread_map(highest, range(FOLDS))), {}
    for test, least in MIN_THRESHOLDS.items():
        top = np.sort(np.concatenate([fold[test] for fold in folds]))[::-1]
        thresholds[test] = max(least, MARGIN * float(np.interp(place, np.arange(len(top)), top)))
    return Baseline(tally.conversations(list(range(FOLDS))).sort(CONVERSATION), requests), thresholds


def one_off_bursts(rows: pl.DataFrame) -> np.ndarray:
    """The rows of scans and floods that do not recur: attacks in the training log, which must not be learned.

    What recurs in most stretches of the log, such as a monitor's sweep, is how this network works.
    """
    time = pl.col("time")
    stretch = ((time - time.min()) / (time.max() - time.min() + 1e-6) * FOLDS).floor()
    bursts = np.zeros(rows.height, bool)
    for test in BURSTS:
        per, over = COUNTS[test].per, pl.col(test) >= PEAKS[test][2]
        if not rows.select(over.any()).item():
            continue
        rows = rows.with_columns(stretches=pl.when(over).then(stretch))
        recurs = pl.col("stretches").drop_nulls().n_unique().over(per) > FOLDS // 2
        start = pl.when(over).then(pl.col(f"{test}_since")).min().over(per)
        during = time.is_between(start, pl.when(over).then(time).max().over(per))
        bursts |= rows.select((during & ~recurs).fill_null(False)).to_series().to_numpy()
    return bursts
