"""Decides when the bank has caught a sensor lying, stops trusting it, and sees when it agrees again."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import Array
from selfright.vehicle import navigation as nav
from selfright.vehicle.bank import Explanation
from selfright.vehicle.lies import LEAPS, LIES, WEATHER, column
from selfright.vehicle.sample import (
    ACCEL,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
    TICK_S,
    Sample,
    ticks,
)
from selfright.vehicle.twin import Twin

_GPS = SENSORS.index("gps")
_CHANNEL = column("channel")
SENSOR_OF_LIE = np.where(_CHANNEL == WEATHER, WEATHER, np.array(SENSOR_OF_CHANNEL)[_CHANNEL])
_ABOUT = np.arange(len(SENSORS))[:, None] == SENSOR_OF_LIE  # (sensors, lies)
_IS_SENSOR = _CHANNEL != WEATHER
_NEEDS_IMU = np.isin(_CHANNEL, (GYRO, ACCEL, GPS_VELOCITY))
_SAME_SENSOR = SENSOR_OF_LIE[:, None] == SENSOR_OF_LIE


def _rivals() -> np.ndarray:
    """Which kinds can be mistaken for each other: all but those that share no measurement."""
    apart = np.zeros((len(LIES), len(LIES)), bool)
    for one, others in ((WEATHER, (GPS_POSITION, COMPASS, BARO)), (COMPASS, (GPS_POSITION, BARO))):
        apart[np.ix_(np.isin(_CHANNEL, one), np.isin(_CHANNEL, others))] = True
    return ~(apart | apart.T | _SAME_SENSOR)


_RIVALS = _rivals()
# `[adopted, other]`: whose evidence the adopted lie has also been feeding. The bank shields all from a leap.
_SPOILED = _RIVALS & ~LEAPS[:, None] & ~((_CHANNEL == COMPASS)[:, None] & (_CHANNEL == ACCEL))
_DOUBTS = np.stack([lie.wander**2 * lie.direction @ lie.direction.T for lie in LIES])

_MARGIN = 4.0  # by which the best explanation must beat every other sensor's: odds of about 50 to 1
_MARGIN_SHARE = 0.1  # and by this share of its evidence, since no model is exact
_PATIENCE_TICKS = ticks(2)  # after this the alarm is raised even so, with more than one suspect
_SYMPTOM_FACTOR, _SECOND_LIE_FACTOR = 4.0, 1.5  # while one fault stands, a second needs this much more evidence
# A GPS may be off by this many times the accuracy that it claims, and twice that in height.
_LEAST_BY_ACCURACY = (3 * (_CHANNEL == GPS_POSITION) * (1 + column("direction")[:, :, 2].any(axis=1))).astype(
    np.float32
)
_LEAST_BY_ACCURACY[_CHANNEL == GPS_VELOCITY] = 0.25  # m/s for each metre
_MAP_ERROR = 0.004  # of the way travelled: the autopilots' own simulators take the earth for a sphere
_DWARFED_BY = np.array([6, 3, 0, 0, 6, 7], np.float32)  # by channel
_YOUNGEST_S = np.array([0, 0, 0.15, 0.7, 0.45, 0.45], np.float32)[_CHANNEL]  # by channel: one reading proves little
_ERRATIC_COUNT, _ERRATIC_S = 2.5, 6.0  # caught anew three times in a few seconds: no step or drift fits
_ERRATIC_DOUBT = 400.0  # so the sensor is all but ignored
_WITNESS_S = 3.0  # a sensor that has been silent for longer vouches for nothing
_AGREES_SHARE = 0.2  # of its largest error: below this, and below half the least lie, a sensor agrees again
_AGREES_TICKS = ticks(3)
_AGREES = np.array([2.5, 0.3, 0.01, 0.25, 0.035, 1.5], np.float32)  # by channel, in its unit


def _error_states() -> np.ndarray:
    rows = np.zeros((CHANNELS, 3, nav.STATES), np.float32)
    blocks = {GPS_POSITION: nav.GPS_OFFSET, GPS_VELOCITY: nav.GPS_DRAG, GYRO: nav.GYRO_BIAS, ACCEL: nav.ACCEL_BIAS}
    for channel, block in (blocks | {COMPASS: nav.COMPASS_BIAS, BARO: nav.BARO_OFFSET}).items():
        rows[channel, :, block] = np.eye(3, block.stop - block.start)
    return rows


_ERROR_STATES = _error_states()
_HAS_BIAS = np.isin(np.arange(CHANNELS), (GYRO, ACCEL, COMPASS))  # their state holds an honest bias too
_OF_SENSOR = np.arange(len(SENSORS))[:, None] == np.array(SENSOR_OF_CHANNEL)  # (sensors, channels)
_ONLY_LIE = np.einsum("sc,cax->sx", _OF_SENSOR & ~_HAS_BIAS, _ERROR_STATES)  # (sensors, STATES)


class Blame(NamedTuple):
    told: Array  # (lies,): which kinds stand accused
    first: Array  # (sensors,): the kind that each was first caught in
    rival: Array  # (sensors,): the sensor that could best explain it otherwise, or -1
    lead: Array  # (sensors,): by how much evidence that one fell short
    caught: Array  # (sensors,): how often, lately
    erratic: Array  # (sensors,)
    alone: Array  # (sensors,): its spares did not move with it
    age_s: Array  # (sensors,): since the onset
    honest_bias: Array  # (CHANNELS, 3): as it was before the lie
    largest: Array  # (CHANNELS,)
    agreeing: Array  # (sensors,): ticks
    waiting: Array  # ticks for which a lie has been plain but its teller not

    @property
    def blamed(self) -> Array:
        return (self.told & _ABOUT).any(axis=1)


class Decision(NamedTuple):
    believe: Array  # whether to adopt an observer's view
    lie: Array  # its kind
    rival: Array
    lead: Array
    explained: Array  # (lies,): the other sensors' kinds whose evidence that accounts for
    dropped: Array  # (lies,): the same sensor's, which start afresh
    pressure: Array  # (lies,): the threshold below which each would be accused now


def start() -> Blame:
    sensors = np.zeros(len(SENSORS), np.float32)
    index = sensors.astype(np.int32)
    channels = np.zeros((CHANNELS, 3), np.float32)
    return Blame(
        told=np.zeros(len(LIES), bool),
        first=index,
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
    )


def doubt(blame: Blame) -> Array:
    """The process noise that lets the filter follow each lie as it changes."""
    return jnp.tensordot(blame.told + _ERRATIC_DOUBT * (blame.erratic[:, None] & _ABOUT).any(axis=0), _DOUBTS, 1)


def _usual_errors(twin: Twin) -> Array:
    """By channel. Real errors have longer tails than the filter assumes, so a lie must be larger than these."""
    noise = twin.noise
    return jnp.sqrt(noise.white**2 / 2 + noise.walk**2 + noise.sway**2)[:, 0] * _DWARFED_BY


def harmful(twin: Twin, found: Explanation, sample: Sample, blind: Array, state: nav.Navigation) -> Array:
    """For each kind, whether the lie that it sees is large enough to be a fault, and can be told at all."""
    usual = _usual_errors(twin)
    claimed = nav.gps_accuracy_m(sample)
    least = jnp.maximum(jnp.maximum(column("least"), usual[_CHANNEL] * _IS_SENSOR), claimed * _LEAST_BY_ACCURACY)
    least += state.excuses[_CHANNEL] * _IS_SENSOR
    least += state.downwash_m * (_CHANNEL == BARO)
    least = jnp.maximum(least, _MAP_ERROR * state.pace_mps * found.age_s * (_CHANNEL == GPS_POSITION))
    size = jnp.linalg.norm(found.size, axis=1)
    effect = size * found.age_s * np.where(column("grows"), 0.5, 1).astype(np.float32)
    needed = jnp.maximum(column("effect"), claimed * 2 * (_CHANNEL == GPS_VELOCITY))
    return (size >= least) & (effect >= needed) & (found.age_s >= _YOUNGEST_S) & ~(blind & _NEEDS_IMU)


def meaningless(blame: Blame, found: Explanation, left_downwash: Array, sample: Sample) -> Array:
    """The kinds that cannot be judged now, for want of a witness, or whose evidence the ground has spoiled."""
    gps, compass = (sample.age_s[channel, 0] < _WITNESS_S for channel in (GPS_POSITION, COMPASS))
    spoiled = left_downwash & (jnp.abs(found.size[:, 0]) < 2 * nav.DOWNWASH_ERROR_M)
    no_height = column("grows") & (~gps | blame.blamed[_GPS])
    # A GPS that says anything at all has already shaken the estimate, and everyone else would look guilty.
    unmoored = blame.erratic[_GPS] & _IS_SENSOR & ~_ABOUT[_GPS]
    unwitnessed = np.isin(_CHANNEL, (GYRO, ACCEL)) & ~gps & ~compass
    return unmoored | unwitnessed | ((_CHANNEL == BARO) & (spoiled | no_height))


def decide(twin: Twin, blame: Blame, found: Explanation, ripe: Array, other_fault: Array) -> tuple[Blame, Decision]:
    """`ripe` says which kinds may be accused now; the others can still explain the evidence away."""
    evidence = found.evidence
    known = (_SAME_SENSOR & blame.told).any(axis=1) | ~_IS_SENSOR
    # A step is followed so closely that it leaves few symptoms. Anything else may leave many.
    loose = other_fault | blame.erratic.any() | (blame.told & (column("grows") | (_CHANNEL == GPS_VELOCITY))).any()
    wariness = jnp.where(
        known, 1, jnp.where(loose, _SYMPTOM_FACTOR, jnp.where(blame.told.any(), _SECOND_LIE_FACTOR, 1))
    )

    def best_of(kinds: Array) -> Array:
        return jnp.where(kinds, evidence, -np.inf).max(axis=1)

    # The weather can account for anything that only the twin has seen, so a sensor must answer for more than that.
    beyond_weather = evidence - jnp.maximum(best_of(_RIVALS & ~_IS_SENSOR), 0) * _IS_SENSOR
    needed = column("evidence") * jnp.where(_IS_SENSOR, twin.caution[SENSOR_OF_LIE], 1) * wariness
    leading = ripe & (evidence >= best_of(_RIVALS | _SAME_SENSOR))
    pressure = jnp.where(leading, jnp.minimum(evidence, 2 * (beyond_weather - _MARGIN_SHARE * evidence)), 0)
    plain = pressure > needed
    lie = jnp.argmax(jnp.where(plain, evidence, -np.inf))
    others = jnp.where(jnp.asarray(_RIVALS)[lie], evidence, -np.inf)
    lead = evidence[lie] - others.max()
    waiting = jnp.where(plain[lie], blame.waiting + 1, 0)
    believe = plain[lie] & ((lead > _MARGIN + _MARGIN_SHARE * evidence[lie]) | (waiting >= _PATIENCE_TICKS))
    rival = jnp.where(lead > _MARGIN, -1, jnp.asarray(SENSOR_OF_LIE)[jnp.argmax(others)])
    explained, dropped = believe & jnp.asarray(_SPOILED)[lie], believe & jnp.asarray(_SAME_SENSOR)[lie]
    return blame._replace(waiting=jnp.where(believe, 0, waiting)), Decision(
        believe, lie, rival, lead, explained, dropped, pressure
    )


def false_parts(blame: Blame, x: Array) -> Array:
    """(CHANNELS, 3): how far each blamed channel is off."""
    return (_ERROR_STATES @ x - blame.honest_bias) * (blame.blamed[np.array(SENSOR_OF_CHANNEL)])[:, None]


def without_lies(blame: Blame, x: Array, sample: Sample) -> Sample:
    """The sample less each false part. An erratic sensor has no true part left, so it counts as silent."""
    silent = blame.erratic[np.array(SENSOR_OF_CHANNEL)][:, None]
    readings = sample.readings - false_parts(blame, x)[:, None]
    return sample._replace(readings=readings, age_s=jnp.where(silent, np.nan, sample.age_s))


def follow_up(
    twin: Twin,
    blame: Blame,
    state: nav.Navigation,
    found: Explanation,
    decision: Decision,
    apart: Array,
    seen: Array,
    under_way: Array,
) -> tuple[Blame, nav.Navigation]:
    """Record a new accusation, and lift those that no longer hold. `seen` says which sensors still report."""
    accused = decision.believe & (decision.lie == np.arange(len(LIES))) & (SENSOR_OF_LIE != WEATHER)
    new = (accused & _ABOUT).any(axis=1) & ~blame.blamed
    fresh = new[np.array(SENSOR_OF_CHANNEL)]
    before = (_ERROR_STATES @ state.x - found.size[decision.lie]) * _HAS_BIAS[:, None]
    size, channel = found.size[decision.lie], jnp.asarray(_CHANNEL)[decision.lie]
    left_behind = jnp.max(-apart[channel] @ size) > 0.4 * size @ size
    caught = blame.caught * (1 - TICK_S / _ERRATIC_S) + (accused & _ABOUT).any(axis=1)
    blame = blame._replace(
        told=blame.told | accused,
        first=jnp.where(new, decision.lie, blame.first),
        rival=jnp.where(new, decision.rival, blame.rival),
        lead=jnp.where(new, decision.lead, blame.lead),
        caught=caught,
        erratic=blame.blamed & (blame.erratic | (caught > _ERRATIC_COUNT)),
        alone=jnp.where(new, left_behind, blame.alone),
        age_s=jnp.where(new, found.age_s[decision.lie], blame.age_s + TICK_S),
        honest_bias=jnp.where(fresh[:, None], before, blame.honest_bias),
    )
    size = jnp.linalg.norm(false_parts(blame, state.x), axis=1)
    largest = jnp.maximum(jnp.where(fresh, 0, blame.largest), size)
    agrees = jnp.maximum(_AGREES, jnp.minimum(_usual_errors(twin), 0.45 * largest))
    lying = ((size > jnp.maximum(agrees, _AGREES_SHARE * largest)) & _OF_SENSOR).any(axis=1)
    lying |= (
        (jnp.linalg.norm(state.x[nav.GPS_DRAG]) > 0.7 * largest[GPS_VELOCITY])
        & (largest[GPS_VELOCITY] > 0)
        & _OF_SENSOR[:, 0]
    )
    agreeing = jnp.where(lying | ~blame.blamed, 0, blame.agreeing + seen)
    cleared = blame.blamed & ((agreeing >= _AGREES_TICKS) | ~under_way)
    keep = 1 - (cleared & under_way) * 1.0 @ _ONLY_LIE
    state = state._replace(x=state.x * keep, P=state.P * keep * keep[:, None])
    told = blame.told & ~(cleared[:, None] & _ABOUT).any(axis=0)
    return blame._replace(told=told, largest=largest, agreeing=agreeing), state
