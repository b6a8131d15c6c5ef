"""Plotly figures as plain dictionaries. A colour such as "--alarm" is looked up in the page's style sheet."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfright.core.finding import Finding, Result, Trace, Track
from selfright.core.inputs.recording import Floats
from selfright.report import wording
from selfright.report.thinning import peaks, thin
from selfright.report.time_axis import TimeAxis

Figure = dict[str, Any]

MEASURED = {"color": "--measured", "width": 2.2}
EXPECTED = {"color": "--expected", "width": 1.6, "dash": "5px,3px"}  # dashed, to tell them apart in grey print
OTHER_TRACKS = [
    {"color": "--alarm", "width": 2.2},
    {"color": "--clear", "width": 2.2},
    {"color": "--note", "width": 2.2},
]
LOGARITHMIC_ABOVE = 20.0  # times the threshold, which would otherwise lie on the axis
LOWEST_SCORE = 0.01  # drawn on a logarithmic axis
LABEL_SHARE = 0.15  # of a phone's plot: the room that "alarm" or "onset" takes
INSIDE = {"yanchor": "top", "bgcolor": "--card"}  # a label that lies over the lines
SIGNIFICANT_DIGITS = 6  # of a series' range
MAV_CMD_NAV_ROI, MAV_CMD_NAV_LAST = 80, 95  # commands below the last are places to go to, but for the one to look at
MISSION_REACH_M = 10_000.0  # a guess: an item farther than this from the track is left over from another site
SAME_MOMENT_S = 1.5  # a little more than the time between the fixes of a slow GPS
SMALLEST_MAP_M = 10.0  # so that a hover's jitter does not look like a journey


def evidence(trace: Trace, finding: Finding, whole: TimeAxis) -> Figure | None:
    """Measured against expected, with the onset and the alarm marked."""
    known = np.isfinite(trace.measured) | np.isfinite(trace.expected)
    if not known.any():
        return None
    moments = np.concatenate([trace.time_s[known], [finding.start, finding.raised]])
    folds = whole.unit == TimeAxis.unit
    axis = TimeAxis.around(moments) if folds else TimeAxis.plain(moments, whole.clock, whole.unit)
    lines = [
        _line("Measured", MEASURED, axis, trace.time_s, trace.measured),
        _line("Expected", EXPECTED, axis, trace.time_s, trace.expected),
    ]
    figure = _over_time(lines, axis, trace.unit, [finding])
    for text, time_s in (("onset", finding.start), (finding.severity, finding.raised)):
        (x,) = _xs(axis, [time_s])
        line = {"color": f"--{finding.grade}", "width": 1.2, "dash": "dot" if text == "onset" else "solid"}
        figure["layout"]["shapes"].append(_upright(x, x) | {"type": "line", "line": line})
    figure["layout"]["annotations"] += _marks(finding, axis)
    return figure


def _marks(finding: Finding, axis: TimeAxis) -> list[Figure]:
    """The two labels point away from each other. One with no room at the plot's edge turns inward, and drops a line."""
    onset_x, raised_x = _xs(axis, [finding.start, finding.raised])
    onset, raised = _label_above(onset_x, "onset", "right"), _label_above(raised_x, finding.severity, "left")
    if axis.share(finding.start) < LABEL_SHARE:
        onset |= {"xanchor": "left"} | INSIDE
    if axis.share(finding.raised) > 1 - LABEL_SHARE:
        raised |= {"xanchor": "right"} | INSIDE
    return [onset, raised]


def score(result: Result, axis: TimeAxis) -> Figure | None:
    """The score of every row, with the threshold, and the rows in alarm marked."""
    if result.scores is None:
        return None
    time, level, alarm = (result.scores[name].to_numpy() for name in ("time", "score", "alarm"))
    if not np.isfinite(level).any():
        return None
    logarithmic = np.nanmax(level) > LOGARITHMIC_ABOVE
    level = np.maximum(level, LOWEST_SCORE) if logarithmic else level
    marked = {"mode": "markers", "marker": {"color": "--alarm", "size": 4}}
    lines = [
        _line("Highest score", {"color": "--expected", "width": 1.2}, axis, *peaks(time, level, axis.edges_s)),
        _line("In alarm", {}, axis, *peaks(time[alarm], level[alarm], axis.edges_s)) | marked,
        _line("Threshold", {"color": "--ink", "width": 1, "dash": "dot"}, axis, axis.edges_s, np.ones(2)),
    ]
    figure = _over_time(lines, axis, "score", [])
    figure["layout"]["yaxis"] |= {"type": "log", "dtick": 1} if logarithmic else {"rangemode": "tozero"}
    return figure


