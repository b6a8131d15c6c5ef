"""One autopilot's MAVLink messages, however they arrived, as one recording for each boot."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selfright.core.inputs.recording import Autopilot, Event, Floats, MissionItem, Recording
from selfright.formats.flight import clock, damage, history, identity, limits, modes, vehicles
from selfright.formats.flight.records import Indices, Records, Tables
from selfright.formats.flight.signal_set import repeats
from selfright.formats.mavlink import notes, signals
from selfright.formats.mavlink.signals import Vehicle

EVENTS = ("PARAM_VALUE", "PARAM_SET", "STATUSTEXT", "MISSION_ITEM", "MISSION_ITEM_INT")
MESSAGES = (*signals.MESSAGES, *EVENTS, "SYSTEM_TIME", "AUTOPILOT_VERSION", "MISSION_COUNT")
# The clock is read from the first of these groups that was sent. The later ones can be stale, or wrap early.
CLOCK_SOURCES = (
    ("ATTITUDE", "ATTITUDE_QUATERNION", "SYSTEM_TIME", *signals.SCALED_IMUS, *signals.PRESSURES),
    ("GLOBAL_POSITION_INT", "LOCAL_POSITION_NED", "ATTITUDE_TARGET"),
    ("RAW_IMU", "HIGHRES_IMU", "SERVO_OUTPUT_RAW"),
    signals.RECEIVERS,
)
AUTOPILOTS: dict[int, Autopilot] = {3: "ardupilot", 12: "px4"}  # MAV_AUTOPILOT
NOT_AN_AUTOPILOT = 8
ACCESSORY_TYPES = (6, 18, 26, 27, 30)  # MAV_TYPE: ground station, companion computer, gimbal, ADS-B, camera
AUTOPILOT_COMPONENT = 1
SEVERITY_WARNING = 4  # MAV_SEVERITY; lower is graver
INTEGER_TYPES = {1: "<u1", 2: "<i1", 3: "<u2", 4: "<i2", 5: "<u4", 6: "<i4"}  # MAV_PARAM_TYPE


def is_autopilot(heartbeats: Records, component: int) -> bool:
    if not len(heartbeats):
        return component == AUTOPILOT_COMPONENT
    return bool(len(_from_autopilot(heartbeats)))


def recordings(source: str, tables: Tables, wall_s: Floats, gaps: list[damage.Gap], late: Indices) -> list[Recording]:
    """`wall_s`, indexed by the tables' order, is when each packet arrived. `late` is the order of dropped copies."""
    limits.EVENTS.require(sum(len(tables[name]) for name in EVENTS))
    tables = Tables(tables | {"HEARTBEAT": _from_autopilot(tables["HEARTBEAT"])})
    sources = next((group for group in CLOCK_SOURCES if len(tables.first(*group))), ())
    order, stamp_s = clock.merge([(tables[name].order, _stamps(tables[name])[0]) for name in sources])
    found = []
    for boot in clock.boots(order, stamp_s, _stamps(tables.first(*sources))[1], wall_s):
        own = Tables({name: boot.share(table) for name, table in tables.items()})
        placed = Tables({name: timed(name, table, boot) for name, table in own.items()})
        # A short boot may have no heartbeat of its own.
        heartbeats = own["HEARTBEAT"] if len(own["HEARTBEAT"]) else tables["HEARTBEAT"]
        told = placed["SYSTEM_TIME"]
        booted_s = identity.booted_s((told.time_s, 1e-6 * told["time_unix_usec"]), (boot.time_s, wall_s[boot.order]))
        defects = damage.during(boot, gaps) + _on_copies(boot, late)
        found.append(replace(_recording(source, placed, heartbeats, defects), booted_s=booted_s))
    return found


def timed(name: str, table: Records, boot: clock.Clock) -> Records:
    stamp_s, wrap_s = _stamps(table)
    if name not in signals.MESSAGES:
        return table.at(boot.own(table.order, stamp_s, wrap_s))
    if name in signals.RECEIVERS:  # without a fix, the stamp stays at the last one
        stamp_s[repeats(stamp_s) | (stamp_s == 0)] = np.nan
    heard_s = boot.heard(table.order)
    if name == notes.MESSAGE or not (stamp_s > 0).any():
        return table.at(heard_s + clock.JUST_AFTER_S)
    time_s = boot.own(table.order, stamp_s, wrap_s)
    if name in (*signals.RECEIVERS, "GLOBAL_POSITION_INT"):  # old ArduPilot stamps that with the last fix
        time_s = np.where(np.isnan(time_s), heard_s + clock.JUST_AFTER_S, time_s)
    ranked = np.argsort(time_s, kind="stable")[: np.isfinite(time_s).sum()]
    late = (time_s[ranked], np.maximum(heard_s - time_s, 0)[ranked])
    return replace(table, late=late if late[1].any() else None).at(time_s)


def parameter_readings(table: Records, bytewise: bool) -> Iterator[tuple[float, str, float]]:
    """PX4 puts an integer's own bytes in the float field; ArduPilot converts it."""
    values = table["param_value"]
    if bytewise and len(table):
        raw = np.ascontiguousarray(table.rows["param_value"])
        for kind, dtype in INTEGER_TYPES.items():
            integers = raw.view(dtype).reshape(len(raw), -1)[:, 0]
            values = np.where(table["param_type"] == kind, integers, values)
    return zip(table.time_s.tolist(), table.text("param_id"), values.tolist(), strict=True)


