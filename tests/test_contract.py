"""What every model and guard must do, whatever its kind of machine and its method."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

import pytest

import selfright
from benchmarks.network.logs import from_bytes
from selfright.api.kinds import kind_named
from selfright.core import interfaces
from selfright.formats.kinds import INPUT_NAMES
from selfright.formats.tables import from_frame
from selfright.sim import canal, traffic
from selfright.vehicle.pid_piper import training as piper_training
from tests.vehicle.flights import cut_out, recorded

EVERY = [(kind, method) for kind in INPUT_NAMES for method in kind_named(kind).METHODS]
SHORT_TRAINING = {
    "selfright.vehicle.pid_piper.training.learn_pid_piper": partial(piper_training.learn_pid_piper, steps=30),
    "selfright.vehicle.confix.training.SETTINGS": 32,
    "selfright.vehicle.confix.training.STEPS": 30,
    "selfright.plant.rnn.training.EPOCHS": 2,
    "selfright.network.kernel_mlp.STEPS": 100,
}
each_method = pytest.mark.parametrize(("kind", "method"), EVERY)


def lock(seconds, seed, *attacks):
    return from_frame(canal.simulate(seconds, seed=seed, attacks=attacks).frame)


def connections(seed, attacks, labelled=False):
    return from_bytes(traffic.zeek_log(traffic.traffic(seed, 2, attacks), labelled))


@cache
def recordings(kind, method):
    """Those to learn from, and one under attack. ConFix sees only a vehicle that shakes."""
    if kind == "vehicle":
        attack = "gyro:sine=1,hz=2,at=45,for=15" if method == "confix" else "gyro:step=0.2,at=45,for=15"
        return [recorded(seed=1), recorded(seed=2)], recorded(attack)
    if kind == "plant":
        return [lock(1500, 1)], lock(600, 2, "L2:offset=-2,at=200,for=60")
    return [connections(0, traffic.ATTACKS, labelled=True)], connections(1, traffic.ATTACKS)


def learn(kind, method):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SHORT_TRAINING.items():
            patch.setattr(name, value)
        return selfright.learn(recordings(kind, method)[0], method=method, seed=3)


learned = cache(learn)


@cache
def checked(kind, method):
    return learned(kind, method).check(recordings(kind, method)[1])


def steps(kind, attacked):
    """The arguments of each step."""
    if kind == "vehicle":
        return [(sample,) for sample in selfright.samples(attacked)]
    if kind == "plant":
        rows = (dict(zip(attacked.tags, row, strict=True)) for row in attacked.cells.tolist())
        return list(zip(attacked.time_s.tolist(), rows, strict=True))
    return [(rows,) for rows in attacked.frame.iter_slices(997)]


@cache
def stepped(kind, method):
    attacked = recordings(kind, method)[1]
    guard = learned(kind, method).guard(attacked.source)
    assert isinstance(guard, interfaces.Guard)
    told = [finding for arguments in steps(kind, attacked) for finding in guard.step(*arguments)]
    assert guard.health and all(isinstance(level, float) for level in guard.health.values())
    return told + guard.finish()


def until(kind, attacked, time):
    if kind == "vehicle":
        return cut_out(attacked, from_s=time)
    if kind == "plant":
        return attacked.part(0, int((attacked.time_s <= time).sum()))
    return replace(attacked, frame=attacked.frame.head((attacked.frame["time"] <= time).arg_true().max() + 1))


@each_method
def test_a_model_says_what_it_is(kind, method):
    model = learned(kind, method)
    assert isinstance(model, interfaces.Model)
    assert (model.kind, model.method) == (kind, method)
    assert model.summary


@each_method
def test_saving_and_loading_changes_nothing(kind, method, tmp_path):
    learned(kind, method).save(tmp_path / "first")
    loaded = selfright.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert loaded.check(recordings(kind, method)[1]).findings == checked(kind, method).findings


@each_method
def test_one_seed_gives_one_model(kind, method, tmp_path):
    learned(kind, method).save(tmp_path / "first")
    learn(kind, method).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@each_method
def test_stepping_gives_the_alarms_of_check(kind, method):
    def alarms(findings):
        ended = (each for each in findings if each.severity == "alarm" and each.end is not None)
        return {each.id: (each.kind, each.culprit, each.start, each.raised, each.end) for each in ended}

    assert alarms(stepped(kind, method)) == alarms(checked(kind, method).findings) != {}


@each_method
def test_each_raised_finding_ends_once(kind, method):
    told = stepped(kind, method)
    raised = Counter(each.id for each in told if each.end is None)
    assert set(raised.values()) == {1}
    assert Counter(each.id for each in told if each.end is not None and each.id in raised) == raised
    assert len({each.id for each in checked(kind, method).findings}) == len(checked(kind, method).findings)


@each_method
def test_no_alarm_depends_on_a_later_sample(kind, method):
    first = checked(kind, method).alarms[0]
    cut = learned(kind, method).check(until(kind, recordings(kind, method)[1], first.raised + 1e-3))
    assert (first.id, first.start, first.raised) in [(each.id, each.start, each.raised) for each in cut.findings]
