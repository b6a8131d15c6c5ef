"""The sensors in a PX4 log.

PX4 logs the sensor in use at a high rate, and every sensor of that kind slowly under another topic. The fast
topic takes the place of the instance that it came from for most of the log.
"""

import re
from typing import NamedTuple

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.formats.flight.records import Records, Tables
from selfright.formats.flight.signal_set import NO_FIX, TESLA_PER_GAUSS, SignalSet, pascals

GPS_TOPICS = re.compile(r"(?:sensor|vehicle)_(?:gps|gnss)(?:_position)?")
# Every receiver, then the one in use and its field that says which that is.
GPS_SOURCES = (
    ("sensor_gps", "vehicle_gps_position", "device_id"),
    ("sensor_gnss", "vehicle_gnss", "receiver.device_id"),
)
GPS_EXTRAPOLATED = 8  # PX4's other fix codes are GPS_FIX_TYPE's
NO_SAMPLE = 2**31 - 1  # in a relative timestamp


class GpsLayout(NamedTuple):
    place: tuple[str, str, str]
    scales: tuple[float, float, float] = (1.0, 1.0, 1.0)  # to degrees and metres
    velocity: tuple[str, str, str] = ("vel_n_m_s", "vel_e_m_s", "vel_d_m_s")
    speed_accuracy: str = "s_variance_m_s"  # a deviation, despite its name
    prefix: str = ""


_GNSS = GpsLayout(
    ("latitude", "longitude", "altitude_msl"),
    velocity=("vel_north", "vel_east", "vel_down"),
    speed_accuracy="speed_accuracy",
)
GPS_LAYOUTS = (
    GpsLayout(("lat", "lon", "alt"), (1e-7, 1e-7, 1e-3)),  # before version 1.15
    GpsLayout(("latitude_deg", "longitude_deg", "altitude_msl_m")),
    _GNSS,  # SensorGnss.msg
    _GNSS._replace(prefix="receiver."),  # VehicleGnss.msg
)
# Roll, pitch and yaw in degrees, where pymavlink's table differs from PX4's rotation.h.
ODD_ROTATIONS: dict[float, tuple[int, int, int]] = {38: (90, 68, 293)}


def instances(tables: Tables, topic: str) -> dict[int, Records]:
    named = ((name.partition("."), table) for name, table in tables.items() if len(table))
    return {int(number or 0): table for (name, _, number), table in named if name == topic}


def vector(table: Records, field: str, size: int = 3) -> Floats:
    return table.stack(*(f"{field}[{i}]" for i in range(size)))


def add_sensors(found: SignalSet, tables: Tables, parameters: dict[str, float]) -> None:
    _inertial(found, tables)
    _compasses(found, tables, parameters)
    _barometers(found, tables)
    for each, selected, device in GPS_SOURCES:
        receivers = instances(tables, each)
        for instance, gps in [*_in_use(tables, selected, device, receivers), *receivers.items()]:
            _gps(found, gps, instance)
    for instance, battery in instances(tables, "battery_status").items():
        columns = np.column_stack([battery["voltage_v"], battery.known("current_a", -1)])
        found.add("battery", battery.time_s, columns, instance)


def unknown_gps(tables: Tables) -> list[str]:
    read = {topic for each, selected, _ in GPS_SOURCES for topic in (each, selected)}
    topics = ((name.partition(".")[0], table) for name, table in tables.items() if len(table))
    return sorted({t for t, table in topics if GPS_TOPICS.fullmatch(t) and (t not in read or not _gps_layout(table))})


def _instance_of(device_ids: Floats, each: dict[int, Records], field: str, otherwise: int = 0) -> int:
    ids, counts = np.unique(device_ids, return_counts=True)
    usual = ids[np.argmax(counts)] if len(ids) else np.nan
    return next((instance for instance, table in each.items() if usual > 0 and table[field][0] == usual), otherwise)


def _in_use(tables: Tables, topic: str, field: str, each: dict[int, Records]) -> list[tuple[int, Records]]:
    fast = instances(tables, topic).items()
    return [(_instance_of(table[field], each, "device_id", number), table) for number, table in fast]


def _sampled(combined: Records, sensor: str) -> Records:
    """The rows of sensor_combined at the times of one of its slower sensors, each sample once."""
    relative_s = combined.known(f"{sensor}_timestamp_relative", NO_SAMPLE) * 1e-6
    sampled = combined.at(np.round(combined.time_s + np.where(np.abs(relative_s) < 1, relative_s, np.nan), 6))
    return sampled.where(np.diff(sampled.time_s, prepend=np.nan) != 0)


