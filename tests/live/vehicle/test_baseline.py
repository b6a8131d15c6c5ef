from types import SimpleNamespace

import numpy as np
import pytest

from selfright.live.vehicle.baseline import Baseline

STATES = {
    "disarmed": {"armed": False, "landed": True, "velocity": np.zeros(3)},
    "standing": {"armed": True, "landed": True, "velocity": np.zeros(3)},
    "untold": {"armed": True, "landed": False, "velocity": np.full(3, np.nan)},
    "hovering": {"armed": True, "landed": False, "velocity": np.zeros(3)},
    "moving": {"armed": True, "landed": False, "velocity": np.ones(3)},
}
STATES["troubled"] = STATES["moving"]


def after(story, rover=False):
    """A story is states with their seconds, and holes."""
    baseline, restart = Baseline(), True
    for part in story.split(", "):
        state, _, seconds = part.partition(" ")
        restart |= state == "hole"
        for _ in range(round(10 * float(seconds or 0))):
            sample, restart = SimpleNamespace(restart=restart, **STATES[state]), False
            baseline.step(sample, rover, state == "disarmed", state == "troubled")
    return "missed" if baseline.missed else "known" if baseline.known else "in doubt"


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        ("disarmed 2, moving 30", "known"),
        ("untold 1, standing 2, moving 30", "known"),
        ("hovering 30", "missed"),
        ("moving 5, standing 5, moving 1", "missed"),
        ("moving 5, disarmed 2, moving 1", "known"),
        ("disarmed 9, hole, disarmed 1, moving 30", "missed"),  # the old heartbeat stands until the next
        ("disarmed 2, moving 5, hole, moving 9", "in doubt"),
        ("disarmed 2, moving 5, hole, moving 11", "known"),
        ("disarmed 2, moving 5, hole, moving 2, troubled 30", "in doubt"),
        ("disarmed 2, troubled 5, hole, troubled 1", "in doubt"),
        ("disarmed 2, troubled 5, hole, troubled 2", "known"),
    ],
)
def test_only_a_flight_that_was_seen_from_rest_has_a_baseline(story, outcome):
    assert after(story) == outcome


def test_a_rover_that_is_always_armed_rests_when_it_stands():
    assert (after("hovering 2, moving 9", rover=True), after("moving 3, hovering 9", rover=True)) == ("known", "missed")
