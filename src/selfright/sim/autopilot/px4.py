"""PX4's multicopter cascade, as of 1.16: position, velocity, thrust vector, attitude, rate and control allocation."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, wrap
from selfright.sim.autopilot.arducopter import Demand, lean_for, smooth
from selfright.sim.autopilot.estimator import Estimate
from selfright.sim.autopilot.navigator import Limits, Setpoint
from selfright.sim.body.airframe import Multicopter
from selfright.sim.clock import SUBSTEP_S, TICK_S
from selfright.sim.parameters import PX4_OUTPUT_RANGE, Parameters

AXES = ("ROLL", "PITCH", "YAW")
YAW_MARGIN = 0.15  # the share of thrust that the allocator gives up for yaw
INTEGRAL_FADES_RADPS = np.radians(400)  # the rate error at which the integral stops growing
MIN_EFFECT = 0.2  # the allocator does not desaturate with a motor that counts for less on an axis


class Controller(NamedTuple):
    velocity_mps: Array  # as last measured
    acceleration_mps2: Array  # its filtered slope
    velocity_integral_mps2: Array
    rate_radps: Array  # as last measured
    spin_up_radps2: Array  # its filtered slope
    rate_integral: Array
    yaw_torque: Array  # filtered
    shortfall: Array  # (3,): the torque that the allocator could not give
    angles_rad: Array  # the attitude target
    feedforward_radps: Array
    rate_target_radps: Array
    throttle: Array


def idle(heading_rad: Array) -> Controller:
    zero, angles = np.zeros(3), np.array([0.0, 0.0, 1.0]) * heading_rad
    return Controller(zero, zero, zero, zero, zero, zero, 0.0, zero, angles, zero, zero, 0.0)


def limits(p: Parameters, height_m: Array) -> Limits:
    low = height_m < p["MPC_LAND_ALT1"]
    return Limits(
        hover_throttle=p["MPC_THR_HOVER"],
        cruise_mps=jnp.minimum(p["MPC_XY_CRUISE"], p["MPC_XY_VEL_MAX"]),
        turning_mps2=p["MPC_ACC_HOR"],
        climb_mps=jnp.minimum(jnp.where(low, p["MPC_TKO_SPEED"], p["MPC_Z_V_AUTO_UP"]), p["MPC_Z_VEL_MAX_UP"]),
        descent_mps=jnp.minimum(
            jnp.where(height_m < p["MPC_LAND_ALT2"], p["MPC_LAND_SPEED"], p["MPC_Z_V_AUTO_DN"]), p["MPC_Z_VEL_MAX_DN"]
        ),
        sinking_mps2=p["MPC_ACC_DOWN_MAX"],
        heading_rad=jnp.radians(p["MIS_YAW_ERR"]),
    )


def idle_output(p: Parameters) -> float:
    return PX4_OUTPUT_RANGE[0]


def as_commanded(outputs: Array) -> Array:
    """What PX4 sent to speed controllers that idle at its least output."""
    low, high = PX4_OUTPUT_RANGE
    return jnp.maximum((outputs - low) / (high - low), 0)


def _within(vector: Array, most: Array) -> Array:
    return vector * jnp.minimum(1, most / (jnp.linalg.norm(vector) + 1e-9))


def hold_position(
    p: Parameters, last: Controller, setpoint: Setpoint, estimate: Estimate, level: Array, guided: Array
) -> tuple[Controller, Demand]:
    """One tick of the position controller. With `level`, it holds height alone; `guided` stops its wind-up."""
    wanted = setpoint.velocity_mps + p.each("MPC_{}_P", "XY", "XY", "Z") * (setpoint.position_m - estimate.position_m)
    vertical = jnp.clip(wanted[2], -p["MPC_Z_VEL_MAX_UP"], p["MPC_Z_VEL_MAX_DN"])
    error = jnp.append(_within(wanted[:2], p["MPC_XY_VEL_MAX"]), vertical) - estimate.velocity_mps
    change = (estimate.velocity_mps - last.velocity_mps) / TICK_S
    slope = smooth(last.acceleration_mps2, change, p["MPC_VELD_LP"], TICK_S)
    kp, ki, kd = (p.each(f"MPC_{{}}_VEL_{term}_ACC", "XY", "XY", "Z") for term in "PID")
    acceleration = setpoint.acceleration_mps2 + kp * error + last.velocity_integral_mps2 - kd * slope

    # The vertical thrust comes first, but leaves a margin for the horizontal.
    hover, most = p["MPC_THR_HOVER"], p["MPC_THR_MAX"]
    steepest = jnp.tan(jnp.radians(jnp.minimum(p["MPC_TILTMAX_AIR"], 89)))
    lean = _within(jnp.where(level, 0, acceleration[:2]) / GRAVITY_MPS2, steepest)
    asked = hover * (1 - acceleration[2] / GRAVITY_MPS2)
    least = p["MPC_THR_MIN"] / jnp.sqrt(1 + lean @ lean)
    up = jnp.maximum(asked, least)
    kept = jnp.minimum(up * jnp.linalg.norm(lean), p["MPC_THR_XY_MARG"])
    sideways, up = up * lean, jnp.minimum(up, jnp.sqrt(jnp.maximum(most**2 - kept**2, 0)))
    sideways = _within(sideways, jnp.sqrt(jnp.maximum(most**2 - up**2, 0)))

    given = sideways * GRAVITY_MPS2 / jnp.maximum(hover, 0.05)
    short = acceleration[:2] @ acceleration[:2] > given @ given
    unwinding = jnp.where(short, 2 / jnp.maximum(kp[0], 1e-3) * (acceleration[:2] - given), 0)
    pinned = jnp.where(error[2] >= 0, asked <= least, asked * jnp.sqrt(1 + lean @ lean) >= most)
    growth = jnp.append((error[:2] - unwinding) * ~(guided | level), error[2] * ~pinned)
    integral = last.velocity_integral_mps2 + ki * growth * TICK_S
    integral = integral.at[2].set(integral[2].clip(-GRAVITY_MPS2, GRAVITY_MPS2))

    slew = jnp.radians(p["MPC_YAWRAUTO_MAX"]) * TICK_S
    yaw = wrap(last.angles_rad[2] + jnp.clip(wrap(setpoint.heading_rad - last.angles_rad[2]), -slew, slew))
    roll, pitch = lean_for(sideways / (up + 1e-6), yaw)
    control = last._replace(
        velocity_mps=estimate.velocity_mps, acceleration_mps2=slope, velocity_integral_mps2=integral
    )
    return control, Demand(jnp.array([roll, pitch, yaw]), jnp.sqrt(up**2 + sideways @ sideways))


def hold_attitude(p: Parameters, last: Controller, demand: Demand, attitude: Array) -> Controller:
    """One tick of the attitude controller: the tilt in full, and MC_YAW_WEIGHT of the heading."""
    E = attitude.T @ from_euler(demand.angles_rad)
    sine = jnp.hypot(E[0, 2], E[1, 2]) + 1e-9
    half_tilt = jnp.arctan2(sine, E[2, 2]) / 2
    weight = jnp.clip(p["MC_YAW_WEIGHT"], 0, 1)
    half_twist = weight * jnp.arctan2(E[1, 0] - E[0, 1], E[0, 0] + E[1, 1]) / 2
    # Twice the vector part of the quaternion that tilts about (x, y, 0) and then twists.
    x, y = jnp.array([-E[1, 2], E[0, 2]]) * jnp.sin(half_tilt) / sine
    cos, sin = jnp.cos(half_twist), jnp.sin(half_twist)
    error = 2 * jnp.array([x * cos + y * sin, y * cos - x * sin, jnp.cos(half_tilt) * sin])
    gains = p.each("MC_{}_P", *AXES) / jnp.array([1, 1, jnp.where(weight > 1e-4, weight, 1)])
    slew = jnp.radians(p["MPC_YAWRAUTO_MAX"])
    feedforward = attitude[2] * jnp.clip(wrap(demand.angles_rad[2] - last.angles_rad[2]) / TICK_S, -slew, slew)
    most = jnp.radians(p.each("MC_{}RATE_MAX", *AXES))
    return last._replace(
        angles_rad=demand.angles_rad,
        feedforward_radps=feedforward,
        rate_target_radps=jnp.clip(gains * error + feedforward, -most, most),
        throttle=jnp.clip(demand.throttle, 0, 1),
    )


def hold_rate(p: Parameters, airframe: Multicopter, last: Controller, rate_radps: Array) -> tuple[Controller, Array]:
    """One substep of the rate controller, and the motors' outputs from 0 to 1."""
    k, kp, ki, kd, kff = (p.each(f"MC_{{}}RATE_{term}", *AXES) for term in ("K", "P", "I", "D", "FF"))
    spin_up = smooth(last.spin_up_radps2, (rate_radps - last.rate_radps) / SUBSTEP_S, p["IMU_DGYRO_CUTOFF"], SUBSTEP_S)
    error = last.rate_target_radps - rate_radps
    torque = k * (kp * error - kd * spin_up) + last.rate_integral + kff * last.rate_target_radps
    torque = torque.at[2].set(smooth(last.yaw_torque, torque[2], p["MC_YAW_TQ_CUTOFF"], SUBSTEP_S))
    error = jnp.where((jnp.abs(last.shortfall) > 1e-4) & (last.shortfall * error > 0), 0, error)
    growth = jnp.maximum(1 - (error / INTEGRAL_FADES_RADPS) ** 2, 0) * k * ki * error * SUBSTEP_S
    most = p.each("MC_{}R_INT_LIM", "R", "P", "Y")
    thrust, shortfall = allocate(airframe, torque, last.throttle)
    control = last._replace(
        rate_radps=rate_radps,
        spin_up_radps2=spin_up,
        rate_integral=jnp.clip(last.rate_integral + growth, -most, most),
        yaw_torque=torque[2],
        shortfall=shortfall,
    )
    low, high = PX4_OUTPUT_RANGE
    return control, low + (high - low) * thrust  # THR_MDL_FAC is 0: no thrust curve


