"""What the autopilot reads: two IMUs, two compasses, two barometers and a GPS, with their errors and faults."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2
from selfright.sim.attack.faults import Faults, SensorFault
from selfright.sim.body.physics import Body
from selfright.sim.clock import SUBSTEP_S
from selfright.sim.noise import Noise

EARTH_FIELD_GAUSS = np.array([0.232, 0.053, -0.529], np.float32)  # at home, as ArduPilot's simulator has it
IMU_FILTER_HZ = 20.0  # INS_GYRO_FILTER and INS_ACCEL_FILTER by default
IMU_RANGE = np.repeat(np.array([np.radians(2000), 16 * GRAVITY_MPS2], np.float32), 3)  # of common MEMS parts
BARO_DELAY_TICKS = 3  # 60 ms, the default of EK3_HGT_DELAY
GPS_DELAY_TICKS = 8  # a guess: receivers take 120-220 ms. Each airframe's is within a tick of it
_TRAIL_TICKS = GPS_DELAY_TICKS + 2
# Two equal lags in a row, with the delay of a second-order Butterworth filter.
_IMU_SMOOTHING = SUBSTEP_S / (SUBSTEP_S + 1 / (np.sqrt(2) * 2 * np.pi * IMU_FILTER_HZ))


class CalibrationErrors(NamedTuple):
    """What is wrong with one vehicle's sensors on every flight."""

    imu_matrix: Array  # (2, 6, 6): scale and misalignment
    compass_matrix: Array  # (2, 3, 3)
    compass_offset_gauss: Array  # (2, 3)
    compass_load_gauss: Array  # (2, 3): the field of the motors' current, at hover
    baro_suction: Array  # (2, 1): the share of the dynamic pressure that is missing at the port
    gps_delay_ticks: Array


class Readings(NamedTuple):
    gyro_radps: Array  # (2, 3)
    accel_mps2: Array  # (2, 3)
    compass_gauss: Array  # (2, 3)
    baro_m: Array  # (2, 1), above home
    gps: Array  # (1, 6): position from home, then velocity
    gps_new: Array  # a report arrived in this tick
    gps_fix: Array


class Sensors(NamedTuple):
    readings: Readings
    imu_lags: Array  # (2, 6): the two stages of the filter
    trail: Array  # true position and velocity in the last ticks, newest first


def draw_calibration(random: np.random.Generator) -> CalibrationErrors:
    """All guesses, at sensors that were calibrated with ordinary care."""
    return CalibrationErrors(
        imu_matrix=np.eye(6) + random.normal(0, 0.003, (2, 6, 6)) * np.kron(np.eye(2), np.ones((3, 3))),
        compass_matrix=np.eye(3) + random.normal(0, 0.015, (2, 3, 3)),
        compass_offset_gauss=random.normal(0, 0.012, (2, 3)),
        compass_load_gauss=random.normal(0, 0.01, (2, 3)),
        baro_suction=random.uniform(0.05, 0.2) * random.uniform(0.8, 1.2, (2, 1)),
        gps_delay_ticks=GPS_DELAY_TICKS + random.integers(-1, 2),
    )


def switch_on(body: Body) -> Sensors:
    still = np.append(body.rate_radps, body.force_mps2)
    pairs = (np.tile(value, (2, 1)) for value in (still[:3], still[3:], EARTH_FIELD_GAUSS @ body.attitude, 0.0))
    gyro, accel, compass, baro = pairs
    readings = Readings(gyro, accel, compass, baro, np.zeros((1, 6)), gps_new=False, gps_fix=True)
    return Sensors(readings, np.tile(still, (2, 1)), np.zeros((_TRAIL_TICKS, 6)))


def _told(fault: SensorFault, honest: Array, last: Array) -> Array:
    return jnp.where(fault.frozen, last, honest + fault.offset)


def read_imus(
    calibration: CalibrationErrors,
    sensors: Sensors,
    body: Body,
    vibration: Array,
    error: Array,
    gyro: SensorFault,
    accel: SensorFault,
) -> Sensors:
    """One substep of both IMUs."""
    first, second = sensors.imu_lags
    first += _IMU_SMOOTHING * (jnp.clip(jnp.append(body.rate_radps, body.force_mps2), -IMU_RANGE, IMU_RANGE) - first)
    second += _IMU_SMOOTHING * (first - second)
    honest = calibration.imu_matrix @ (second + vibration * body.load) + error
    last = sensors.readings
    readings = last._replace(
        gyro_radps=jnp.clip(_told(gyro, honest[:, :3], last.gyro_radps), -IMU_RANGE[0], IMU_RANGE[0]),
        accel_mps2=jnp.clip(_told(accel, honest[:, 3:], last.accel_mps2), -IMU_RANGE[3], IMU_RANGE[3]),
    )
    return sensors._replace(readings=readings, imu_lags=jnp.stack([first, second]))


def read_others(calibration: CalibrationErrors, sensors: Sensors, body: Body, noise: Noise, faults: Faults) -> Sensors:
    """One tick of the compasses, barometers and GPS."""
    trail = jnp.vstack([jnp.append(body.position_m, body.velocity_mps), sensors.trail[:-1]])
    field = calibration.compass_matrix @ (EARTH_FIELD_GAUSS @ body.attitude) + calibration.compass_offset_gauss
    field += calibration.compass_load_gauss * body.load**1.5
    suction_m = calibration.baro_suction * (body.airspeed_mps @ body.airspeed_mps) / (2 * GRAVITY_MPS2)
    last = sensors.readings
    gps = _told(faults.gps, trail[calibration.gps_delay_ticks] + noise.gps, last.gps)
    readings = last._replace(
        compass_gauss=_told(faults.compass, field + noise.compass, last.compass_gauss),
        baro_m=_told(faults.baro, suction_m - trail[BARO_DELAY_TICKS, 2] + noise.baro, last.baro_m),
        gps=jnp.where(noise.gps_arrives & ~faults.gps_lost, gps, last.gps),
        gps_new=noise.gps_arrives,
        gps_fix=jnp.where(noise.gps_arrives, ~faults.gps_lost, last.gps_fix),
    )
    return sensors._replace(readings=readings, trail=trail)
