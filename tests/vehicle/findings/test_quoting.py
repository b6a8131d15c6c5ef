"""What a finding quotes is on its plots, at the time that it gives, and never comes from an estimate that is adrift."""

import re
from dataclasses import replace

import numpy as np
import pytest

from selfright.report import figures
from tests.vehicle.flights import ONSET_S, check, checked, cut_out, edited, recorded, size_in


def _alarm(result, culprit):
    return next(alarm for alarm in result.alarms if alarm.culprit == culprit)


def _plot(finding, title):
    return next(trace for trace in finding.traces if trace.title.startswith(title))


def _jammed(recording, from_s):
    fix = recording.first("gps").columns.index("fix")

    def lose(time_s, values):
        values[time_s > from_s, fix] = 1
        return values

    return edited(recording, "gps", lose)


def test_the_speed_of_a_crash_is_on_its_plot():
    crash = _alarm(checked("motor:dead"), "crash")
    assert size_in(crash.message, "m/s") == pytest.approx(np.nanmax(_plot(crash, "Estimated speed").measured), rel=0.05)


def test_a_crash_long_after_the_last_fix_has_no_speed_and_is_marked_at_the_last_known_place():
    result = check(_jammed(recorded("motor:dead"), ONSET_S - 15))
    assert "m/s" not in _alarm(result, "crash").message
    track = result.estimated_track
    late = (track.time_s > ONSET_S - 9) & (track.time_s < ONSET_S)
    assert np.isnan(track.position_m[late, :2]).all()
    assert np.isfinite(track.position_m[late, 2]).all()  # the barometer still holds the height
    onsets = next(each for each in figures.ground_track(result)["data"] if each["name"] == "Onset")
    assert "last known place" in onsets["hovertext"][-1]


def test_nothing_is_estimated_behind_a_gps_that_cannot_be_followed():
    def scatter(time_s, values):
        late, rng = time_s > ONSET_S, np.random.default_rng(0)
        values[late, :2] += rng.normal(0, 4e-5, (late.sum(), 2)).cumsum(axis=0)
        values[late, 3:6] += rng.normal(0, 3, (late.sum(), 3)).cumsum(axis=0)
        return values

    result = check(edited(recorded(), "gps", scatter), with_model=True)
    alarm, track = _alarm(result, "gps"), result.estimated_track
    assert " m " not in alarm.message
    assert np.isnan(track.position_m[(track.time_s > alarm.raised) & (track.time_s < alarm.raised + 20)]).all()


def test_a_size_comes_with_the_time_at_which_the_plot_shows_it():
    alarm = _alarm(checked("gps:drift=1.5"), "gps")
    trace, at_s = alarm.traces[0], float(re.search(r"most at ([\d.]+) s", alarm.message)[1])
    apart_m = abs(np.interp(at_s, trace.time_s, trace.measured - trace.expected))
    assert apart_m == pytest.approx(size_in(alarm.message, "m"), rel=0.3)


def test_a_silent_gps_is_not_said_to_have_lost_its_fix():
    whole = recorded()
    silent = replace(whole, signals={**whole.signals, "gps": cut_out(whole, ONSET_S, ONSET_S + 10).signals["gps"]})
    alarm = _alarm(check(silent), "gps")
    assert "sent no report after" in alarm.message
    assert size_in(alarm.message, "s") == pytest.approx(ONSET_S, abs=0.3)
    assert np.nanmax(_plot(alarm, "Time since").measured) == pytest.approx(10, abs=0.5)
    assert "lost the fix" in _alarm(check(_jammed(whole, ONSET_S)), "gps").message
