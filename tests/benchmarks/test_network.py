import numpy as np
import pytest

from benchmarks.network.kdd import detected_at


def test_detection_is_read_at_the_same_false_alarms_whatever_the_scale_and_the_ties():
    attack = np.array([False] * 10 + [True] * 4)
    scores = np.array([0] * 8 + [1, 1] + [0, 1, 1, 2])
    for scaled in (scores, 100 * scores - 7):
        assert [detected_at(attack, scaled, rate) for rate in (0, 0.1, 0.2, 1)] == pytest.approx([0.25, 0.5, 0.75, 1])
