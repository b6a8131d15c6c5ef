import numpy as np
import pytest

from benchmarks.repair.detection import f1
from benchmarks.repair.policies import Pinning, label
from selfright.trials.tuning import TunedTrial


@pytest.mark.parametrize(
    ("incident", "written_s", "alarmed", "expected"),
    [
        (None, [20], True, "rectified"),
        ("crash", [20], True, "failed"),
        ("crash", [31], True, "interrupted"),
        ("freeze", [], False, "missed"),
    ],
)
def test_the_papers_four_outcomes(incident, written_s, alarmed, expected):
    trial = TunedTrial(incident, 30 if incident else np.inf, 0, 0, [(time_s, "P", 1) for time_s in written_s], [])
    assert label(trial, alarmed) == expected


def test_f1_is_the_papers_for_its_own_counts():
    truth = np.arange(998 + 960) < 998
    said = np.roll(np.arange(998 + 960) < 1178, 998 - 948)
    assert f1(truth, said) == pytest.approx(0.8713, abs=1e-4)


def test_the_plain_rules_wait_for_a_change_and_write_only_what_differs():
    restoring, resetting = Pinning(), Pinning({"P": 5, "I": 2})
    for policy in (restoring, resetting):
        policy.hear(0, "P", 1)
        policy.hear(0, "I", 2)
        assert policy.tick(None) == {}
        policy.hear(9, "P", 3)
    assert (restoring.tick(None), resetting.tick(None)) == ({"P": 1}, {"P": 5})
