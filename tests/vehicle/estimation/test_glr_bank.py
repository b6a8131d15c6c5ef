"""The bank against the textbook: a Kalman filter that has the sensor's error as three more states."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from selfright.vehicle.estimation import glr_bank
from selfright.vehicle.estimation.fault_modes import FAULT_MODES
from selfright.vehicle.estimation.filter_state import Innovation, Motion
from selfright.vehicle.estimation.gyro_jumps import GyroJump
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
    number, mode = next((number, mode) for number, mode in enumerate(FAULT_MODES) if mode.name == name)
    random = np.random.default_rng(number)
    F = np.eye(STATES) + random.normal(0, 0.03, (STATES, STATES))
    H, Q, P = random.normal(0, 1, (ROWS, STATES)), 0.01 * np.eye(STATES), 0.01 * np.eye(STATES)
    readings = random.normal(0, 1, (TICKS, ROWS)) + np.outer(np.arange(TICKS), H @ mode.direction.sum(axis=1) * 0.3)
    with_sensors_cleared = kalman(F, H, Q, np.zeros(STATES), P, readings)

    # The added states are the lie's size, in usual sizes. A step enters once; a drift enters on every tick.
    D = mode.direction.astype(float) * mode.usual
    each_tick, once = (D * TICK_S, 0 * D) if mode.grows else (0 * D, D)
    zeros, spread = np.zeros((3, STATES)), np.vstack([once, np.eye(3)])
    distrusting = kalman(
        np.block([[F, F @ each_tick], [zeros, np.eye(3)]]),
        np.pad(H, ((0, 0), (0, 3))),
        np.pad(Q, (0, 3)),
        np.zeros(STATES + 3),
        np.pad(P, (0, 3)) + spread @ spread.T,
        readings,
    )

    bank = glr_bank.start()
    for y, S, K in with_sensors_cleared.ticks:
        innovation = record(Innovation, residual=y, H=H, W=np.linalg.inv(np.linalg.cholesky(S)), K=K)
        bank = step(bank, record(Motion, F=F), innovation, GyroJump(np.zeros(3), np.zeros(3)), False, np.zeros(2))
    oldest = int(np.argmax(bank.age * (number == glr_bank.KIND)))
    assert bank.age[oldest] == TICKS
    assert bank.evidence[oldest] == pytest.approx(
        distrusting.likelihood - with_sensors_cleared.likelihood, rel=1e-3, abs=1e-4
    )
    shift, process_noise = glr_bank.believe(bank, oldest)
    assert_allclose(shift, distrusting.x[:STATES] - with_sensors_cleared.x, rtol=1e-2, atol=1e-4)
    assert_allclose(process_noise, distrusting.P[:STATES, :STATES] - with_sensors_cleared.P, rtol=1e-2, atol=1e-5)


def test_evidence_that_is_accounted_for_leaves_only_the_gyros_own_kick():
    random = np.random.default_rng(0)
    gyro_jump, motion = GyroJump(np.array([0.3, 0, 0]), np.full(3, 1 / 0.1**2)), record(Motion, F=np.eye(STATES))

    def after(gain):
        bank = glr_bank.start()
        for _ in range(3):
            rows = {"residual": random.normal(0, 1, ROWS), "H": gain * random.normal(0, 1, (ROWS, STATES))}
            innovation = record(Innovation, W=np.eye(ROWS), K=np.zeros((STATES, ROWS)), **rows)
            bank = step(bank, motion, innovation, gyro_jump, False, np.zeros(2))
        return bank

    left, unwitnessed = glr_bank.account_for(after(gain=1), np.ones(len(FAULT_MODES), bool)), after(gain=0)
    for name in ("score", "overlaps", "evidence"):
        assert_allclose(getattr(left, name), getattr(unwitnessed, name), atol=1e-5)
    # Three sigmas on one axis, against a prior of 0.2 rad/s on each of three.
    assert left.evidence.max() == pytest.approx(9 / 2 * 4 / 5 - 3 / 2 * np.log(5), rel=1e-4)
