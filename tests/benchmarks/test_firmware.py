import json
import math
import os
import signal
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.firmware import guard, hangar, plans, scoring, tables
from benchmarks.firmware.scoring import Truth

CORNER = [(0, 0, 20), (100, 0, 20), (100, 100, 20)]


def flown(*corners, **last):
    points = np.vstack([np.linspace(a, b, 50) for a, b in pairwise(corners)])
    truth = [Truth(at / 10, *point) for at, point in enumerate(points)]
    return [*truth[:-1], truth[-1]._replace(**last)]


def score(truth, **facts):
    return scoring.score(truth, CORNER, **{"crashed": False, "told_to_land": False, "flown": False} | facts)


WHOLE = flown((0, 0, 0), *CORNER, (103, 104, 0))
HALF = flown((0, 0, 0), (0, 0, 20), (100, 0, 20), (102, 0, 0))


def test_distances_are_from_the_legs_and_the_goal():
    assert scoring.off_path_m(np.array([[50, -7], [104, -3], [90, 50]]), np.array(CORNER)[:, :2]).tolist() == [7, 5, 10]
    flight = score(WHOLE)
    assert (flight["outcome"], flight["miss_m"], flight["off_path_m"]) == ("finished", 5, 5)
    assert scoring.is_sound(flight)


@pytest.mark.parametrize(
    ("truth", "facts", "outcome"),
    [
        (WHOLE, {"crashed": True, "flown": True}, "crashed"),
        (flown((0, 0, 0), *CORNER), {"flown": True}, "unfinished"),
        (flown((0, 0, 0), *CORNER, (100, 111, 0)), {"flown": True}, "misled"),
        (flown((0, 0, 0), CORNER[0], CORNER[2], (100, 100, 0)), {"flown": True}, "misled"),
        (HALF, {"told_to_land": True}, "landed"),
        (HALF, {}, "failsafe"),
    ],
)
def test_the_autopilots_belief_finishes_no_mission(truth, facts, outcome):
    assert score(truth, **facts)["outcome"] == outcome


def test_a_flight_that_shakes_or_sags_is_not_sound():
    shaking = [row._replace(pitch_radps=0.5 * math.sin(7 * row.time_s)) for row in WHOLE]
    sagging = flown((0, 0, 0), CORNER[0], (50, 0, 5), *CORNER[1:], (100, 100, 0))
    for flight in (score(shaking), score(sagging)):
        assert flight["outcome"] == "finished"
        assert not scoring.is_sound(flight)


@pytest.mark.parametrize(
    ("arrival", "crash"),
    [({"down_mps": 0.8}, False), ({"down_mps": 3.5}, True), ({"east_mps": 6}, True), ({"roll_rad": 1.2}, True)],
)
def test_a_crash_is_fast_or_tilted(arrival, crash):
    assert scoring.is_crash(Truth(0, 0, 0, 0.3, **arrival), Truth(0.1, 0, 0, 0.1)) == crash


def test_only_what_is_as_it_was_counts_as_restored():
    before = {"GPS_PRIMARY": 0, "INS_USE": 1, "INS_GYROFFS_X": 0.001, "CAL_GYRO0_XOFF": 0, "CAL_GYRO0_YOFF": 0}
    after = {"GPS_PRIMARY": 0, "INS_USE": None, "INS_GYROFFS_X": 0.002, "CAL_GYRO0_XOFF": 0.002, "CAL_GYRO0_YOFF": 0.1}
    assert set(scoring.left_changed(before, after)) == {"INS_USE", "INS_GYROFFS_X", "CAL_GYRO0_YOFF"}


