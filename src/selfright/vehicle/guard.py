"""The vehicle's guard: a pure function from one tick to the next, in float32 and with fixed shapes."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import to_euler
from selfright.vehicle.estimation import (
    ekf,
    exclusion,
    fault_record,
    filter_state,
    flight_phase,
    isolation,
    redundancy,
    states,
)
from selfright.vehicle.estimation.filter_state import Navigation
from selfright.vehicle.monitors import arbitration, crash, motors, oscillation, stuck
from selfright.vehicle.sampling.sample import GPS_POSITION, SENSORS, Sample
from selfright.vehicle.twin import Twin

_ABSURD = 2e7  # half way round the earth in metres: anything beyond is damage, and counts as missing


class State(NamedTuple):
    phase: flight_phase.Phase
    navigation: Navigation
    isolation: isolation.Isolation
    freezes: stuck.Stuck
    instances: redundancy.Instances
    shaking: oscillation.Oscillation
    motors: motors.Motors
    crash: crash.Crash
    verdict: arbitration.Verdict


class Evidence(NamedTuple):
    """What one tick showed: the verdict, and the figures behind it."""

    verdict: arbitration.Verdict
    erratic: Array  # (sensors,): its fault changes too often to be followed as steps and drifts
    two_sided: Array  # the GPS has jumped, and either side of the jump may be the true one
    surprise: Array  # (channels,): the mean square of its whitened innovations, lately
    rival: Array  # (sensors,): another sensor that would explain each one's fault about as well, or -1
    lead: Array  # (sensors,): by how much evidence the rival fell short
    statistic: Array  # (modes,): the threshold below which each would be isolated now
    fault_estimate: Array  # (channels, 3): how far each blamed channel is off
    expected: Array  # (channels, 3): what the navigating GPS, compass and barometer should have read
    apart: Array  # (channels, SLOTS - 1, 3): each spare less the first
    shake: Array  # (channels,): RMS
    weakness: Array  # (MAX_MOTORS,): the share of its commanded thrust that each motor fails to give
    shortfall: Array
    position_m: Array  # the estimate, with what the GPS lied taken out
    velocity_mps: Array
    attitude_rad: Array
    uncertainty_m: Array  # one standard deviation of the position over the ground
    under_way: Array
    near_ground: Array
    straying: Array  # moving, so that what lies on the ground may come and go
    inertial: Array  # the IMU was fast enough to integrate
    upset: Array  # if the log stops here, it stops out of control
    crash_speed_mps: Array
    tilt_rad: Array


def start() -> State:
    parts = (flight_phase, filter_state, isolation, stuck, redundancy, oscillation, motors, crash, arbitration)
    return State(*(part.start() for part in parts))


# The structure of what `step` returns.
RESULT = (start(), Evidence._make([0] * len(Evidence._fields))._replace(verdict=arbitration.start()))


class _Estimate(NamedTuple):
    """What the filter and the bank made of one tick."""

    outcome: isolation.Outcome
    isolated: isolation.Isolation
    pairs: redundancy.Instances
    imu_invalid: Array
    expected: Array


def step(twin: Twin, state: State, sample: Sample) -> tuple[State, Evidence]:
    """Screen the readings; estimate the state and isolate a faulty sensor; monitor the vehicle; give one verdict."""
    sample = Sample(
        *(part if part.dtype == bool else jnp.where(jnp.abs(part) < _ABSURD, part, np.nan) for part in sample)
    )
    trusted = exclusion.without_faults(state.isolation.exclusion, sample)
    screened = _screen(twin, state, sample, trusted)
    estimate = _estimate(twin, screened, sample, left_downwash=state.phase.in_downwash & ~screened.phase.in_downwash)
    monitored = _monitor(twin, screened, sample, trusted, estimate)
    filtered = ekf.renewed(estimate.outcome.filtered, lost=~sample.armed & sample.restart)
    state = monitored._replace(navigation=filtered, isolation=estimate.isolated, instances=estimate.pairs)
    return state, _evidence(state, estimate)


def _velocity_and_tilt(nav: Navigation) -> tuple[Array, Array]:
    return nav.x[states.VELOCITY], jnp.arccos(nav.attitude[2, 2].clip(-1, 1))


def _screen(twin: Twin, state: State, sample: Sample, trusted: Sample) -> State:
    """What the filter must know first: the phase of the flight, stuck sensors, and blows."""
    nav = state.navigation
    velocity, tilt = _velocity_and_tilt(nav)
    phase = flight_phase.step(twin, state.phase, trusted, velocity)
    repeats = stuck.step(twin, state.freezes, sample, phase, jnp.linalg.norm(velocity), nav.x[states.GYRO_BIAS])
    fall = crash.step(twin, state.crash, trusted, phase, velocity, nav.accelerations[0], tilt)
    return state._replace(phase=phase, freezes=repeats, crash=fall)


def _estimate(twin: Twin, state: State, sample: Sample, left_downwash: Array) -> _Estimate:
    phase, record, excluded = state.phase, state.isolation.record, state.isolation.exclusion
    frozen, shocked, violent = state.freezes.suspect[:, 0], state.crash.shocked > 0, state.crash.high_dynamics > 0
    fault_noise, distrust = fault_record.process_noise(record), exclusion.distrust(excluded, frozen)
    predicted, motion = ekf.predict(twin, state.navigation, sample, phase, fault_noise, shocked, excluded.out | frozen)
    compared, innovation = ekf.innovate(twin, predicted, motion, sample, phase, distrust)

    pairs = redundancy.step(twin, state.instances, sample, phase, violent, motion.imu_invalid)
    shaken = state.verdict.form[: len(SENSORS)] == arbitration.Form.SHAKING
    situation = isolation.Situation(phase, left_downwash, violent, frozen, shaken, state.verdict.unfollowed, pairs)
    isolated, outcome = isolation.step(twin, state.isolation, sample, situation, compared, motion, innovation)
    expected = states.to_channels(innovation.expected) - fault_record.offsets(record, predicted.x)
    return _Estimate(outcome, isolated, pairs, motion.imu_invalid, expected)


def _monitor(twin: Twin, state: State, sample: Sample, trusted: Sample, estimate: _Estimate) -> State:
    """Tests for oscillation and weak motors, and weighs all the tests against each other."""
    last, phase, filtered, isolated = state.verdict, state.phase, estimate.outcome.filtered, estimate.isolated
    velocity, tilt = _velocity_and_tilt(state.navigation)
    bad_compass, bad_motor = last.form[SENSORS.index("compass")] > 0, last.form[arbitration.MOTOR] > 0
    known, shocked = oscillation.KnownFaults(last.troubled, bad_compass, bad_motor), state.crash.shocked > 0
    shakes = oscillation.step(twin, state.shaking, sample, phase, filtered, estimate.imu_invalid, shocked, known)
    drive = motors.step(twin, state.motors, trusted, phase, velocity, filtered.airspeed_mps, tilt)
    tests = isolated.record, state.freezes, estimate.pairs, shakes, drive, state.crash, isolated.misfit
    verdict = arbitration.step(last, sample, *tests, estimate.outcome.against_first)
    return state._replace(shaking=shakes, motors=drive, verdict=verdict)


def _evidence(state: State, estimate: _Estimate) -> Evidence:
    record, filtered, phase = state.isolation.record, estimate.outcome.filtered, state.phase
    return Evidence(
        verdict=state.verdict,
        erratic=record.erratic,
        two_sided=record.two_sided,
        surprise=state.isolation.misfit.surprise,
        rival=record.rival,
        lead=record.lead,
        statistic=estimate.outcome.statistic,
        fault_estimate=state.isolation.exclusion.error,
        expected=estimate.expected,
        apart=state.instances.apart,
        shake=state.shaking.size,
        weakness=state.motors.weakness,
        shortfall=state.motors.shortfall,
        position_m=filtered.x[states.POSITION] - filtered.x[states.GPS_OFFSET],
        velocity_mps=filtered.x[states.VELOCITY],
        attitude_rad=to_euler(filtered.attitude),
        uncertainty_m=ekf.uncertainties(filtered)[GPS_POSITION],
        under_way=phase.under_way,
        near_ground=phase.near_ground,
        straying=phase.straying > 1,
        inertial=~estimate.imu_invalid,
        upset=state.crash.upset > 0,
        crash_speed_mps=state.crash.speed_mps,
        tilt_rad=state.crash.tilt_rad,
    )
