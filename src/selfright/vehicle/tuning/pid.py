"""A PID controller with the firmware's filters, both as a frequency response and step by step."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array

Values = Mapping[str, Array]  # each parameter's value in a number of settings
UNLIMITED = 1e4  # in any SI unit


class Pid(NamedTuple):
    """Filters are first-order, and given by their time constants."""

    p: Array
    i: Array
    d: Array
    ff: Array
    max_integral: Array
    target_s: Array
    error_s: Array
    slope_s: Array
    slope_of_target: Array  # 1 where D acts on the error, as in ArduPilot; 0 on the measurement alone, as in PX4
    slope_ff: Array  # on the slope of the target
    max_pd: Array  # a limit on the sum of the P and D terms


class Memory(NamedTuple):
    target: Array
    error: Array
    slope: Array
    integral: Array


def time_constant(cutoff_hz: Array) -> Array:
    return np.where(cutoff_hz > 0, 1 / (2 * np.pi * np.maximum(cutoff_hz, 1e-3)), 0)


def limit(value: Array) -> Array:
    """A limit that the firmware turns off with 0."""
    return np.where(value > 0, value, UNLIMITED)


def ardupilot_pid(values: Values, loop: str, gain: float = 1.0, unit: float = 1.0) -> Pid:
    """`gain` brings the gains to SI units, and `unit` its limits."""
    p = values[f"{loop}_P"]
    i, d, ff, *cutoffs = (values.get(f"{loop}_{term}", 0 * p) for term in ("I", "D", "FF", "FLTT", "FLTE", "FLTD"))
    most = np.abs(values[f"{loop}_IMAX"]) * unit if f"{loop}_IMAX" in values else 0 * p + UNLIMITED
    target_s, error_s, slope_s = map(time_constant, cutoffs)
    slope_ff, max_pd = gain * values.get(f"{loop}_D_FF", 0 * p), limit(unit * values.get(f"{loop}_PDMX", 0 * p))
    gains = gain * p, gain * i * (most > 0), gain * d, gain * ff
    return Pid(*gains, most, target_s, error_s, slope_s, 1 + 0 * p, slope_ff, max_pd)


def px4_pid(p: Array, i: Array, d: Array, ff: Array, max_integral: Array, slope_s: Array) -> Pid:
    zero = 0 * p
    return Pid(p, i, d, ff, max_integral, zero, zero, slope_s, zero, zero, zero + UNLIMITED)


def thread_map(*pids: Pid) -> Pid:
    """Several loops as one, along a new last axis."""
    return Pid(*(np.stack(np.broadcast_arrays(*terms), axis=-1) for terms in zip(*pids, strict=True)))


def responses(pid: Pid, s: Array) -> tuple[Array, Array]:
    """The output for each unit of the target, and against each unit of the measurement, with frequency last."""
    p, i, d, ff, _, target_s, error_s, slope_s, slope_of_target, slope_ff, _ = (term[..., None] for term in pid)
    smoothing = 1 / (1 + error_s * s)
    steady, derivative = (p + i * (1 / s)) * smoothing, d * s / (1 + slope_s * s) * smoothing
    return (steady + slope_of_target * derivative + ff + slope_ff * s) / (1 + target_s * s), steady + derivative


def follow(old: Array, new: Array, lag_s: Array, step_s: float) -> Array:
    return old + (new - old) * (step_s / (step_s + lag_s))


def step(pid: Pid, last: Memory, target: Array, measured: Array, limited: Array, step_s: float) -> tuple[Memory, Array]:
    """While the output is `limited`, the integral may only shrink."""
    target = follow(last.target, target, pid.target_s, step_s)
    error = follow(last.error, target - measured, pid.error_s, step_s)
    change = error - last.error - (1 - pid.slope_of_target) * (target - last.target)
    slope = follow(last.slope, change / step_s, pid.slope_s, step_s)
    grown = last.integral + jnp.where(limited & (error * last.integral >= 0), 0, pid.i * error * step_s)
    integral = jnp.clip(grown, -pid.max_integral, pid.max_integral)
    feedback = jnp.clip(pid.p * error + pid.d * slope, -pid.max_pd, pid.max_pd)
    feedforward = pid.ff * target + pid.slope_ff * (target - last.target) / step_s
    return Memory(target, error, slope, integral), feedback + integral + feedforward


def closing_speed(distance: Array, gain: Array, braking: Array) -> Array:
    """ArduPilot's square-root controller: proportional up close, and further out what `braking` can stop from."""
    reach = jnp.abs(distance * gain)
    knee = braking / jnp.maximum(jnp.abs(gain), 1e-6)
    return jnp.sign(distance * gain) * jnp.where(reach > knee, jnp.sqrt(jnp.abs(knee * (2 * reach - knee))), reach)
