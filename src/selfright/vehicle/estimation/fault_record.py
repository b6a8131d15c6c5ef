"""The record of which sensors stand accused, and of what, until they agree again."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.estimation import ekf
from selfright.vehicle.estimation.exclusion import CAN_BE_SPARED, Exclusion, magnitude
from selfright.vehicle.estimation.fault_modes import ABOUT, CHANNEL_OF_LIE, IS_SENSOR, LEAPS, LIES, column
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
_OF_CHANNEL = np.arange(len(CHANNELS))[:, None] == CHANNEL_OF_LIE  # (channels, lies)
_SMOOTH_DRAG = (CHANNEL_OF_LIE == GPS_VELOCITY) & column("grows")
_DOUBTS = np.stack([lie.wander**2 * lie.direction @ lie.direction.T for lie in LIES])
_HAS_BIAS = np.isin(np.arange(len(CHANNELS)), (GYRO, ACCEL, COMPASS))  # their state holds an honest bias too
_ONLY_LIE = np.einsum("sc,cax->sx", OF_SENSOR & ~_HAS_BIAS, ERROR_STATES)  # (sensors, STATES)

_ERRATIC_COUNT, _ERRATIC_S = 2.5, 6.0  # caught anew three times in a few seconds: no step or drift fits
_ERRATIC_DOUBT = 400.0  # an IMU, which the filter cannot do without, is then all but ignored
_RETURN_S = 3.0  # how long after a jump the filter may take to be upset by it
_PLAIN_RETURN_M = 3.0
# In each channel's unit.
_AGREES = by_channel(gps_position=2.5, gps_velocity=0.3, gyro=0.01, accel=0.25, compass=0.035, baro=1.5)
_AGREES_SHARE = 0.2  # of its largest error: below this, and below half the least lie, a sensor agrees again
_AGREES_SIGMAS = 3.0  # of the guard's own position and velocity: a GPS within that may be the one that is right
_FALLEN_SHARE = 0.7  # of its largest error
_AGREES_TICKS = ticks(3)
_OWN_DRIFT_SHARE = 0.5  # of the guard's uncertainty: what its own estimate may drift while a sensor is on probation


class Blame(NamedTuple):
    told: Array  # (lies,): which kinds stand accused
    first: Array  # (sensors,): the kind that each was first caught in
    stepped: Array  # (sensors,): that was a step which its own reading took
    rival: Array  # (sensors,): the sensor that could best explain it otherwise, or -1
    lead: Array  # (sensors,): by how much evidence that one fell short
    caught: Array  # (sensors,): how often, lately
    erratic: Array  # (sensors,)
    alone: Array  # (sensors,): its spares did not move with it
    age_s: Array  # (sensors,): since the onset
    honest_bias: Array  # (channels, 3): as it was before the lie
    largest: Array  # (channels,)
    agreeing: Array  # (sensors,): ticks
    waiting: Array  # ticks for which a lie has been plain but its teller not
    two_sided: Array  # the GPS has jumped, and either side of the jump may be the true one

    @property
    def blamed(self) -> Array:
        return (self.told & ABOUT).any(axis=1)


class Decision(NamedTuple):
    believe: Array  # whether to adopt an observer's view
    lie: Array  # its kind
    abrupt: Array  # the sensor's own reading jumped as that observer began
    through: Array  # (sensors,): the faulty ones to which the evidence against another has been laid
    too_many: Array  # the evidence is against a third sensor, which is not accused
    rival: Array
    lead: Array
    explained: Array  # (lies,): the other sensors' kinds whose evidence that accounts for
    dropped: Array  # (lies,): the same sensor's, which start afresh
    pressure: Array  # (lies,): the threshold below which each would be accused now


def start() -> Blame:
    sensors = np.zeros(len(SENSORS), np.float32)
    index = sensors.astype(np.int32)
    channels = np.zeros((len(CHANNELS), 3), np.float32)
    return Blame(
        told=np.zeros(len(LIES), bool),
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


def doubt(blame: Blame) -> Array:
    """The process noise that lets the filter follow each lie as it changes."""
    erratic = ((blame.erratic & ~CAN_BE_SPARED)[:, None] & ABOUT).any(axis=0)
    return jnp.tensordot(blame.told + _ERRATIC_DOUBT * erratic, _DOUBTS, 1)


def offsets(blame: Blame, x: Array) -> Array:
    """(channels, 3): what the filter's state holds of each blamed channel's error."""
    return (ERROR_STATES @ x - blame.honest_bias) * blame.blamed[_SENSOR][:, None]


def accuse(blame: Blame, x: Array, found: Explanation, decision: Decision, apart: Array, jumped: Jumps) -> Blame:
    """Records the decision. `x` is the state that has adopted it."""
    accused = decision.believe & (decision.lie == np.arange(len(LIES))) & IS_SENSOR
    of_sensor = (accused & ABOUT).any(axis=1)
    new = of_sensor & ~blame.blamed
    size, age_s = found.size[decision.lie], found.age_s[decision.lie]
    channel = jnp.asarray(CHANNEL_OF_LIE)[decision.lie]
    before = (ERROR_STATES @ x - size) * _HAS_BIAS[:, None]
    left_behind = jnp.max(-apart[channel] @ size) > 0.4 * size @ size
    # The bank sees nothing of a GPS that is left out, but its own jumps still count against it, and against no other.
    leapt = (jumped.speed_leapt_s == 0) & blame.blamed & _IS_GPS
    caught = blame.caught * (1 - TICK_S / _ERRATIC_S) + (of_sensor | leapt)
    # A GPS that jumps as it does when a drag ends may be coming back to the truth. The guard knows better only if it
    # saw the GPS leave the truth in a step: of a smooth drag it knows the size too poorly.
    its_jump = jnp.asarray(LEAPS)[decision.lie] & (jumped.return_m > jnp.linalg.norm(size) / 2)
    returning = (jumped.since_return_s < age_s + _RETURN_S) & (its_jump | (channel == GPS_VELOCITY))
    returned = (jumped.since_return_s == 0) & (jumped.return_m > _PLAIN_RETURN_M)
    returned &= blame.blamed[_GPS] & jnp.asarray(_SMOOTH_DRAG)[blame.first[_GPS]]
    return blame._replace(
        told=blame.told | accused,
        first=jnp.where(new, decision.lie, blame.first),
        stepped=jnp.where(new, decision.abrupt, blame.stepped),
        rival=jnp.where(new, decision.rival, jnp.where(leapt & blame.erratic, -1, blame.rival)),
        lead=jnp.where(new, decision.lead, blame.lead),
        caught=caught,
        erratic=decision.through | (blame.blamed & (blame.erratic | (caught > _ERRATIC_COUNT))),
        alone=jnp.where(new, left_behind, blame.alone),
        age_s=jnp.where(new, age_s, blame.age_s + TICK_S),
        honest_bias=jnp.where(new[_SENSOR][:, None], before, blame.honest_bias),
        largest=jnp.where(new[_SENSOR], 0, blame.largest),
        two_sided=jnp.where(new[_GPS], returning, blame.two_sided | returned),
    )


def _ordinary(twin: Twin, largest: Array) -> Array:
    """By channel: the error that is no fault."""
    return jnp.maximum(_AGREES, jnp.minimum(usual_errors(twin), 0.45 * largest))


def steady_within(twin: Twin, blame: Blame, unsure: Array) -> Array:
    """By channel: how far an error may move and still be an offset. `unsure` is the filter's own uncertainty."""
    return jnp.where(_SENSOR == _GPS, _AGREES, _ordinary(twin, blame.largest)) + _OWN_DRIFT_SHARE * unsure


