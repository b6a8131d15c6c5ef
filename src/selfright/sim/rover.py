"""The rover's closed loop. It has the copter's sensors, estimator, inputs and telemetry."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.sim import sensors
from selfright.sim.autopilot import ardurover, estimator, navigator
from selfright.sim.autopilot.levers import UNTOUCHED, Levers
from selfright.sim.body import chassis, physics
from selfright.sim.body.airframe import MAX_MOTORS
from selfright.sim.copter import Inputs, Logged, Setup, report, written

MAST_M = 0.3  # the height at which it feels the wind


class State(NamedTuple):
    body: physics.Body
    wheels: chassis.Wheels
    sensors: sensors.Sensors
    estimator: estimator.Estimator
    navigator: navigator.Navigator
    driver: ardurover.Driver
    parameters: Array


def power_up(heading_rad: float, charge: float, parameters: Array) -> State:
    body, wheels = physics.at_rest(heading_rad, charge), chassis.Wheels(0.0, 0.0, 0.0, 0.0, heading_rad)
    waiting = navigator.wait(heading_rad)
    return State(body, wheels, sensors.switch_on(body), estimator.align(body), waiting, ardurover.idle(), parameters)


def step(setup: Setup, state: State, inputs: Inputs, levers: Levers = UNTOUCHED) -> tuple[State, Logged]:
    """One tick: move, sense, estimate, decide."""
    noise, faults, p = inputs.noise, inputs.faults, written(state.parameters, inputs)
    outputs = jnp.pad(state.driver.outputs, (0, MAX_MOTORS - len(state.driver.outputs)))
    wind_mps = physics.wind_at(np.float32(MAST_M), noise.wind_mps)

    def substep(state: State, errors: tuple[Array, ...]) -> tuple[State, sensors.Readings]:
        body, wheels = chassis.drive(
            setup.airframe, state.body, state.wheels, outputs, faults.thrust_share[0], wind_mps
        )
        sensed = sensors.read_imus(setup.calibration, state.sensors, body, *errors)
        return state._replace(body=body, wheels=wheels, sensors=sensed), sensed.readings

    state, fast = jax.lax.scan(substep, state, (noise.vibration, noise.imu, faults.gyro, faults.accel))
    sensed = sensors.read_others(setup.calibration, state.sensors, state.body, noise, faults)
    gyro, accel = fast.gyro_radps.mean(axis=0), fast.accel_mps2.mean(axis=0)
    averaged = sensed.readings._replace(gyro_radps=gyro, accel_mps2=accel)
    filters = estimator.advance(state.estimator, averaged, levers, inputs.tick)
    estimate = estimator.believe(filters)

    plan = ardurover.navigate(p, setup.route, state.navigator, estimate, levers)
    imu = jnp.asarray(levers.imus)[estimate.lane]
    turn_radps = (gyro[imu] - levers.gyro_offset_radps - estimate.gyro_bias_radps) @ estimate.attitude[2]
    control = ardurover.steer(p, setup.route, state.driver, plan, estimate, turn_radps, levers)
    yaw = np.array([0, 0, 1], np.float32)
    targets = (plan.setpoint.heading_rad * yaw, control.loops.target[0] * yaw, control.outputs[chassis.THROTTLE])
    state = state._replace(sensors=sensed, estimator=filters, navigator=plan, driver=control, parameters=p.values)
    return state, report(state.body, sensed.readings, estimate, plan, targets, p)
