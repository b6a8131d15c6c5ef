"""Connections as numbers, for the classifiers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from selfright.core.inputs.connections import FLOW_AMOUNTS, KDD_CATEGORIES, KDD_FEATURES, NORMAL, Features

# Addresses are left out: a classifier that learned them would know last week's attacker and no other.
CATEGORIES = {"kdd": KDD_CATEGORIES, "flows": ("protocol", "service")}
NUMBERS = {
    "kdd": tuple(name for name in KDD_FEATURES if name not in KDD_CATEGORIES),
    "flows": ("answered", *FLOW_AMOUNTS, "ports", "targets", "failures", "rate"),
}
MAX_WORDS = 100  # of a category; rarer ones share a code with those never seen
MIN_SPREAD = 0.05  # of a feature's range, so that one that never moves does not drown the others


def _logs(rows: pl.DataFrame, features: Features) -> np.ndarray:
    return np.log1p(rows.select(pl.col(NUMBERS[features]).cast(pl.Float32)).to_numpy())


@dataclass(frozen=True, eq=False)
class Encoder:
    features: Features
    words: dict[str, list[str]]
    largest: np.ndarray  # of each number's logarithm
    usual: np.ndarray  # the median of each encoded number in normal rows
    spread: np.ndarray

    @classmethod
    def of(cls, rows: pl.DataFrame, features: Features) -> "Encoder":
        words = {
            name: rows[name].value_counts().sort("count", name, descending=True)[name][:MAX_WORDS].to_list()
            for name in CATEGORIES[features]
        }
        logs = _logs(rows, features)
        largest = np.maximum(logs.max(axis=0), np.log(np.float32(2)))
        normal = logs[(rows["label"] == NORMAL).to_numpy()] / largest
        return cls(features, words, largest, np.median(normal, axis=0), normal.std(axis=0) + MIN_SPREAD)

    def __call__(self, rows: pl.DataFrame) -> np.ndarray:
        """A code for each category, then each number's logarithm over its largest in training."""
        codes = rows.select(
            pl.col(name).cast(pl.Enum(words), strict=False).to_physical().cast(pl.Float32).fill_null(len(words))
            for name, words in self.words.items()
        )
        return np.ascontiguousarray(np.hstack([codes.to_numpy(), _logs(rows, self.features) / self.largest]))

    def one_hot(self, encoded: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *(len(words) + 1 for words in self.words.values())])
        wide = np.zeros((len(encoded), starts[-1] + len(self.largest)), np.float32)
        np.put_along_axis(wide, encoded[:, : len(self.words)].astype(np.intp) + starts[:-1], 1, axis=1)
        wide[:, starts[-1] :] = encoded[:, len(self.words) :]
        return wide

    def standouts(self, row: dict[str, Any]) -> list[dict[str, Any]]:
        """The three numbers of a row that lie furthest from normal."""
        names = NUMBERS[self.features]
        distance = np.abs(np.log1p([float(row[name]) for name in names]) / self.largest - self.usual) / self.spread
        usual = np.expm1(self.usual * self.largest)
        return [
            {"feature": names[i], "value": round(float(row[names[i]]), 2), "usual": round(float(usual[i]), 2)}
            for i in np.argsort(-distance, kind="stable")[:3]
            if distance[i] > 0.1
        ]
