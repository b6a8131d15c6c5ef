"""Decides which hypothesis of the bank to believe, if any, and which sensor to leave out for it.

A second culprit needs evidence that does not pass through the first: a jump in its own reading, or a filter that the
first no longer feeds. Any other evidence against it only shows that an offset does not fit the first.
"""

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation.exclusion import CAN_BE_SPARED
from selfright.vehicle.estimation.fault_modes import (
    ABOUT,
    CHANNEL_OF_MODE,
    FAULT_MODES,
    IS_SENSOR,
    LEAPS,
    SENSOR_OF_MODE,
    WEATHER,
    column,
)
from selfright.vehicle.estimation.fault_record import Decision, FaultRecord
from selfright.vehicle.estimation.glr_bank import Explanation
from selfright.vehicle.estimation.reading_jumps import Jumps
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    OF_SENSOR,
    SENSOR_OF_CHANNEL,
    SENSORS,
    ticks,
)
from selfright.vehicle.twin import Twin

_CHANNEL, _SENSOR = CHANNEL_OF_MODE, np.array(SENSOR_OF_CHANNEL)
_SAME_SENSOR = SENSOR_OF_MODE[:, None] == SENSOR_OF_MODE
FEEDS_MOTION = np.isin(np.arange(len(CHANNELS)), (GPS_VELOCITY, GYRO, ACCEL, COMPASS))  # the attitude and the velocity
# `[kind, sensor]`: a fault of that sensor could give that kind its evidence.
_PASSES_THROUGH = ~ABOUT.T & (FEEDS_MOTION[_CHANNEL] & IS_SENSOR)[:, None]
# Kinds that may well be more than an offset. A compass that has been turned reads one until the heading changes.
_LOOSE = np.isin(_CHANNEL, (GPS_VELOCITY, COMPASS)) | (column("grows") & (_CHANNEL != GPS_POSITION))
_GYRO_STEP = (_CHANNEL == GYRO) & ~column("grows")


def _rivals() -> np.ndarray:
    """Which kinds can be mistaken for each other: all but those that share no measurement."""
    apart = np.zeros((len(FAULT_MODES), len(FAULT_MODES)), bool)
    for one, others in ((WEATHER, (GPS_POSITION, COMPASS, BARO)), (COMPASS, (GPS_POSITION, BARO))):
        apart[np.ix_(np.isin(_CHANNEL, one), np.isin(_CHANNEL, others))] = True
    return ~(apart | apart.T | _SAME_SENSOR)


_RIVALS = _rivals()
# `[adopted, other]`: whose evidence the adopted fault has also been feeding. The bank shields all from a leap.
_SPOILED = _RIVALS & ~LEAPS[:, None]

_MARGIN = 4.0  # by which the best explanation must beat every other sensor's: odds of about 50 to 1
_MARGIN_SHARE = 0.1  # and by this share of its evidence, since no model is exact
_DOUBT_SHARE = 0.2  # the same for a smooth drag to have no rival: an IMU fault of no known shape looks much like one
_PATIENCE_TICKS = ticks(2)  # after this the alarm is raised even so, with more than one suspect
_SYMPTOM_FACTOR, _SECOND_FAULT_FACTOR = 4.0, 1.5  # while one fault stands, a second needs this much more evidence
_NO_SYMPTOM_RADPS = 0.12  # stock firmware crashes from 0.15
# By kind, in m/s or m/s²: a step this large shows in the sensor's own reading.
_SURE_TO_JUMP = np.where(np.isin(_CHANNEL, (GPS_VELOCITY, ACCEL)) & ~column("grows"), 1.0, np.inf)
_JUMP_EVIDENCE = 2 * _MARGIN  # enough to settle a tie
_SLOW_S = 10.0  # even an IMU's step that is followed closely leaks a little, which adds up over this long
_MISFIT_SIGMAS = 5.0  # an offset does not fit a reading that is this far off
_TOGETHER_S = 0.5  # a GPS whose speed jumps this close to its position has more than an offset


