"""The tables of an ArduPilot onboard log, binary or text, as one recording for each boot."""

import re

import numpy as np

from selfright.core.inputs.recording import Event, Floats, MissionItem, Recording
from selfright.formats.ardupilot import messages as ardupilot_messages
from selfright.formats.ardupilot import signals as ardupilot_signals
from selfright.formats.flight import clock, damage, history, identity, limits, modes, vehicles
from selfright.formats.flight.records import Indices, Records, Tables

# The only records that are read, which keeps the simulator's truth out.
RECORDS = re.compile(
    r"(IMU|MAG|GPS|GPA|BAT|CUR)[23]?|BAR[O23]|CURR|ATT|ANG|RATE|CTUN|NTUN|POS|AHR2|[XNE]KF[14]|PSC[NE]?|RCO[U23]|MOT"
    r"|EV|ARM|STAT|MODE|MSG|ERR|VER|CMD|PARM"
)
EVENTS = ("MODE", "MSG", "ERR", "VER", "CMD", "PARM")
NEVER_DROPPED = frozenset({*EVENTS, "EV", "ARM", "GPS", "GPS2"})
LOOP_PERIOD_S = 0.1  # ArduCopter 3.0 and 3.1 write CTUN, and by default ATT, from their 10 Hz loop
NO_TIMES = "This log has no timestamps. Times count from its first record, at the firmware's 10 Hz logging rate."
MAV_TYPES = {
    "Copter": vehicles.QUADROTOR,
    "Plane": vehicles.FIXED_WING,
    "Rover": vehicles.GROUND_ROVER,
    "Sub": vehicles.SUBMARINE,
    "Blimp": vehicles.AIRSHIP,
    "AntennaTracker": vehicles.ANTENNA_TRACKER,
}
# For a log that lost its banner: parameters that only one firmware has, the more particular first.
TELLTALES = {
    "Sub": ("JS_GAIN_DEFAULT",),
    "Plane": ("PTCH2SRV_TCONST",),
    "Rover": ("CRUISE_SPEED",),
    "Copter": ("ATC_RAT_RLL_P", "RATE_RLL_P", "MOT_THST_HOVER"),
}
FRAME_MOTORS = {"QUAD": 4, "HEXA": 6, "Y6": 6, "OCTA": 8, "OCTA_QUAD": 8, "TRI": 3, "DECA": 10, "DODECAHEXA": 12}


def recordings(source: str, tables: Tables, gaps: list[damage.Gap], banner: str = "") -> list[Recording]:
    """`banner` is what a text log says before its first record."""
    limits.EVENTS.require(sum(len(tables[name]) for name in EVENTS))
    stamps = {name: _stamps(name, table) for name, table in tables.items()}
    order, stamp_s = clock.merge([(tables[name].order, stamps[name]) for name in tables])
    untimed = not len(order)
    order, stamp_s = _with_loop_ticks(tables, order, stamp_s)
    found = []
    for boot in clock.boots(order, stamp_s, clock.MILLISECOND_WRAP_S):
        own = Tables({name: boot.share(table) for name, table in tables.items()})
        timed = Tables({name: _timed(name, table, boot) for name, table in own.items()})
        start_s = float(boot.time_s[0])
        defects = damage.during(boot, gaps) + damage.mistimed(damage.lost(own, timed), start_s)
        if untimed:
            defects.append(Event(start_s, NO_TIMES))
        found.append(_recording(source, timed, defects, banner))
    return found


def _stamps(name: str, table: Records) -> Floats:
    if "TimeUS" in table:
        return table["TimeUS"] * 1e-6
    if name.startswith("GPS"):  # here TimeMS is the time of the GPS week
        return table.known("T", 0) * 1e-3
    return table["TimeMS"] * 1e-3


def _timed(name: str, table: Records, boot: clock.Clock) -> Records:
    timing = boot.own_or_placed if name in NEVER_DROPPED else boot.own
    return table.at(timing(table.order, _stamps(name, table), clock.MILLISECOND_WRAP_S))