def height(result: Result, axis: TimeAxis) -> Figure | None:
    lines = [_line(name, style, axis, t.time_s, t.position_m[:, 2]) for name, style, t in _tracks(result)]
    return _over_time(lines, axis, "height (m)", result.alarms) if any(line["x"] for line in lines) else None


def ground_track(result: Result) -> Figure | None:
    """The tracks from above, with the mission and the place of each alarm's onset."""
    paths = [(name, style, *thin(t.time_s, t.position_m[:, :2])) for name, style, t in _tracks(result)]
    paths = [path for path in paths if len(path[2])]
    if not paths:
        return None
    data = _mission(result, np.concatenate([north_east for *_, north_east in paths]))
    for name, style, time_s, north_east in paths:
        hover = {"customdata": _numbers(time_s), "hovertemplate": "%{customdata:.1f} s: %{y:.1f} m N, %{x:.1f} m E"}
        data.append(_on_map(name, "lines", north_east) | {"line": style} | hover)
    first = paths[-1][3][:1]
    data.append(_on_map("Start", "markers", first) | {"marker": {"color": "--ink", "size": 8}, "hoverinfo": "name"})
    data += _onsets(result)
    # Unseen corners set the least extent, and leave Plotly to fit the rest with equal axes.
    corners = first + np.array([[-0.5], [0.5]]) * SMALLEST_MAP_M
    data.append(_on_map("", "markers", corners) | {"opacity": 0, "showlegend": False, "hoverinfo": "skip"})
    layout = {
        "xaxis": {"title": {"text": "east (m)"}},
        "yaxis": {"title": {"text": "north (m)"}, "scaleanchor": "x", "scaleratio": 1},
        "hovermode": "closest",
    }
    return {"data": data, "layout": layout}


def _tracks(result: Result) -> list[tuple[str, dict[str, Any], Track]]:
    both = [("GPS", MEASURED, result.reported_track), ("Estimated", EXPECTED, result.estimated_track)]
    others = zip(result.other_tracks.items(), cycle(OTHER_TRACKS))
    named = [(wording.without_markup(name[:1].upper() + name[1:]), style, track) for (name, track), style in others]
    return [(name, style, track) for name, style, track in named + both if track is not None]


def _mission(result: Result, flown_m: Floats) -> list[Figure]:
    items = [item for item in result.mission if item.command < MAV_CMD_NAV_LAST and item.command != MAV_CMD_NAV_ROI]
    if not items or result.origin_deg is None:
        return []
    import pymap3d

    places_deg = np.array([(item.latitude_deg, item.longitude_deg) for item in items])
    places_deg = places_deg[np.isfinite(places_deg).all(axis=1)]
    offsets_m = np.column_stack(pymap3d.geodetic2ned(*places_deg.T, 0.0, *result.origin_deg, 0.0))
    low, high = np.nanmin(flown_m, axis=0) - MISSION_REACH_M, np.nanmax(flown_m, axis=0) + MISSION_REACH_M
    north_east = offsets_m[:, :2]
    north_east = north_east[((north_east > low) & (north_east < high)).all(axis=1)]
    style = {"line": {"color": "--faint", "width": 1}, "marker": {"symbol": "diamond-open", "size": 9}}
    return [_on_map("Mission", "lines+markers", north_east) | style | {"hoverinfo": "name"}] if len(north_east) else []


def _last_place(result: Result, time_s: float) -> tuple[float, Floats] | None:
    """When and where the vehicle was last seen by then: by the estimate, unless another track is clearly newer."""
    last = None
    for *_, track in reversed(_tracks(result)):
        rows = np.flatnonzero(np.isfinite(track.position_m[:, :2]).all(axis=1) & (track.time_s <= time_s))
        if len(rows) and (last is None or track.time_s[rows[-1]] > last[0] + SAME_MOMENT_S):
            last = float(track.time_s[rows[-1]]), track.position_m[rows[-1]]
    return last


