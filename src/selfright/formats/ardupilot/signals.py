"""Which record of an ArduPilot onboard log gives which signal, from version 3.0 on."""

from collections.abc import Iterator

import numpy as np

from selfright.core.inputs.recording import Floats, Machine
from selfright.formats.flight import outputs, vehicles
from selfright.formats.flight.records import NO_ROWS, Records, Tables
from selfright.formats.flight.signal_set import TESLA_PER_MILLIGAUSS, SignalSet, north_east, resampled

MAX_INSTANCES = 16  # replayed estimators count from 100
# LogEvent in AP_Logger.h.
ARMED, DISARMED, AUTO_ARMED, TAKEOFF, LAND_COMPLETE, NOT_LANDED = 10, 11, 15, 16, 18, 28
ARMING_TEXTS = {"Arming motors": 1.0, "Throttle armed": 1.0, "Disarming motors": 0.0, "Throttle disarmed": 0.0}


def signals(
    tables: Tables, machine: Machine, mav_type: int, parameters: dict[str, float], motor_count: int | None
) -> SignalSet:
    found = SignalSet()
    _sensors(found, tables)
    _gps(found, tables)
    _estimates(found, tables)
    _targets(found, tables, mav_type)
    _position_target(found, tables)
    time_s, channels = _channels(tables)
    if machine == "copter":
        motor_count = len(channels) if "Mot1" in tables["MOT"] and not len(tables["RCOU"]) else motor_count
        found.add_motors(time_s, outputs.ardupilot_motors(channels, parameters, motor_count))
    elif machine == "rover" and (drive := outputs.ardupilot_drive(channels, parameters)) is not None:
        found.add("drive", time_s, drive)
    if found:
        _states(found, tables, parameters)
    return found


def understands_gps(table: Records) -> bool:
    return all(name in table for name in ("Status", "Lat", "Lng", "Alt"))


def _instances(tables: Tables, *names: str) -> Iterator[tuple[int, Records]]:
    """Newer logs number the instances in a field; older ones give each a record name of its own."""
    for position, name in enumerate(names):
        table = tables[name]
        numbers = np.nan_to_num(table["I", "Inst", "Instance", "C"], nan=position)
        for number in np.unique(numbers[(numbers >= 0) & (numbers < MAX_INSTANCES)]):
            yield int(number), table.where(numbers == number)


def _sensors(found: SignalSet, tables: Tables) -> None:
    for instance, imu in _instances(tables, "IMU", "IMU2", "IMU3"):
        found.add("gyro", imu.time_s, imu.stack("GyrX", "GyrY", "GyrZ"), instance)
        found.add("accel", imu.time_s, imu.stack("AccX", "AccY", "AccZ"), instance)
    for instance, compass in _instances(tables, "MAG", "MAG2", "MAG3"):
        found.add("compass", compass.time_s, compass.stack("MagX", "MagY", "MagZ") * TESLA_PER_MILLIGAUSS, instance)
    for instance, baro in _instances(tables, "BARO", "BAR2", "BAR3"):
        found.add_baro(baro.time_s, baro["Alt"], baro["Press"], instance)
    if "baro" not in found:
        tuning = tables["CTUN"]
        found.add_baro(tuning.time_s, tuning["BarAlt", "BAlt"], np.full(len(tuning), np.nan))
    for instance, battery in (*_instances(tables, "BAT", "BAT2"), *_instances(tables, "CURR", "CUR2")):
        in_hundredths = _is_whole(battery, "Volt")
        found.add("battery", battery.time_s, battery.stack("Volt", "Curr") / (100 if in_hundredths else 1), instance)


