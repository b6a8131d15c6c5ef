"""The closed loop of body, sensors and autopilot, as one pure float32 function to scan and to vmap.

A guard goes around `step`: it reads `Logged.telemetry`, never `Logged.truth`, and acts through `Levers`.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from selfright.core.arrays import Array
from selfright.core.rotation import orthonormalise, to_euler
from selfright.sim import sensors
from selfright.sim.attack.faults import Faults
from selfright.sim.autopilot import arducopter, estimator, navigator, px4
from selfright.sim.autopilot.levers import UNTOUCHED, Levers
from selfright.sim.body import physics
from selfright.sim.mission.missions import Setpoints
from selfright.sim.noise import Noise
from selfright.sim.parameters import Parameters


class Setup(NamedTuple):
    """What stays the same throughout a flight."""

    airframe: Any  # an `Airframe`, or a rover's `Chassis`
    calibration: sensors.CalibrationErrors
    route: Setpoints


class State(NamedTuple):
    body: physics.Body
    sensors: sensors.Sensors
    estimator: estimator.Estimator
    navigator: navigator.Navigator
    controller: arducopter.Controller | px4.Controller  # its type says which autopilot flies
    parameters: Array  # in the order of DEFAULTS


class Inputs(NamedTuple):
    """What comes from outside in one tick."""

    tick: Array  # under vmap, share it between flights: then the estimator still corrects only every fifth tick
    noise: Noise
    faults: Faults


class Telemetry(NamedTuple):
    """What the autopilot knows, and so all that a guard may see."""

    readings: sensors.Readings  # before any offsets
    estimate: estimator.Estimate
    phase: Array
    item: Array
    failsafe: Array
    aborted: Array
    setpoint_m: Array
    target_rad: Array  # the autopilot's own, even while it flies a companion's
    target_radps: Array
    throttle: Array
    outputs: Array  # (MAX_MOTORS,), from 0 to 1; a rover's steering and throttle
    battery: Array  # volts, amperes and charge
    parameters: Array


class Logged(NamedTuple):
    truth: physics.Body
    telemetry: Telemetry


def _blank(kind: Any, **parts: Any) -> Any:
    return kind(**dict.fromkeys(kind._fields, 0) | parts)


_SEEN = _blank(Telemetry, readings=_blank(sensors.Readings), estimate=_blank(estimator.Estimate))
SAMPLE = Logged(_blank(physics.Body), _SEEN)  # its structure alone, for a compiled program that returns one


def power_up(heading_rad: float, charge: float, parameters: Array) -> State:
    body = physics.at_rest(heading_rad, charge)
    waiting, idle = navigator.wait(heading_rad), arducopter.idle(heading_rad)
    return State(body, sensors.switch_on(body), estimator.align(body), waiting, idle, parameters)


def _cascade(state: State) -> Any:
    return px4 if isinstance(state.controller, px4.Controller) else arducopter


def step(setup: Setup, state: State, inputs: Inputs, levers: Levers = UNTOUCHED) -> tuple[State, Logged]:
    """One tick: move, sense, estimate, decide."""
    noise, faults, p = inputs.noise, inputs.faults, written(state.parameters, inputs)
    state, (gyro, accel) = _move(setup, state._replace(parameters=p.values), inputs, levers)
    body = state.body._replace(attitude=orthonormalise(state.body.attitude))
    sensed = sensors.read_others(setup.calibration, state.sensors, body, noise, faults)

    averaged = sensed.readings._replace(gyro_radps=gyro.mean(axis=0), accel_mps2=accel.mean(axis=0))
    filters = estimator.advance(state.estimator, averaged, levers, inputs.tick)
    estimate = estimator.believe(filters)

    cascade = _cascade(state)
    limits = cascade.limits(p, -estimate.position_m[2])
    plan = navigator.navigate(p, limits, setup.route, state.navigator, estimate, state.controller.throttle, levers)
    control, demand = cascade.hold_position(p, state.controller, plan.setpoint, estimate, plan.failsafe, levers.guided)
    flown = demand._replace(angles_rad=jnp.where(levers.guided, levers.targets, demand.angles_rad))
    control = cascade.hold_attitude(p, control, flown, estimate.attitude)
    grounded = cascade.idle(to_euler(estimate.attitude)[2])
    control = jax.tree.map(partial(jnp.where, navigator.is_flying(plan.phase)), control, grounded)

    target_rad = jnp.where(levers.guided, demand.angles_rad, control.angles_rad)
    targets = (target_rad, control.feedforward_radps, control.throttle)
    state = State(body, sensed, filters, plan, control, p.values)
    truth, seen = report(body, sensed.readings, estimate, plan, targets, p)
    return state, Logged(truth, seen._replace(outputs=px4.as_commanded(seen.outputs)) if cascade is px4 else seen)


def written(parameters: Array, inputs: Inputs) -> Parameters:
    return Parameters(jnp.where(jnp.isnan(inputs.faults.parameter_writes), parameters, inputs.faults.parameter_writes))


def report(
    body: physics.Body,
    readings: sensors.Readings,
    estimate: estimator.Estimate,
    plan: navigator.Navigator,
    targets: tuple[Array, Array, Array],
    p: Parameters,
) -> Logged:
    """`targets` are the attitude, its rate and the throttle."""
    progress = (plan.phase, plan.item, plan.failsafe, plan.aborted, plan.setpoint.position_m)
    battery = jnp.array([body.voltage_v, body.current_a, body.charge])
    return Logged(body, Telemetry(readings, estimate, *progress, *targets, body.outputs, battery, p.values))


def _move(setup: Setup, state: State, inputs: Inputs, levers: Levers) -> tuple[State, tuple[Array, Array]]:
    """The fast loop through one tick, with the gyros and accelerometers of each substep."""
    p, phase, noise, faults = Parameters(state.parameters), state.navigator.phase, inputs.noise, inputs.faults
    estimate = estimator.believe(state.estimator)
    imu = jnp.asarray(levers.imus)[estimate.lane]
    wind_mps = physics.wind_at(-state.body.position_m[2], noise.wind_mps)
    flying, ground_output = navigator.is_flying(phase), _cascade(state).idle_output(p) * navigator.is_armed(phase)

    def substep(state: State, errors: tuple[Array, ...]) -> tuple[State, tuple[Array, Array]]:
        rate_radps = state.sensors.readings.gyro_radps[imu] - levers.gyro_offset_radps - estimate.gyro_bias_radps
        control, outputs = _cascade(state).hold_rate(p, setup.airframe, state.controller, rate_radps)
        outputs = jnp.clip(jnp.where(flying, outputs, ground_output), 0, 1) * setup.airframe.fitted
        body = physics.move(setup.airframe, state.body, outputs, faults.thrust_share, wind_mps)
        sensed = sensors.read_imus(setup.calibration, state.sensors, body, *errors)
        state = state._replace(body=body, sensors=sensed, controller=control)
        return state, (sensed.readings.gyro_radps, sensed.readings.accel_mps2)

    return jax.lax.scan(substep, state, (noise.vibration, noise.imu, faults.gyro, faults.accel))
