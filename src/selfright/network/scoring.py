"""From connections to a score, a reason and a culprit for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import polars as pl

from selfright.core.inputs.connections import NORMAL, Features
from selfright.network.baseline import MODBUS_TESTS, WORTH_A_NOTE, Baseline, scores_alone
from selfright.network.encoding import Encoder
from selfright.network.new_masters import NewMasters

UNKNOWN = "unknown"
# Where several tests alarm, the first of them tells the story.
REASONS = (
    *("ports", "targets", "master", "function", "rate", "failures"),
    *("sent_bytes", "received_bytes", "class", "unfamiliar", "read"),
)
CULPRITS = {"ports": "probe", "targets": "probe", "rate": "dos", "failures": "dos"}
CHUNK_ROWS = 4096  # so that a classifier's arrays stay in the processor's cache

# For KDD records with no model: failed connections among the last 2 s and among the last 255 to a host.
KDD_FLOOD = 50
KDD_SCAN = 60


class Classifier(Protocol):
    @property
    def encoder(self) -> Encoder: ...

    @property
    def arrays(self) -> dict[str, np.ndarray]: ...

    def scores(self, x: np.ndarray) -> np.ndarray: ...

    def nearest(self, x: np.ndarray) -> np.ndarray: ...


def _kdd_scores_alone(rows: pl.DataFrame) -> pl.DataFrame:
    host_errors = pl.max_horizontal("dst_host_serror_rate", "dst_host_rerror_rate")
    return rows.select(
        ports=pl.col("dst_host_count") * pl.col("dst_host_diff_srv_rate") * host_errors / KDD_SCAN,
        failures=pl.col("count") * pl.max_horizontal("serror_rate", "rerror_rate") / KDD_FLOOD,
    )


@dataclass(frozen=True, eq=False)
class Scorer:
    """With neither a baseline nor a classifier, it knows scans and floods only."""

    baseline: Baseline | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    classifier: Classifier | None = None
    classes: tuple[str, ...] = ()  # of attack

    def __call__(self, rows: pl.DataFrame, features: Features, new_masters: NewMasters | None = None) -> pl.DataFrame:
        """The rows with `score`, `alarm`, `culprit`, and a `reason`, which is null where there is nothing to say."""
        tests: dict[str, np.ndarray] = {}
        if self.baseline:
            tests |= {test: value / self.thresholds[test] for test, value in self.baseline.evidence(rows).items()}
            tests |= self.baseline.modbus_scores(rows)
        if self.classifier:
            encoded = self.classifier.encoder(rows)
            tests["class"] = np.concatenate([self.classifier.scores(chunk) for chunk in _chunks(encoded)])
            if features == "flows":  # it learned connections, not the Modbus requests inside them
                tests["class"] *= rows["function"].is_null().to_numpy()
        if not tests:
            alone = (scores_alone if features == "flows" else _kdd_scores_alone)(rows)
            tests = {column.name: column.to_numpy() for column in alone}
            if new_masters and features == "flows":
                tests |= new_masters.scores(rows)
        names = [name for name in REASONS if name in tests]
        score = np.max(list(tests.values()), axis=0).astype(float)
        alarm = score >= 1
        passed = [tests[name] >= (WORTH_A_NOTE if name in MODBUS_TESTS else 1) for name in names]
        reason = np.select(passed, list(range(len(names))), len(names))
        if self.classifier and self.classes:
            nearest = np.full(rows.height, len(self.classes))
            if alarm.any():
                nearest[alarm] = np.concatenate([self.classifier.nearest(part) for part in _chunks(encoded[alarm])])
            culprit = pl.Series([*self.classes, NORMAL]).gather(nearest)
        else:
            words = pl.Series([*(CULPRITS.get(name, UNKNOWN) for name in names), None])
            culprit = words.gather(np.where(alarm, reason, len(names)))
        return rows.with_columns(
            score=pl.Series(score), alarm=pl.Series(alarm), culprit=culprit, reason=pl.Series([*names, None])[reason]
        )


def _chunks(x: np.ndarray) -> list[np.ndarray]:
    return np.split(x, range(CHUNK_ROWS, len(x), CHUNK_ROWS))