def _gps(found: SignalSet, tables: Tables) -> None:
    extras = dict(_instances(tables, "GPA", "GPA2"))
    for instance, gps in _instances(tables, "GPS", "GPS2"):
        if not understands_gps(gps):
            continue
        extra = _written_with(gps, extras.get(instance, NO_ROWS), "HAcc", "SAcc", "VV", "SMS")
        accuracies, has_down, received_s = extra[:, :2], extra[:, 2], extra[:, 3] * 1e-3
        accuracies[accuracies > 655] = np.nan  # UINT16_MAX hundredths
        columns = [
            gps.stack("Lat", "Lng", "Alt"),
            north_east(gps["Spd"], gps["GCrs"]),
            np.where(has_down == 0, np.nan, gps["VZ"]),
            gps["Status"],  # ArduPilot's codes are GPS_FIX_TYPE's
            gps["NSats"],
            accuracies,
        ]
        fresh = (np.abs(gps.time_s - received_s) < 0.1) & (np.diff(received_s, prepend=np.nan) != 0)
        time_s = np.where(fresh, received_s, gps.time_s)
        found.add_gps(time_s, gps["GMS", "TimeMS", "Time"], np.column_stack(columns), instance)


def _written_with(table: Records, companion: Records, *names: str) -> Floats:
    """Fields of the companion record that has each row's time; NaN where there is none."""
    if not len(companion):
        return np.full((len(table), len(names)), np.nan)
    match = np.minimum(np.searchsorted(companion.order, table.order), len(companion) - 1)
    together = np.abs(companion.time_s[match] - table.time_s) < 0.02
    return np.where(together[:, None], companion.stack(*names)[match], np.nan)


def _estimates(found: SignalSet, tables: Tables) -> None:
    attitude = tables.first("ATT", "ANG", "AHR2")
    found.add_angles("attitude", attitude.time_s, np.radians(attitude.stack("Roll", "Pitch", "Yaw")))
    position = tables.first("POS", "AHR2")
    found.add_place("position", position.time_s, position.stack("Lat", "Lng", "Alt"))
    family = next((family for family in ("XKF", "NKF", "EKF") if len(tables[f"{family}1"])), "XKF")
    lanes, status = tables[f"{family}1"], tables[f"{family}4"]
    if "C" in lanes:
        primary = np.zeros(len(lanes))
        if "PI" in status and len(status):
            primary = status["PI"][np.minimum(np.searchsorted(status.order, lanes.order), len(status) - 1)]
        lanes = lanes.where(lanes["C"] == primary)
    found.add_if_computed("velocity", lanes.time_s, lanes.stack("VN", "VE", "VD"))


def _targets(found: SignalSet, tables: Tables, mav_type: int) -> None:
    attitude, rates, tuning = tables.first("ATT", "ANG"), tables["RATE"], tables["CTUN"]
    wanted = np.radians(attitude.stack(("DesRoll", "RollIn"), ("DesPitch", "PitchIn"), ("DesYaw", "NavYaw")))
    if mav_type == vehicles.FIXED_WING:
        wanted[:, 2] = np.nan  # logged as zero: a plane has no yaw target
        found.add("throttle", tuning.time_s, np.clip(tuning["ThO", "ThrOut"] / 100, 0, 1))
    if (np.abs(wanted) > 0).any() and mav_type != vehicles.GROUND_ROVER:
        found.add_angles("attitude_target", attitude.time_s, wanted)
    # Early versions log rates in hundredths of a degree; the gyro tells which this is.
    rate_scale = 0.01 if _hundredfold(np.radians(rates["R"]), rates.time_s, found, "gyro") else 1
    found.add_if_computed("rate_target", rates.time_s, np.radians(rates.stack("RDes", "PDes", "YDes")) * rate_scale)
    if mav_type == vehicles.QUADROTOR:
        throttle = tuning["ThO", "ThrOut"]
        in_thousandths = _is_whole(tuning, "ThrOut") or (len(tuning) and np.percentile(throttle, 90) > 2)
        found.add("throttle", tuning.time_s, throttle / (1000 if in_thousandths else 1))
        in_centimetres = _is_whole(tuning, "DCRt") or _is_whole(tuning, "DCRate")
        found.add("climb_target", tuning.time_s, tuning["DCRt", "DCRate"] / (100 if in_centimetres else 1))