def misleading(record: FaultRecord, shaking: Array, left_out: Array) -> Array:
    """The faulty sensors that still feed the attitude and the velocity, and whose fault may be more than an offset."""
    loose = ((record.isolated & _LOOSE) & ABOUT).any(axis=1) | record.erratic | shaking
    loose |= record.blamed & ~record.stepped & ~CAN_BE_SPARED
    return loose & (FEEDS_MOTION & ~left_out & OF_SENSOR).any(axis=1)


def _statistic(evidence: Array, significant: Array) -> Array:
    """The threshold below which each kind would be isolated: zero unless it leads all that it can be mistaken for."""

    def best_of(kinds: Array) -> Array:
        return jnp.where(kinds, evidence, -np.inf).max(axis=1)

    # The weather can account for anything that only the twin has seen, so a sensor must answer for more than that.
    beyond_weather = evidence - jnp.maximum(best_of(_RIVALS & ~IS_SENSOR), 0) * IS_SENSOR
    leading = significant & (evidence >= best_of(_RIVALS | _SAME_SENSOR))
    return jnp.where(leading, jnp.minimum(evidence, 2 * (beyond_weather - _MARGIN_SHARE * evidence)), 0)


def _needed(twin: Twin, record: FaultRecord, found: Explanation, cheap: Array, other_fault: Array) -> Array:
    """The evidence for each kind. A `cheap` one would isolate no new sensor."""
    # A step is followed so closely that it leaves few symptoms. Anything else may leave many, but for the barometer.
    loose = record.isolated & (column("grows") | (_CHANNEL == GPS_VELOCITY) | record.erratic[SENSOR_OF_MODE])
    loose = (loose & (_CHANNEL != BARO)).any()
    # A large step in the gyro is no symptom, and turns the vehicle over while more evidence is awaited.
    loose &= ~(_GYRO_STEP & (jnp.linalg.norm(found.size, axis=1) > _NO_SYMPTOM_RADPS))
    loose |= other_fault
    threshold_factor = jnp.where(loose, _SYMPTOM_FACTOR, jnp.where(record.isolated.any(), _SECOND_FAULT_FACTOR, 1))
    return (
        column("evidence")
        * jnp.where(IS_SENSOR, twin.caution[SENSOR_OF_MODE], 1)
        * jnp.where(cheap, 1, threshold_factor)
    )


def _by_own_jumps(twin: Twin, found: Explanation, abrupt: Array, known: Array) -> Array:
    """The evidence for each kind when a reference is missing, so that the faults of the GPS and the IMU look alike.

    A large step is no explanation if the reading did not jump. A blamed accelerometer that has jumped again is the
    likeliest one.
    """
    visible = jnp.linalg.norm(found.size, axis=1) > _SURE_TO_JUMP
    visible &= (_CHANNEL != ACCEL) | (twin.copter.known & ~twin.is_rover)  # it jumps against the twin
    evidence = jnp.where(visible & ~abrupt & ~known, jnp.minimum(found.evidence, 0), found.evidence)
    return evidence + _JUMP_EVIDENCE * (known & abrupt & (_CHANNEL == ACCEL))


