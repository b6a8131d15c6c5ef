"""The record of which sensors are isolated, and of what, until they agree again."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation.exclusion import CAN_BE_SPARED, Exclusion, magnitude
from selfright.vehicle.estimation.fault_modes import ABOUT, CHANNEL_OF_MODE, FAULT_MODES, IS_SENSOR, LEAPS, column
from selfright.vehicle.estimation.filter_state import Navigation
from selfright.vehicle.estimation.glr_bank import Explanation
from selfright.vehicle.estimation.reading_jumps import Jumps
from selfright.vehicle.estimation.significance import usual_errors
from selfright.vehicle.estimation.states import ERROR_STATES
from selfright.vehicle.sampling.sample import (
    ACCEL,
    CHANNELS,
    COMPASS,
    GPS_VELOCITY,
    GYRO,
    OF_SENSOR,
    SENSOR_OF_CHANNEL,
    SENSORS,
    TICK_S,
    by_channel,
    ticks,
)
from selfright.vehicle.twin import Twin

_GPS = SENSORS.index("gps")
_IS_GPS = np.arange(len(SENSORS)) == _GPS
_SENSOR = np.array(SENSOR_OF_CHANNEL)
_OF_CHANNEL = np.arange(len(CHANNELS))[:, None] == CHANNEL_OF_MODE  # (channels, modes)
_SMOOTH_DRAG = (CHANNEL_OF_MODE == GPS_VELOCITY) & column("grows")
_PROCESS_NOISES = np.stack([mode.wander**2 * mode.direction @ mode.direction.T for mode in FAULT_MODES])
_HAS_BIAS = np.isin(np.arange(len(CHANNELS)), (GYRO, ACCEL, COMPASS))  # their state holds an honest bias too
_ONLY_FAULT = np.einsum("sc,cax->sx", OF_SENSOR & ~_HAS_BIAS, ERROR_STATES)  # (sensors, STATES)

_ERRATIC_COUNT, _ERRATIC_S = 2.5, 6.0  # caught anew three times in a few seconds: no step or drift fits
_ERRATIC_NOISE = 400.0  # an IMU, which the filter cannot do without, is then all but ignored
_RETURN_S = 3.0  # how long after a jump the filter may take to be upset by it
_PLAIN_RETURN_M = 3.0
# In each channel's unit.
_AGREES = by_channel(gps_position=2.5, gps_velocity=0.3, gyro=0.01, accel=0.25, compass=0.035, baro=1.5)
_AGREES_SHARE = 0.2  # of its largest error: below this, and below half the least fault, a sensor agrees again
_AGREES_SIGMAS = 3.0  # of the guard's own position and velocity: a GPS within that may be the one that is right
_FALLEN_SHARE = 0.7  # of its largest error
_AGREES_TICKS = ticks(3)
_OWN_DRIFT_SHARE = 0.5  # of the guard's uncertainty: what its own estimate may drift while a sensor is on probation


class FaultRecord(NamedTuple):
    isolated: Array  # (modes,): which kinds are isolated
    first: Array  # (sensors,): the kind that each was first caught in
    stepped: Array  # (sensors,): that was a step which its own reading took
    rival: Array  # (sensors,): the sensor that could best explain it otherwise, or -1
    lead: Array  # (sensors,): by how much evidence that one fell short
    caught: Array  # (sensors,): how often, lately
    erratic: Array  # (sensors,)
    alone: Array  # (sensors,): its spares did not move with it
    age_s: Array  # (sensors,): since the onset
    honest_bias: Array  # (channels, 3): as it was before the fault
    largest: Array  # (channels,)
    agreeing: Array  # (sensors,): ticks
    waiting: Array  # ticks for which a fault has been plain but its sensor not
    two_sided: Array  # the GPS has jumped, and either side of the jump may be the true one

    @property
    def blamed(self) -> Array:
        return (self.isolated & ABOUT).any(axis=1)


class Decision(NamedTuple):
    believe: Array  # whether to adopt a hypothesis's view
    mode: Array  # its kind
    abrupt: Array  # the sensor's own reading jumped as that hypothesis began
    through: Array  # (sensors,): the faulty ones to which the evidence against another has been laid
    too_many: Array  # the evidence is against a third sensor, which is not isolated
    rival: Array
    lead: Array
    explained: Array  # (modes,): the other sensors' kinds whose evidence that accounts for
    dropped: Array  # (modes,): the same sensor's, which start afresh
    statistic: Array  # (modes,): the threshold below which each would be isolated now


def start() -> FaultRecord:
    sensors = np.zeros(len(SENSORS), np.float32)
    index = sensors.astype(np.int32)
    channels = np.zeros((len(CHANNELS), 3), np.float32)
    return FaultRecord(
        isolated=np.zeros(len(FAULT_MODES), bool),
        first=index,
        stepped=sensors > 0,
        rival=index,
        lead=sensors,
        caught=sensors,
        erratic=sensors > 0,
        alone=sensors > 0,
        age_s=sensors,
        honest_bias=channels,
        largest=channels[:, 0],
        agreeing=sensors,
        waiting=sensors[0],
        two_sided=np.False_,
    )


def process_noise(record: FaultRecord) -> Array:
    """The process noise that lets the filter follow each fault as it changes."""
    erratic = ((record.erratic & ~CAN_BE_SPARED)[:, None] & ABOUT).any(axis=0)
    return jnp.tensordot(record.isolated + _ERRATIC_NOISE * erratic, _PROCESS_NOISES, 1)


def offsets(record: FaultRecord, x: Array) -> Array:
    """(channels, 3): what the filter's state holds of each blamed channel's error."""
    return (ERROR_STATES @ x - record.honest_bias) * record.blamed[_SENSOR][:, None]


def isolate(
    record: FaultRecord, x: Array, found: Explanation, decision: Decision, apart: Array, jumped: Jumps
) -> FaultRecord:
    """Records the decision. `x` is the state that has adopted it."""
    named = decision.believe & (decision.mode == np.arange(len(FAULT_MODES))) & IS_SENSOR
    of_sensor = (named & ABOUT).any(axis=1)
    new = of_sensor & ~record.blamed
    size, age_s = found.size[decision.mode], found.age_s[decision.mode]
    channel = jnp.asarray(CHANNEL_OF_MODE)[decision.mode]
    before = (ERROR_STATES @ x - size) * _HAS_BIAS[:, None]
    left_behind = jnp.max(-apart[channel] @ size) > 0.4 * size @ size
    # The bank sees nothing of a GPS that is left out, but its own jumps still count against it, and against no other.
    leapt = (jumped.speed_leapt_s == 0) & record.blamed & _IS_GPS
    caught = record.caught * (1 - TICK_S / _ERRATIC_S) + (of_sensor | leapt)
    # A GPS that jumps as it does when a drag ends may be coming back to the truth. The guard knows better only if it
    # saw the GPS leave the truth in a step: of a smooth drag it knows the size too poorly.
    its_jump = jnp.asarray(LEAPS)[decision.mode] & (jumped.return_m > jnp.linalg.norm(size) / 2)
    returning = (jumped.since_return_s < age_s + _RETURN_S) & (its_jump | (channel == GPS_VELOCITY))
    returned = (jumped.since_return_s == 0) & (jumped.return_m > _PLAIN_RETURN_M)
    returned &= record.blamed[_GPS] & jnp.asarray(_SMOOTH_DRAG)[record.first[_GPS]]
    return record._replace(
        isolated=record.isolated | named,
        first=jnp.where(new, decision.mode, record.first),
        stepped=jnp.where(new, decision.abrupt, record.stepped),
        rival=jnp.where(new, decision.rival, jnp.where(leapt & record.erratic, -1, record.rival)),
        lead=jnp.where(new, decision.lead, record.lead),
        caught=caught,
        erratic=decision.through | (record.blamed & (record.erratic | (caught > _ERRATIC_COUNT))),
        alone=jnp.where(new, left_behind, record.alone),
        age_s=jnp.where(new, age_s, record.age_s + TICK_S),
        honest_bias=jnp.where(new[_SENSOR][:, None], before, record.honest_bias),
        largest=jnp.where(new[_SENSOR], 0, record.largest),
        two_sided=jnp.where(new[_GPS], returning, record.two_sided | returned),
    )


def _ordinary(twin: Twin, largest: Array) -> Array:
    """By channel: the error that is no fault."""
    return jnp.maximum(_AGREES, jnp.minimum(usual_errors(twin), 0.45 * largest))


def steady_within(twin: Twin, record: FaultRecord, unsure: Array) -> Array:
    """By channel: how far an error may move and still be an offset. `unsure` is the filter's own uncertainty."""
    return jnp.where(_SENSOR == _GPS, _AGREES, _ordinary(twin, record.largest)) + _OWN_DRIFT_SHARE * unsure