def _position_target(found: SignalSet, tables: Tables) -> None:
    if len(north := tables["PSCN"]):
        east = _written_with(north, tables["PSCE"], "TPE", "PE")
        table, error = north, np.column_stack([north["TPN"] - north["PN"], east[:, 0] - east[:, 1]])
        if _hundredfold(north["VN"], north.time_s, found, "velocity"):  # some rover versions log centimetres
            error /= 100
    elif len(table := tables["PSC"]):
        error = table.stack("TPX", "TPY") - table.stack("PX", "PY")
    else:
        table = tables["NTUN"]
        error = (table.stack("DPosX", "DPosY") - table.stack("PosX", "PosY")) / 100
    tuning = tables["CTUN"]
    down_m = resampled(table.time_s, tuning.time_s, tuning["Alt"] - tuning["DAlt"])
    found.add_position_target(table.time_s, np.column_stack([error, down_m]))


def _channels(tables: Tables) -> tuple[Floats, dict[int, Floats]]:
    table = tables.first("RCOU", "MOT")
    channels = {}
    for number in range(1, 33):
        names = (f"C{number}", f"Ch{number}", f"Chan{number}", f"Mot{number}")
        if any(name in table for name in names):
            channels[number] = table[names]
        for more in (tables["RCO2"], tables["RCO3"]):
            if names[0] in more:
                channels[number] = _written_with(table, more, names[0])[:, 0]
    return table.time_s, {number: np.where(pulses == 0xFFFF, np.nan, pulses) for number, pulses in channels.items()}


def _states(found: SignalSet, tables: Tables, parameters: dict[str, float]) -> None:
    """Events mark changes, so the state at the start of the log is the opposite of the first one."""
    events, arming, status, texts = tables["EV"], tables["ARM"], tables["STAT"], tables["MSG"]
    start_s, ids = found.start_s(), events["Id"]
    switched = events.where(np.isin(ids, (ARMED, DISARMED)))
    time_s = np.concatenate([switched.time_s, arming.time_s])
    armed = np.concatenate([switched["Id"] == ARMED, arming["ArmState"] > 0])
    if not len(time_s):
        announced = np.array([ARMING_TEXTS.get(text, np.nan) for text in texts.text("Message")])
        time_s, armed = texts.time_s[announced >= 0], announced[announced >= 0] > 0
    flying_s = events.time_s[np.isin(ids, (AUTO_ARMED, TAKEOFF, NOT_LANDED))]
    if "Armed" in status and len(status):
        found.add_state("armed", status.time_s, status["Armed"] > 0)
    elif len(time_s):
        first = np.argmin(time_s)
        at_start = not armed[first] or bool((flying_s < time_s[first] - 1).any())
        found.add_state("armed", np.append(min(start_s, time_s[first]), time_s), np.append(at_start, armed))
    elif len(flying_s) or parameters.get("LOG_DISARMED") == 0:  # then only arming opens a log
        found.add_state("armed", np.array([start_s]), np.ones(1))

    touched = events.where(np.isin(ids, (LAND_COMPLETE, TAKEOFF, NOT_LANDED)))
    if len(touched):
        landed = touched["Id"] == LAND_COMPLETE
        time_s = np.append(min(start_s, touched.time_s[0]), touched.time_s)
        at_start = not landed[0] or bool((switched.time_s[switched["Id"] == ARMED] <= time_s[1]).any())
        found.add_state("landed", time_s, np.append(at_start, landed))
    elif "isFlying" in status:
        found.add_state("landed", status.time_s, status["isFlying"] == 0)


def _is_whole(table: Records, name: str) -> bool:
    return name in table and name not in table.scales and table.rows.dtype[name].kind in "iu"


def _hundredfold(values: Floats, time_s: Floats, found: SignalSet, signal: str) -> bool:
    """Whether values are nearer 100 times the first column of a signal than equal to it."""
    if signal not in found or not len(values):
        return False
    series = next(iter(found[signal].values()))
    pairs = np.abs(np.column_stack([values, resampled(time_s, series.time_s, series.values[:, 0])]))
    logged, reference = np.percentile(np.nan_to_num(pairs), 90, axis=0)
    return bool(logged > 10 * reference > 0)
