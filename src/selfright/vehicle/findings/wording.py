"""Puts an episode into words: what happened, how much, and what to inspect next."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from selfright.core.finding import Finding, Kind, Severity, finding_id
from selfright.core.inputs.recording import Event, Floats
from selfright.vehicle.estimation.fault_modes import FAULT_MODES, LEAPS
from selfright.vehicle.estimation.misfit import SURPRISING
from selfright.vehicle.findings.episodes import RELAPSE_S, Episode
from selfright.vehicle.monitors import crash
from selfright.vehicle.monitors.arbitration import (
    CRASH,
    EVERY_SLOT,
    MOTOR,
    OSCILLATION,
    SPARES,
    UNDECIDED,
    UNEXPLAINED,
    WATCHES,
    Form,
)
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, COMPASS, GPS_POSITION, GYRO, SENSOR_OF_CHANNEL, SENSORS

NAMES = {"gps": "GPS", "gyro": "gyro", "accel": "accelerometer", "compass": "compass", "baro": "barometer"}
_PLURALS = {"gps": "GPS receivers", "compass": "compasses"}
# What people read each sensor in, and how many of those make the guard's unit.
UNITS = {"gps": ("m", 1), "gyro": ("rad/s", 1), "accel": ("m/s²", 1), "compass": ("mG", 1000), "baro": ("m", 1)}
AXES = ("roll", "pitch", "yaw")
_BEARINGS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
_BEYOND_STEEL_GAUSS = 0.16  # real take-offs and landings shift the field by up to 0.14
_TOSS_UP = 1.0  # a lead of less evidence than this names no culprit: odds under 3 to 1
_SAME_MOMENT_S = 1.0

_ADVICE = {
    "gps": "Compare the track with where the vehicle really went. Look for a spoofer or jammer near the site, and "
    "check the antenna's view of the sky, its cable, and transmitters or cameras beside it.",
    "gyro": "Do not fly before the gyros read zero at rest. Check the flight controller's mounting and temperature, "
    "and look for a source of sound or vibration near it.",
    "accel": "Check the flight controller's mounting and the propellers' balance, then calibrate the accelerometers.",
    "compass": "Look for magnets, steel or power wiring near the compass, a mast that has turned, or a payload that "
    "was switched on. Then calibrate it.",
    "baro": "Check the foam over the barometer, and keep sunlight and moving air off it.",
    "motor": "Inspect that motor's propeller, bearings, wiring and speed controller before the next flight.",
    "oscillation": "Put back any gains that were changed, or lower those of that axis. Look for loose arms and mounts.",
    "thrust-loss": "Check the battery under load, the take-off weight, and all propellers for damage or ice.",
    "unexplained": "Trust neither the track nor the other alarms of this stretch. Check that the flight controller, "
    "the compass and the GPS sit firmly and the right way round, and look for anything that they share, such as power.",
    "crash": "Inspect the frame, propellers, motors and battery, and calibrate the sensors before flying again.",
}
# The autopilot's own warnings that are about the same thing.
_ESTIMATOR = "ekf|estimat|variance|lane"
_NOTICED = {
    "gps": f"gps|gnss|glitch|position|^.failsafe|{_ESTIMATOR}",
    "gyro": f"gyro|imu|attitude|{_ESTIMATOR}",
    "accel": f"accel|imu|vibration|{_ESTIMATOR}",
    "compass": f"compass|mag|yaw|{_ESTIMATOR}",
    "baro": f"baro|height|altitude|{_ESTIMATOR}",
    "motor": "motor|esc|thrust|imbalance",
}


def number(value: float) -> str:
    """Two significant digits, without an exponent."""
    return f"{value:.{max(0, 1 - int(np.floor(np.log10(max(abs(value), 1e-3)))))}f}"


def _amount(sensor: str, size: float) -> str:
    unit, scale = UNITS[sensor]
    return f"{number(size * scale)} {unit}"


def _offset(sensor: str, vector: Floats) -> str:
    """Such as "68 m south" or "0.30 rad/s in roll"."""
    axis, size = int(np.argmax(np.abs(vector))), float(np.linalg.norm(vector))
    if sensor == "gps":
        bearing = _BEARINGS[round(np.degrees(np.arctan2(vector[1], vector[0])) / 45) % 8]
        way = bearing if axis < 2 else "down" if vector[2] > 0 else "up"
    elif sensor == "baro":
        way = "high" if vector[0] > 0 else "low"
    else:
        way = f"in {AXES[axis]}" if sensor == "gyro" else f"along {'xyz'[axis]}"
    return f"{_amount(sensor, size)} {way}"


def _subject(sensor: str, which: int, instances: Sequence[int]) -> str:
    name, plural = NAMES[sensor], _PLURALS.get(sensor, NAMES[sensor] + "s")
    if which == UNDECIDED:
        return f"One of the {plural}"
    if which == EVERY_SLOT:
        return f"{'Both' if len(instances) == 2 else 'All'} {plural}"
    if len(instances) > 1:
        return f"{name[0].upper()}{name[1:]} {instances[which]}"
    return "GPS" if sensor == "gps" else f"The {name}"


def _peak(episode: Episode) -> str:
    """When a size that is quoted was reached, if that was after the alarm."""
    return f", most at {episode.worst_s:.1f} s" if episode.worst_s > episode.raised_s + _SAME_MOMENT_S else ""


def impact_speed_mps(episode: Episode) -> float:
    """NaN where the estimate of the speed had nothing to hold it."""
    adrift = any(
        each.watch == SENSORS.index("gps")
        and episode.raised_s - each.last_held_s < RELAPSE_S
        and (each.erratic or min(each.forms) < Form.ADDITIVE)
        for each in episode.earlier
    )
    return np.nan if adrift or episode.form != crash.IMPACT else float(episode.first.crash_speed_mps)


def _sensor_message(episode: Episode, instances: Sequence[int], since: str, silent_s: float | None) -> str:
    sensor = WATCHES[episode.watch]
    channel, subject = CHANNEL_OF_SENSOR[SENSORS.index(sensor)], _subject(sensor, episode.which, instances)
    was = "were" if episode.which == EVERY_SLOT else "was"
    if episode.form == Form.LOST and silent_s is not None:
        return f"{subject} sent no report after {silent_s:.1f} s"
    if episode.form == Form.LOST:
        return f"{subject} lost the fix {since.replace('from', 'at')}"
    if Form.FROZEN in episode.forms | {episode.form}:
        return f"{subject} froze {since.replace('from', 'at')}"
    if episode.form == Form.SHAKING and episode.watch < SPARES.start:
        return f"{subject} showed an oscillation that the vehicle did not make, {since}"
    if episode.form < Form.ADDITIVE:
        apart = np.nan_to_num(np.linalg.norm(episode.worst.apart[channel], axis=-1)).max()
        how = "swung about" if episode.form == Form.SHAKING else f"strayed {_amount(sensor, apart)} from"
        since += _peak(episode) * (episode.form != Form.SHAKING)
        return f"{subject} {how} the other{'s' if len(instances) > 2 else ''} {since}"
    fault = FAULT_MODES[episode.form - Form.ADDITIVE]
    if sensor == "gps" and episode.first.two_sided:
        how_far = f" {_offset(sensor, episode.first.fault_estimate[channel])}" * bool(
            LEAPS[episode.form - Form.ADDITIVE]
        )
        return (
            f"{subject} jumped{how_far} {since.replace('from', 'at')}, and its speed with it: either a lie began or an "
            "unseen drag ended, and the guard cannot tell which side is true"
        )
    if episode.erratic:
        return f"{subject} read erratically {since}"
    if sensor == "gps":
        if fault.channel == GPS_POSITION and not fault.grows:
            jump = _offset(sensor, episode.settled.fault_estimate[channel])
            return f"{subject} jumped {jump} {since.replace('from', 'at')}"
        return (
            f"{subject} {was} dragged {_offset(sensor, episode.worst.fault_estimate[channel])} {since}{_peak(episode)}"
        )
    if fault.grows:
        return f"{subject} drifted to {_offset(sensor, episode.worst.fault_estimate[channel])} {since}{_peak(episode)}"
    error = _offset(sensor, episode.settled.fault_estimate[channel])
    return f"{subject} read {error} {since}" if sensor == "baro" else f"{subject} {was} off by {error} {since}"


def _disagreeing(episode: Episode) -> list[str]:
    """The sensors that surprise the filter, most first, and then those that are isolated."""
    surprise, forms = episode.first.surprise, episode.first.verdict.form
    odd = [SENSORS[SENSOR_OF_CHANNEL[at]] for at in np.argsort(-surprise) if surprise[at] > SURPRISING]
    return odd + [name for name, form in zip(SENSORS, forms, strict=False) if form]


def _vehicle_message(episode: Episode, since: str) -> str:
    worst = episode.worst
    if episode.watch == MOTOR:
        lost = worst.weakness[episode.which]
        how = "stopped pulling" if lost > 0.8 else f"gave about {5 * max(round(20 * lost), 1)}% less thrust than asked"
        return f"Motor {episode.which + 1} {how} {since}"
    if episode.watch == OSCILLATION:
        size = number(worst.shake[GYRO])
        return f"The vehicle oscillated in {AXES[episode.which]} at {size} rad/s {since}{_peak(episode)}"
    if episode.watch != CRASH:
        lost = worst.shortfall / (1 + worst.shortfall) if worst.shortfall > 0.2 else 0
        how = (
            f"lost about {5 * round(20 * lost)}% of their thrust"
            if lost
            else "could not hold the height at full throttle"
        )
        return f"The motors {how} {since}"
    speed_mps = impact_speed_mps(episode)
    hit = f"at about {number(speed_mps)} m/s" if np.isfinite(speed_mps) else "hard, at a speed that the log cannot tell"
    leant = f"{np.degrees(worst.tilt_rad):.0f} degrees from upright at {episode.worst_s:.1f} s"
    ways = {
        crash.OVERTURNED: f"it turned over, to {leant}",
        crash.IMPACT: f"it hit {hit}",
        crash.CUT_OFF: "the log stops in the air, with the vehicle out of control",
    }
    return f"The vehicle crashed {since.replace('from', 'at')}: {ways[episode.form]}"


def _severity(episode: Episode) -> Severity:
    first = episode.first
    plain = np.linalg.norm(first.fault_estimate[COMPASS]) > _BEYOND_STEEL_GAUSS * (1.5 if first.straying else 1)
    by_steel = first.near_ground and episode.form not in (Form.FROZEN, Form.SHAKING) and not plain
    return "note" if WATCHES[episode.watch] == "compass" and (episode.watch >= SPARES.start or by_steel) else "alarm"


def _autopilot(culprit: str, episode: Episode, messages: Sequence[Event]) -> str:
    about = re.compile(_NOTICED[culprit], re.IGNORECASE)
    for message in messages:
        if (
            message.warning
            and episode.start_s - 1 <= message.time_s <= episode.last_held_s
            and about.search(message.text)
        ):
            return f'; the autopilot warned "{message.text}" at {message.time_s:.1f} s'
    return "; the autopilot did not notice"


def to_finding(
    episode: Episode,
    source: str,
    instances: Mapping[str, Sequence[int]],
    messages: Sequence[Event] | None = None,
    silent_s: float | None = None,
) -> Finding:
    """With the autopilot's `messages`, the sentence also says whether it noticed.

    `silent_s` is the time of the last report of a GPS that fell silent, and never said that it had no fix.
    """
    name, severity = WATCHES[episode.watch], _severity(episode)
    since = f"from {episode.start_s:.1f} s"
    culprit: str | None = name
    kind: Kind = "sensor" if name in SENSORS else "actuator" if name == "motor" else "control"
    suspects, instance = [name], None
    if name in SENSORS:
        message = _sensor_message(episode, instances[name], since, silent_s)
        instance = instances[name][episode.which] if episode.which >= 0 else None
        rival = episode.first.rival[SENSORS.index(name)]
        if episode.form >= Form.ADDITIVE and rival >= 0:
            suspects.append(SENSORS[rival])
            message += f", unless it was the {NAMES[SENSORS[rival]]} that lied"
            culprit = name if episode.first.lead[SENSORS.index(name)] > _TOSS_UP else None
        if severity == "note" and episode.first.near_ground:
            message += ", near the ground"
    elif episode.watch == UNEXPLAINED:
        message = f"The sensors disagree {since}, and none of the guard's explanations fits"
        culprit, kind, suspects = None, "sensor", _disagreeing(episode)
    else:
        message = _vehicle_message(episode, since)
        instance = episode.which + 1 if name == "motor" else None
    if episode.watch == CRASH:
        alarms = (each for each in episode.earlier if _severity(each) == "alarm")
        suspects += [WATCHES[each.watch] for each in alarms if each.watch != UNEXPLAINED]
    if episode.watch == OSCILLATION:
        suspects.append("gyro")  # a false swing in the gyro, at the control loop's own pace, makes a true one
    if messages is not None and name in _NOTICED and severity == "alarm" and episode.form != Form.LOST:
        message += _autopilot(name, episode, messages)
    return Finding(
        source=source,
        severity=severity,
        kind=kind,
        culprit=culprit,
        instance=instance if culprit else None,
        suspects=tuple(dict.fromkeys(suspects)),
        start=round(episode.start_s, 1),
        raised=round(episode.raised_s, 1),
        end=round(episode.last_sign_s, 1) if episode.over else None,
        message=message,
        advice=_ADVICE[name],
        id=finding_id(round(episode.raised_s, 1), episode.watch),
    )
