"""The kernel MLP of Mohi-ud-din et al. (2022): a local kernel times a global one, feeding a sigmoid network."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from selfright.network.encoding import Encoder
from selfright.network.prototypes import prototypes, squared_distances

# The paper gives none of these.
CENTRES = 256  # shared among the classes by the root of their sizes
DEGREE = 2
HIDDEN_UNITS = 64
STEPS = 8000
BATCH_ROWS = 200
MAX_ROWS = 60_000  # of a class
HELD_OUT = 0.25  # of the normal rows, when a false-alarm rate is asked for


def kernel(z: np.ndarray, c: np.ndarray, sigma: float) -> np.ndarray:
    """Equation 6, C_k = C_KL * C_KG, between each row z and each centre c."""
    local = np.exp(squared_distances(z, c) / np.float32(-2 * sigma**2))
    global_ = (1 + z @ c.T / np.mean(np.sum(c**2, axis=1))) ** DEGREE
    return local * global_


@dataclass(frozen=True, eq=False)
class KernelMlp:
    encoder: Encoder
    arrays: dict[str, np.ndarray]

    @classmethod
    def learn(cls, encoder: Encoder, rows: pl.DataFrame, seed: int, false_alarms: float | None) -> "KernelMlp":
        """As published, the likeliest class wins. `false_alarms` moves the line between normal and the rest."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        x, y, random = encoder(rows), rows["class"].to_numpy(), np.random.default_rng(seed)
        members = [random.permutation(x[y == name]) for name in range(y.max() + 1)]
        held_out, members[0] = np.split(members[0], [max(1, int(HELD_OUT * len(members[0]))) if false_alarms else 0])
        members = [encoder.one_hot(rows[:MAX_ROWS]) for rows in members]
        sizes = np.array([len(rows) for rows in members])
        shares = np.ceil(CENTRES * np.sqrt(sizes) / np.sqrt(sizes).sum()).astype(int)
        centres = np.vstack([prototypes(rows, share, seed) for rows, share in zip(members, shares, strict=True)])
        sigma = max(float(np.sqrt(np.median(squared_distances(centres, centres)))) / 2, 0.1)
        inputs = np.vstack([kernel(rows, centres, sigma) for rows in members])
        # Neighbouring kernels are nearly alike, and back-propagation crawls unless they are made uncorrelated.
        mean = inputs.mean(axis=0)
        inputs -= mean
        variance, axes = np.linalg.eigh((inputs.T @ inputs).astype(float) / len(inputs))
        whiten = (axes / np.sqrt(np.abs(variance) + 1e-5)).astype(np.float32)
        batch = min(BATCH_ROWS, len(inputs))
        epochs = int(np.clip(STEPS * batch // len(inputs), 1, 200))
        network = MLPClassifier(
            (HIDDEN_UNITS,), "logistic", batch_size=batch, learning_rate_init=0.003, max_iter=epochs, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(inputs @ whiten, np.repeat(np.arange(len(sizes)), sizes))
        (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
        if len(sizes) == 2:  # scikit-learn then keeps one output: the log-odds of the second class
            output, output_bias = np.pad(output, ((0, 0), (1, 0))), np.pad(output_bias, (1, 0))
        arrays = {"centres": centres, "sigma": np.array(sigma), "mean": mean, "hidden": whiten @ hidden}
        arrays |= {"hidden_bias": hidden_bias, "output": output, "output_bias": output_bias, "threshold": np.array(0.0)}
        if false_alarms:
            arrays["threshold"] = np.array(np.quantile(cls(encoder, arrays)._margin(held_out), 1 - false_alarms))
        return cls(encoder, arrays)

    def _logits(self, x: np.ndarray) -> np.ndarray:
        a = self.arrays
        inputs = kernel(self.encoder.one_hot(x), a["centres"], float(a["sigma"])) - a["mean"]
        return expit(inputs @ a["hidden"] + a["hidden_bias"]) @ a["output"] + a["output_bias"]

    def _margin(self, x: np.ndarray) -> np.ndarray:
        logits = self._logits(x).astype(float)
        return logits[:, 1:].max(axis=1) - logits[:, 0]

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, self._margin(x) - self.arrays["threshold"]) / np.log(2)

    def nearest(self, x: np.ndarray) -> np.ndarray:
        """The likeliest attack class of each row, counted from 0."""
        return self._logits(x)[:, 1:].argmax(axis=1)
