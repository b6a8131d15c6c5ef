"""Which MAVLink message gives which signal. It takes any batch of timed messages, and knows nothing of files."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from selfright.core.inputs.recording import Floats, Machine
from selfright.core.rotation import GRAVITY_MPS2
from selfright.formats.flight import outputs
from selfright.formats.flight.records import Mask, Records, Tables, groups
from selfright.formats.flight.signal_set import (
    TESLA_PER_GAUSS,
    TESLA_PER_MILLIGAUSS,
    SignalSet,
    euler_angles,
    north_east,
    pascals,
    resampled,
    standard_altitude_m,
)
from selfright.formats.mavlink import notes as mavlink_notes
from selfright.formats.mavlink.fields import NO_CURRENT, PLAIN_SIGNALS, UINT8_MAX, UINT16_MAX, UINT32_MAX

SCALED_IMUS = ("SCALED_IMU", "SCALED_IMU2", "SCALED_IMU3")
PRESSURES = ("SCALED_PRESSURE", "SCALED_PRESSURE2", "SCALED_PRESSURE3")
RECEIVERS = ("GPS_RAW_INT", "GPS2_RAW")
_READ_IN_CODE = (
    *("RAW_IMU", "HIGHRES_IMU", *SCALED_IMUS, *PRESSURES, *RECEIVERS, "BATTERY_STATUS"),
    *("ATTITUDE", "ATTITUDE_QUATERNION", "GLOBAL_POSITION_INT"),
    *("HEARTBEAT", "EXTENDED_SYS_STATE", "SERVO_OUTPUT_RAW", "VFR_HUD"),
    *("ATTITUDE_TARGET", "NAV_CONTROLLER_OUTPUT", "POSITION_TARGET_GLOBAL_INT", "POSITION_TARGET_LOCAL_NED"),
    mavlink_notes.MESSAGE,
)
# The only messages that give signals, which keeps the simulator's truth out.
MESSAGES = tuple(dict.fromkeys((*_READ_IN_CODE, *(each.message for each in PLAIN_SIGNALS))))
# How many samples of another message's one of these is worth, so that two at the same rate are no toss-up. PX4 takes
# its estimate of their biases off HIGHRES_IMU's gyro and accelerometer, but calibrates only that compass and barometer.
MERITS: dict[str, dict[str, float]] = {
    "HIGHRES_IMU": {"gyro": 0.75, "accel": 0.75, "compass": 8, "baro": 8},
    "RAW_IMU": dict.fromkeys(("gyro", "accel", "compass"), 1.25),
    "ATTITUDE": {"attitude": 1.25},
    "LOCAL_POSITION_NED": {"velocity": 1.25},
}
PLACE_SCALE = (1e-7, 1e-7, 1e-3)  # to degrees and metres
ARMED_FLAG = 0x80  # MAV_MODE_FLAG
STANDBY, ACTIVE = 3, 4  # MAV_STATE
ON_GROUND = 1  # MAV_LANDED_STATE
ABOVE_SEA, ABOVE_HOME = (0, 5), (3, 6)  # MAV_FRAME
COMPASS_UPDATED, PRESSURE_UPDATED = 0b111 << 6, 1 << 9  # HIGHRES_IMU_UPDATED_FLAGS
NO_THRUST, NO_ATTITUDE = 64, 128  # ATTITUDE_TARGET_TYPEMASK
NO_PLACE, NO_HEIGHT, NO_CLIMB = 0b11, 0b100, 1 << 5  # POSITION_TARGET_TYPEMASK
SERVO_FIELDS = tuple(f"servo{number}_raw" for number in range(1, 17))


class Vehicle(NamedTuple):
    """What must be known of the sender to read its messages."""

    machine: Machine
    autopilot: str
    motor_count: int | None
    parameters: Mapping[str, float]


def signals(tables: Tables, vehicle: Vehicle) -> SignalSet:
    found = SignalSet()
    _sensors(found, tables, vehicle)
    _plain(found, tables)
    _receivers(found, tables)
    _batteries(found, tables)
    _estimates(found, tables)
    _states(found, tables, vehicle)
    if vehicle.machine != "rover":
        _attitude_targets(found, tables, vehicle)
    _position_targets(found, tables, vehicle)
    with _source(found, tables, "SERVO_OUTPUT_RAW") as servos:
        _outputs(found, servos, vehicle)
    return found


def _any_set(table: Records, field: str, bits: int) -> Mask:
    return np.nan_to_num(table[field]).astype(np.int64) & bits != 0


def _by(table: Records, field: str) -> dict[int, Records]:
    return {key: table.where(rows) for key, rows in groups(table[field]).items()}


def _source(found: SignalSet, tables: Tables, name: str) -> AbstractContextManager[Records]:
    return found.from_table(tables[name], MERITS.get(name))


def has_calibrated_compass(name: str, vehicle: Vehicle) -> bool:
    """PX4 sends its spare compasses as their chips read, with no calibration or mounting, so none can be compared."""
    return vehicle.autopilot != "px4" or name not in SCALED_IMUS[1:]


def _sensors(found: SignalSet, tables: Tables, vehicle: Vehicle) -> None:
    """Several messages can report one sensor; `SignalSet` keeps the fastest, by their merits."""
    notes = tables[mavlink_notes.MESSAGE]

    def add(sensor: str, rows: Records, values: Floats, instance: int) -> None:
        offsets = mavlink_notes.offsets(notes, sensor, instance, rows.order)
        found.add(sensor, rows.time_s, values + offsets * (TESLA_PER_GAUSS if sensor == "compass" else 1), instance)

    def add_baro(rows: Records, altitude_m: Floats | None, pressure_pa: Floats, instance: int) -> None:
        altitude_m = standard_altitude_m(pressure_pa) if altitude_m is None else altitude_m
        offset_m = mavlink_notes.offsets(notes, "baro", instance, rows.order)[:, 0]
        found.add_baro(rows.time_s, altitude_m + offset_m, pressure_pa, instance)

    with _source(found, tables, "HIGHRES_IMU") as table:
        for instance, imu in _by(table, "id").items():
            add("gyro", imu, imu.stack("xgyro", "ygyro", "zgyro"), instance)
            add("accel", imu, imu.stack("xacc", "yacc", "zacc"), instance)
            compass = imu.where(_any_set(imu, "fields_updated", COMPASS_UPDATED))
            add("compass", compass, compass.stack("xmag", "ymag", "zmag") * TESLA_PER_GAUSS, instance)
            baro = imu.where(_any_set(imu, "fields_updated", PRESSURE_UPDATED))
            altitude_m = baro["pressure_alt"] if baro["pressure_alt"].any() else None
            add_baro(baro, altitude_m, pascals(baro["abs_pressure"]), instance)
    for name in ("RAW_IMU", *SCALED_IMUS):  # ArduPilot scales RAW_IMU too
        with _source(found, tables, name) as table:
            for instance, imu in _by(table, "id").items() if name == "RAW_IMU" else [(SCALED_IMUS.index(name), table)]:
                add("gyro", imu, imu.stack("xgyro", "ygyro", "zgyro") * 1e-3, instance)
                add("accel", imu, imu.stack("xacc", "yacc", "zacc") * 1e-3 * GRAVITY_MPS2, instance)
                if has_calibrated_compass(name, vehicle):
                    add("compass", imu, imu.stack("xmag", "ymag", "zmag") * TESLA_PER_MILLIGAUSS, instance)
    for instance, name in enumerate(PRESSURES):
        with _source(found, tables, name) as table:
            add_baro(table, None, table["press_abs"] * 100, instance)


def _plain(found: SignalSet, tables: Tables) -> None:
    for message, signal, fields, numbered_by in PLAIN_SIGNALS:
        with _source(found, tables, message) as table:
            for instance, rows in _by(table, numbered_by).items() if numbered_by else [(0, table)]:
                columns = [rows.known(field.name, *field.unknown) / field.per_unit for field in fields]
                found.add(signal, rows.time_s, np.column_stack(columns), instance)


def _receivers(found: SignalSet, tables: Tables) -> None:
    played = mavlink_notes.named(tables[mavlink_notes.MESSAGE], mavlink_notes.PLAYED_GPS_NAME).where(slice(1))
    found.add("played_gps", played.time_s, np.full(len(played), mavlink_notes.PLAYED_GPS))
    for instance, name in enumerate(RECEIVERS):
        with _source(found, tables, name) as gps:
            ours = instance == mavlink_notes.PLAYED_GPS and len(played)
            _gps(found, gps.where(gps.order < played.order[0]) if ours else gps, instance)


def _gps(found: SignalSet, gps: Records, instance: int) -> None:
    columns = [
        gps.stack("lat", "lon", "alt") * PLACE_SCALE,
        north_east(gps.known("vel", UINT16_MAX) / 100, gps.known("cog", UINT16_MAX) / 100),
        np.full(len(gps), np.nan),  # the message has no vertical speed
        gps["fix_type"],
        gps.known("satellites_visible", UINT8_MAX),
        gps.known("h_acc", UINT32_MAX) * 1e-3,
        gps.known("vel_acc", UINT32_MAX) * 1e-3,
    ]
    found.add_gps(gps.time_s, gps["time_usec"], np.column_stack(columns), instance)


def _batteries(found: SignalSet, tables: Tables) -> None:
    batteries = _by(tables["BATTERY_STATUS"], "id")
    for number, battery in batteries.items():
        cells = [battery.known(f"voltages[{i}]", UINT16_MAX) for i in range(10)]
        total_mv = np.nansum(cells + [battery.known(f"voltages_ext[{i}]", UINT16_MAX) for i in range(4)], axis=0)
        current_a = battery.known("current_battery", *NO_CURRENT) / 100
        columns = [np.where(np.isnan(cells[0]), np.nan, total_mv * 1e-3), current_a]
        found.add("battery", battery.time_s, np.column_stack(columns), number - min(*batteries, 1))  # some count from 1


def _estimates(found: SignalSet, tables: Tables) -> None:
    with _source(found, tables, "ATTITUDE") as attitude:
        found.add_angles("attitude", attitude.time_s, attitude.stack("roll", "pitch", "yaw"))
    with _source(found, tables, "ATTITUDE_QUATERNION") as turned:
        found.add("attitude", turned.time_s, euler_angles(turned.stack("q1", "q2", "q3", "q4")))
    with _source(found, tables, "GLOBAL_POSITION_INT") as world:
        found.add_place("position", world.time_s, world.stack("lat", "lon", "alt") * PLACE_SCALE)


def _states(found: SignalSet, tables: Tables, vehicle: Vehicle) -> None:
    heartbeats, extended = tables["HEARTBEAT"], tables["EXTENDED_SYS_STATE"]
    armed = _any_set(heartbeats, "base_mode", ARMED_FLAG)
    found.add_state("armed", heartbeats.time_s, armed)
    extended = extended.where(extended["landed_state"] > 0)
    found.add_state("landed", extended.time_s, extended["landed_state"] == ON_GROUND)
    status = heartbeats["system_status"]
    # ArduCopter reports standby while landed. Versions that never do so when armed have no land detector behind it.
    tells = (vehicle.autopilot, vehicle.machine) == ("ardupilot", "copter") and (armed & (status == STANDBY)).any()
    if tells and "landed" not in found:
        says = np.isin(status, (STANDBY, ACTIVE)) | ~armed
        found.add_state("landed", heartbeats.time_s[says], ((status == STANDBY) | ~armed)[says])


def _attitude_targets(found: SignalSet, tables: Tables, vehicle: Vehicle) -> None:
    target = tables["ATTITUDE_TARGET"]

    def unless_ignored(values: Floats, *bits: int) -> Floats:
        return np.where(np.column_stack([_any_set(target, "type_mask", bit) for bit in bits]), np.nan, values)

    angles = euler_angles(target.stack(*(f"q[{i}]" for i in range(4))))
    rates = target.stack("body_roll_rate", "body_pitch_rate", "body_yaw_rate")
    with found.from_table(target):
        found.add("attitude_target", target.time_s, unless_ignored(angles, NO_ATTITUDE))
        found.add("rate_target", target.time_s, unless_ignored(rates, 1, 2, 4))
        found.add("throttle", target.time_s, unless_ignored(target.stack("thrust"), NO_THRUST))
    if "attitude_target" not in found and vehicle.autopilot == "ardupilot":
        navigation = tables["NAV_CONTROLLER_OUTPUT"]
        angles = np.radians(navigation.stack("nav_roll", "nav_pitch", "nav_bearing"))
        if vehicle.machine != "copter":  # only a copter's bearing is its yaw target
            angles[:, 2] = np.nan
        found.add_angles("attitude_target", navigation.time_s, angles)
    if "throttle" not in found:
        found.add("throttle", tables["VFR_HUD"].time_s, np.clip(tables["VFR_HUD"]["throttle"] / 100, 0, 1))


def _position_targets(found: SignalSet, tables: Tables, vehicle: Vehicle) -> None:
    target, world = tables["POSITION_TARGET_GLOBAL_INT"], tables["GLOBAL_POSITION_INT"]
    home_m = resampled(target.time_s, world.time_s, (world["alt"] - world["relative_alt"]) * 1e-3)
    frame = target["coordinate_frame"]
    altitude_m = target["alt"] + np.select([np.isin(frame, ABOVE_SEA), np.isin(frame, ABOVE_HOME)], [0, home_m], np.nan)
    altitude_m[_any_set(target, "type_mask", NO_HEIGHT) | (vehicle.machine == "rover")] = np.nan
    place = np.column_stack([target.stack("lat_int", "lon_int") * 1e-7, altitude_m])
    given = ~_any_set(target, "type_mask", NO_PLACE)
    with found.from_table(target):
        found.add_place("position_target", target.time_s[given], place[given])
    if vehicle.machine != "rover":
        for setpoint in (tables["POSITION_TARGET_LOCAL_NED"], target):
            climbing = setpoint.where(~_any_set(setpoint, "type_mask", NO_CLIMB))
            with found.from_table(setpoint):
                found.add("climb_target", climbing.time_s, -climbing["vz"])


def _outputs(found: SignalSet, servos: Records, vehicle: Vehicle) -> None:
    ports = {
        port: (table.time_s, np.column_stack([table.known(field, UINT16_MAX) for field in SERVO_FIELDS]))
        for port, table in _by(servos, "port").items()
    }
    add_outputs(found, ports, vehicle)


def add_outputs(found: SignalSet, ports: Mapping[int, tuple[Floats, Floats]], vehicle: Vehicle) -> None:
    """Each port has its times, and a column of pulse widths for each channel."""
    time_s, banks = outputs.banks(ports)
    px4 = vehicle.autopilot == "px4"
    channels = {16 * port + number: pulses for port, bank in banks.items() for number, pulses in bank.items()}
    if vehicle.machine == "copter" and px4:
        found.add_motors(time_s, outputs.px4_motors(banks, vehicle.parameters, vehicle.motor_count))
    elif vehicle.machine == "copter":
        found.add_motors(time_s, outputs.ardupilot_motors(channels, vehicle.parameters, vehicle.motor_count))
    elif vehicle.machine == "rover":
        parameters = vehicle.parameters
        drive = outputs.px4_drive(banks, parameters) if px4 else outputs.ardupilot_drive(channels, parameters)
        if drive is not None:
            found.add("drive", time_s, drive)
