"""The vehicle's guard: a pure function from one tick to the next, in float32 and with fixed shapes."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import Array, to_euler
from selfright.vehicle import bank, blame, crash, freezes, instances, kicks, motors, phase, shaking, verdict
from selfright.vehicle import navigation as nav
from selfright.vehicle.sample import ACCEL, CHANNEL_OF_SENSOR, GYRO, Sample, ticks
from selfright.vehicle.twin import Twin

_ABSURD = 2e7  # half way round the earth in metres: anything beyond is damage, and counts as missing
_SETTLING_TICKS = ticks(2)  # after take-off: the legs let go, the downwash clears, the filter meets the twin


class State(NamedTuple):
    phase: phase.Phase
    navigation: nav.Navigation
    kicks: kicks.Kicks
    bank: bank.Bank
    blame: blame.Blame
    freezes: freezes.Freezes
    instances: instances.Instances
    shaking: shaking.Shaking
    motors: motors.Motors
    crash: crash.Crash
    verdict: verdict.Verdict


class Evidence(NamedTuple):
    """What one tick showed: the verdict, and the figures behind it."""

    verdict: verdict.Verdict
    erratic: Array  # (sensors,): its lie changes too often to be followed as steps and drifts
    rival: Array  # (sensors,): another sensor that would explain each one's lie about as well, or -1
    lead: Array  # (sensors,): by how much evidence the rival fell short
    pressure: Array  # (lies,): the threshold below which each would be accused now
    false_part: Array  # (CHANNELS, 3): how far each blamed channel is off
    expected: Array  # (navigation.ROWS,): what the navigating instances were expected to read, lie included
    apart: Array  # (CHANNELS, SLOTS - 1, 3): each spare less the first
    shake: Array  # (CHANNELS,): RMS
    weakness: Array  # (MAX_MOTORS,): the share of its commanded thrust that each motor fails to give
    shortfall: Array
    position_m: Array  # the estimate, with what the GPS lied taken out
    velocity_mps: Array
    attitude_rad: Array
    under_way: Array
    near_ground: Array
    straying: Array  # moving, so that what lies on the ground may come and go
    inertial: Array  # the IMU was fast enough to integrate
    upset: Array  # if the log stops here, it stops out of control
    crash_speed_mps: Array
    tilt_rad: Array


def start() -> State:
    parts = (phase, nav, kicks, bank, blame, freezes, instances, shaking, motors, crash, verdict)
    return State(*(part.start() for part in parts))


# The structure of what `step` returns.
RESULT = (start(), Evidence._make([0] * len(Evidence._fields))._replace(verdict=verdict.start()))


def step(twin: Twin, state: State, sample: Sample) -> tuple[State, Evidence]:
    sample = Sample(
        *(part if part.dtype == bool else jnp.where(jnp.abs(part) < _ABSURD, part, np.nan) for part in sample)
    )
    velocity = state.navigation.x[nav.VELOCITY]
    truthful = blame.without_lies(state.blame, state.navigation.x, sample)
    now = phase.step(twin, state.phase, truthful, velocity)
    stuck = freezes.step(twin, state.freezes, sample, now, jnp.linalg.norm(velocity), state.navigation.x[nav.GYRO_BIAS])
    tilt = jnp.arccos(state.navigation.attitude[2, 2].clip(-1, 1))
    fall = crash.step(twin, state.crash, truthful, now, velocity, state.navigation.accelerations[0], tilt)
    wild = fall.wild > 0

    trusted = sample._replace(readings=jnp.where(stuck.suspect[..., None], np.nan, sample.readings))
    filtered, motion = nav.predict(twin, state.navigation, trusted, now, blame.doubt(state.blame), fall.shocked > 0)
    filtered, innovation = nav.innovate(twin, filtered, motion, trusted, now)
    kicked, kick = kicks.step(twin, state.kicks, sample, now, motion.blind)
    unfit = (now.elapsed < _SETTLING_TICKS) | sample.restart | wild | stuck.suspect[GYRO : ACCEL + 1, 0].any()
    observers = bank.step(state.bank, motion, innovation, kick, forget=unfit, drag_mps=filtered.x[nav.GPS_DRAG])
    found = bank.explanations(observers)

    pairs = instances.step(twin, state.instances, sample, now, wild, motion.blind)
    harmful = blame.harmful(twin, found, sample, motion.blind, filtered)
    accused, decision = blame.decide(twin, state.blame, found, harmful, state.verdict.unexplained)
    shift, spread = bank.believe(observers, found.observer[decision.lie])
    filtered = filtered._replace(P=filtered.P + jnp.where(decision.believe, spread, 0))
    filtered = nav.correct(filtered, innovation.K @ innovation.residual + jnp.where(decision.believe, shift, 0))
    reporting = (sample.age_s[np.array(CHANNEL_OF_SENSOR), 0] < 1) & ~wild
    accused, filtered = blame.follow_up(twin, accused, filtered, found, decision, pairs.apart, reporting, now.under_way)
    observers = bank.account_for(observers, decision.explained)
    against_first = bank.support(observers, -pairs.apart, pairs.split)
    observers = bank.drop(
        observers,
        decision.dropped | blame.meaningless(accused, found, state.phase.in_downwash & ~now.in_downwash, sample),
    )

    shakes = shaking.step(
        twin, state.shaking, sample, now, filtered, motion.blind, fall.shocked > 0, state.verdict.troubled
    )
    drive = motors.step(twin, state.motors, truthful, now, velocity, filtered.airspeed_mps, tilt)
    judged = verdict.step(state.verdict, sample, accused, stuck, pairs, shakes, drive, fall, against_first)
    evidence = Evidence(
        verdict=judged,
        erratic=accused.erratic,
        rival=accused.rival,
        lead=accused.lead,
        pressure=decision.pressure,
        false_part=blame.false_parts(accused, filtered.x),
        expected=innovation.expected,
        apart=pairs.apart,
        shake=shakes.size,
        weakness=drive.weakness,
        shortfall=drive.shortfall,
        position_m=filtered.x[nav.POSITION] - filtered.x[nav.GPS_OFFSET],
        velocity_mps=filtered.x[nav.VELOCITY],
        attitude_rad=to_euler(filtered.attitude),
        under_way=now.under_way,
        near_ground=now.near_ground,
        straying=now.straying > 1,
        inertial=~motion.blind,
        upset=fall.upset > 0,
        crash_speed_mps=fall.speed_mps,
        tilt_rad=fall.tilt_rad,
    )
    filtered = nav.renewed(filtered, lost=~sample.armed & sample.restart)
    return State(now, filtered, kicked, observers, accused, stuck, pairs, shakes, drive, fall, judged), evidence
