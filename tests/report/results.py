"""Made-up results, one for each state that a report can be in."""

from dataclasses import replace

import numpy as np
import polars as pl

from selfright.core.finding import Finding, Result, Trace, Track, finding_id, loss
from selfright.core.inputs.recording import Event, MissionItem

ORIGIN_DEG = (47.0, 8.0)
HOSTILE = (
    '</script><img src=x onerror="window.hacked=1"><b>&amp;</b><a href="#">a</a> [red]:smile: {{7*7}} \x1b[2J\u202e'
)


def finding(**changes):
    drift = Finding(
        source="logs/flight.bin",
        severity="alarm",
        kind="sensor",
        culprit="gps",
        instance=0,
        suspects=("gps",),
        start=87.9,
        raised=93.4,
        end=150.0,
        message="GPS was dragged 62 m south from 87.9 s",
        advice="look for a spoofer or a strong reflector near the track",
    )
    return replace(
        drift, **{"id": finding_id(changes.get("raised", drift.raised), changes.get("culprit", "gps"))} | changes
    )


def clean(**changes):
    time_s = np.arange(20, 160, 0.1)
    angle = np.clip((time_s - 35) / 110, 0, 1) * 2 * np.pi
    up = np.interp(time_s, [28, 38, 145, 155], [0, 25, 25, 0])
    position = np.column_stack([60 * np.sin(angle), 90 * (1 - np.cos(angle)), up])
    noise = np.random.default_rng(0).normal(0, 0.15, position.shape)
    result = Result(
        source="logs/flight.bin",
        subject="quadcopter, ArduCopter V4.5.7, 127 s in the air",
        span_s=(20.0, 160.0),
        findings=(),
        checked=("gps", "gyro", "accel", "baro", "motors", "crash"),
        not_checked={"compass": "the log holds no compass readings"},
        basis="calibrated on this log",
        active_s=((28.0, 155.0),),
        modes=(Event(20, "STABILIZE"), Event(26, "GUIDED"), Event(38, "AUTO"), Event(140, "LAND")),
        messages=(Event(21, "EKF3 IMU0 is using GPS"), Event(121, "EKF variance", warning=True)),
        mission=tuple(MissionItem(16, 47 + n / 111171, 8 + e / 76056, 25) for n, e in [(60, 90), (0, 180), (-60, 90)]),
        origin_deg=ORIGIN_DEG,
        reported_track=Track(time_s, position + noise),
        estimated_track=Track(time_s, position),
    )
    return replace(result, **changes)


def crashed():
    base = clean()
    time_s, true = base.estimated_track.time_s, base.estimated_track.position_m
    reported = base.reported_track.position_m - np.outer(np.clip(time_s - 87.9, 0, 62), [1, 0, 0])
    traces = tuple(Trace(f"GPS {name}", "m", time_s, reported[:, i], true[:, i]) for i, name in enumerate("NE"))
    note = finding(severity="note", culprit="compass", instance=1, suspects=("compass",), start=22, raised=23, end=30)
    crash = finding(kind="control", culprit="crash", instance=None, start=152.0, raised=152.3, end=None)
    findings = (
        replace(note, message="the spare compass was disturbed near the ground", advice=""),
        finding(traces=traces),
        replace(crash, message="It hit the ground at 6 m/s", advice="check the frame and the propellers"),
    )
    return replace(base, findings=findings, reported_track=Track(time_s, reported))


def with_hole():
    """The crashed flight, with an hour missing from its middle."""
    base = crashed()

    def late(time_s):
        return time_s + 3600 * (time_s > 70)

    def moved(f):
        traces = tuple(replace(trace, time_s=late(trace.time_s)) for trace in f.traces)
        return replace(f, start=late(f.start), raised=late(f.raised), end=f.end and late(f.end), traces=traces)

    return replace(
        base,
        span_s=(20.0, 3760.0),
        active_s=((28.0, 3755.0),),
        findings=tuple(map(moved, base.findings)),
        modes=tuple(event._replace(time_s=late(event.time_s)) for event in base.modes),
        messages=tuple(event._replace(time_s=late(event.time_s)) for event in base.messages),
        reported_track=replace(base.reported_track, time_s=late(base.reported_track.time_s)),
        estimated_track=replace(base.estimated_track, time_s=late(base.estimated_track.time_s)),
    )


