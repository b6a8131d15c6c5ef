"""ArduCopter's cascade: position, velocity, lean and throttle, attitude, rate, and the motor mixer."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, wrap
from selfright.sim.autopilot.estimator import Estimate
from selfright.sim.autopilot.navigator import Limits, Setpoint
from selfright.sim.body.airframe import Multicopter
from selfright.sim.clock import SUBSTEP_S, TICK_S
from selfright.sim.parameters import DEFAULTS, PID_TERMS, Parameters

AXES = ("RLL", "PIT", "YAW")
CENTIDEGREE_RAD = np.pi / 18000
CORRECTION_MPS = np.array([5, 5, 2.5], np.float32)  # the fastest return to the route: WPNAV_SPEED and _UP by default
YAW_ERROR_LIMIT_RAD = np.radians(45)  # as in ArduPilot's attitude controller


class Pid(NamedTuple):
    target: Array
    error: Array
    slope: Array
    integral: Array


class Demand(NamedTuple):
    """What the position controller asks of the attitude controller."""

    angles_rad: Array  # roll, pitch and yaw
    throttle: Array


class Controller(NamedTuple):
    velocity: Pid
    climb: Pid  # vertical acceleration
    rate: Pid
    leaning_fully: Array
    saturated: Array  # (3,): the mixer could not give the torque asked for
    angles_rad: Array  # the attitude target, which follows the demand smoothly
    angle_rates_radps: Array
    feedforward_radps: Array  # the target's own turning, in its body axes
    rate_target_radps: Array
    throttle: Array


def idle(heading_rad: Array) -> Controller:
    zero, angles = np.zeros(3), np.array([0.0, 0.0, 1.0]) * heading_rad
    three, one = Pid(*np.zeros((4, 3))), Pid(*np.zeros((4, 1)))
    return Controller(three, one, three, False, np.zeros(3, bool), angles, zero, zero, zero, 0.0)


def limits(p: Parameters, height_m: Array) -> Limits:
    return Limits(
        hover_throttle=p["MOT_THST_HOVER"],
        cruise_mps=p["WPNAV_SPEED"] / 100,
        turning_mps2=p["WPNAV_ACCEL"] / 100,
        climb_mps=p["WPNAV_SPEED_UP"] / 100,
        descent_mps=jnp.where(height_m > p["LAND_ALT_LOW"] / 100, p["WPNAV_SPEED_DN"], p["LAND_SPEED"]) / 100,
        sinking_mps2=p["WPNAV_ACCEL_Z"] / 100,
    )


def idle_output(p: Parameters) -> Array:
    """Of each motor, armed on the ground."""
    return p["MOT_SPIN_ARM"]


def smooth(old: Array, new: Array, cutoff_hz: Array, step_s: float) -> Array:
    """One step of a first-order low-pass filter. A cutoff of zero turns it off."""
    turn = 2 * np.pi * cutoff_hz * step_s
    return old + (new - old) * jnp.where(cutoff_hz > 0, turn / (1 + turn), 1)


def lean_for(push_g: Array, yaw_rad: Array) -> tuple[Array, Array]:
    """The roll and pitch that give that acceleration north and east, at a steady height."""
    (north, east), cos, sin = push_g, jnp.cos(yaw_rad), jnp.sin(yaw_rad)
    pitch = -jnp.arctan(north * cos + east * sin)
    return jnp.arctan((east * cos - north * sin) * jnp.cos(pitch)), pitch


def pid(
    p: Parameters, loops: tuple[str, ...], last: Pid, target: Array, measured: Array, limited: Array, step_s: float
) -> tuple[Pid, Array]:
    """One step of ArduPilot's PID for each of the named loops. At a limit, the integral may only shrink."""
    kp, ki, kd, kff, imax, target_hz, error_hz, slope_hz = (
        p.each(f"{{}}_{term}", *loops) if f"{loops[0]}_{term}" in DEFAULTS else 0.0 for term in PID_TERMS
    )
    target = smooth(last.target, target, target_hz, step_s)
    error = smooth(last.error, target - measured, error_hz, step_s)
    slope = smooth(last.slope, (error - last.error) / step_s, slope_hz, step_s)
    growth = jnp.where(limited & (error * last.integral >= 0), 0, ki * error * step_s)
    integral = jnp.clip(last.integral + growth, -imax, imax) * (ki > 0)
    return Pid(target, error, slope, integral), kp * error + integral + kd * slope + kff * target


