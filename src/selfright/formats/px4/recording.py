"""The contents of a PX4 onboard log as a recording."""

import re

import numpy as np

from selfright.core.inputs.recording import Event, Recording
from selfright.formats.flight import clock, damage, history, identity, modes, vehicles
from selfright.formats.flight.records import Records, Tables
from selfright.formats.flight.signal_set import FIX_3D
from selfright.formats.px4 import sensors, ulog
from selfright.formats.px4 import signals as px4_signals
from selfright.formats.px4.sensors import GPS_LAYOUTS

# The only topics that are read, which keeps the simulator's truth out.
TOPICS = re.compile(
    rf"{sensors.GPS_TOPICS.pattern}|sensor_(combined|selection|mag|baro)|battery_status|navigator_mission_item"
    r"|autotune_attitude_control_status"
    r"|vehicle_(imu|magnetometer|air_data|attitude|global_position|local_position|status|land_detected)"
    r"|vehicle_(attitude|rates|local_position)_setpoint|actuator_(armed|motors|outputs|controls_0)"
)
CLOCK_TOPICS = ("sensor_combined", "vehicle_attitude", "vehicle_local_position")  # fast, so never stale
STATE_TOPICS = (
    "vehicle_status",
    "vehicle_land_detected",
    "actuator_armed",
    "sensor_selection",
    "navigator_mission_item",
)
LEVEL_WARNING = 4


def recordings(source: str, content: bytes) -> list[Recording]:
    log = ulog.contents(source, content, TOPICS.fullmatch)
    sources = [log.tables[name] for name in CLOCK_TOPICS if name in log.tables] or list(log.tables.values())
    order, stamp_s = clock.merge([(table.order, table["timestamp"] * 1e-6) for table in sources])
    return [_recording(source, log, boot) for boot in clock.boots(order, stamp_s, clock.MILLISECOND_WRAP_S)]


def _timed(name: str, table: Records, boot: clock.Clock) -> Records:
    published, sampled = table["timestamp"], table["timestamp_sample"]
    stamp_s = np.where(np.abs(published - sampled) < 1e6, sampled, published) * 1e-6
    timing = boot.own_or_placed if name in STATE_TOPICS else boot.own
    return table.at(timing(table.order, stamp_s, clock.MILLISECOND_WRAP_S))


def _autotune(status: Records) -> list[Event]:
    """PX4 says nothing when its autotune starts, and since 1.17 no parameter shows it."""
    began = np.diff(status["state"] > 0, prepend=False) & (status["state"] > 0)
    return [Event(time_s, "Autotune: started") for time_s in status.time_s[began].tolist()]


def _recording(source: str, log: ulog.Contents, boot: clock.Clock) -> Recording:
    own = Tables({name: boot.share(table) for name, table in log.tables.items()})
    tables = Tables({name: _timed(name, table, boot) for name, table in own.items()})
    settings = [setting for setting in log.parameters if setting[0] < boot.end]
    set_s = boot.place(np.array([order for order, _, _ in settings], np.intp)).tolist()
    parameters, changes = history.parameter_history((t, *row[1:]) for t, row in zip(set_s, settings, strict=True))
    status, items = tables["vehicle_status"], tables["navigator_mission_item"]
    mav_type = parameters.get("MAV_TYPE", status["system_type"][0] if len(status) else 0)
    machine = vehicles.machine_of(mav_type)
    signals = px4_signals.signals(tables, machine, vehicles.MOTOR_COUNTS.get(mav_type), parameters)

    # Each topic opens with its latest message, however old, so losing that one is no defect.
    openings_lost = sum(len(own[name]) > 0 and own[name].order[0] not in tables[name].order[:1] for name in own)
    mistimed = damage.lost(own, tables) - openings_lost
    defects = damage.during(boot, log.gaps) + damage.mistimed(mistimed, float(boot.time_s[0]))
    defects += [damage.unknown_gps_layout(name, float(boot.time_s[0])) for name in sensors.unknown_gps(own)]
    texts = [text for text in log.texts if boot.begin <= text.order < boot.end]
    order, stamp_s = np.array([text.order for text in texts], np.intp), np.array([text.stamp_s for text in texts])
    said_s = boot.own_or_placed(order, stamp_s, clock.MILLISECOND_WRAP_S).tolist()
    said = (Event(time_s, text.text, text.level <= LEVEL_WARNING) for time_s, text in zip(said_s, texts, strict=True))
    status = status.where(np.isfinite(status["nav_state"]))
    status = status.where(np.diff(status["nav_state"], prepend=np.nan) != 0)
    return Recording(
        source=source,
        signals=signals.finished(),
        machine=machine,
        autopilot="px4",
        firmware=log.firmware,
        modes=history.mode_changes(status.time_s, map(modes.of_nav_state, status["nav_state"].tolist())),
        messages=history.readable([*said, *_autotune(tables["autotune_attitude_control_status"])]),
        mission=history.mission(
            items["sequence_current"], items["nav_cmd"], items.stack("latitude", "longitude", "altitude"), np.inf
        ),
        parameters=parameters,
        parameter_changes=changes,
        defects=history.readable(defects),
        hardware=identity.hardware(log.info.get("ver_hw", ""), log.info.get("sys_uuid", "")),
        booted_s=_booted_s(tables),
        onboard=True,
        hard_fault=log.hard_fault and boot.end == np.iinfo(np.intp).max,
    )


def _booted_s(tables: Tables) -> float | None:
    fix, utc = (tuple(each.prefix + name for each in GPS_LAYOUTS) for name in ("fix_type", "time_utc_usec"))
    fixes = (gps.where(gps[fix] >= FIX_3D) for gps in tables.values() if any(name in gps for name in utc))
    return identity.booted_s(*((gps.time_s, 1e-6 * gps[utc]) for gps in fixes))