def _on_copies(boot: clock.Clock, late: Indices) -> list[Event]:
    times_s = boot.place(late[(late >= boot.begin) & (late < boot.end)]).tolist()
    if not times_s:
        return []
    span = f"from {times_s[0]:.1f} s to {times_s[-1]:.1f} s"
    return [
        Event(
            times_s[0],
            f"Packets that came twice or late, as over a second link, were dropped: {len(times_s):,} {span}.",
        )
    ]


def _from_autopilot(heartbeats: Records) -> Records:
    accessory = (heartbeats["autopilot"] == NOT_AN_AUTOPILOT) | np.isin(heartbeats["type"], ACCESSORY_TYPES)
    return heartbeats.where(~accessory)


def _stamps(table: Records) -> tuple[Floats, float]:
    """Seconds, and when they wrap. Even 64-bit fields are often filled from a 32-bit counter."""
    if "time_usec" in table:
        return table["time_usec"] * 1e-6, clock.MICROSECOND_WRAP_S
    return table["time_boot_ms"] * 1e-3, clock.MILLISECOND_WRAP_S


def _recording(source: str, tables: Tables, heartbeats: Records, defects: list[Event]) -> Recording:
    # The type can change once at start-up, when the frame's parameters are loaded.
    mav_type, maker = map(int, heartbeats.stack("type", "autopilot")[-1]) if len(heartbeats) else (0, 0)
    autopilot: Autopilot = AUTOPILOTS.get(maker, "unknown")
    parameters, changes = history.parameter_history(parameter_readings(tables["PARAM_VALUE"], autopilot == "px4"))
    machine, flown_as = vehicles.ardupilot_machine(mav_type, parameters), vehicles.flown_as(mav_type, parameters)
    vehicle = Vehicle(machine, autopilot, vehicles.MOTOR_COUNTS.get(mav_type), parameters)
    messages = _messages(tables["STATUSTEXT"], autopilot)
    return Recording(
        source=source,
        signals=signals.signals(tables, vehicle).finished(),
        machine=machine,
        autopilot=autopilot,
        firmware=vehicles.ardupilot_firmware(m.text for m in messages) or _version(tables, autopilot, flown_as),
        modes=_modes(tables["HEARTBEAT"], autopilot, flown_as),
        messages=messages,
        mission=_mission(tables),
        parameters=parameters,
        parameter_changes=changes,
        defects=history.readable(defects),
        own_changes=history.answering(changes, parameter_readings(tables["PARAM_SET"], autopilot == "px4")),
        hardware=identity.of_telemetry(tables, (message.text for message in messages), autopilot),
    )


def _version(tables: Tables, autopilot: str, mav_type: int) -> str:
    versions = tables["AUTOPILOT_VERSION"]["flight_sw_version"]
    if not versions.any() or autopilot == "unknown":
        return ""
    major, minor, patch, _ = int(versions.max()).to_bytes(4, "big")
    names = {"copter": "ArduCopter V", "plane": "ArduPlane V", "rover": "ArduRover V", "other": "ArduPilot V"}
    return f"{'PX4 v' if autopilot == 'px4' else names[vehicles.machine_of(mav_type)]}{major}.{minor}.{patch}"


def _modes(heartbeats: Records, autopilot: str, mav_type: int) -> tuple[Event, ...]:
    heartbeats = heartbeats.where(np.diff(heartbeats["custom_mode"], prepend=-1) != 0)
    limits.EVENTS.require(len(heartbeats))
    names = (modes.of_heartbeat(autopilot, mav_type, number) for number in heartbeats["custom_mode"].tolist())
    return history.mode_changes(heartbeats.time_s, names)


def _messages(texts: Records, autopilot: str) -> tuple[Event, ...]:
    severity = texts["severity"]
    warning = severity <= SEVERITY_WARNING
    if autopilot == "ardupilot" and (severity == 1).any() and severity.max() <= 5:
        warning = np.isin(severity, (3, 4))  # before 3.4 it had its own scale, from 1 (low) to 4 (critical)
    chunks = map(Event, texts.time_s.tolist(), texts.text("text"), warning.tolist())
    return history.readable(history.joined(chunks, texts["chunk_seq"]))


def _mission(tables: Tables) -> tuple[MissionItem, ...]:
    parts = []
    for name, degrees in (("MISSION_ITEM", 1.0), ("MISSION_ITEM_INT", 1e-7)):
        items = tables[name].where(tables[name]["mission_type"] == 0)  # not fences or rally points
        places = items.stack("x", "y", "z") * (degrees, degrees, 1)
        parts.append(np.column_stack([items.order, items["seq"], items["command"], places]))
    rows = np.concatenate(parts)
    rows = rows[np.argsort(rows[:, 0])]
    counts = tables["MISSION_COUNT"]["count"][tables["MISSION_COUNT"]["mission_type"] == 0]
    return history.mission(rows[:, 1], rows[:, 2], rows[:, 3:], counts[-1] if len(counts) else np.inf)