def _with_loop_ticks(tables: Tables, order: Indices, stamp_s: Floats) -> tuple[Indices, Floats]:
    """Count the loop's untimed records before the first stamp and after the last."""
    loop = tables.first("CTUN", "ATT")
    if not len(loop) or "TimeUS" in loop or "TimeMS" in loop:
        return order, stamp_s
    if not len(order):
        last = max(int(table.order[-1]) for table in tables.values() if len(table))
        ticks = np.append(loop.order, last + 1)
        return ticks, LOOP_PERIOD_S * np.arange(len(ticks), dtype=np.float64)
    trusted = ~clock.strays(stamp_s)
    order, stamp_s = order[trusted], stamp_s[trusted]
    before, after = loop.order[loop.order < order[0]], loop.order[loop.order > order[-1]]
    before_s = stamp_s[0] - LOOP_PERIOD_S * np.arange(len(before), 0, -1)
    after_s = stamp_s[-1] + LOOP_PERIOD_S * np.arange(1, len(after) + 1)
    return np.concatenate([before, order, after]), np.concatenate([before_s, stamp_s, after_s])


def _recording(source: str, tables: Tables, defects: list[Event], banner: str) -> Recording:
    settings = tables["PARM"]
    readings = zip(settings.time_s.tolist(), settings.text("Name"), settings["Value"].tolist(), strict=True)
    parameters, changes = history.parameter_history(readings)
    messages = ardupilot_messages.messages(tables)
    texts = [*banner.splitlines(), *tables["VER"].text("FWS"), *(message.text for message in messages)]
    firmware = vehicles.ardupilot_firmware(texts)
    mav_type = _mav_type(firmware, parameters, tables)
    frame = next((text.removeprefix("Frame: ").partition("/")[0] for text in texts if text.startswith("Frame: ")), "")
    machine = "other" if frame.startswith("HELI") else vehicles.ardupilot_machine(mav_type, parameters)
    motor_count = vehicles.MULTIROTOR_CLASSES.get(parameters.get("FRAME_CLASS", 0)) or FRAME_MOTORS.get(frame)
    signals = ardupilot_signals.signals(tables, machine, mav_type, parameters, motor_count)
    defects += [
        damage.unknown_gps_layout(name, float(tables[name].time_s[0]))
        for name in ("GPS", "GPS2")
        if len(tables[name]) and not ardupilot_signals.understands_gps(tables[name])
    ]
    return Recording(
        source=source,
        signals=signals.finished(),
        machine=machine,
        autopilot="ardupilot",
        firmware=firmware,
        modes=_modes(tables["MODE"], mav_type),
        messages=messages,
        mission=_mission(tables["CMD"]),
        parameters=parameters,
        parameter_changes=changes,
        defects=history.readable(defects),
        hardware=identity.of_banner(texts),
        booted_s=identity.ardupilot_booted_s(tables),
        onboard=True,
    )


def _mav_type(firmware: str, parameters: dict[str, float], tables: Tables) -> int:
    if match := vehicles.ARDUPILOT_BANNER.match(firmware):
        return MAV_TYPES[match[1] or match[2]]
    for kind, names in TELLTALES.items():
        if any(name in parameters for name in names):
            return MAV_TYPES[kind]
    return vehicles.QUADROTOR if any(name in tables["CTUN"] for name in ("ABst", "AngBst")) else 0


def _modes(table: Records, mav_type: int) -> tuple[Event, ...]:
    names = [  # text logs give the name, or the number in its place
        modes.of_ardupilot(mav_type, float(text) if text.isdecimal() else number)
        if text.isdecimal() or number >= 0
        else history.printable(text).upper()
        for text, number in zip(table.text("Mode"), table["ModeNum", "Mode"].tolist(), strict=True)
    ]
    return history.mode_changes(table.time_s, names)


def _mission(items: Records) -> tuple[MissionItem, ...]:
    total = items["CTot"][-1] if len(items) else 0
    return history.mission(items["CNum"], items["CId"], items.stack("Lat", "Lng", "Alt"), total)