def review(
    twin: Twin, blame: Blame, excluded: Exclusion, unsure: Array, seen: Array, under_way: Array
) -> tuple[Blame, Array, Array]:
    """Also which channels look honest, and which sensors have for long enough to be cleared.

    `seen` says which sensors still report.
    """
    size, accused = magnitude(excluded.smooth), (blame.told & _OF_CHANNEL).any(axis=1)
    largest = jnp.maximum(blame.largest, size)
    agrees = size <= jnp.maximum(_ordinary(twin, largest), _AGREES_SHARE * largest)
    possible = size < _AGREES_SIGMAS * unsure
    # A drag that goes on does not end because the guard has grown less sure of itself.
    fallen = (size < _FALLEN_SHARE * largest) | blame.erratic[_SENSOR]
    lying = ~(agrees | (possible & fallen)) | ((np.arange(len(CHANNELS)) == GPS_VELOCITY) & accused & ~fallen)
    lying |= (_SENSOR == _GPS) & excluded.out & (excluded.steady_s == 0)
    agreeing = jnp.where((lying & OF_SENSOR).any(axis=1) | ~blame.blamed, 0, blame.agreeing + seen)
    cleared = blame.blamed & ((agreeing >= _AGREES_TICKS) | ~under_way)
    blame = blame._replace(
        told=blame.told & ~(cleared[:, None] & ABOUT).any(axis=0),
        largest=largest,
        agreeing=agreeing,
        erratic=(blame.erratic | (excluded.swinging & _IS_GPS)) & ~cleared,
        two_sided=blame.two_sided & ~cleared[_GPS],
    )
    return blame, agrees | (possible & ~accused), cleared


def without_offsets(sensors: Array) -> Array:
    """By state: 0 for those that hold nothing but the lie of one of these sensors, and 1 for the rest."""
    return 1 - sensors * 1.0 @ _ONLY_LIE


def trusting(state: ekf.Navigation, sensors: Array) -> ekf.Navigation:
    """The filter, with these sensors taken at their word again."""
    keep = without_offsets(sensors)
    return state._replace(x=state.x * keep, P=state.P * keep * keep[:, None])
