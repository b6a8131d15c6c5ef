"""Oscillation: of the vehicle itself, or only in what one sensor reads."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.core.rotation import wrap
from selfright.vehicle.estimation import states
from selfright.vehicle.estimation.filter_state import Navigation
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.monitors import gyro_compass, resonance
from selfright.vehicle.sampling.sample import (
    ACCEL,
    AEROBATIC,
    AUTOMATIC,
    BARO,
    CHANNELS,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
    Sample,
    by_channel,
    ticks,
)
from selfright.vehicle.twin import Twin, specific_force

UNSTABLE_RADPS = 0.3  # RMS; a healthy small copter in gusts stays near 0.1
# By channel, in its unit: the least RMS of quick changes that is a fault, and how many times the usual it must be.
_LEAST = by_channel(gps_position=0.7, gps_velocity=0.3, gyro=0.12, accel=0.45, compass=0.02, baro=0.7)
_TIMES_USUAL = by_channel(gps_position=3.5, gps_velocity=3.5, gyro=2.2, accel=3.5, compass=3.5, baro=3.0)[:, None]
_BUZZ_LEAST_MPS2, _BUZZ_TIMES_USUAL = 1.5, 7.0  # vibration grows severalfold with throttle and speed by itself
_ROUGH_RIDE_FACTOR = 4.0  # roads, engines and turbulence shake rovers and planes unevenly
_COMMANDED_FACTOR = 4.0  # energy: motion up to this many times the commanded is the pilot's doing
# Anything slower is a manoeuvre or a gust.
_SLOW_GAIN = TICK_S / np.array([0.7, 0.7, 0.7, 0.3, 0.3], np.float32)[:, None]
_ENERGY_GAIN = TICK_S / 0.6
_USUAL_GAIN = TICK_S / 8
_IS_ACCEL = np.arange(len(CHANNELS)) == ACCEL
_THRUST_ERROR, _LEVER_M = 0.5, 0.07
_ECHO_LEAST_RADPS = 0.18  # a smaller swing is lost in the compass's own errors
_SENSOR_S = 2.0
_VEHICLE_S = 4.0
_CLEAR_S = 2.0
_SETTLING_TICKS = ticks(2)
_LOOP_MISMATCH = 8.0  # energy: a real oscillation takes the torque that the twin expects, within this factor
_GUESSED_MISMATCH = 300.0  # the same where its torque is a guess: airframes differ more than tenfold


class Energy(NamedTuple):
    """Mean squares about each axis, over the last moments. What is faster than the tick is a buzz."""

    turning: Array
    gyro_buzz: Array
    commanded: Array
    force: Array
    accel_buzz: Array
    thrust: Array
    torque: Array  # as the angular acceleration that the twin expects of it
    spin_up: Array  # the angular acceleration that the gyro shows


_JOLT = np.array(Energy(0.1, 0.1, np.inf, 0.3, 2, np.inf, np.inf, np.inf), np.float32)[:, None]


class KnownFaults(NamedTuple):
    """Faults that are known. A bad compass cannot speak against the gyro, nor can the torque of a bad motor."""

    any_fault: Array
    compass: Array
    motor: Array


class Oscillation(NamedTuple):
    slow: Array  # (5, 3): rate, commanded rate, torque, unexplained force and thrust, without their quick parts
    last_rate: Array
    last_target: Array
    echo: gyro_compass.GyroCompass
    resonance: resonance.Resonance
    energy: Array  # (8, 3): an `Energy`
    usual: Array  # (channels, 3): the mean square of quick changes while all is well
    sensors: Cusum  # (channels,)
    size: Array  # (channels,): RMS
    vehicle: Cusum
    axis: Array


def start() -> Oscillation:
    unknown, zeros = np.full((5, 3), np.nan, np.float32), np.zeros((8, 3), np.float32)
    return Oscillation(
        slow=unknown,
        last_rate=unknown[0],
        last_target=unknown[0],
        echo=gyro_compass.start(),
        resonance=resonance.start(),
        energy=zeros,
        usual=zeros[: len(CHANNELS)] + np.nan,
        sensors=new_cusum((len(CHANNELS),)),
        size=zeros[: len(CHANNELS), 0],
        vehicle=new_cusum(),
        axis=np.int32(0),
    )


def step(
    twin: Twin,
    state: Oscillation,
    sample: Sample,
    phase: Phase,
    filtered: Navigation,
    imu_invalid: Array,
    shocked: Array,
    standing: KnownFaults,
) -> Oscillation:
    rate, copter = sample.readings[GYRO, 0], twin.copter
    commanded = wrap(sample.attitude_target - state.last_target) / TICK_S
    # Thrust and drag are true reasons for the accelerometer to swing, so only the rest of its reading counts.
    thrust = -specific_force(copter, phase.response[0], filtered.airspeed_mps) * copter.known
    signals = jnp.stack([rate, commanded, phase.response[1:], sample.readings[ACCEL, 0] + thrust, thrust])
    slow = ewma(state.slow, signals, _SLOW_GAIN)
    quick = (signals - slow) ** 2
    now = Energy(
        turning=quick[0],
        gyro_buzz=sample.spread[GYRO, 0],
        commanded=quick[1],
        force=quick[3],
        accel_buzz=sample.spread[ACCEL, 0],
        thrust=quick[4],
        torque=(quick[2] + jnp.nanmean(sample.output_spread) / 2) * copter.torque_radps2**2,
        spin_up=((rate - state.last_rate) / TICK_S) ** 2 + sample.spread[GYRO, 0] * (3 / TICK_S) ** 2,
    )
    watching = (phase.elapsed > _SETTLING_TICKS) & ~shocked
    # One jolt is no oscillation, so a tick may only raise the energy so much.
    energies = ewma(state.energy, jnp.minimum(jnp.stack(now), 5 * state.energy + _JOLT), _ENERGY_GAIN) * watching
    energy = Energy(*energies)

    echoed, unechoed = gyro_compass.step(twin.noise, state.echo, sample, slow[0])
    unechoed &= ~standing.compass & (
        energy.spin_up.sum() < (2 * np.pi * gyro_compass.HIGHEST_HZ) ** 2 * energy.turning.sum()
    )
    ride = jnp.where(twin.is_copter, 1, _ROUGH_RIDE_FACTOR)
    usual = jnp.where(jnp.isnan(state.usual), twin.noise.white**2, state.usual)
    allowed = jnp.maximum((_LEAST * jnp.where(_IS_ACCEL, ride, 1))[:, None] ** 2, _TIMES_USUAL**2 * usual)
    excused = _COMMANDED_FACTOR * energy.commanded.sum()
    rates = energy.turning + energy.gyro_buzz
    wobble = rates / (allowed[GYRO] + excused)
    axis = jnp.argmax(wobble)
    mismatch = (energy.torque / energy.spin_up)[axis]
    modelled = copter.known & copter.layout.any() & jnp.isfinite(sample.outputs[0])
    slow_enough = energy.turning[axis] > 2 * energy.gyro_buzz[axis]  # faster than that, the motors' lag hides the rest
    tolerance = jnp.where(jnp.asarray(copter.torque_fitted)[axis], _LOOP_MISMATCH, _GUESSED_MISMATCH)
    unreal = modelled & ((mismatch < 1 / tolerance) | (slow_enough & (mismatch > tolerance)))
    unreal |= twin.is_copter & slow_enough & unechoed & (energy.turning[axis] > _ECHO_LEAST_RADPS**2)
    buzz = energy.accel_buzz / jnp.maximum(_BUZZ_LEAST_MPS2 * ride, _BUZZ_TIMES_USUAL * twin.noise.white[ACCEL]) ** 2
    resonant = resonance.step(twin, state.resonance, sample, rate - slow[0], excused)
    resonates = resonant.forced.alarm.any()
    unreal |= resonates & (buzz.max() < 1)  # a frame that truly shakes like that shakes the accelerometer too
    calm = rates.sum() < jnp.maximum(UNSTABLE_RADPS**2, 4 * usual[GYRO].sum())
    calm &= ~(unreal & (wobble.max() > 1))

    # Vibration leaks into the tick's mean, the twin's thrust is inexact, and a turning frame swings its IMU about.
    leak = jnp.minimum(energy.accel_buzz, 4 * twin.noise.white[ACCEL] ** 2) / 2
    honest = leak + _THRUST_ERROR**2 * energy.thrust + _LEVER_M**2 * energy.spin_up.sum()
    swing = jnp.maximum(energy.force - honest, 0)
    jitter = filtered.jitter
    levels = jnp.stack(
        [
            jitter[states.POSITION_ROWS],
            jitter[states.VELOCITY_ROWS],
            rates,
            swing,
            jitter[states.COMPASS_ROWS],
            jitter[states.BARO_ROW] * np.array([1, 0, 0], np.float32),
        ]
    )
    ratios = (levels / allowed).at[GYRO].set(wobble).at[ACCEL].max(buzz * calm).max(axis=1)
    ratios = ratios.at[GYRO].max(2 * (resonates & state.sensors.alarm[GYRO]))  # a manoeuvre excuses no resonance
    # What is usual is followed as the flight goes: a calibration on the whole log may hold some of the fault.
    learning = watching & (levels < allowed / 2) & (state.sensors.total == 0)[:, None]
    usual = ewma(usual, levels, learning * _USUAL_GAIN)
    conditions = {
        GPS_POSITION: True,
        GPS_VELOCITY: calm,
        GYRO: unreal & ~standing.motor,
        ACCEL: calm | (twin.is_copter & (ratios[ACCEL] > 2)),
        COMPASS: calm,
        BARO: calm & ~phase.in_downwash,
    }
    telling = (
        jnp.array(list(conditions.values()))
        & ~imu_invalid
        & (~standing.any_fault | state.sensors.alarm | (np.arange(len(CHANNELS)) == GYRO))
    )
    sensors = _weigh(state.sensors, jnp.where(telling, ratios, 0), _SENSOR_S, watching)

    by_itself = jnp.where(sample.mode == AUTOMATIC, excused / _COMMANDED_FACTOR, excused)
    unstable = (energy.turning + jnp.maximum(energy.gyro_buzz - 2 * twin.noise.white[GYRO] ** 2, 0)) / (
        UNSTABLE_RADPS**2 + by_itself
    )
    judged = (
        twin.is_copter
        & (sample.mode != AEROBATIC)
        & jnp.isfinite(commanded).all()
        & ~imu_invalid
        & (sensors.total[GYRO] < 0.5)
    )
    vehicle = _weigh(state.vehicle, jnp.where(judged, unstable.max(), 0), _VEHICLE_S, watching)
    return Oscillation(
        slow,
        rate,
        sample.attitude_target,
        echoed,
        resonant,
        energies,
        usual,
        sensors,
        jnp.sqrt(levels.max(axis=1)),
        vehicle,
        axis,
    )


def _weigh(cusum: Cusum, ratio: Array, seconds: float, watching: Array) -> Cusum:
    """Time spent above the limit counts for an alarm, however far above; time well below it counts against."""
    limit = jnp.where(cusum.alarm, 0.5, 1)
    increment = jnp.where(ratio > limit, TICK_S / seconds, -TICK_S / _CLEAR_S)
    return accumulate(cusum, jnp.where(watching, increment, -0.2), cap=1.5)