def review(
    twin: Twin, record: FaultRecord, excluded: Exclusion, unsure: Array, seen: Array, under_way: Array
) -> tuple[FaultRecord, Array, Array]:
    """Also which channels look honest, and which sensors have for long enough to be cleared.

    `seen` says which sensors still report.
    """
    size, named = magnitude(excluded.smooth), (record.isolated & _OF_CHANNEL).any(axis=1)
    largest = jnp.maximum(record.largest, size)
    agrees = size <= jnp.maximum(_ordinary(twin, largest), _AGREES_SHARE * largest)
    possible = size < _AGREES_SIGMAS * unsure
    # A drag that goes on does not end because the guard has grown less sure of itself.
    fallen = (size < _FALLEN_SHARE * largest) | record.erratic[_SENSOR]
    faulty = ~(agrees | (possible & fallen)) | ((np.arange(len(CHANNELS)) == GPS_VELOCITY) & named & ~fallen)
    faulty |= (_SENSOR == _GPS) & excluded.out & (excluded.steady_s == 0)
    agreeing = jnp.where((faulty & OF_SENSOR).any(axis=1) | ~record.blamed, 0, record.agreeing + seen)
    cleared = record.blamed & ((agreeing >= _AGREES_TICKS) | ~under_way)
    record = record._replace(
        isolated=record.isolated & ~(cleared[:, None] & ABOUT).any(axis=0),
        largest=largest,
        agreeing=agreeing,
        erratic=(record.erratic | (excluded.swinging & _IS_GPS)) & ~cleared,
        two_sided=record.two_sided & ~cleared[_GPS],
    )
    return record, agrees | (possible & ~named), cleared


def without_offsets(sensors: Array) -> Array:
    """By state: 0 for those that hold nothing but the fault of one of these sensors, and 1 for the rest."""
    return 1 - sensors * 1.0 @ _ONLY_FAULT


def with_sensors_cleared(state: Navigation, sensors: Array) -> Navigation:
    """The filter, with these sensors taken at their word again."""
    keep = without_offsets(sensors)
    return state._replace(x=state.x * keep, P=state.P * keep * keep[:, None])
