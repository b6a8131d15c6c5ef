import math
import pickle
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.recovery import drags, intervals, reckoning, scenarios
from benchmarks.recovery.fleet import Fleet, Guards
from benchmarks.recovery.measure import QUICK, measure
from benchmarks.results import Results
from selfright.sim.attack.attacks import parse_attack
from selfright.trials import Scores, clean_recordings


def attacks(row):
    return [[parse_attack(spec) for spec in flight["attacks"]] for flight in scenarios.draw(row, range(1000, 1020))]


@pytest.mark.parametrize("row", ["overt", "rover"])
def test_every_overt_mission_has_the_papers_attacks_in_bursts(row):
    for mission in attacks(row):
        assert {attack.part for attack in mission} == {"gps", "gyro"}
        assert all(2.99 <= attack.end_s - attack.start_s <= 20.01 for attack in mission)
        assert all(abs(attack.size) >= 20 for attack in mission if attack.part == "gps")


def test_two_sensors_lie_at_once():
    for mission in attacks("two_sensor"):
        for first, second in zip(mission[::2], mission[1::2], strict=True):
            assert (first.start_s, first.end_s) == (second.start_s, second.end_s)
            assert first.part != second.part


def test_only_the_gps_stops_lying_in_a_sustained_attack():
    for (attack,) in attacks("sustained"):
        assert attack.end_s - attack.start_s == pytest.approx(30 if attack.part == "gps" else math.inf)


def test_every_airframe_flies_every_shape():
    fleet = Fleet(seed=0, lessons=4)
    assert len({(fleet.airframe_seed(mission), mission % 5) for mission in range(50)}) == 25


@pytest.mark.parametrize("threshold_mps", [0.03, 0.4, 7])
def test_the_search_brackets_a_threshold(threshold_mps):
    allowed_mps, caught_mps = drags.bracket(lambda rate_mps: rate_mps > threshold_mps, 7)
    assert allowed_mps <= threshold_mps < caught_mps < 1.07 * allowed_mps


def test_a_guard_that_catches_nothing_has_no_slowest_drift():
    assert drags.bracket(lambda _: False, 7)[1] == math.inf


def test_wilsons_interval():
    assert intervals.share([True] * 25 + [False] * 5) == "0.833 (0.66-0.93)"


def test_dead_reckoning_integrates_a_bias_twice():
    (hover,) = clean_recordings([4])
    series = hover.signals["accel"][0]
    biased = replace(
        hover, signals={**hover.signals, "accel": {0: replace(series, values=series.values + np.eye(3)[0] * 4)}}
    )
    assert np.median(reckoning.drifts_m(hover, 3)) < 1
    assert np.median(reckoning.drifts_m(biased, 3)) == pytest.approx(4 * 3**2 / 2, rel=0.05)


def test_the_overt_attacks_defeat_an_unguarded_copter(tmp_path, capsys):
    figures = measure(tmp_path, 1, replace(QUICK, parts=["overt"], methods=["unguarded"], missions=(3, 4)))
    assert figures["unguarded_success"] == 0
    assert "| unguarded | 4 | 0.000 (0.00-0.49) |" in capsys.readouterr().out


def test_a_mission_that_is_sent_to_a_worker_scores_the_same():
    workers = SimpleNamespace(count=1, call=lambda job: pickle.loads(pickle.dumps(job))())
    here, there = (
        Fleet(1, 4, each).fly("unguarded", partial(scenarios.draw, "overt"), [0]) for each in (None, workers)
    )
    np.testing.assert_equal(there, here)


def test_a_run_resumes_with_the_missions_that_it_has_not_flown(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    draw, flown = partial(scenarios.draw, "overt"), []

    def score(self, flight, method):
        flown.append(flight["seed"])
        return Scores(False, False, flight["seed"], 1.5, True, False, 0, math.inf, 30.0)

    monkeypatch.setattr(Guards, "score", score)
    first = Fleet(0, 4, results=Results("recovery", 0)).fly("unguarded", draw, [1])
    again = Fleet(0, 4, results=Results("recovery", 0)).fly("unguarded", draw, [0, 1, 2])
    assert flown == [1, 0, 2]
    assert [each.miss_m for each in again] == [0, 1, 2]
    assert again[1] == first[0]
