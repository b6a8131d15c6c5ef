"""The bank against the textbook: a Kalman filter that has the sensor's error as three more states."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from selfright.vehicle.estimation import glr_bank
from selfright.vehicle.estimation.ekf import Innovation, Motion
from selfright.vehicle.estimation.fault_modes import LIES
from selfright.vehicle.estimation.gyro_jumps import Kick
from selfright.vehicle.estimation.states import ROWS, STATES
from selfright.vehicle.sampling.sample import TICK_S

TICKS = glr_bank.ONSETS - 2  # so few that the first observer of each kind is still running
step = jax.jit(glr_bank.step)


def kalman(F, H, Q, x, P, readings):
    """Each tick's innovation and gain, then the last estimate and the log-likelihood. R is the identity."""
    ticks, likelihood = [], 0.0
    for z in readings:
        x, P = F @ x, F @ P @ F.T + Q
        y, S = z - H @ x, H @ P @ H.T + np.eye(len(z))
        K = P @ H.T @ np.linalg.inv(S)
        x, P = x + K @ y, P - K @ S @ K.T
        likelihood -= (y @ np.linalg.solve(S, y) + np.linalg.slogdet(S)[1]) / 2
        ticks.append((y, S, K))
    return SimpleNamespace(ticks=ticks, x=x, P=P, likelihood=likelihood)


def record(kind, **known):
    return kind(**dict.fromkeys(kind._fields) | known)


@pytest.mark.parametrize("name", ["gps drag", "gyro step", "accel drift", "baro drift"])
def test_an_observer_equals_a_filter_with_added_states(name):
    number, lie = next((number, lie) for number, lie in enumerate(LIES) if lie.name == name)
    random = np.random.default_rng(number)
    F = np.eye(STATES) + random.normal(0, 0.03, (STATES, STATES))
    H, Q, P = random.normal(0, 1, (ROWS, STATES)), 0.01 * np.eye(STATES), 0.01 * np.eye(STATES)
    readings = random.normal(0, 1, (TICKS, ROWS)) + np.outer(np.arange(TICKS), H @ lie.direction.sum(axis=1) * 0.3)
    trusting = kalman(F, H, Q, np.zeros(STATES), P, readings)

    # The added states are the lie's size, in usual sizes. A step enters once; a drift enters on every tick.
    D = lie.direction.astype(float) * lie.usual
    each_tick, once = (D * TICK_S, 0 * D) if lie.grows else (0 * D, D)
    zeros, spread = np.zeros((3, STATES)), np.vstack([once, np.eye(3)])
    distrusting = kalman(
        np.block([[F, F @ each_tick], [zeros, np.eye(3)]]),
        np.pad(H, ((0, 0), (0, 3))),
        np.pad(Q, (0, 3)),
        np.zeros(STATES + 3),
        np.pad(P, (0, 3)) + spread @ spread.T,
        readings,
    )

    observers = glr_bank.start()
    for y, S, K in trusting.ticks:
        innovation = record(Innovation, residual=y, H=H, W=np.linalg.inv(np.linalg.cholesky(S)), K=K)
        observers = step(observers, record(Motion, F=F), innovation, Kick(np.zeros(3), np.zeros(3)), False, np.zeros(2))
    oldest = int(np.argmax(observers.age * (number == glr_bank.KIND)))
    assert observers.age[oldest] == TICKS
    assert observers.evidence[oldest] == pytest.approx(distrusting.likelihood - trusting.likelihood, rel=1e-3, abs=1e-4)
    shift, doubt = glr_bank.believe(observers, oldest)
    assert_allclose(shift, distrusting.x[:STATES] - trusting.x, rtol=1e-2, atol=1e-4)
    assert_allclose(doubt, distrusting.P[:STATES, :STATES] - trusting.P, rtol=1e-2, atol=1e-5)


def test_evidence_that_is_accounted_for_leaves_only_the_gyros_own_kick():
    random = np.random.default_rng(0)
    kick, motion = Kick(np.array([0.3, 0, 0]), np.full(3, 1 / 0.1**2)), record(Motion, F=np.eye(STATES))

    def after(gain):
        observers = glr_bank.start()
        for _ in range(3):
            rows = {"residual": random.normal(0, 1, ROWS), "H": gain * random.normal(0, 1, (ROWS, STATES))}
            innovation = record(Innovation, W=np.eye(ROWS), K=np.zeros((STATES, ROWS)), **rows)
            observers = step(observers, motion, innovation, kick, False, np.zeros(2))
        return observers

    left, unwitnessed = glr_bank.account_for(after(gain=1), np.ones(len(LIES), bool)), after(gain=0)
    for name in ("score", "overlaps", "evidence"):
        assert_allclose(getattr(left, name), getattr(unwitnessed, name), atol=1e-5)
    # Three sigmas on one axis, against a prior of 0.2 rad/s on each of three.
    assert left.evidence.max() == pytest.approx(9 / 2 * 4 / 5 - 3 / 2 * np.log(5), rel=1e-4)