def allocate(airframe: Multicopter, torque: Array, throttle: Array) -> tuple[Array, Array]:
    """Each motor's thrust from 0 to 1, and the torque left undelivered. Sequential desaturation, with airmode off."""
    tilting = airframe.mixer[:, :2]
    tilting = tilting * jnp.sqrt((jnp.abs(tilting) > 1e-3).sum(axis=0) / 2) / jnp.linalg.norm(tilting, axis=0)
    mixer, lift = jnp.column_stack([tilting, 2 * airframe.mixer[:, 2]]), airframe.fitted
    thrust = jnp.minimum(_desaturated(asked := (tilting * torque[:2]).sum(axis=1) + throttle * lift, lift), asked)
    thrust = _desaturated(_desaturated(thrust, mixer[:, 0]), mixer[:, 1])
    thrust = _desaturated(thrust + mixer[:, 2] * torque[2], mixer[:, 2], 1 + YAW_MARGIN)
    thrust = jnp.minimum(_desaturated(thrust, lift), thrust).clip(0, 1)
    return thrust, torque - (thrust[:, None] * mixer).sum(axis=0) / (mixer**2).sum(axis=0)


def _desaturated(thrust: Array, along: Array, most: float = 1) -> Array:
    """Moved along one axis until the motors are within their range, or equally far out at both ends."""
    for share in (1, 0.5):
        gains = jnp.where(jnp.abs(along) < MIN_EFFECT, 0, (thrust.clip(0, most) - thrust) / along)
        thrust = thrust + share * (gains.min(initial=0) + gains.max(initial=0)) * along
    return thrust