def _onsets(result: Result) -> list[Figure]:
    """Each alarm's number, at the last place known before it began."""
    numbers, hints, places = [], [], []
    for number, alarm in enumerate(result.alarms, 1):
        if last := _last_place(result, alarm.start):
            stale = f"; last known place, at {last[0]:.1f} s" * bool(alarm.start > last[0] + SAME_MOMENT_S)
            numbers.append(str(number))
            hints.append(wording.without_markup(f"{wording.part(alarm)} from {alarm.start:.1f} s{stale}"))
            places.append(last[1])
    marks = {
        "marker": {"color": "--alarm", "size": 17},
        "text": numbers,
        "textfont": {"color": "--card", "size": 11},
        "hovertext": hints,
        "hoverinfo": "text",
    }
    return [_on_map("Onset", "markers+text", np.array(places)) | marks] if places else []


def _on_map(name: str, mode: str, north_east: Floats) -> Figure:
    return {"name": name, "mode": mode, "x": _numbers(north_east[:, 1]), "y": _numbers(north_east[:, 0])}


def _line(name: str, style: dict[str, Any], axis: TimeAxis, time_s: Floats, values: Floats) -> Figure:
    time_s, kept = thin(time_s, values[:, None].astype(float))
    line = {"name": name, "mode": "markers" if len(time_s) == 1 else "lines", "line": style}
    line_data = {"x": _xs(axis, time_s), "y": _numbers(kept[:, 0])}
    if axis.folds_s:
        return line | line_data | {"customdata": _numbers(time_s), "hovertemplate": "%{customdata:.1f} s: %{y:.4g}"}
    when = {"boot": "%{x:.1f} s", "calendar": "%{x|%Y-%m-%d %H:%M:%S}", "row": "row %{x:d}"}[axis.clock]
    return line | line_data | {"hovertemplate": when + ": %{y:.4g}"}


def _xs(axis: TimeAxis, times: ArrayLike) -> list[Any]:
    """Dates go as text, which Plotly shows as it is, whatever the browser's time zone."""
    places = axis.place(times)
    if axis.clock == "calendar":
        return np.datetime_as_string(np.round(places * 1000).astype("datetime64[ms]")).tolist()
    return np.round(places, 3).tolist()


def _over_time(lines: list[Figure], axis: TimeAxis, unit: str, findings: Sequence[Finding]) -> Figure:
    def band(start_s: float, end_s: float, colour: str) -> Figure:
        return _upright(*_xs(axis, [start_s, end_s])) | {"fillcolor": colour, "layer": "below"}

    xaxis: Figure = {"title": {"text": axis.unit}, "range": _xs(axis, axis.edges_s[[0, -1]])}
    if axis.folds_s:
        ticks_s = axis.ticks_s()
        xaxis |= {"tickvals": axis.place(ticks_s).tolist(), "ticktext": [f"{tick:.10g}" for tick in ticks_s]}
    shapes = [band(f.start, axis.edges_s[-1] if f.end is None else f.end, f"--{f.grade}-wash") for f in findings]
    layout = {
        "xaxis": xaxis,
        "yaxis": {"title": {"text": wording.without_markup(unit)}},
        "shapes": shapes + [band(*fold, "--rule") for fold in axis.folds_s],
        "annotations": [_label_above(float(axis.place(sum(fold) / 2)), "//", "center") for fold in axis.folds_s],
        "hovermode": "closest",
    }
    return {"data": [line for line in lines if line["x"]], "layout": layout}


def _upright(left: float | str, right: float | str) -> Figure:
    return {"type": "rect", "x0": left, "x1": right, "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 0}}


def _label_above(x: float | str, text: str, anchor: str) -> Figure:
    return {"x": x, "xanchor": anchor, "yref": "paper", "y": 1, "yanchor": "bottom", "text": text, "showarrow": False}


def _numbers(values: Floats) -> list[float | None]:
    """Short numbers for JSON, which has no NaN. A gap becomes null."""
    known = np.isfinite(values)
    extent = np.ptp(values[known]) if known.any() else 0.0
    if extent > 0:
        values = np.round(values.astype(float), max(SIGNIFICANT_DIGITS - int(np.ceil(np.log10(extent))), 2))
    return [value if finite else None for value, finite in zip(values.tolist(), known.tolist(), strict=True)]