def decide(
    twin: Twin,
    record: FaultRecord,
    found: Explanation,
    significant: Array,
    abrupt: Array,
    tainting: Array,
    sigmas: Array,
    other_fault: Array,
) -> tuple[FaultRecord, Decision]:
    """`significant` says which kinds may be isolated now; the others can still explain the evidence away.

    `abrupt` is by kind, `tainting` are the sensors that are `misleading`, and `sigmas` is each channel's residual.
    """
    troubled, known = record.isolated.any(), (_SAME_SENSOR & record.isolated).any(axis=1) | ~IS_SENSOR
    evidence = jnp.where(troubled, _by_own_jumps(twin, found, abrupt, known), found.evidence)
    leaking = (found.age_s > _SLOW_S)[:, None] & record.blamed & ~CAN_BE_SPARED
    through = _PASSES_THROUGH & (tainting | leaking) & (~known & ~abrupt)[:, None]
    # A hypothesis whose evidence has been accounted for once can go on to see a leap where there was none.
    imagined = LEAPS & ~abrupt & ~known & troubled
    statistic = _statistic(evidence, significant & ~imagined)
    plain = statistic > _needed(twin, record, found, known | (through & CAN_BE_SPARED).any(axis=1), other_fault)

    mode = jnp.argmax(jnp.where(plain, evidence, -np.inf))
    others = jnp.where(jnp.asarray(_RIVALS)[mode], evidence, -np.inf)
    lead, runner_up = evidence[mode] - others.max(), jnp.argmax(others)
    contested = ~(troubled & abrupt[mode] & ~abrupt[runner_up])  # with a reference missing, the jump decides
    waiting = jnp.where(plain[mode], record.waiting + 1, 0)
    clear = lead > _MARGIN + _MARGIN_SHARE * evidence[mode] * contested
    believe = plain[mode] & (clear | (waiting >= _PATIENCE_TICKS))
    doubted = _DOUBT_SHARE * evidence[mode] * (~abrupt & (_CHANNEL == GPS_VELOCITY))[mode]
    rival = jnp.where(lead > _MARGIN + doubted, -1, jnp.asarray(SENSOR_OF_MODE)[runner_up])

    # Evidence that has passed through a faulty sensor is laid to that one, as best its own hypotheses can explain it.
    # So is a reading that its offset does not fit, unless a jump, of its own or of the IMU's, accounts for that.
    by_jump = (believe & abrupt[mode]) | (
        abrupt & ~CAN_BE_SPARED[SENSOR_OF_MODE] & (evidence > evidence.max() / 2)
    ).any()
    astray = ((sigmas > _MISFIT_SIGMAS) & OF_SENSOR).any(axis=1) & record.blamed & CAN_BE_SPARED & ~by_jump
    through = (through[mode] & plain[mode]) | astray
    laid = through.any()
    mode = jnp.where(laid, jnp.argmax(jnp.where((through[:, None] & ABOUT).any(axis=0), evidence, -np.inf)), mode)
    # Three sensors seldom fail together. It is likelier that the guard has none of them right.
    too_many = believe & ~known[mode] & ~laid & (record.blamed.sum() >= 2)
    believe = (believe & ~too_many) | laid

    channel = jnp.asarray(_CHANNEL)[mode]
    explained = too_many | (laid & (channel != BARO)) | (believe & jnp.asarray(_SPOILED)[mode])
    explained &= ~(abrupt & (_CHANNEL == ACCEL) & (channel == COMPASS))
    dropped = (believe & jnp.asarray(_SAME_SENSOR)[mode]) | (imagined & significant & (found.age_s > 1))
    decision = Decision(
        believe, mode, abrupt[mode] & ~laid, through, too_many, rival, lead, explained, dropped, statistic
    )
    return record._replace(waiting=jnp.where(believe, 0, waiting)), decision


def to_leave_out(twin: Twin, record: FaultRecord, decision: Decision, jumped: Jumps, imu_invalid: Array) -> Array:
    """By channel. A sensor that has plainly stepped stays, with that offset: its next readings tell the size best.

    Not so the GPS's velocity. A swing begins with a step too, and the filter would follow it before it could tell.
    """
    channels = np.arange(len(CHANNELS))
    channel = jnp.where(decision.believe, jnp.asarray(_CHANNEL)[decision.mode], WEATHER)
    named = (channels == channel) | ((channels == GPS_POSITION) & (channel == GPS_VELOCITY))
    whole = ((decision.through | ((named & OF_SENSOR).any(axis=1) & record.erratic)) & CAN_BE_SPARED)[_SENSOR]
    whole |= (channels <= GPS_VELOCITY) & (channel == GPS_POSITION) & (jumped.speed_leapt_s < _TOGETHER_S)
    whole &= ~(imu_invalid & (channels == GPS_VELOCITY))  # with no IMU to integrate, nothing can stand in for it
    whole |= named & (channels == ACCEL) & record.erratic[SENSORS.index("accel")] & twin.copter.known
    return whole | (named & CAN_BE_SPARED[_SENSOR] & (~decision.abrupt | (channel == GPS_VELOCITY)))
