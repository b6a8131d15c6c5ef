import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfright.report import figures, timeline
from selfright.report.thinning import BUCKETS, peaks, thin
from selfright.report.time_axis import TimeAxis
from tests.report import results

quick = settings(max_examples=60, deadline=None, derandomize=True)


@quick
@given(count=st.integers(1, 50_000), seed=st.integers(0, 999))
def test_thinning_keeps_real_samples_with_the_peaks_and_both_ends(count, seed):
    time_s, values = np.arange(count) / 50, np.random.default_rng(seed).standard_cauchy((count, 2))
    kept_s, kept = thin(time_s, values)
    assert len(kept_s) <= 4 * BUCKETS + 2
    assert (kept == values[np.searchsorted(time_s, kept_s)]).all()
    assert (kept.max(axis=0) == values.max(axis=0)).all() and (kept.min(axis=0) == values.min(axis=0)).all()
    assert (kept_s[0], kept_s[-1]) == (time_s[0], time_s[-1])


def test_thinning_keeps_every_lone_spike():
    values = np.zeros((200_000, 1))
    values[777::5000] = 1
    assert thin(np.arange(200_000) / 400, values)[1].sum() == 40


@pytest.mark.parametrize("hole", ["not a number", "no rows"])
def test_a_line_breaks_at_a_hole_and_nowhere_else(hole):
    time_s = np.arange(100_000) / 100
    lost = (time_s > 300) & (time_s < 305)
    values = np.where(lost, np.nan, 1.0)[:, None]
    kept_s, kept = thin(time_s, values) if hole == "not a number" else thin(time_s[~lost], values[~lost])
    (gap,) = np.flatnonzero(np.isnan(kept))
    assert (kept_s[gap - 1], kept_s[gap + 1]) == (300, 305)


def test_a_slow_sensor_on_a_fast_clock_is_one_line():
    values = np.full((1000, 1), np.nan)
    values[::5] = 1
    assert thin(np.arange(1000) / 25, values)[1].tolist() == [[1]] * 200


@quick
@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=40))
def test_any_axis_keeps_order_and_has_ticks(moments_ms):
    moments = np.sort(moments_ms) / 1000
    axis = TimeAxis.around(moments)
    shares = [axis.share(moment) for moment in moments]
    assert shares == sorted(shares) and shares[0] == 0 and shares[-1] <= 1
    assert axis.ticks_s()
    assert not any(start < moment < end for moment in moments for start, end in axis.folds_s)


def test_an_hour_long_hole_leaves_the_flight_most_of_the_timeline():
    axis = timeline.axis_of(results.with_hole())
    assert axis.share(3670) - axis.share(70) < 0.15


def test_a_long_wait_on_the_ground_is_folded_and_a_long_flight_without_gps_is_not():
    axis = timeline.axis_of(
        results.clean(span_s=(0, 9000), active_s=((8000, 8900),), reported_track=None, estimated_track=None)
    )
    assert axis.folds_s == [(5, 7995)]


def test_an_unbroken_log_is_drawn_to_scale():
    assert timeline.axis_of(results.crashed()).share(55) == pytest.approx(0.25)


def test_the_map_has_east_to_the_right_and_the_onset_on_the_estimated_track():
    result = results.crashed()
    drawn = {trace["name"]: trace for trace in figures.ground_track(result)["data"]}
    assert drawn["Mission"]["x"] == pytest.approx([90, 180, 90], abs=0.1)
    assert drawn["Mission"]["y"] == pytest.approx([60, 0, -60], abs=0.1)
    angle = (87.9 - 35) / 110 * 2 * np.pi
    assert drawn["Onset"]["x"][0] == pytest.approx(90 * (1 - np.cos(angle)), abs=0.6)
    assert drawn["Onset"]["y"][0] == pytest.approx(60 * np.sin(angle), abs=0.6)


def test_the_map_leaves_out_mission_items_that_are_no_part_of_the_route():
    route = results.clean().mission
    strays = [(16, 0.0, 0.0), (16, -47.0, -172.0), (22, np.nan, np.nan), (201, 47.001, 8.0)]
    result = results.clean(mission=(*route, *(results.MissionItem(*stray, 0.0) for stray in strays)))
    assert len(figures.ground_track(result)["data"][0]["x"]) == len(route)


def test_a_flood_does_not_crowd_out_lone_peaks():
    time_s = np.concatenate([np.linspace(900, 901, 50_000), [500.0, 100.0, 300.0]])
    values = np.concatenate([np.linspace(0, 9, 50_000), [2.0, 1.0, np.nan]])
    kept_s, kept = peaks(time_s, values, np.array([0.0, 1000.0]))
    assert (kept_s[:2].tolist(), kept[:2].tolist(), kept[-1]) == ([100, 500], [1, 2], 9)
    assert len(kept) <= 4
