"""The default classifier. Trees tell normal from everything else, other trees name the nearest attack class.

Trees put a connection unlike any they saw on whichever side is nearest, which is mostly the normal one. Against that,
they also learn from normal rows with some features scrambled, and the distance to the nearest kind of normal
connection is a second witness. The two are joined by Fisher's method, on normal rows held out from both.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from selfright.network.encoding import LEAST_SPREAD, Encoder
from selfright.network.prototypes import prototypes, squared_distances

HELD_OUT = 0.25  # of the normal rows
MOST_SCRAMBLED = 60_000
SCRAMBLED_SHARE = (0.03, 0.3)  # of a row's features
PROTOTYPES = 128
KNOTS = 64
LEAST_THRESHOLD = np.log(10)  # from the trees alone, that is odds of 9 to 1
COMMON = {"verbose": -1, "deterministic": True, "force_col_wise": True, "max_bin": 63, "num_threads": 1}
DETECTOR = {"objective": "binary", "learning_rate": 0.25, "num_leaves": 63, "feature_fraction": 0.5, "num_trees": 40}
NAMER = {"objective": "multiclass", "learning_rate": 0.4, "num_leaves": 12, "feature_fraction": 0.5, "num_trees": 12}


def _train(encoder: Encoder, x: np.ndarray, y: np.ndarray, weight: np.ndarray, **settings: Any) -> np.ndarray:
    rounds = settings.pop("num_trees")
    small = {"min_data_in_leaf": int(np.clip(len(x) // 100, 1, 10)), "min_data_in_bin": 1, "lambda_l2": 1.0}
    data = lightgbm.Dataset(x, y, weight=weight, categorical_feature=list(range(len(encoder.words))))
    booster = lightgbm.train(COMMON | small | settings, data, rounds)
    return np.frombuffer(booster.model_to_string().encode(), np.uint8)


def _weights(classes: np.ndarray, power: float) -> np.ndarray:
    """Rare classes count for more: with power 1, each class weighs the same. The mean is 1."""
    weight = np.bincount(classes)[classes] ** -power
    return weight / weight.mean() if len(classes) else weight


def _scrambled(normal: np.ndarray, everything: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each changed feature takes any of its possible values, or that of another normal row."""
    count = min(len(normal), MOST_SCRAMBLED)
    rows = normal[random.integers(len(normal), size=count)]
    changed = random.random(rows.shape) < random.uniform(*SCRAMBLED_SHARE, (count, 1))
    changed[np.arange(count), random.integers(rows.shape[1], size=count)] = True
    possible = np.stack([random.choice(np.unique(column), count) for column in everything.T], axis=1)
    borrowed = np.stack([random.choice(column, count) for column in normal.T], axis=1)
    scrambled = np.where(changed, np.where(random.random((count, 1)) < 0.5, possible, borrowed), rows)
    return scrambled[(scrambled != rows).any(axis=1)]


def _tail(normal_values: np.ndarray) -> np.ndarray:
    """Knots of a curve from a witness's value to minus the log of the share of normal rows that exceed it."""
    surprise = np.linspace(0, np.log(len(normal_values) + 1), KNOTS)
    values, first = np.unique(np.quantile(normal_values, 1 - np.exp(-surprise)), return_index=True)
    beyond = values[-1] + 100 * (values[-1] - values[0] + 1e-3)  # the curve goes on at its mean slope
    return np.array([[*values, beyond], [*surprise[first], 101 * surprise[-1]]])


@dataclass(frozen=True, eq=False)
class Trees:
    encoder: Encoder
    arrays: dict[str, np.ndarray]

    @classmethod
    def learn(cls, encoder: Encoder, x: np.ndarray, y: np.ndarray, seed: int, false_alarms: float) -> "Trees":
        """`y` is 0 for normal, and counts the attack classes from 1."""
        random = np.random.default_rng(seed)
        normal, attacks, classes = random.permutation(x[y == 0]), x[y > 0], y[y > 0] - 1
        held_out, normal = np.split(normal, [max(1, int(HELD_OUT * len(normal)))])
        novelty = encoder.features == "kdd"  # flows have their habits for that, which know the hosts
        strange = _scrambled(normal, x, random) if novelty else normal[:0]
        rows = np.vstack([normal, strange, attacks])
        weight = np.concatenate([np.ones(len(normal) + len(strange)), _weights(classes, 0.5)])
        arrays = {"detector": _train(encoder, rows, np.arange(len(rows)) >= len(normal), weight, **DETECTOR, seed=seed)}
        if y.max() > 1:
            settings = NAMER | {"num_class": int(y.max()), "seed": seed}
            arrays["namer"] = _train(encoder, attacks, classes, _weights(classes, 0.5), **settings)
        if novelty:
            wide = encoder.one_hot(normal)
            arrays["scale"] = 1 / (wide.std(axis=0) + np.float32(LEAST_SPREAD))
            arrays["prototypes"] = prototypes(wide * arrays["scale"], PROTOTYPES, seed)
            witnesses = cls(encoder, arrays)._witnesses(held_out)
            arrays |= {f"tail_{name}": _tail(values) for name, values in witnesses.items()}
        threshold = np.quantile(cls(encoder, arrays)._evidence(held_out), 1 - false_alarms, method="higher")
        return cls(encoder, arrays | {"threshold": np.array(max(threshold * 1.0001, LEAST_THRESHOLD))})

    @cached_property
    def _boosters(self) -> dict[str, lightgbm.Booster]:
        names = {"detector", "namer"} & self.arrays.keys()
        return {name: lightgbm.Booster(model_str=self.arrays[name].tobytes().decode()) for name in names}

    def _predict(self, name: str, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._boosters[name].predict(x, raw_score=True, num_threads=1))

    def _witnesses(self, x: np.ndarray) -> dict[str, np.ndarray]:
        wide = self.encoder.one_hot(x)
        wide *= self.arrays["scale"]
        distance = np.sqrt(squared_distances(wide, self.arrays["prototypes"], nearest=True))
        return {"trees": self._predict("detector", x), "distance": distance}

    def _evidence(self, x: np.ndarray) -> np.ndarray:
        """In nats."""
        if "prototypes" not in self.arrays:
            return np.logaddexp(0, self._predict("detector", x))
        return np.sum([np.interp(v, *self.arrays[f"tail_{name}"]) for name, v in self._witnesses(x).items()], axis=0)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self._evidence(x) / self.arrays["threshold"]

    def nearest(self, x: np.ndarray) -> np.ndarray:
        """The likeliest attack class of each row, counted from 0."""
        return self._predict("namer", x).argmax(axis=1) if "namer" in self.arrays else np.zeros(len(x), np.intp)