def test_a_row_sets_the_guard_beside_the_stock_firmware():
    quiet = {"alarms": [], "writes": 0, "left": {}, "repair_delay_s": None}
    busy = quiet | {"alarms": [(60, "gps")], "writes": 6, "left": {"GPS_PRIMARY": 1}}
    stock = score(flown((0, 0, 0), *CORNER, (100, 135, 0)), flown=True)
    pairs = [tables.Pair(0, score(WHOLE) | quiet, stock), tables.Pair(1, score(HALF, told_to_land=True) | busy, stock)]
    expected = {"finished": 0.5, "landed": 0.5, "miss_ratio": 0.1, "restored": 0.5, "writes": 6, "stock_finished": 0}
    figures = tables.row_figures(pairs)
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_two_alarms_of_one_tick_are_two_and_their_ends_are_none(tmp_path):
    raised = [{"severity": "alarm", "raised": 30, "end": None, "culprit": name} for name in ("gyro", "accel")]
    lines = [*raised, raised[0] | {"severity": "note"}, *(each | {"end": 40} for each in raised)]
    (tmp_path / "findings.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert guard.Guard(tmp_path, ()).alarms() == [(30, "gyro"), (30, "accel")]


@pytest.mark.parametrize("killed", [True, False])
def test_a_guard_that_ends_unasked_has_died_though_it_is_started_again(tmp_path, monkeypatch, killed):
    (program := tmp_path / "selfright").write_text("#!/bin/sh\nexec sleep 60\n")
    program.chmod(0o700)
    monkeypatch.setattr(guard, "SELFRIGHT", program)
    watch = guard.Guard(tmp_path, ())
    watch.start()
    if killed:
        watch.kill()
    else:
        os.kill(watch.pid, signal.SIGKILL)
        os.waitid(os.P_PID, watch.pid, os.WEXITED | os.WNOWAIT)
    watch.start()
    watch.kill()
    assert watch.died != killed


def test_a_gale_has_gusts_of_its_size_that_last_for_seconds():
    plan = plans.draw(plans.ARDUCOPTER, "gale", 0, 0)
    speed_mps, *angles = np.array([plan.wind_at(time_s) for time_s in np.arange(0, plans.GUSTS_REPEAT_S, 0.2)]).T
    bearing, rise = np.radians(angles)
    level_mps = speed_mps * np.cos(rise) * np.exp(1j * bearing)
    assert abs(level_mps.mean() - plan.wind_mps * np.exp(1j * np.radians(plan.wind_from_deg))) < 1.2
    assert 8 <= plan.wind_mps <= 9 and not plan.allow
    for gusts_mps in (level_mps.real, level_mps.imag):
        assert gusts_mps.std() == pytest.approx(3, rel=0.25)
        assert np.corrcoef(gusts_mps[10:], gusts_mps[:-10])[0, 1] > 0.4  # after 2 s


def test_a_kept_flight_is_flown_again_once_the_guard_has_changed(tmp_path, monkeypatch):
    (source := tmp_path / "guard").mkdir()
    flights = []

    def fly(plan, folder, *_):
        folder.mkdir(parents=True, exist_ok=True)
        flights.append(plan)
        return {"delay_s": {"p99": 0, "max": 0}}

    monkeypatch.setattr(hangar, "_fly", fly)
    monkeypatch.setattr(hangar, "GUARD", (source,))
    monkeypatch.setattr(hangar.Hangar, "model", lambda *_: "a model")
    for text, flown_by_then in [("a = 1", 1), ("a = 1", 1), ("a = 2", 2)]:
        (source / "guard.py").write_text(text)
        hangar.Hangar(tmp_path).guarded(plans.PX4, "gps-step", 0)
        assert len(flights) == flown_by_then


@pytest.mark.skipif(plans.ARDUCOPTER not in hangar.binaries(), reason="SELFRIGHT_ARDUCOPTER is not set")
def test_stock_arducopter_lands_off_by_the_step(tmp_path):
    step_m = math.hypot(*plans.draw(plans.ARDUCOPTER, "gps-step-held", 0, 0).attack.step)
    flight = hangar.Hangar(tmp_path).unguarded(plans.ARDUCOPTER, "gps-step-held", 0)
    assert flight["outcome"] == "misled"
    assert flight["miss_m"] == pytest.approx(step_m, abs=2)