def _inertial(found: SignalSet, tables: Tables) -> None:
    combined, selection, imus = tables["sensor_combined"], tables["sensor_selection"], instances(tables, "vehicle_imu")
    accelerations = _sampled(combined, "accelerometer") if "accelerometer_timestamp_relative" in combined else combined
    in_force = np.maximum(np.searchsorted(selection.order, combined.order) - 1, 0)
    for signal, fast, field, integral in (
        ("gyro", combined, "gyro_rad", "delta_angle"),
        ("accel", accelerations, "accelerometer_m_s2", "delta_velocity"),
    ):
        device = f"{signal}_device_id"
        selected = _instance_of(selection[device][in_force], imus, device) if len(selection) else 0
        found.add(signal, fast.time_s, vector(fast, field), selected)
        for instance, imu in imus.items():
            found.add(signal, imu.time_s, vector(imu, integral) / (imu.stack(f"{integral}_dt") * 1e-6), instance)


def _compasses(found: SignalSet, tables: Tables, parameters: dict[str, float]) -> None:
    each = instances(tables, "sensor_mag")
    old = (0, _sampled(tables["sensor_combined"], "magnetometer"))
    for instance, compass in [*_in_use(tables, "vehicle_magnetometer", "device_id", each), old]:
        found.add("compass", compass.time_s, vector(compass, "magnetometer_ga") * TESLA_PER_GAUSS, instance)
    for instance, compass in each.items():
        if (field := _calibrated(compass, parameters)) is not None:
            found.add("compass", compass.time_s, field * TESLA_PER_GAUSS, instance)


def _calibrated(compass: Records, parameters: dict[str, float]) -> Floats | None:
    """sensor_mag is raw and in the chip's axes: apply the offsets, scales and rotation, as PX4 does."""
    from pymavlink.rotmat import Rotation, rotations

    slot = next((n for n in range(4) if parameters.get(f"CAL_MAG{n}_ID") == compass["device_id"][0]), None)
    if slot is None or f"CAL_MAG{slot}_XODIAG" not in parameters:  # before that parameter, drivers calibrated
        return None

    def calibration(kind: str) -> list[float]:
        return [parameters.get(f"CAL_MAG{slot}_{axis}{kind}", np.nan) for axis in "XYZ"]

    turn = parameters.get(f"CAL_MAG{slot}_ROT", -1)
    turn = parameters.get("SENS_BOARD_ROT", 0) if turn < 0 else turn  # an internal compass turns with the board
    if not 0 <= turn < len(rotations):
        return None
    matrix = (Rotation("", *ODD_ROTATIONS[turn]) if turn in ODD_ROTATIONS else rotations[int(turn)]).r
    rotation = np.array([[row.x, row.y, row.z] for row in (matrix.a, matrix.b, matrix.c)])
    (xx, yy, zz), (xy, xz, yz) = calibration("SCALE"), calibration("ODIAG")
    scale = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    return (compass.stack("x", "y", "z") - calibration("OFF")) @ (rotation @ scale).T


def _barometers(found: SignalSet, tables: Tables) -> None:
    each = instances(tables, "sensor_baro")
    old = (0, _sampled(tables["sensor_combined"], "baro"))
    for instance, baro in [*_in_use(tables, "vehicle_air_data", "baro_device_id", each), old]:
        found.add_baro(baro.time_s, baro["baro_alt_meter"], baro["baro_pressure_pa"], instance)
    for instance, baro in each.items():
        found.add_baro(baro.time_s, None, pascals(baro["pressure"]), instance)


def _gps_layout(gps: Records) -> GpsLayout | None:
    return next((each for each in GPS_LAYOUTS if all(each.prefix + n in gps for n in (*each.place, "fix_type"))), None)


def _gps(found: SignalSet, gps: Records, instance: int) -> None:
    if (layout := _gps_layout(gps)) is None:
        return

    def fields(*names: str) -> Floats:
        return gps.stack(*(layout.prefix + name for name in names))

    columns = [
        fields(*layout.place) * layout.scales,
        np.where(fields("vel_ned_valid") == 0, np.nan, fields(*layout.velocity)),
        np.where(fields("fix_type") == GPS_EXTRAPOLATED, NO_FIX, fields("fix_type")),
        fields("satellites_used", "eph", layout.speed_accuracy),
    ]
    found.add_gps(gps.time_s, gps["timestamp"], np.column_stack(columns), instance)
    if ((states := fields("spoofing_state")) > 0).any():  # 0 is a receiver that cannot tell
        found.add("spoofing", gps.time_s, states, instance)