def _approach(distance: Array, gain: Array, braking: Array) -> Array:
    """The speed that closes a distance: proportional when near, and no more than can be braked from when far."""
    near = braking / jnp.maximum(gain, 1e-3) ** 2
    far = jnp.sign(distance) * jnp.sqrt(2 * braking * jnp.maximum(jnp.abs(distance) - near / 2, 0))
    return jnp.where((jnp.abs(distance) <= near) | (braking == 0), gain * distance, far)


def hold_position(
    p: Parameters, last: Controller, setpoint: Setpoint, estimate: Estimate, level: Array, guided: Array
) -> tuple[Controller, Demand]:
    """One tick of the position controller. With `level`, it holds height alone; `guided` stops its wind-up."""
    error = setpoint.position_m - estimate.position_m
    distance = jnp.append(jnp.full(2, jnp.linalg.norm(error[:2])), jnp.abs(error[2])) + 1e-6
    braking = p.each("WPNAV_ACCEL{}", "", "", "_Z") / 100
    closing = jnp.minimum(_approach(distance, p.each("PSC_POS{}_P", "XY", "XY", "Z"), braking), CORRECTION_MPS)
    wanted_cmps = 100 * (setpoint.velocity_mps + closing * error / distance)
    throttle_limited = (last.throttle <= 0) | (last.throttle >= 1)
    limited = jnp.array([last.leaning_fully | guided, last.leaning_fully | guided, throttle_limited])
    loops = ("PSC_VELXY", "PSC_VELXY", "PSC_VELZ")
    velocity, push_cmps2 = pid(p, loops, last.velocity, wanted_cmps, 100 * estimate.velocity_mps, limited, TICK_S)
    acceleration = push_cmps2 / 100 + setpoint.acceleration_mps2

    up_cmps2, measured_cmps2 = -100 * acceleration[2:], -100 * estimate.acceleration_mps2[2:]
    climb, extra = pid(p, ("PSC_ACCZ",), last.climb, up_cmps2, measured_cmps2, throttle_limited, TICK_S)
    throttle = p["MOT_THST_HOVER"] + extra[0] / 1000

    most = GRAVITY_MPS2 * jnp.tan(jnp.minimum(p["ANGLE_MAX"], 8000) * CENTIDEGREE_RAD)
    asked = jnp.linalg.norm(acceleration[:2]) + 1e-6
    push_g = acceleration[:2] * jnp.where(level, 0, jnp.minimum(1, most / asked)) / GRAVITY_MPS2
    roll, pitch = lean_for(push_g, last.angles_rad[2])
    demand = Demand(jnp.array([roll, pitch, setpoint.heading_rad]), throttle)
    return last._replace(velocity=velocity, climb=climb, leaning_fully=asked > most), demand


