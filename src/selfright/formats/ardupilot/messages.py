"""What an ArduPilot onboard log says in words: MSG texts, and ERR codes spelled out."""

import re

from selfright.core.inputs.recording import Event
from selfright.formats.flight import history
from selfright.formats.flight.records import Tables

# MSG records do not keep the severity, so it is read from the wording.
WARNING = re.compile(
    r"fail|error|glitch|crash|prearm|^arm:|unhealthy|not healthy|variance|anomaly|inconsistent|lane switch|\blost\b"
    r"|\bloss\b|low batt|battery.* (low|critical)|breach|emergency|\bbad\b|vibration compensation on|imbalance"
    r"|stopped aiding|parachute: released|timeout|primary changed",
    re.IGNORECASE,
)
ALL_CLEAR = re.compile(r"clear|ended|resolved|recover|failsafe.* off|regained", re.IGNORECASE)

# LogErrorSubsystem and LogErrorCode in AP_Logger.h. Code 0 means that the trouble is over.
SENSOR_CODES = {1: "failed to start", 4: "unhealthy"}
SUBSYSTEMS: dict[float, tuple[str, dict[int, str]]] = {
    1: ("Main loop", {1: "inertial navigation was delayed"}),
    2: ("Radio", {2: "no frame from the receiver"}),
    3: ("Compass", SENSOR_CODES | {2: "could not be read"}),
    4: ("Optical flow", SENSOR_CODES),
    5: ("Radio failsafe", {1: "triggered"}),
    6: ("Battery failsafe", {1: "triggered"}),
    7: ("GPS failsafe", {1: "triggered"}),
    8: ("Ground station failsafe", {1: "triggered"}),
    9: ("Fence", dict.fromkeys(range(1, 16), "breached")),
    11: ("GPS", SENSOR_CODES | {2: "glitch"}),
    12: ("Crash check", {1: "crash detected", 2: "loss of control"}),
    13: ("Flip", {2: "abandoned"}),
    14: ("Autotune", {}),
    15: ("Parachute", {2: "too low to release", 3: "not released because landed"}),
    16: ("EKF check", {2: "variance too high"}),
    17: ("EKF failsafe", {1: "triggered"}),
    18: ("Barometer", SENSOR_CODES | {2: "glitch", 3: "bad depth"}),
    19: ("Processor load failsafe", {1: "triggered"}),
    20: ("ADS-B failsafe", {}),
    21: ("Terrain", {2: "data missing"}),
    22: (
        "Navigation",
        {2: "destination not set", 3: "return restarted", 4: "circle not started", 5: "destination outside the fence"},
    ),
    23: ("Terrain failsafe", {1: "triggered"}),
    25: ("Thrust loss check", {1: "thrust may be lost"}),
    26: ("Sensor failsafe", {1: "triggered"}),
    27: ("Leak failsafe", {1: "triggered"}),
    28: ("Pilot input failsafe", {1: "triggered"}),
    29: ("Vibration failsafe", {1: "triggered"}),
    30: ("Internal error", {1: "detected"}),
    31: ("Dead reckoning failsafe", {1: "triggered"}),
}
FLIGHT_MODE, EKF_PRIMARY = 10, 24  # their code is a mode or a lane


def messages(tables: Tables) -> tuple[Event, ...]:
    texts, errors = tables["MSG"], tables["ERR"]
    said = history.joined(map(Event, texts.time_s.tolist(), texts.text("Message")), texts["Seq"])
    said = [m._replace(warning=bool(WARNING.search(m.text)) and not ALL_CLEAR.search(m.text)) for m in said]
    codes = zip(errors.time_s.tolist(), errors["Subsys"].tolist(), errors["ECode"].tolist(), strict=True)
    return history.readable([*said, *(_error(*row) for row in codes if row[2] >= 0)])


def _error(time_s: float, subsystem: float, code: float) -> Event:
    label = f"(ERR {subsystem:.0f}-{code:.0f})"
    if subsystem == FLIGHT_MODE:
        return Event(time_s, f"Change to flight mode {code:.0f} refused {label}", True)
    if subsystem == EKF_PRIMARY:
        return Event(time_s, f"EKF switched to lane {code:.0f} {label}", True)
    name, meanings = SUBSYSTEMS.get(subsystem, ("Unknown subsystem", {}))
    meaning = "cleared" if code == 0 else meanings.get(int(min(code, 255)), "error")
    return Event(time_s, f"{name}: {meaning} {label}", code != 0)
