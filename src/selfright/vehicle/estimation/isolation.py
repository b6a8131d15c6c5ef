"""One tick of telling which sensor is at fault: test, decide, adopt, leave out, and take back.

The bank gives each fault mode m the evidence l_m of its best onset. A mode is believed when its size matters, and

    l_m > c h_m                       h_m is its threshold, and c the sensor's learned threshold scale
    l_m - l_r > 4 + l_m / 10          for every mode r of another sensor that it can be mistaken for

`decision` has the exceptions. The nominal filter then becomes that hypothesis, by `glr_bank.believe`, so that what had
leaked into the estimate since the onset is gone. The sensor is left out or used less its offset until it agrees again.
"""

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
from selfright.vehicle.estimation.filter_state import Innovation, Motion, Navigation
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
    filtered: Navigation  # corrected by this tick's readings
    statistic: Array  # (modes,)
    against_first: Array  # (sensors,): the evidence that the first instance has moved away from its spares


def start() -> Isolation:
    return Isolation(*(part.start() for part in (gyro_jumps, glr_bank, reading_jumps, fault_record, exclusion, misfit)))


def step(
    twin: Twin,
    state: Isolation,
    sample: Sample,
    now: Situation,
    filtered: Navigation,
    motion: Motion,
    innovation: Innovation,
) -> tuple[Isolation, Outcome]:
    unfit = (now.phase.elapsed < _SETTLING_TICKS) | sample.restart | now.high_dynamics
    unfit |= now.frozen[GYRO : ACCEL + 1].any()
    tested, found = _test(twin, state, sample, now, filtered, motion, innovation, unfit)
    record, decided = _decide(twin, tested, sample, now, filtered, motion, innovation, found)
    filtered, residual = _adopt(filtered, innovation, tested.bank, found, decided, state.record)
    record = fault_record.isolate(record, filtered.x, found, decided, now.pairs.apart, tested.jumps)

    caught = decision.to_leave_out(twin, record, decided, tested.jumps, motion.imu_invalid)
    excluded = exclusion.leave_out(
        state.exclusion,
        caught,
        decided.abrupt & (jnp.asarray(CHANNEL_OF_MODE)[decided.mode] == GPS_VELOCITY),
        found.age_s[decided.mode] * ~decided.abrupt,
    )
    record, excluded, filtered, cleared = _review(twin, record, excluded, sample, now, filtered, residual, caught)
    judging = ~unfit & ~motion.imu_invalid & ~now.phase.near_ground
    fit = misfit.step(state.misfit, innovation, decided.believe, decided.too_many, judging)

    # The evidence that a sensor has given until now goes out with it.
    spoiled = decided.explained | (caught & ~state.exclusion.out & decision.FEEDS_MOTION).any()
    bank = glr_bank.account_for(tested.bank, spoiled)
    against_first = glr_bank.support(bank, -now.pairs.apart, now.pairs.split)
    trusted = exclusion.without_faults(state.exclusion, sample)
    unjudged = significance.meaningless(record.blamed, found, now.left_downwash, trusted)
    # What is left of a fault that has ended would outweigh the first signs of the next.
    ended = (cleared[:, None] & (ABOUT | ~IS_SENSOR)).any(axis=0)
    bank = glr_bank.drop(bank, decided.dropped | unjudged | ended)
    state = tested._replace(bank=bank, record=record, exclusion=excluded, misfit=fit)
    return state, Outcome(filtered, decided.statistic, against_first)


def _test(
    twin: Twin,
    state: Isolation,
    sample: Sample,
    now: Situation,
    filtered: Navigation,
    motion: Motion,
    innovation: Innovation,
    unfit: Array,
) -> tuple[Isolation, glr_bank.Explanation]:
    """Steps the bank, and the tests for jumps in each sensor's own reading."""
    gyro, jump = gyro_jumps.step(twin, state.gyro, sample, now.phase, motion.imu_invalid)
    bank = glr_bank.step(state.bank, motion, innovation, jump, forget=unfit, drag_mps=filtered.x[states.GPS_DRAG])
    found = glr_bank.explanations(bank)
    jumps = reading_jumps.step(twin, state.jumps, sample, now.phase, filtered, innovation, jump)
    return state._replace(gyro=gyro, bank=bank, jumps=jumps), found


def _decide(
    twin: Twin,
    state: Isolation,
    sample: Sample,
    now: Situation,
    filtered: Navigation,
    motion: Motion,
    innovation: Innovation,
    found: glr_bank.Explanation,
) -> tuple[fault_record.FaultRecord, fault_record.Decision]:
    significant = significance.harmful(twin, state.record.blamed, found, sample, motion.imu_invalid, filtered)
    tainting = decision.misleading(state.record, now.shaking, state.exclusion.out | now.frozen)
    abrupt = reading_jumps.abrupt(state.jumps, found)
    return decision.decide(twin, state.record, found, significant, abrupt, tainting, innovation.sigmas, now.other_fault)


def _review(
    twin: Twin,
    record: fault_record.FaultRecord,
    excluded: exclusion.Exclusion,
    sample: Sample,
    now: Situation,
    filtered: Navigation,
    residual: Array,
    caught: Array,
) -> tuple[fault_record.FaultRecord, exclusion.Exclusion, Navigation, Array]:
    """Follows each isolated sensor's error, and takes back those that agree again. Also says which were cleared."""
    offsets, unsure = fault_record.offsets(record, filtered.x), ekf.uncertainties(filtered)
    heard = sample.age_s[:, 0] < _REPORTING_S
    stepped, leapt = record.stepped[_GPS], (record.isolated & LEAPS & ABOUT[_GPS]).any()
    excluded = exclusion.follow_errors(excluded, offsets, residual, now.frozen, unsure, stepped, leapt)
    steady_within = fault_record.steady_within(twin, record, unsure)
    excluded = exclusion.time_steadiness(excluded, caught | now.frozen, heard, steady_within)
    seen = heard[np.array(CHANNEL_OF_SENSOR)] & ~now.high_dynamics
    record, honest, cleared = fault_record.review(twin, record, excluded, unsure, seen, now.phase.under_way)
    channels = cleared[np.array(SENSOR_OF_CHANNEL)]
    excluded, filtered = exclusion.take_back(excluded, filtered, offsets, honest, channels, leapt)
    return record, excluded, fault_record.with_sensors_cleared(filtered, cleared & now.phase.under_way), cleared


def _adopt(
    filtered: Navigation,
    innovation: Innovation,
    bank: glr_bank.Bank,
    found: glr_bank.Explanation,
    decided: fault_record.Decision,
    before: fault_record.FaultRecord,
) -> tuple[Navigation, Array]:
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
