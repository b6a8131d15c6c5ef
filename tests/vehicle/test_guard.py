"""One pure step, whoever drives it."""

from dataclasses import replace
from itertools import pairwise

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import selfright
from selfright.vehicle import guard
from selfright.vehicle.drivers.batch import scan
from selfright.vehicle.findings.episodes import Episodes
from selfright.vehicle.findings.wording import to_finding
from selfright.vehicle.sampling.sample import by_channel
from tests.vehicle.flights import alarms, check, checked, cut_out, edited, learned, recorded


def as_live(finding):
    """A live guard is not told what the autopilot said."""
    return replace(finding, message=finding.message.partition("; the autopilot")[0])


@pytest.mark.parametrize("attack", ["gps:step=20,for=20", "motor:dead,instance=2"])
def test_a_live_guard_gives_the_findings_of_check(attack):
    recording = recorded(attack)
    flight = selfright.samples(recording)
    live = selfright.Guard(learned(), recording.source, flight.instances)
    given = [(sample.time_s, finding) for sample in flight for finding in live.step(sample)]
    ended = [finding for _, finding in given if finding.end is not None] + live.finish()
    expected = [as_live(alarm) for alarm in checked(attack, with_model=True).alarms]
    assert expected and sorted(ended, key=lambda finding: finding.raised) == expected
    raised = [(round(time_s, 1), each.culprit, each.start) for time_s, each in given if each.end is None]
    assert raised == [(alarm.raised, alarm.culprit, alarm.start) for alarm in expected]
    assert live.finish() == []


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def test_the_step_is_plain_float32_with_fixed_shapes():
    sample = next(iter(selfright.samples(recorded())))
    traced = jax.jit(guard.step).trace(learned().twin, guard.start(), sample)
    found = list(equations(traced.jaxpr.jaxpr))
    assert {str(value.aval.dtype) for each in found for value in each.outvars} <= {"float32", "int32", "uint32", "bool"}
    assert not [each.primitive.name for each in found if "callback" in each.primitive.name]
    lowered = traced.lower()
    assert "custom_call" not in lowered.as_text()
    before, after = (
        [(np.shape(leaf), leaf.dtype) for leaf in jax.tree.leaves(state)]
        for state in (guard.start(), lowered.out_info[0])
    )
    assert before == after


@pytest.mark.parametrize("cut_s", [9.03, 47.25, 80.0])
def test_no_tick_depends_on_what_comes_later(cut_s):
    whole = selfright.samples(recorded("gps:step=20"))
    early = selfright.samples(cut_out(whole.recording, from_s=cut_s))
    count = int(np.sum(early.time_s < cut_s))
    assert count == np.sum(whole.time_s < cut_s) > 0
    for name, ours, theirs in zip(whole.samples._fields, early.samples, whole.samples, strict=True):
        np.testing.assert_array_equal(ours[:count], theirs[:count], err_msg=name)


@pytest.mark.parametrize("attack", ["gps:step=20,for=20", "gyro:step=0.15"])
def test_episodes_do_not_depend_on_how_the_evidence_is_cut(attack):
    flight = selfright.samples(recorded(attack))
    evidence = scan(learned().twin, flight.samples)

    def findings(cuts):
        episodes, changed = Episodes(), []
        for first, stop in pairwise([0, *cuts, len(flight)]):
            stretch = slice(first, stop)
            changed += episodes.extend(
                flight.time_s[stretch], jax.tree.map(lambda part, at=stretch: part[at], evidence)
            )
        raised = {id(each): each for each in changed + episodes.finish()}.values()
        return [to_finding(episode, "", flight.instances) for episode in raised]

    whole, random = findings([]), np.random.default_rng(0)
    assert whole
    for count in (1, 3, 30, len(flight) - 1):
        assert findings(np.sort(random.choice(np.arange(1, len(flight)), count, replace=False))) == whole


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38, 1e5])
def test_absurd_samples_never_stop_the_guard(value):
    flight = selfright.samples(recorded("gps:step=20"))
    live, findings = selfright.Guard(learned()), []
    measured = set(flight.samples._fields) - {"time_s", "armed", "landed", "restart"}
    for sample in flight:
        if 30 < sample.time_s < 30.5:
            sample = sample._replace(**{name: np.full_like(getattr(sample, name), value) for name in measured})
        findings += live.step(sample)
        if sample.time_s > 50:
            break
    findings += live.finish()
    assert findings  # the jump, unless an alarm for the absurd readings still stands
    assert all(np.isfinite([each.start, each.raised]).all() and "nan" not in each.message for each in findings)
    if np.isnan(value):
        assert {(each.culprit, round(each.start)) for each in findings} == {("gps", 45)}


@pytest.mark.parametrize("signal", ["gyro", "accel", "compass", "baro", "gps", "attitude", "motors", "throttle"])
def test_absurd_values_in_a_recording_still_give_a_verdict(signal):
    def spoiled(_, values):
        random = np.random.default_rng(0)
        rows = random.choice(len(values), 12, replace=False)
        values[rows] = random.choice([np.nan, 3e38, -1e20, 9e5], values[rows].shape)
        return values

    result = check(edited(recorded(), signal, spoiled))
    assert result.checked
    assert all(np.isfinite([each.start, each.raised]).all() and "nan" not in each.message for each in result.findings)


@pytest.mark.parametrize("signal", ["gyro", "accel", "compass", "baro", "gps", "attitude", "motors"])
def test_missing_values_are_no_fault(signal):
    def with_gaps(_, values):
        values[37::50, :3] = np.nan
        return values

    assert alarms(check(edited(recorded(), signal, with_gaps))) == []


def test_limits_by_channel_name_every_channel_or_give_a_default():
    assert by_channel(0, gyro=2, baro=3).tolist() == [0, 0, 2, 0, 0, 3]
    with pytest.raises(KeyError, match="gps_position"):
        by_channel(gyro=2)
    with pytest.raises(AssertionError, match="gyros"):
        by_channel(0, gyros=2)