def without_gps():
    time_s = np.arange(20, 160, 0.04)
    trace = Trace("Roll rate", "deg/s", time_s, np.sin(time_s) * 9 + 30 * (time_s > 87.9), np.sin(time_s) * 9)
    fault = finding(culprit=None, instance=None, suspects=("gyro", "accel"), traces=(trace,), end=None)
    fault = replace(fault, message="The roll rate read 30 deg/s too high from 87.9 s")
    return clean(findings=(fault,), reported_track=None, estimated_track=None, origin_deg=None, messages=())


def partial(whole=clean):
    result = whole()
    return replace(result, findings=(*result.findings, loss(result.source, "40 s are damaged", 60, 100, "boot")))


def unchecked(source="bench.bin"):
    reasons = dict.fromkeys(("gps", "gyro"), "the vehicle never left the ground")
    return Result(source, "quadcopter", (3.0, 3.0), findings=(), checked=(), not_checked=reasons)


def hostile():
    base = crashed()
    trace = replace(base.alarms[0].traces[0], title=HOSTILE, unit=HOSTILE)
    fault = finding(culprit=HOSTILE, suspects=(HOSTILE, "x"), message=HOSTILE, advice=HOSTILE, traces=(trace,))
    texts = dict.fromkeys(("source", "subject", "basis"), HOSTILE + "\udcff")
    events = dict.fromkeys(("modes", "messages"), (Event(30, HOSTILE, warning=True),))
    return replace(base, findings=(fault,), checked=(HOSTILE,), not_checked={HOSTILE: HOSTILE}, **texts, **events)


def all_gaps():
    time_s = np.arange(20.0, 30.0)
    nothing = np.full((len(time_s), 3), np.nan)
    traces = (Trace("Lost", "m", time_s, nothing[:, 0], nothing[:, 0]), Trace("Empty", "m", *np.empty((3, 0))))
    tracks = {"reported_track": Track(time_s, nothing), "estimated_track": Track(time_s[:0], nothing[:0])}
    return clean(findings=(finding(traces=traces),), **tracks)


def plant(alarms=2, clock="calendar"):
    """A row a minute from the start of 2024, and an alarm each hour."""
    first, step = (1_704_067_200.0, 60.0) if clock == "calendar" else (0.0, 1.0)
    rows = np.arange(60 * alarms)
    time, high = first + step * rows, (rows % 60 >= 2) & (rows % 60 < 20)
    scores = pl.DataFrame({"time": time, "score": 0.3 + 40 * high, "alarm": high}).with_columns(culprit=None)

    def alarm(hour):
        tag, times = f"tag{hour % 30}", time[60 * hour : 60 * hour + 60]
        about = {"culprit": tag, "instance": None, "suspects": (tag, "pump"), "message": f"{tag} reads 2 too high"}
        shown = {"traces": (Trace(tag, "", times, 2.0 * high[:60], np.zeros(60)),), "advice": ""}
        details = {"count": 14_000, "stands_out": [{"bytes": 0.5}], "rule": HOSTILE}
        return finding(start=times[0], raised=times[2], end=times[20], clock=clock, details=details, **about, **shown)

    findings = tuple(map(alarm, range(alarms)))
    return Result("export.csv", "30 tags", (time[0], time[-1]), findings, ("tags",), {}, clock=clock, scores=scores)


def rows():
    return plant(1, "row")


# Each with the number of plots that its page has.
STATES = {crashed: 4, clean: 2, with_hole: 4, without_gps: 1, unchecked: 0, hostile: 3, all_gaps: 0, rows: 2}
