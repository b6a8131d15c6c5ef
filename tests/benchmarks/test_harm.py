import math
from collections import Counter
from types import SimpleNamespace

import pytest

from benchmarks.flights.scoring import Label
from benchmarks.harm import faults
from benchmarks.harm.blaming import innocent
from benchmarks.harm.pairs import Ending, Pair
from selfright.sim.attack.attacks import parse_attack

ARRIVED, MISSED, CRASHED = Ending(True, False), Ending(False, False), Ending(False, True)


def test_each_sensor_meets_each_shape_at_the_stated_sizes():
    cases = [faults.sensor_fault(seed, 1) for seed in range(60)]
    assert set(Counter(case.kind for case in cases).values()) == {3}
    attacks = [parse_attack(case.flight["attacks"][0]) for case in cases]
    usual = [parse_attack(f"{each.part}:{each.effect}").size for each in attacks]
    assert all(0.29 < abs(each.size / size) < 3.01 for each, size in zip(attacks, usual, strict=True) if size)
    lasting = [each.end_s - each.start_s for each in attacks]
    assert math.inf in lasting and all(1.9 < each < 30.1 for each in lasting if each < math.inf)


@pytest.mark.parametrize(
    ("alone", "guarded", "worse"),
    [(ARRIVED, MISSED, True), (MISSED, CRASHED, True), (CRASHED, MISSED, False), (MISSED, MISSED, False)],
)
def test_worse_is_a_crash_or_a_miss_that_the_autopilot_alone_does_not_have(alone, guarded, worse):
    assert Pair("", [], "none", {"unguarded": alone, "all": guarded}).worse("all") == worse


def test_a_part_is_innocent_unless_it_is_the_faulty_one_and_the_fault_has_begun():
    found = [("compass", 5), ("compass", 11), ("accel", 12), ("crash", 20), (None, 20)]
    alarms = [SimpleNamespace(culprit=culprit, raised=raised) for culprit, raised in found]
    assert innocent(Label("", culprit="compass", onset_s=10), alarms) == ["compass", "accel"]