def hold_attitude(p: Parameters, last: Controller, demand: Demand, attitude: Array) -> Controller:
    """One tick of the attitude controller, which sets the rate target and the throttle."""
    most = p.each("ATC_ACCEL_{}_MAX", "R", "P", "Y") * CENTIDEGREE_RAD
    wanted = _approach(wrap(demand.angles_rad - last.angles_rad), 1 / jnp.maximum(p["ATC_INPUT_TC"], TICK_S), most)
    slew = jnp.array([jnp.inf, jnp.inf, p["ATC_SLEW_YAW"] * CENTIDEGREE_RAD])
    step = jnp.where(most > 0, most * TICK_S, jnp.inf)
    rates = last.angle_rates_radps + jnp.clip(jnp.clip(wanted, -slew, slew) - last.angle_rates_radps, -step, step)
    angles = wrap(last.angles_rad + rates * TICK_S)
    target = from_euler(angles)
    pitch_axis = jnp.array([0, jnp.cos(angles[0]), -jnp.sin(angles[0])])
    feedforward = rates[0] * jnp.array([1.0, 0.0, 0.0]) + rates[1] * pitch_axis + rates[2] * target[2]

    # Thrust direction first: heading and feedforward fade out between 30 and 60 degrees of tilt error.
    E = attitude.T @ target
    sine = jnp.hypot(E[0, 2], E[1, 2]) + 1e-9
    tilt = jnp.arctan2(sine, E[2, 2])
    twist = jnp.clip(jnp.arctan2(E[1, 0] - E[0, 1], E[0, 0] + E[1, 1]), -YAW_ERROR_LIMIT_RAD, YAW_ERROR_LIMIT_RAD)
    fade = jnp.clip(2 - tilt / np.radians(30), 0, 1)
    error = jnp.array([-E[1, 2] * tilt / sine, E[0, 2] * tilt / sine, twist * fade])
    rate_target = _approach(error, p.each("ATC_ANG_{}_P", *AXES), most / 2) + fade * (E @ feedforward)

    boost = jnp.clip(10 * attitude[2, 2], 0, 1) / jnp.maximum(target[2, 2], 0.1)
    return last._replace(
        angles_rad=angles,
        angle_rates_radps=rates,
        feedforward_radps=feedforward,
        rate_target_radps=rate_target,
        throttle=jnp.clip(demand.throttle * boost, 0, 1),
    )


def hold_rate(p: Parameters, airframe: Multicopter, last: Controller, rate_radps: Array) -> tuple[Controller, Array]:
    """One substep of the rate controller, and the motors' outputs from 0 to 1."""
    loops = tuple(f"ATC_RAT_{axis}" for axis in AXES)
    rate, torque = pid(p, loops, last.rate, last.rate_target_radps, rate_radps, last.saturated, SUBSTEP_S)
    thrust, saturated = mix(p, airframe.mixer, jnp.clip(torque, -1, 1), last.throttle)
    # The inverse of thrust = (1 - expo) * output + expo * output^2, in a form that holds at expo = 0.
    expo = jnp.minimum(p["MOT_THST_EXPO"], 0.999)
    output = 2 * thrust / (1 - expo + jnp.sqrt((1 - expo) ** 2 + 4 * expo * thrust))
    outputs = p["MOT_SPIN_MIN"] + (p["MOT_SPIN_MAX"] - p["MOT_SPIN_MIN"]) * output
    return last._replace(rate=rate, saturated=saturated), outputs


def mix(p: Parameters, mixer: Array, torque: Array, throttle: Array) -> tuple[Array, Array]:
    """Each motor's thrust from 0 to 1, and the axes that fell short. Roll and pitch come before yaw and throttle."""
    ceiling = jnp.maximum(throttle, throttle + p["ATC_THR_MIX_MAX"] * (p["MOT_THST_HOVER"] - throttle))
    tilting = mixer[:, 0] * torque[0] + mixer[:, 1] * torque[1]
    room = 2 * (jnp.minimum(ceiling, 0.5) - jnp.abs(tilting).max())
    yaw_limit = jnp.maximum(room, p["MOT_YAW_HEADROOM"] / 1000)
    turning = tilting + mixer[:, 2] * jnp.clip(torque[2], -yaw_limit, yaw_limit)
    low, high = turning.min() - 1e-9, turning.max()
    scale = jnp.minimum(1, jnp.minimum(1 / (high - low), -ceiling / low))
    thrust = jnp.clip(throttle, -low * scale, 1 - high * scale) + scale * turning
    return jnp.clip(thrust, 0, 1), (scale < 1) | jnp.array([False, False, jnp.abs(torque[2]) > yaw_limit])
