"""A multicopter's motion: motors, battery, air and ground. World axes are north, east and down from home."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, from_rotvec
from selfright.sim.body.airframe import EMPTY_VOLTAGE_V, FULL_VOLTAGE_V, MAX_MOTORS, NOMINAL_VOLTAGE_V, Multicopter
from selfright.sim.clock import SUBSTEP_S

GRAVITY = np.array([0, 0, GRAVITY_MPS2], np.float32)

# The ground is a damped spring with friction. All guesses: stiff legs on grass.
GROUND_STIFFNESS_PS2 = 2500.0
GROUND_DAMPING_PS = 70.0
GROUND_FRICTION = 1.0
LEG_STIFFNESS_PS2 = 600.0  # turns a tilted craft level
# Touching the ground faster or more tilted than this breaks the propellers.
CRASH_SINK_MPS = 3.0
CRASH_SLIDE_MPS = 5.0
CRASH_TILT_RAD = np.radians(60)


class Body(NamedTuple):
    position_m: Array
    velocity_mps: Array
    attitude: Array  # body to world
    rate_radps: Array
    force_mps2: Array  # specific force in body axes: what a perfect accelerometer reads
    outputs: Array  # (MAX_MOTORS,): on their way to the motors, which hear them a substep late
    rotor_speed: Array  # (MAX_MOTORS,): 1 is full output at nominal voltage
    load: Array  # thrust over weight
    airspeed_mps: Array  # (3,), body axes
    charge: Array  # 1 is a full battery
    voltage_v: Array
    current_a: Array
    crashed: Array


def at_rest(heading_rad: float, charge: float) -> Body:
    return Body(
        position_m=GRAVITY / GROUND_STIFFNESS_PS2,
        velocity_mps=np.zeros(3),
        attitude=from_euler(np.array([0, 0, heading_rad])),
        rate_radps=np.zeros(3),
        force_mps2=-GRAVITY,
        outputs=np.zeros(MAX_MOTORS),
        rotor_speed=np.zeros(MAX_MOTORS),
        load=0.0,
        airspeed_mps=np.zeros(3),
        charge=charge,
        voltage_v=resting_voltage(charge),
        current_a=0.0,
        crashed=False,
    )


def resting_voltage(charge: Array) -> Array:
    return EMPTY_VOLTAGE_V + (FULL_VOLTAGE_V - EMPTY_VOLTAGE_V) * charge


def wind_at(height_m: Array, wind_mps: Array) -> Array:
    """The one-seventh power law of wind over open ground, given the wind at 20 m."""
    return wind_mps * (jnp.clip(height_m, 0.1, 100) / 20) ** (1 / 7)


def move(airframe: Multicopter, body: Body, outputs: Array, thrust_share: Array, wind_mps: Array) -> Body:
    """The body one substep later, with the motors' outputs from 0 to 1."""
    wanted_speed = body.outputs * body.voltage_v / NOMINAL_VOLTAGE_V
    speed_change = (wanted_speed - body.rotor_speed) * -jnp.expm1(-SUBSTEP_S / airframe.motor_lag_s)
    speed = body.rotor_speed + speed_change
    intact = jnp.where(body.crashed, 0, thrust_share)
    thrust_n = airframe.max_thrust_n * intact * speed * (1 - airframe.thrust_expo + airframe.thrust_expo * speed)
    load = thrust_n.sum() / (airframe.mass_kg * GRAVITY_MPS2)

    airspeed = (body.velocity_mps - wind_mps) @ body.attitude
    drag = airspeed * (airframe.rotor_drag_ps * jnp.sqrt(load) + airframe.body_drag_pm * jnp.linalg.norm(airspeed))
    support, steadying = _ground(body)
    force = body.attitude @ (-load * GRAVITY - drag) + support

    down = jnp.array([0.0, 0.0, 1.0])
    spin_up_nm = airframe.rotor_momentum_nms * intact * speed_change / SUBSTEP_S
    torque_nm = (thrust_n[:, None] * airframe.lever_m + spin_up_nm[:, None] * down).sum(axis=0)
    gyroscopic_nm = jnp.cross(body.rate_radps, airframe.inertia_kgm2 * body.rate_radps)
    from_air = airframe.flapping_radpms * load * jnp.cross(down, airspeed) - airframe.spin_damping_ps * body.rate_radps
    rate = body.rate_radps + SUBSTEP_S * ((torque_nm - gyroscopic_nm) / airframe.inertia_kgm2 + from_air + steadying)

    velocity = body.velocity_mps + SUBSTEP_S * (force + GRAVITY)
    current_a = airframe.hover_current_a * (0.03 + load * jnp.sqrt(load))  # momentum theory, plus the electronics
    charge = jnp.maximum(body.charge - current_a * SUBSTEP_S / airframe.capacity_as, 0)
    return Body(
        position_m=body.position_m + SUBSTEP_S * (body.velocity_mps + velocity) / 2,
        velocity_mps=velocity,
        attitude=body.attitude @ from_rotvec(rate * SUBSTEP_S),
        rate_radps=rate,
        force_mps2=force @ body.attitude,
        outputs=outputs,
        rotor_speed=speed,
        load=load,
        airspeed_mps=airspeed,
        charge=charge,
        voltage_v=resting_voltage(charge) - current_a * airframe.resistance_ohm,
        current_a=current_a,
        crashed=body.crashed | _is_crashing(body),
    )


def _is_crashing(body: Body) -> Array:
    too_fast = (body.velocity_mps[2] > CRASH_SINK_MPS) | (jnp.linalg.norm(body.velocity_mps[:2]) > CRASH_SLIDE_MPS)
    return (body.position_m[2] > 0) & (too_fast | (body.attitude[2, 2] < np.cos(CRASH_TILT_RAD)))


def _ground(body: Body) -> tuple[Array, Array]:
    """The acceleration from the ground in world axes, and the angular one in body axes."""
    depth_m = body.position_m[2]
    push = jnp.maximum(GROUND_STIFFNESS_PS2 * depth_m + GROUND_DAMPING_PS * body.velocity_mps[2], 0) * (depth_m > 0)
    sliding = body.velocity_mps[:2]
    grip_ps = jnp.minimum(GROUND_DAMPING_PS, GROUND_FRICTION * push / (jnp.linalg.norm(sliding) + 1e-6))
    levelling = jnp.cross(jnp.array([0.0, 0.0, 1.0]), body.attitude[2]) * ~body.crashed
    steadying = LEG_STIFFNESS_PS2 * levelling - GROUND_DAMPING_PS * body.rate_radps
    return jnp.append(-grip_ps * sliding, -push), jnp.minimum(push / GRAVITY_MPS2, 1) * steadying
