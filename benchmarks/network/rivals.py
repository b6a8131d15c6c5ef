"""The paper's rivals and LightGBM, with their libraries' default settings."""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from selfright.core.inputs.connections import NORMAL, Connections
from selfright.network.encoding import Encoder

FOREST, LIGHTGBM = "random forest", "LightGBM (L2 penalty 1)"


class Verdicts(NamedTuple):
    name: str
    classes: np.ndarray
    scores: np.ndarray  # higher is more like an attack
    row_us: float  # processor time


def timed(job: Callable[[], Any], rows: int, repeats: int = 1) -> tuple[Any, float]:
    spans = []
    for _ in range(repeats):
        start = time.process_time()
        answer = job()
        spans.append(time.process_time() - start)
    return answer, 1e6 * min(spans) / rows


def verdicts(train: Connections, test: Connections, seed: int) -> Iterator[Verdicts]:
    """They get the product's encoding, and are timed without it. The slow ones learn from a sample."""
    encoder = Encoder.of(train.frame, "kdd")
    x, unseen = (encoder.one_hot(encoder(part.frame)) for part in (train, test))
    y, order = train.frame["label"].to_numpy().astype(str), np.random.default_rng(seed).permutation(len(x))
    rivals: list[tuple[str, Any, int | None]] = [
        ("always the commonest class", DummyClassifier(), None),
        ("Gaussian naive Bayes", GaussianNB(), None),
        ("logistic regression", LogisticRegression(), None),
        ("SVM (10,000 rows)", SVC(), 10_000),
        (FOREST, RandomForestClassifier(random_state=seed), None),
        ("plain MLP (10 epochs)", MLPClassifier(max_iter=10, random_state=seed), None),
        # With no penalty, the rarest class makes its boosting diverge.
        (LIGHTGBM, LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1, random_state=seed), None),
    ]
    for name, rival, rows in rivals:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rival.fit(x[order[:rows]], y[order[:rows]])
        classes, row_us = timed(lambda rival=rival: rival.predict(unseen), len(unseen), 3 if name == FOREST else 1)
        yield Verdicts(name, classes, _scores(rival, unseen), row_us)


def _scores(rival: Any, x: np.ndarray) -> np.ndarray:
    """The attacks' probabilities are summed, since 1 less that of normal would round the small ones to ties."""
    normal = rival.classes_ == NORMAL
    if isinstance(rival, SVC):
        return -rival.decision_function(x)[:, normal].ravel()
    return rival.predict_proba(x)[:, ~normal].sum(axis=1)
