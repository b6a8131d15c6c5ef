"""A rover's constants, drawn from a seed, and its motion over gently rolling ground. All ranges are guesses."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, to_rotvec, wrap
from selfright.sim.body.airframe import NOMINAL_VOLTAGE_V
from selfright.sim.body.physics import GRAVITY, Body, resting_voltage
from selfright.sim.clock import SUBSTEP_S

STEERING, THROTTLE = range(2)  # its outputs, from -1 to 1
WAVES = 4  # that make up the ground
FULL_VIBRATION_MPS = 5.0  # at this speed it shakes as much as a hovering copter


class Chassis(NamedTuple):
    top_speed_mps: Array  # at full throttle and nominal voltage, with no resistance
    speed_lag_s: Array
    rolling_mps2: Array
    drag_pm: Array
    turn_pm: Array  # radians a metre at full steering
    understeer_s2pm2: Array  # the turn widens by this times the square of the speed
    steering_trim: Array  # the wheels are not quite straight
    servo_lag_s: Array
    turn_lag_s: Array
    slip_radpmps2: Array  # the slip angle for each m/s2 of cornering
    grip_mps2: Array
    wave_numbers_pm: Array  # (WAVES, 2)
    wave_heights_m: Array
    softness_pm: Array  # (2,): the wave number of patches in which the wheels slip
    full_current_a: Array
    capacity_as: Array
    resistance_ohm: Array


class Wheels(NamedTuple):
    """The state that a `Body` has no place for."""

    steering: Array
    speed_mps: Array
    slip_mps: Array  # to the right
    turn_radps: Array
    heading_rad: Array


def draw_chassis(random: np.random.Generator) -> Chassis:
    uniform = random.uniform
    bearing, number_pm = uniform(0, 2 * np.pi, WAVES), 2 * np.pi / np.geomspace(12, 150, WAVES)
    current_a = uniform(15, 30)
    return Chassis(
        top_speed_mps=uniform(8, 12),
        speed_lag_s=uniform(0.6, 1.2),
        rolling_mps2=uniform(0.2, 0.5),
        drag_pm=uniform(0.003, 0.008),
        turn_pm=uniform(0.5, 0.9),
        understeer_s2pm2=uniform(0.004, 0.012),
        steering_trim=random.normal(0, 0.01),
        servo_lag_s=uniform(0.05, 0.1),
        turn_lag_s=uniform(0.05, 0.12),
        slip_radpmps2=uniform(0.01, 0.02),
        grip_mps2=uniform(0.6, 0.8) * GRAVITY_MPS2,
        wave_numbers_pm=number_pm[:, None] * np.stack([np.cos(bearing), np.sin(bearing)], axis=1),
        wave_heights_m=random.choice([-1, 1], WAVES) * uniform(0.01, 0.025, WAVES) / number_pm,
        softness_pm=uniform(0.1, 0.3, 2),
        full_current_a=current_a,
        capacity_as=current_a * uniform(1500, 2500),
        resistance_ohm=uniform(0.4, 0.7) / current_a,
    )


def drive(
    chassis: Chassis, body: Body, wheels: Wheels, outputs: Array, power_share: Array, wind_mps: Array
) -> tuple[Body, Wheels]:
    """One substep later. The ground is level at home, and has nothing to hit."""

    def toward(old: Array, new: Array, lag_s: Array) -> Array:
        return old + (new - old) * -jnp.expm1(-SUBSTEP_S / lag_s)

    def gripped(acceleration_mps2: Array) -> Array:
        return chassis.grip_mps2 * jnp.tanh(acceleration_mps2 / chassis.grip_mps2)

    place, speed = body.position_m[:2], wheels.speed_mps
    traction = 0.96 + 0.04 * jnp.prod(jnp.sin(chassis.softness_pm * place))
    throttle = body.outputs[THROTTLE] * power_share
    driven_mps = chassis.top_speed_mps * throttle * traction * body.voltage_v / NOMINAL_VOLTAGE_V
    airspeed = (body.velocity_mps - wind_mps) @ body.attitude
    downhill = GRAVITY @ body.attitude
    resistance = chassis.rolling_mps2 * jnp.tanh(speed / 0.05) + chassis.drag_pm * airspeed[0] * jnp.abs(airspeed[0])
    speed += SUBSTEP_S * (gripped((driven_mps - speed) / chassis.speed_lag_s) + downhill[0] - resistance)

    steering = toward(wheels.steering, body.outputs[STEERING] + chassis.steering_trim, chassis.servo_lag_s)
    steered_radps = chassis.turn_pm * traction * steering * speed / (1 + chassis.understeer_s2pm2 * speed**2)
    pace_mps = jnp.abs(speed) + 0.1
    turn = toward(wheels.turn_radps, gripped(steered_radps * pace_mps) / pace_mps, chassis.turn_lag_s)
    sliding_mps = chassis.slip_radpmps2 * (downhill[1] - turn * speed) * jnp.abs(speed)
    slip = toward(wheels.slip_mps, sliding_mps, chassis.turn_lag_s)
    heading = wrap(wheels.heading_rad + turn * SUBSTEP_S)

    north, east = (chassis.wave_heights_m * jnp.sin(chassis.wave_numbers_pm @ place)) @ chassis.wave_numbers_pm
    cos, sin = jnp.cos(heading), jnp.sin(heading)
    attitude = from_euler(jnp.array([north * sin - east * cos, north * cos + east * sin, heading]))
    velocity = attitude @ jnp.array([speed, slip, 0])
    current_a = chassis.full_current_a * (0.03 + jnp.abs(throttle))
    charge = jnp.maximum(body.charge - current_a * SUBSTEP_S / chassis.capacity_as, 0)
    moved = body._replace(
        position_m=body.position_m + SUBSTEP_S * (body.velocity_mps + velocity) / 2,
        velocity_mps=velocity,
        attitude=attitude,
        rate_radps=to_rotvec(body.attitude.T @ attitude) / SUBSTEP_S,
        force_mps2=((velocity - body.velocity_mps) / SUBSTEP_S - GRAVITY) @ attitude,
        outputs=outputs,
        load=jnp.abs(speed) / FULL_VIBRATION_MPS,
        airspeed_mps=airspeed,
        charge=charge,
        voltage_v=resting_voltage(charge) - current_a * chassis.resistance_ohm,
        current_a=current_a,
    )
    return moved, Wheels(steering, speed, slip, turn, heading)
