"""A live guard with no model."""

import numpy as np
import pytest

from selfright.plant.unsupervised.from_polls import SelfCalibratingGuard
from selfright.sim.canal import simulate


def guarded(rows):
    """The guard, and the findings as they were raised."""
    guard = SelfCalibratingGuard("live")
    assert guard.state == "still calibrating, 0 of 600 samples; nothing is checked yet"
    findings = [finding for number, row in enumerate(rows) for finding in guard.step(number / 2, row)]
    return guard, [finding for finding in findings if finding.end in (None, finding.raised)]


def lock(seconds, seed, *attacks):
    return simulate(seconds, seed=seed, attacks=list(attacks)).frame.drop("time").to_dicts()


def alarms(findings):
    return [(finding.culprit, round(finding.raised)) for finding in findings if finding.severity == "alarm"]


def steady(rows):
    return [{"a": a, "b": b} for a, b in np.random.default_rng(0).normal([50, 20], 1, (rows, 2)).tolist()]


@pytest.mark.parametrize("seed", [0, 1])
def test_states_that_it_has_not_seen_yet_are_notes_and_no_alarms(seed):
    guard, findings = guarded(lock(900, seed))
    assert alarms(findings) == [] and "P2" in [finding.culprit for finding in findings]
    assert guard.state.startswith("still calibrating, 1,800 of 2,400 samples")


def test_a_sensor_that_jumps_is_an_alarm_even_meanwhile():
    assert alarms(guarded(lock(410, 0, "L2:offset=-2,at=400"))[1]) == [("L2", 400)]


def test_a_plant_that_repeats_itself_is_guarded_after_600_polls():
    rows = steady(700)
    guard, findings = guarded([*rows[:600], *(row | {"a": row["a"] + 8} for row in rows[600:])])
    assert guard.state == "" and [culprit for culprit, raised in alarms(findings) if raised < 305] == ["a"]


def test_a_tag_that_never_had_a_reading_is_a_loss_until_it_is_learned():
    rows = [row | {"a": np.nan} for row in steady(600)]
    guard, findings = guarded(rows)
    (lost,) = (finding for finding in findings if finding.lost)
    assert (lost.culprit, lost.end) == ("a", None)
    later = [finding for n, row in enumerate(steady(1200)[600:], 600) for finding in guard.step(n / 2, row)]
    assert [finding.end for finding in later if finding.lost] == [599.5]
