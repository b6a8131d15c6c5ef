"""A flight as PX4 streams it. The sensors' and estimates' messages are common MAVLink, and shared with ArduPilot."""

from collections.abc import Iterable, Iterator

import numpy as np

from selfright.sim.autopilot.navigator import FLYING, LANDED, WAITING, is_armed
from selfright.sim.body.airframe import FRAMES
from selfright.sim.clock import TICK_US
from selfright.sim.copter import Telemetry
from selfright.sim.mavlink.announcements import (
    BOOT_TEXT,
    CRITICAL,
    INFO,
    PWM_MAX_US,
    PWM_MIN_US,
    changes,
    parameter_echoes,
)
from selfright.sim.mavlink.packets import Messages, mavlink, messages
from selfright.sim.parameters import INDEX, PX4
from selfright.sim.scenario import Scenario
from selfright.sim.sensors import IMU_FILTER_HZ

POSITION_MODE, MISSION_MODE, LAND_MODE = 3 << 16, 4 << 16 | 4 << 24, 4 << 16 | 6 << 24  # px4_custom_mode.h
MOTOR_1_FUNCTION = 101  # PWM_MAIN_FUNCn
_ARDUPILOTS_OWN = ("EKF_STATUS_REPORT", "STATUSTEXT", "PARAM_VALUE")


def in_px4s_words(scenario: Scenario, seen: Telemetry, batches: Iterable[Messages]) -> Iterator[Messages]:
    """The batches of an ArduPilot's log, with what differs replaced."""
    for batch in batches:
        name, fields = batch.kind.msgname, batch.payloads
        if name == "HEARTBEAT":
            ticks = batch.time_us // TICK_US
            fields["autopilot"] = mavlink.MAV_AUTOPILOT_PX4
            cases = [seen.phase[ticks] == WAITING, (seen.failsafe | seen.aborted)[ticks]]
            fields["custom_mode"] = np.select(cases, [POSITION_MODE, LAND_MODE], MISSION_MODE)
        elif name == "RAW_IMU":
            kept = {field: fields[field] for field in mavlink.MAVLink_scaled_imu_message.fieldnames[1:]}
            batch = messages("SCALED_IMU", batch.time_us, time_boot_ms=batch.time_us // 1000, **kept)
        elif name == "MISSION_COUNT":  # home is no item of PX4's
            fields["count"] -= 1
        elif name in ("MISSION_ITEM_INT", "MISSION_CURRENT"):
            if not fields["seq"].all():
                continue
            fields["seq"] -= 1
        if name not in _ARDUPILOTS_OWN:
            yield batch
    for tick, severity, text in _status_texts(seen):
        yield messages("STATUSTEXT", [tick * TICK_US], severity=severity, text=text)
    yield from _parameters(scenario, seen)


def _status_texts(seen: Telemetry) -> Iterator[tuple[int, int, str]]:
    yield 0, INFO, BOOT_TEXT
    armed = is_armed(seen.phase)
    for tick in changes(armed):
        yield tick, INFO, "Armed by external command" if armed[tick] else "Disarmed by landing"
    for phase, text in ((FLYING, "Takeoff detected"), (LANDED, "Landing detected")):
        yield from ((tick, INFO, text) for tick in changes(seen.phase >= phase))
    yield from ((tick, CRITICAL, "Failsafe activated") for tick in changes(seen.failsafe))


def _parameters(scenario: Scenario, seen: Telemetry) -> Iterator[Messages]:
    reals = {name: scenario.start.parameters[INDEX[name]] for name in PX4}
    reals |= {"IMU_GYRO_CUTOFF": IMU_FILTER_HZ, "IMU_ACCEL_CUTOFF": IMU_FILTER_HZ, "THR_MDL_FAC": 0}
    integers = {"MAV_TYPE": FRAMES[scenario.motors].mav_type, "CA_AIRFRAME": 0, "CA_ROTOR_COUNT": scenario.motors}
    for motor in range(scenario.motors):
        wiring = {"FUNC": MOTOR_1_FUNCTION + motor, "MIN": PWM_MIN_US, "MAX": PWM_MAX_US}
        integers |= {f"PWM_MAIN_{part}{motor + 1}": value for part, value in wiring.items()}
    count = len(reals) + len(integers)
    yield messages(
        "PARAM_VALUE",
        np.zeros(count),
        param_id=[*reals, *integers],
        # PX4 puts an integer's own bytes in the float field.
        param_value=np.append(np.array([*reals.values()], "<f4"), np.array([*integers.values()], "<i4").view("<f4")),
        param_type=np.repeat(
            [mavlink.MAV_PARAM_TYPE_REAL32, mavlink.MAV_PARAM_TYPE_INT32], [len(reals), len(integers)]
        ),
        param_index=range(count),
        param_count=count,
    )
    for tick, name, value in parameter_echoes(scenario, seen):
        echo = {"param_id": name, "param_value": value, "param_index": list(reals).index(name), "param_count": count}
        yield messages("PARAM_VALUE", [tick * TICK_US], param_type=mavlink.MAV_PARAM_TYPE_REAL32, **echo)
