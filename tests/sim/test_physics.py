"""The body alone, against closed forms."""

import jax
import numpy as np
import pytest

from selfright.core.rotation import GRAVITY_MPS2, to_rotvec
from selfright.sim.body import physics
from selfright.sim.body.airframe import EMPTY_VOLTAGE_V, FULL_VOLTAGE_V, NOMINAL_VOLTAGE_V, draw_airframe
from selfright.sim.clock import SUBSTEP_S
from selfright.sim.scenario import single_precision

TIME_S = np.arange(1, 801) * SUBSTEP_S
NOMINAL_CHARGE = (NOMINAL_VOLTAGE_V - EMPTY_VOLTAGE_V) / (FULL_VOLTAGE_V - EMPTY_VOLTAGE_V)
OFF = np.zeros(8)


def ideal(motors=4, **changes):
    """Equal motors, a steady battery and no air."""
    drawn = draw_airframe(np.random.default_rng(0), motors)
    plain = drawn._replace(
        max_thrust_n=drawn.fitted * 4 * drawn.mass_kg * GRAVITY_MPS2 / motors,  # hovers at half speed
        thrust_expo=1.0,
        lever_m=drawn.mixer * [0.4, 0.4, 0.04],
        motor_lag_s=np.full(8, 0.04),
        rotor_drag_ps=np.zeros(3),
        body_drag_pm=np.zeros(3),
        flapping_radpms=0.0,
        spin_damping_ps=0.0,
        hover_current_a=0.0,
    )
    return plain._replace(**changes)


@jax.jit
def _scan(airframe, body, outputs, wind):
    return jax.lax.scan(lambda body, _: (physics.move(airframe, body, outputs, 1, wind),) * 2, body, TIME_S)[1]


def run(airframe, outputs, wind=(0.0, 0.0, 0.0), height_m=1000.0, **start):
    body = physics.at_rest(0.0, NOMINAL_CHARGE)._replace(position_m=np.array([0, 0, -height_m]), outputs=outputs)
    body = body._replace(**{"rotor_speed": outputs} | start)
    return jax.device_get(_scan(*single_precision((airframe, body, outputs, np.array(wind)))))


def test_free_fall():
    body = run(ideal(), OFF)
    np.testing.assert_allclose(body.position_m[:, 2] + 1000, GRAVITY_MPS2 * TIME_S**2 / 2, atol=0.01)
    assert not body.force_mps2.any()


def test_a_fall_through_air_nears_terminal_speed():
    body = run(ideal(body_drag_pm=np.full(3, 0.05)), OFF)
    terminal = np.sqrt(GRAVITY_MPS2 / 0.05)
    np.testing.assert_allclose(body.velocity_mps[:, 2], terminal * np.tanh(GRAVITY_MPS2 * TIME_S / terminal), atol=0.03)


@pytest.mark.parametrize("motors", [4, 6, 8])
def test_hover_is_an_equilibrium(motors):
    body = run(ideal(motors), np.full(8, 0.5))
    np.testing.assert_allclose(body.velocity_mps[-1], 0, atol=0.01)
    np.testing.assert_allclose(body.force_mps2[-1], [0, 0, -GRAVITY_MPS2], atol=1e-4)


def test_rotor_drag_carries_it_with_the_wind():
    body = run(ideal(rotor_drag_ps=np.full(3, 0.3)), np.full(8, 0.5), wind=(0, 5.0, 0))
    np.testing.assert_allclose(body.velocity_mps[:, 1], 5 * (1 - np.exp(-0.3 * TIME_S)), atol=0.01)


def test_motors_lag():
    body = run(ideal(), np.full(8, 0.5), rotor_speed=OFF)
    np.testing.assert_allclose(body.rotor_speed[:, 0], 0.5 * (1 - np.exp(-TIME_S / 0.04)), atol=1e-5)


def test_a_tumbling_body_keeps_its_angular_momentum():
    airframe = ideal(inertia_kgm2=np.array([0.02, 0.03, 0.045]))
    body = run(airframe, OFF, rate_radps=np.array([1.0, 0.5, -0.7]))
    momentum = np.einsum("tij,tj->ti", body.attitude, body.rate_radps * airframe.inertia_kgm2)
    assert np.abs(momentum - momentum[0]).max() < 0.01 * np.linalg.norm(momentum[0])


def test_a_steady_torque_turns_it_by_half_alpha_t_squared():
    airframe = ideal()
    outputs = np.sqrt(0.25 + 0.001 * airframe.mixer[:, 0])
    torque = 4 * airframe.max_thrust_n[0] * 0.0005 * 0.2
    turned = to_rotvec(run(airframe, outputs).attitude[199])
    np.testing.assert_allclose(turned, [torque / airframe.inertia_kgm2[0] / 2, 0, 0], rtol=0.01, atol=1e-4)


# From ArduPilot's motor diagrams: the side that each motor lifts, and the way it turns.
@pytest.mark.parametrize(
    ("motors", "right", "front", "counter_clockwise"),
    [(4, {1, 4}, {1, 3}, {1, 2}), (6, {1, 4, 5}, {3, 5}, {2, 4, 5}), (8, {1, 3, 4, 8}, {1, 3, 5, 7}, {3, 4, 5, 6})],
)
def test_motors_are_numbered_as_in_ardupilot(motors, right, front, counter_clockwise):
    airframe = draw_airframe(np.random.default_rng(1), motors)
    for motor in range(1, motors + 1):
        roll, pitch, yaw = run(airframe, 0.5 * np.eye(8)[motor - 1]).rate_radps[0]
        assert (roll < 0, pitch > 0.2 * abs(roll), yaw > 0) == (
            motor in right,
            motor in front,
            motor in counter_clockwise,
        )


def test_the_battery_sags_and_drains():
    body = run(ideal(hover_current_a=20.0, resistance_ohm=0.03, capacity_as=8000.0), np.full(8, 0.5))
    used = body.current_a.sum() * SUBSTEP_S / 8000
    assert body.charge[-1] == pytest.approx(NOMINAL_CHARGE - used, abs=1e-4)
    assert body.voltage_v[-1] == pytest.approx(NOMINAL_VOLTAGE_V - 2.8 * used - 0.03 * body.current_a[-1], abs=1e-3)
    assert body.load[-1] == pytest.approx((body.voltage_v[-1] / NOMINAL_VOLTAGE_V) ** 2, abs=1e-3)


@pytest.mark.parametrize(("height_m", "crashes"), [(0.4, False), (0.55, True), (15.0, True)])  # 3 m/s is 0.46 m
def test_a_drop_ends_at_rest_on_the_ground(height_m, crashes):
    body = run(ideal(), OFF, height_m=height_m)
    assert body.crashed[-1] == crashes
    assert abs(body.position_m[-1, 2]) < 0.01
    np.testing.assert_allclose(body.force_mps2[-1], [0, 0, -GRAVITY_MPS2], atol=1e-3)
