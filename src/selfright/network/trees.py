"""The default classifier. Trees tell normal from everything else, and a linear model names the nearest attack class.

Trees put a connection unlike any they saw on whichever side is nearest, which is mostly the normal one. Against that,
they also learn from normal rows with some features scrambled, and the distance to the nearest kind of normal
connection is a second witness. The two are joined by Fisher's method, on normal rows held out from both.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from selfright.network import tree_tables
from selfright.network.encoding import MIN_SPREAD, Encoder
from selfright.network.prototypes import prototypes, squared_distances

# Chosen on types of attack held out of KDDTrain+.
HELD_OUT = 0.25  # of the normal rows
MAX_SCRAMBLED = 60_000  # rows
SCRAMBLED_SHARE = (0.03, 0.3)  # of a row's features
PROTOTYPES = 48
KNOTS = 64  # of the curve in `_tail`
MIN_THRESHOLD = np.log(10)  # from the trees alone, that is odds of 9 to 1
COMMON = {"verbose": -1, "deterministic": True, "force_col_wise": True, "max_bin": 63, "num_threads": 1}
TREES = 24
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.45,
    "num_leaves": tree_tables.MAX_LEAVES,
    "feature_fraction": 0.5,
    "lambda_l2": 1.0,
}
NAMED_ROWS = 400  # of each type of attack, so that a class is not just its commonest type


def _trees(encoder: Encoder, x: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    import lightgbm

    small = {"min_data_in_leaf": int(np.clip(len(x) // 100, 1, 10)), "min_data_in_bin": 1}
    data = lightgbm.Dataset(x, y, weight=weight, categorical_feature=list(range(len(encoder.words))))
    booster = lightgbm.train(COMMON | SETTINGS | small | {"seed": seed}, data, TREES)
    return tree_tables.tables([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]], x.shape[1])


def _namer(encoder: Encoder, attacks: pl.DataFrame, seed: int) -> dict[str, np.ndarray]:
    """Linear, because trees give far fewer types of attack that they never saw the right class."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    kind = "attack" if "attack" in attacks else "label"
    sample = attacks.filter(pl.int_range(pl.len()).shuffle(seed).over(kind) < NAMED_ROWS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = LogisticRegression(C=100, max_iter=150).fit(encoder.one_hot(encoder(sample)), sample["class"].to_numpy())
    missing = len(fit.classes_) - len(fit.coef_)  # of two classes, scikit-learn keeps the second's log-odds only
    return {"weights": np.pad(fit.coef_.T, ((0, 0), (missing, 0))), "bias": np.pad(fit.intercept_, (missing, 0))}


def _weights(classes: np.ndarray) -> np.ndarray:
    """Rare classes count for more. The mean is 1."""
    weight = np.bincount(classes)[classes] ** -0.5
    return weight / weight.mean() if len(classes) else weight


def _scrambled(normal: np.ndarray, everything: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each changed feature takes any of its possible values, or that of another normal row."""
    count = min(len(normal), MAX_SCRAMBLED)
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
    def learn(cls, encoder: Encoder, rows: pl.DataFrame, seed: int, false_alarms: float) -> "Trees":
        """The column `class` is 0 for normal, and counts the attack classes from 1."""
        x, y = encoder(rows), rows["class"].to_numpy()
        random = np.random.default_rng(seed)
        normal, attacks, classes = random.permutation(x[y == 0]), x[y > 0], y[y > 0] - 1
        held_out, normal = np.split(normal, [max(1, int(HELD_OUT * len(normal)))])
        novelty = encoder.features == "kdd"  # flows have their baseline for that, which knows the hosts
        strange = _scrambled(normal, x, random) if novelty else normal[:0]
        both = np.vstack([normal, strange, attacks])
        weight = np.concatenate([np.ones(len(normal) + len(strange)), _weights(classes)])
        arrays = _trees(encoder, both, np.arange(len(both)) >= len(normal), weight, seed)
        if y.max() > 1:
            arrays |= _namer(encoder, rows.filter(y > 0), seed)
        if novelty:
            wide = encoder.one_hot(normal)
            arrays["scale"] = 1 / (wide.std(axis=0) + np.float32(MIN_SPREAD))
            arrays["prototypes"] = prototypes(wide * arrays["scale"], PROTOTYPES, seed)
            witnesses = cls(encoder, arrays)._witnesses(held_out)
            arrays |= {f"tail_{name}": _tail(values) for name, values in witnesses.items()}
        threshold = np.quantile(cls(encoder, arrays)._evidence(held_out), 1 - false_alarms, method="higher")
        return cls(encoder, arrays | {"threshold": np.array(max(threshold * 1.0001, MIN_THRESHOLD))})

    def _witnesses(self, x: np.ndarray) -> dict[str, np.ndarray]:
        wide = self.encoder.one_hot(x)
        wide *= self.arrays["scale"]
        distance = np.sqrt(squared_distances(wide, self.arrays["prototypes"], nearest=True))
        return {"trees": tree_tables.total(self.arrays, x), "distance": distance}

    def _evidence(self, x: np.ndarray) -> np.ndarray:
        """In nats."""
        if "prototypes" not in self.arrays:
            return np.logaddexp(0, tree_tables.total(self.arrays, x))
        return np.sum([np.interp(v, *self.arrays[f"tail_{name}"]) for name, v in self._witnesses(x).items()], axis=0)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self._evidence(x) / self.arrays["threshold"]

    def nearest(self, x: np.ndarray) -> np.ndarray:
        """The likeliest attack class of each row, counted from 0."""
        if "weights" not in self.arrays:
            return np.zeros(len(x), np.intp)
        return (self.encoder.one_hot(x) @ self.arrays["weights"] + self.arrays["bias"]).argmax(axis=1)
