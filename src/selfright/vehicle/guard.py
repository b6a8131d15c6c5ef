"""The vehicle's guard: a pure function from one tick to the next, in float32 and with fixed shapes."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import to_euler
from selfright.vehicle.estimation import ekf, exclusion, fault_record, flight_phase, isolation, redundancy, states
from selfright.vehicle.monitors import arbitration, crash, motors, oscillation, stuck
from selfright.vehicle.sampling.sample import GPS_POSITION, SENSORS, Sample
from selfright.vehicle.twin import Twin

_ABSURD = 2e7  # half way round the earth in metres: anything beyond is damage, and counts as missing


class State(NamedTuple):
    phase: flight_phase.Phase
    navigation: ekf.Navigation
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
    parts = (flight_phase, ekf, isolation, stuck, redundancy, oscillation, motors, crash, arbitration)
    return State(*(part.start() for part in parts))


# The structure of what `step` returns.
RESULT = (start(), Evidence._make([0] * len(Evidence._fields))._replace(verdict=arbitration.start()))


def step(twin: Twin, state: State, sample: Sample) -> tuple[State, Evidence]:
    sample = Sample(
        *(part if part.dtype == bool else jnp.where(jnp.abs(part) < _ABSURD, part, np.nan) for part in sample)
    )
    before, last = state.navigation, state.verdict
    last_record, was_excluded = state.isolation.record, state.isolation.exclusion
    velocity, tilt = before.x[states.VELOCITY], jnp.arccos(before.attitude[2, 2].clip(-1, 1))
    truthful = exclusion.without_faults(was_excluded, sample)
    now = flight_phase.step(twin, state.phase, truthful, velocity)
    repeats = stuck.step(twin, state.freezes, sample, now, jnp.linalg.norm(velocity), before.x[states.GYRO_BIAS])
    fall = crash.step(twin, state.crash, truthful, now, velocity, before.accelerations[0], tilt)
    frozen, shocked, high_dynamics = repeats.suspect[:, 0], fall.shocked > 0, fall.high_dynamics > 0

    process_noise, distrust = fault_record.process_noise(last_record), exclusion.distrust(was_excluded, frozen)
    predicted, motion = ekf.predict(twin, before, sample, now, process_noise, shocked, was_excluded.out | frozen)
    compared, innovation = ekf.innovate(twin, predicted, motion, sample, now, distrust)

    pairs = redundancy.step(twin, state.instances, sample, now, high_dynamics, motion.imu_invalid)
    left_downwash = state.phase.in_downwash & ~now.in_downwash
    shaken = last.form[: len(SENSORS)] == arbitration.Form.SHAKING
    situation = isolation.Situation(now, left_downwash, high_dynamics, frozen, shaken, last.unfollowed, pairs)
    isolated, (filtered, statistic, against_first) = isolation.step(
        twin, state.isolation, sample, situation, compared, motion, innovation
    )
    record, fit = isolated.record, isolated.misfit

    standing = oscillation.KnownFaults(
        last.troubled, last.form[SENSORS.index("compass")] > 0, last.form[arbitration.MOTOR] > 0
    )
    shakes = oscillation.step(twin, state.shaking, sample, now, filtered, motion.imu_invalid, shocked, standing)
    drive = motors.step(twin, state.motors, truthful, now, velocity, filtered.airspeed_mps, tilt)
    judged = arbitration.step(last, sample, record, repeats, pairs, shakes, drive, fall, fit, against_first)
    evidence = Evidence(
        verdict=judged,
        erratic=record.erratic,
        two_sided=record.two_sided,
        surprise=fit.surprise,
        rival=record.rival,
        lead=record.lead,
        statistic=statistic,
        fault_estimate=isolated.exclusion.error,
        expected=states.to_channels(innovation.expected) - fault_record.offsets(last_record, predicted.x),
        apart=pairs.apart,
        shake=shakes.size,
        weakness=drive.weakness,
        shortfall=drive.shortfall,
        position_m=filtered.x[states.POSITION] - filtered.x[states.GPS_OFFSET],
        velocity_mps=filtered.x[states.VELOCITY],
        attitude_rad=to_euler(filtered.attitude),
        uncertainty_m=ekf.uncertainties(filtered)[GPS_POSITION],
        under_way=now.under_way,
        near_ground=now.near_ground,
        straying=now.straying > 1,
        inertial=~motion.imu_invalid,
        upset=fall.upset > 0,
        crash_speed_mps=fall.speed_mps,
        tilt_rad=fall.tilt_rad,
    )
    filtered = ekf.renewed(filtered, lost=~sample.armed & sample.restart)
    return State(now, filtered, isolated, repeats, pairs, shakes, drive, fall, judged), evidence
