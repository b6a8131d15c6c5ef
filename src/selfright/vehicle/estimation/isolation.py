"""One tick of telling which sensor is at fault: test, decide, adopt, leave out, and take back."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation import (
    decision,
    ekf,
    exclusion,
    fault_record,
    glr_bank,
    gyro_jumps,
    misfit,
    reading_jumps,
    significance,
    states,
)
from selfright.vehicle.estimation.fault_modes import ABOUT, CHANNEL_OF_MODE, IS_SENSOR, LEAPS
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.estimation.redundancy import Instances
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNEL_OF_SENSOR,
    GPS_VELOCITY,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
    Sample,
    ticks,
)
from selfright.vehicle.twin import Twin

_SETTLING_TICKS = ticks(2)  # after take-off: the legs let go, the downwash clears, the filter meets the twin
_SHAPE_ERROR = 0.3  # of what a hypothesis takes out of the estimate: a smooth fault never has quite its shape
_REPORTING_S = 1.0
_GPS = SENSORS.index("gps")


class Isolation(NamedTuple):
    gyro: gyro_jumps.GyroJumps
    bank: glr_bank.Bank
    jumps: reading_jumps.Jumps
    record: fault_record.FaultRecord
    exclusion: exclusion.Exclusion
    misfit: misfit.Misfit


class Situation(NamedTuple):
    """What the other monitors have to say on this tick."""

    phase: Phase
    left_downwash: Array
    high_dynamics: Array  # the motion is too violent to judge any sensor by
    frozen: Array  # (channels,)
    shaking: Array  # (sensors,)
    other_fault: Array  # one stands that no hypothesis follows
    pairs: Instances


class Outcome(NamedTuple):
    filtered: ekf.Navigation  # corrected by this tick's readings
    statistic: Array  # (modes,)
    against_first: Array  # (sensors,): the evidence that the first instance has moved away from its spares


def start() -> Isolation:
    return Isolation(*(part.start() for part in (gyro_jumps, glr_bank, reading_jumps, fault_record, exclusion, misfit)))


def step(
    twin: Twin,
    state: Isolation,
    sample: Sample,
    now: Situation,
    filtered: ekf.Navigation,
    motion: ekf.Motion,
    innovation: ekf.Innovation,
) -> tuple[Isolation, Outcome]:
    phase, imu_invalid, was = now.phase, motion.imu_invalid, state.exclusion
    unfit = (phase.elapsed < _SETTLING_TICKS) | sample.restart | now.high_dynamics | now.frozen[GYRO : ACCEL + 1].any()
    gyro_state, gyro_jump = gyro_jumps.step(twin, state.gyro, sample, phase, imu_invalid)
    bank = glr_bank.step(state.bank, motion, innovation, gyro_jump, forget=unfit, drag_mps=filtered.x[states.GPS_DRAG])
    found = glr_bank.explanations(bank)
    jumped = reading_jumps.step(twin, state.jumps, sample, phase, filtered, innovation, gyro_jump)

    significant = significance.harmful(twin, state.record.blamed, found, sample, imu_invalid, filtered)
    tainting = decision.misleading(state.record, now.shaking, was.out | now.frozen)
    record, decided = decision.decide(
        twin,
        state.record,
        found,
        significant,
        reading_jumps.abrupt(jumped, found),
        tainting,
        innovation.sigmas,
        now.other_fault,
    )
    filtered, residual = _adopt(filtered, innovation, bank, found, decided, state.record)
    record = fault_record.isolate(record, filtered.x, found, decided, now.pairs.apart, jumped)

    offsets, unsure = fault_record.offsets(record, filtered.x), ekf.uncertainties(filtered)
    heard, caught = sample.age_s[:, 0] < _REPORTING_S, decision.to_leave_out(twin, record, decided, jumped, imu_invalid)
    excluded = exclusion.leave_out(
        was,
        caught,
        decided.abrupt & (jnp.asarray(CHANNEL_OF_MODE)[decided.mode] == GPS_VELOCITY),
        found.age_s[decided.mode] * ~decided.abrupt,
    )
    stepped, leapt = record.stepped[_GPS], (record.isolated & LEAPS & ABOUT[_GPS]).any()
    excluded = exclusion.follow_errors(excluded, offsets, residual, now.frozen, unsure, stepped, leapt)
    excluded = exclusion.time_steadiness(
        excluded, caught | now.frozen, heard, fault_record.steady_within(twin, record, unsure)
    )
    seen = heard[np.array(CHANNEL_OF_SENSOR)] & ~now.high_dynamics
    record, honest, cleared = fault_record.review(twin, record, excluded, unsure, seen, phase.under_way)
    channels = cleared[np.array(SENSOR_OF_CHANNEL)]
    excluded, filtered = exclusion.take_back(excluded, filtered, offsets, honest, channels, leapt)
    filtered = fault_record.with_sensors_cleared(filtered, cleared & phase.under_way)
    judging = ~unfit & ~imu_invalid & ~phase.near_ground
    fit = misfit.step(state.misfit, innovation, decided.believe, decided.too_many, judging)

    # Whatever a sensor has told the hypotheses until now goes out with it.
    bank = glr_bank.account_for(bank, decided.explained | (caught & ~was.out & decision.FEEDS_MOTION).any())
    against_first = glr_bank.support(bank, -now.pairs.apart, now.pairs.split)
    unjudged = significance.meaningless(record.blamed, found, now.left_downwash, exclusion.without_faults(was, sample))
    # What is left of a fault that has ended would outweigh the first signs of the next.
    ended = (cleared[:, None] & (ABOUT | ~IS_SENSOR)).any(axis=0)
    bank = glr_bank.drop(bank, decided.dropped | unjudged | ended)
    state = Isolation(gyro_state, bank, jumped, record, excluded, fit)
    return state, Outcome(filtered, decided.statistic, against_first)


def _adopt(
    filtered: ekf.Navigation,
    innovation: ekf.Innovation,
    bank: glr_bank.Bank,
    found: glr_bank.Explanation,
    decided: fault_record.Decision,
    before: fault_record.FaultRecord,
) -> tuple[ekf.Navigation, Array]:
    """The filter after its update, become the hypothesis that is believed; and what each reading then has beyond it."""
    shift, spread = glr_bank.believe(bank, found.hypothesis[decided.mode])
    # An old hypothesis may remember the offset of a sensor that has been cleared since.
    keep = fault_record.without_offsets(~before.blamed & ~jnp.asarray(ABOUT)[:, decided.mode])
    shift, spread = shift * keep, spread * keep * keep[:, None]
    spread += ~decided.abrupt * _SHAPE_ERROR**2 * jnp.outer(shift, shift)
    change = innovation.K @ innovation.residual + jnp.where(decided.believe, shift, 0)
    filtered = ekf.correct(filtered._replace(P=filtered.P + jnp.where(decided.believe, spread, 0)), change)
    residual = states.to_channels(innovation.unfiltered - innovation.unfiltered_H @ change)
    # A GPS may tell no vertical speed.
    return filtered, jnp.where(jnp.isnan(residual[:, :1]), np.nan, jnp.nan_to_num(residual))
