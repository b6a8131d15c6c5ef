"""The smart estimator: a network of Gaussian kernels, adapted online, that says how much of a reading is false."""

import numpy as np

KERNELS = 13  # spread over the tag's span and as far again on each side, where a false reading may lie

# Guesses, as shares of the tag's span.
NOISE = 0.002
UNEVENNESS = 0.005  # how much a steady fault may differ from one end of the span to the other
SURPRISE = 0.03  # an error that a twin which has not moved cannot have made
TWIN_ERROR = 0.1  # of the distance that it has run free


class Estimator:
    """f = w' M(z, c, sigma), with z the reading and w adapted by recursive least squares.

    Its teacher is the twin, which is right at the onset and less so the longer it runs free. A steady fault is
    therefore learned early and kept, so that the corrected value moves with the real sensor and not with the twin's
    error. A fault that keeps changing leaves nothing to keep, and the weights then follow the twin.
    """

    def __init__(self, low: float, high: float) -> None:
        self._low, self._span = low, high - low
        self._c = np.linspace(-1, 2, KERNELS)
        self._sigma = self._c[1] - self._c[0]
        self._w = np.zeros(KERNELS)
        self._prior = np.ones((KERNELS, KERNELS)) + UNEVENNESS**2 * np.eye(KERNELS)  # mostly one offset for all z
        self._P = self._prior
        self._last_expected: float | None = None
        self._doubt = 0.0  # how far off the twin may be by now
        self.following = False

    def adapt(self, reading: float, expected: float) -> float:
        """Takes in one sample, and returns the false part of its reading."""
        M = self._kernels(reading)
        error = (reading - expected) / self._span - self._w @ M
        if self._last_expected is not None:
            self._doubt += TWIN_ERROR * (abs(expected - self._last_expected) / self._span + NOISE / 10)
            self.following |= bool(abs(error) > SURPRISE + self._doubt)
        self._last_expected = expected
        P, R = (self._prior, NOISE**2) if self.following else (self._P, NOISE**2 + self._doubt**2)
        K = P @ M / (M @ P @ M + R)
        self._w = self._w + K * error
        self._P = P - np.outer(K, M @ P)
        return float(self._w @ M) * self._span

    def _kernels(self, reading: float) -> np.ndarray:
        z = min(max((reading - self._low) / self._span, self._c[0]), self._c[-1])
        M = np.exp(-0.5 * ((z - self._c) / self._sigma) ** 2)
        return M / M.sum()
