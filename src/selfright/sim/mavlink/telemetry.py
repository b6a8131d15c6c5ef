"""A flight as the MAVLink messages that ArduPilot streams to a companion computer, in its units and at its rates."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import jax
import numpy as np
import pymap3d

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, to_euler
from selfright.sim.autopilot.estimator import COMPASS, HEIGHT, POSITION, VELOCITY
from selfright.sim.autopilot.navigator import DEAD_RECKONING_S, LANDING, WAITING, is_armed, is_flying
from selfright.sim.body.airframe import FRAMES
from selfright.sim.clock import TICK_HZ, TICK_US
from selfright.sim.copter import Logged
from selfright.sim.mavlink import announcements
from selfright.sim.mavlink.announcements import PWM_MAX_US, PWM_MIN_US, changes
from selfright.sim.mavlink.packets import Messages, kind_of, mavlink, messages, pack_tlog
from selfright.sim.mavlink.px4_telemetry import in_px4s_words
from selfright.sim.mission.missions import LAND, TAKEOFF, WAYPOINT, Item
from selfright.sim.scenario import Scenario

HOME = (-35.363262, 149.165237, 584.0)  # degrees and metres: the field where ArduPilot's simulator starts
BOOT_UNIX_US = 1_767_225_600_000_000  # the start of 2026: fixed, so that one seed always gives the same bytes
BOARD_TEMPERATURE_CDEG = 3500
UNKNOWN_UINT16 = 65535
SATELLITES = 16
CLAIMED_ACCURACY = (0.8, 0.11)  # of the GPS, in m and m/s: a spoofed receiver claims the same
_MODES = {
    "copter": (mavlink.COPTER_MODE_STABILIZE, mavlink.COPTER_MODE_LAND, mavlink.COPTER_MODE_AUTO),
    "rover": (mavlink.ROVER_MODE_MANUAL, mavlink.ROVER_MODE_HOLD, mavlink.ROVER_MODE_AUTO),
}


@dataclass
class Stream:
    """The samples at which some messages are sent."""

    ticks: Array
    sample: Logged
    fix_ticks: Array  # when the newest GPS fix arrived

    def send(self, name: str, /, **fields: Any) -> Any:
        """Those messages, with the time since boot filled in where they have one."""
        time_us = self.ticks * TICK_US
        return messages(name, time_us, **clocks(name, time_us) | fields)


def clocks(name: str, time_us: Array) -> dict[str, Array]:
    """The field in which that message tells the time since boot, if it has one."""
    known = kind_of(name).fieldnames
    if "time_boot_ms" in known:
        return {"time_boot_ms": time_us // 1000}
    return {"time_usec": time_us} if "time_usec" in known else {}


def to_tlog(scenario: Scenario, samples: Logged) -> bytes:
    seen = samples.telemetry
    fixes = np.flatnonzero(seen.readings.gps_new)

    def at(rows: Array | slice) -> Stream:
        ticks = np.arange(len(seen.phase))[rows]
        fix_ticks = fixes[np.searchsorted(fixes, ticks, side="right") - 1]
        return Stream(ticks, jax.tree.map(itemgetter(rows), samples), fix_ticks)

    def every(rate_hz: int) -> Stream:
        return at(slice(None, None, TICK_HZ // rate_hz))

    told = at(np.unique(np.concatenate([every(1).ticks, changes(seen.phase), changes(seen.failsafe)])))
    fastest, *slower = (list(group(scenario, every(rate_hz))) for rate_hz, group in STREAMS)
    batches = [
        *state(scenario, told),
        *fastest,
        *_announcements(scenario, samples),
        *(messages(name, [0], **fields) for name, fields in mission(scenario)),
        *(batch for group in slower for batch in group),
    ]
    return pack_tlog(in_px4s_words(scenario, seen, batches) if scenario.autopilot == "px4" else batches, BOOT_UNIX_US)


def _named(names: str, columns: Array) -> dict[str, Array]:
    return dict(zip(names.split(), columns.T, strict=True))


def _place(position_m: Array) -> tuple[Array, Array, Array]:
    """Latitude and longitude in 1e-7 degrees, and metres above sea level."""
    north, east, down = np.asarray(position_m, float).T
    latitude, longitude, _ = pymap3d.ned2geodetic(north, east, np.zeros_like(down), *HOME)
    return latitude * 1e7, longitude * 1e7, HOME[2] - down


def _quaternion(angles_rad: Array) -> Array:
    """Of roll, pitch and yaw."""
    cos, sin = np.cos(angles_rad / 2), np.sin(angles_rad / 2)
    (cr, cp, cy), (sr, sp, sy) = cos.T, sin.T
    cc, ss, sc, cs = cr * cp, sr * sp, sr * cp, cr * sp
    return np.array([cc * cy + ss * sy, sc * cy - cs * sy, cs * cy + sc * sy, cc * sy - ss * cy]).T


def _centidegrees(angle_rad: Array) -> Array:
    return np.rint(np.degrees(angle_rad) * 100) % 36000


def _imu(stream: Stream, name: str, instance: int) -> Messages:
    readings = stream.sample.telemetry.readings
    return stream.send(
        name,
        **_named("xacc yacc zacc", readings.accel_mps2[:, instance] * 1000 / GRAVITY_MPS2),
        **_named("xgyro ygyro zgyro", readings.gyro_radps[:, instance] * 1000),
        **_named("xmag ymag zmag", readings.compass_gauss[:, instance] * 1000),
        temperature=BOARD_TEMPERATURE_CDEG,
    )


def _pressure(stream: Stream, name: str, instance: int) -> Messages:
    altitude_m = HOME[2] + stream.sample.telemetry.readings.baro_m[:, instance, 0].astype(float)
    hectopascals = 1013.25 * np.maximum(1 - 2.25577e-5 * altitude_m, 0) ** 5.25588  # the standard atmosphere
    return stream.send(name, press_abs=hectopascals, temperature=BOARD_TEMPERATURE_CDEG)


def _at_50_hz(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    seen = stream.sample.telemetry
    rates = seen.readings.gyro_radps[np.arange(len(stream.ticks)), seen.estimate.lane] - seen.estimate.gyro_bias_radps
    angles = _named("roll pitch yaw", to_euler(seen.estimate.attitude))
    yield stream.send("ATTITUDE", **angles, **_named("rollspeed pitchspeed yawspeed", rates))
    rover = scenario.vehicle == "rover"
    pwm_us = PWM_MIN_US + (PWM_MAX_US - PWM_MIN_US) * ((seen.outputs + 1) / 2 if rover else seen.outputs)
    channels = (1, 3) if rover else range(1, scenario.motors + 1)
    yield stream.send("SERVO_OUTPUT_RAW", **{f"servo{channel}_raw": pwm_us[:, n] for n, channel in enumerate(channels)})
    yield _imu(stream, "RAW_IMU", 0)


def _at_25_hz(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    seen = stream.sample.telemetry
    yield _imu(stream, "SCALED_IMU2", 1)
    if scenario.vehicle == "rover":
        return
    rates = _named("body_roll_rate body_pitch_rate body_yaw_rate", seen.target_radps)
    yield stream.send("ATTITUDE_TARGET", q=_quaternion(seen.target_rad), thrust=seen.throttle, **rates)


def _at_10_hz(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    truth, seen = stream.sample
    gps, fix = seen.readings.gps[:, 0], seen.readings.gps_fix
    positions_m = np.array([seen.estimate.position_m, gps[:, :3], truth.position_m, seen.setpoint_m])
    estimated, reported, true, wanted = np.array(_place(positions_m)).transpose(2, 0, 1)
    latitude, longitude, altitude_m = estimated
    yield stream.send(
        "GLOBAL_POSITION_INT",
        lat=latitude,
        lon=longitude,
        alt=altitude_m * 1000,
        relative_alt=(altitude_m - HOME[2]) * 1000,
        **_named("vx vy vz", seen.estimate.velocity_mps * 100),
        hdg=_centidegrees(to_euler(seen.estimate.attitude)[:, 2]),
    )
    yield _pressure(stream, "SCALED_PRESSURE", 0)

    latitude, longitude, altitude_m = reported
    yield stream.send(
        "GPS_RAW_INT",
        time_usec=stream.fix_ticks * TICK_US,  # each fix is sent twice, as ArduPilot repeats it
        fix_type=np.where(fix, mavlink.GPS_FIX_TYPE_3D_FIX, mavlink.GPS_FIX_TYPE_NO_FIX),
        lat=latitude,
        lon=longitude,
        alt=altitude_m * 1000,
        alt_ellipsoid=altitude_m * 1000,
        vel=np.hypot(gps[:, 3], gps[:, 4]) * 100,
        cog=_centidegrees(np.arctan2(gps[:, 4], gps[:, 3])),
        satellites_visible=fix * SATELLITES,
        eph=np.where(fix, 80, UNKNOWN_UINT16),
        epv=np.where(fix, 130, UNKNOWN_UINT16),
        h_acc=fix * CLAIMED_ACCURACY[0] * 1000,
        v_acc=fix * 1200,
        vel_acc=fix * CLAIMED_ACCURACY[1] * 1000,
    )

    (latitude, longitude, altitude_m), angles_rad = true, to_euler(truth.attitude)
    yield stream.send(
        "SIM_STATE",
        **_named("q1 q2 q3 q4", _quaternion(angles_rad)),
        **_named("roll pitch yaw", angles_rad),
        **_named("xacc yacc zacc", truth.force_mps2),
        **_named("xgyro ygyro zgyro", truth.rate_radps),
        **_named("vn ve vd", truth.velocity_mps),
        lat=latitude,  # ArduPilot fills the float fields in 1e-7 degrees too
        lon=longitude,
        alt=altitude_m,
        lat_int=latitude,
        lon_int=longitude,
    )
    # The moving setpoint, as PX4 streams it and ArduPilot's onboard log has it.
    target = _named("lat_int lon_int alt", wanted.T)
    yield stream.send("POSITION_TARGET_GLOBAL_INT", type_mask=0xFDF8, **target)  # the mask ignores all but position


def _at_5_hz(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    seen = stream.sample.telemetry
    estimate = seen.estimate
    yield _pressure(stream, "SCALED_PRESSURE2", 1)
    speed_mps = np.linalg.norm(estimate.velocity_mps[:, :2], axis=1)
    yield stream.send(
        "VFR_HUD",
        airspeed=speed_mps,
        groundspeed=speed_mps,
        heading=_centidegrees(to_euler(estimate.attitude)[:, 2]) // 100,
        throttle=seen.throttle * 100,
        alt=HOME[2] - estimate.position_m[:, 2],
        climb=-estimate.velocity_mps[:, 2],
    )
    parts = ("3D_GYRO", "3D_ACCEL", "3D_MAG", "ABSOLUTE_PRESSURE", "GPS", "MOTOR_OUTPUTS", "BATTERY")
    present = sum(getattr(mavlink, f"MAV_SYS_STATUS_SENSOR_{part}") for part in parts)
    yield stream.send(
        "SYS_STATUS",
        **{f"onboard_control_sensors_{word}": present for word in ("present", "enabled", "health")},
        **_named("voltage_battery current_battery battery_remaining", seen.battery * [1000, 100, 100]),
    )
    placed = estimate.unused_s[:, [POSITION, VELOCITY]].min(axis=1) <= DEAD_RECKONING_S
    always = mavlink.EKF_ATTITUDE | mavlink.EKF_VELOCITY_VERT | mavlink.EKF_POS_VERT_ABS
    horizontal = mavlink.EKF_VELOCITY_HORIZ | mavlink.EKF_POS_HORIZ_REL | mavlink.EKF_POS_HORIZ_ABS
    names = "velocity_variance pos_horiz_variance pos_vert_variance compass_variance"
    errors = _named(names, np.sqrt(estimate.ratios[:, [VELOCITY, POSITION, HEIGHT, COMPASS]]))
    yield stream.send("EKF_STATUS_REPORT", flags=always | placed * horizontal, **errors)


def state(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    seen = stream.sample.telemetry
    flying, waiting = is_flying(seen.phase), seen.phase == WAITING
    rover = scenario.vehicle == "rover"
    by_hand_mode, ending_mode, auto_mode = _MODES[scenario.vehicle]
    by_hand = mavlink.MAV_MODE_FLAG_MANUAL_INPUT_ENABLED | mavlink.MAV_MODE_FLAG_STABILIZE_ENABLED
    yield stream.send(
        "HEARTBEAT",
        type=mavlink.MAV_TYPE_GROUND_ROVER if rover else FRAMES[scenario.motors].mav_type,
        autopilot=mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
        base_mode=mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        | by_hand
        | ~waiting * mavlink.MAV_MODE_FLAG_GUIDED_ENABLED
        | is_armed(seen.phase) * mavlink.MAV_MODE_FLAG_SAFETY_ARMED,
        custom_mode=np.select([waiting, seen.failsafe | seen.aborted], [by_hand_mode, ending_mode], auto_mode),
        system_status=np.select(
            [seen.failsafe, flying], [mavlink.MAV_STATE_CRITICAL, mavlink.MAV_STATE_ACTIVE], mavlink.MAV_STATE_STANDBY
        ),
        mavlink_version=3,
    )
    if rover:
        return
    landed_state = np.select(
        [~flying, seen.phase == LANDING, seen.item == 1],
        [mavlink.MAV_LANDED_STATE_ON_GROUND, mavlink.MAV_LANDED_STATE_LANDING, mavlink.MAV_LANDED_STATE_TAKEOFF],
        mavlink.MAV_LANDED_STATE_IN_AIR,
    )
    yield stream.send("EXTENDED_SYS_STATE", vtol_state=mavlink.MAV_VTOL_STATE_MC, landed_state=landed_state)


def _announcements(scenario: Scenario, samples: Logged) -> Iterator[Messages]:
    for tick, severity, text in announcements.status_texts(scenario, samples.telemetry):
        yield messages("STATUSTEXT", [tick * TICK_US], severity=severity, text=text)
    values = announcements.boot_parameters(scenario)
    common = {"param_type": mavlink.MAV_PARAM_TYPE_REAL32, "param_count": len(values)}
    listed = {"param_id": list(values), "param_value": list(values.values()), "param_index": range(len(values))}
    yield messages("PARAM_VALUE", np.zeros(len(values)), **listed, **common)
    for tick, name, value in announcements.parameter_echoes(scenario, samples.telemetry):
        echo = {"param_id": name, "param_value": value, "param_index": UNKNOWN_UINT16}
        yield messages("PARAM_VALUE", [tick * TICK_US], **echo, **common)


def mission(scenario: Scenario) -> Iterator[tuple[str, dict[str, Any]]]:
    """The names and fields of home, and of the list as a ground station downloads it, with home as item 0."""
    items = (Item(WAYPOINT, np.zeros(3)), *scenario.mission.items)
    latitude, longitude, altitude_m = _place([item.position_m for item in items])
    home = {"latitude": latitude[0], "longitude": longitude[0], "altitude": altitude_m[0] * 1000}
    yield "HOME_POSITION", home | {"q": [np.nan] * 4}
    yield "MISSION_COUNT", {"count": len(items)}
    for number, item in enumerate(items):
        placed = item.command != TAKEOFF
        fields = dict(  # noqa: C408
            seq=number,
            frame=mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT if number else mavlink.MAV_FRAME_GLOBAL,
            command=item.command,
            autocontinue=1,
            param1=abs(item.amount),
            param3=np.copysign(item.radius_m, item.amount),
            param4=float(item.command == LAND),
            x=latitude[number] * placed,
            y=longitude[number] * placed,
            z=altitude_m[number] - (HOME[2] if number else 0),
        )
        yield "MISSION_ITEM_INT", fields


def _at_1_hz(scenario: Scenario, stream: Stream) -> Iterator[Messages]:
    yield stream.send("MISSION_CURRENT", seq=stream.sample.telemetry.item, total=len(scenario.mission.items))
    yield stream.send("SYSTEM_TIME", time_unix_usec=BOOT_UNIX_US + stream.ticks * TICK_US)


STREAMS = ((50, _at_50_hz), (1, _at_1_hz), (25, _at_25_hz), (10, _at_10_hz), (5, _at_5_hz))  # in Hz, as they are sent
