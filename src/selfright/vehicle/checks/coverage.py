"""Which checks a recording allows, so that "nothing found" never means "nothing checked"."""

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ACCEL, BARO, COMPASS, GPS_POSITION, GPS_VELOCITY, GYRO, TICK_S
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.fitting import smoothed

SENSOR_TESTS = ("GPS position", "GPS velocity", "gyro", "accelerometer", "compass", "barometer")
COMPILED_TESTS = (*SENSOR_TESTS, "motors", "thrust", "oscillation", "crash")
AT_REST = "IMU at rest"
MIN_UNDER_WAY_S = 3.0  # the monitors take this long to settle
_ENOUGH_SHARE, _NEARLY_ALL_SHARE = 0.1, 0.8  # of the time under way


def coverage(flight: Flight, twin: Twin, evidence: Evidence) -> tuple[tuple[str, ...], dict[str, str]]:
    """The checks that ran, and why each of the others did not. One that ran only part of the time is in both."""
    samples, under_way = flight.samples, evidence.under_way

    def has(values: Floats) -> np.ndarray:
        return smoothed(np.isfinite(values.reshape(len(values), -1)[:, 0]) * 1.0, 3) > 0

    gps, gyro, accel, compass, baro = (has(flight.channel(c)) for c in (GPS_POSITION, GYRO, ACCEL, COMPASS, BARO))
    always = np.ones(len(flight), bool)
    with_gps = (gps, "no GPS fix" if flight.instances["gps"] else "no GPS in the log")
    with_attitude = (has(samples.attitude), "no attitude in the log")
    with_imu = [
        (gyro & accel, "no IMU in the log"),
        with_attitude,
        (evidence.inertial, "the IMU was logged too slowly; 10 readings a second are needed"),
    ]
    copter = (always & twin.is_copter, "only for multicopters")
    needs = {
        "GPS position": [with_gps],
        "GPS velocity": [with_gps, (has(flight.channel(GPS_VELOCITY)), "no GPS velocity in the log"), *with_imu],
        "gyro": [*with_imu, (gps | compass, "no compass or GPS to compare it with")],
        "accelerometer": [*with_imu, (gps | compass, "no compass or GPS to compare it with")],
        "compass": [(compass, "no compass in the log"), with_attitude],
        "barometer": [
            (baro, "no barometer in the log"),
            (gps | evidence.inertial, "no GPS or fast IMU to compare it with"),
        ],
        "motors": [
            copter,
            (has(samples.outputs), "no motor outputs in the log"),
            (gyro, "no IMU in the log"),
            (always & twin.copter.known, "too little steady flight with a fast IMU to fit the airframe"),
            (always & twin.copter.layout.any(), "the layout of this frame's motors is not known"),
        ],
        "thrust": [
            copter,
            (has(samples.throttle) | has(samples.outputs), "no throttle in the log"),
            (gps | baro, "no height in the log"),
        ],
        "oscillation": [copter, *with_imu, (has(samples.attitude_target), "no attitude targets in the log")],
        "crash": [with_attitude],
    }
    checked, not_checked = [], {}
    for check, conditions in needs.items():
        share = np.all([met for met, _ in conditions], axis=0)[under_way].mean()
        reason = next(
            (why for met, why in conditions if met[under_way].mean() < _NEARLY_ALL_SHARE), "gaps in its signals"
        )
        if share >= _ENOUGH_SHARE:
            checked.append(check)
        if share < _ENOUGH_SHARE:
            not_checked[check] = reason
        elif share < _NEARLY_ALL_SHARE:
            not_checked[f"{check} for {(1 - share) * under_way.sum() * TICK_S:.0f} s of it"] = reason
    return tuple(checked), not_checked
