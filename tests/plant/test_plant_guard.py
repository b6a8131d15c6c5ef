from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from selfright.core.errors import InputError
from selfright.core.modelfile import read_model
from selfright.formats.tables import from_frame, read_table
from selfright.live.mutes import Mutes
from selfright.live.state import WatchState
from selfright.live.watcher import Status
from selfright.plant.model import from_file, learn
from selfright.plant.rnn import training
from selfright.plant.unsupervised.from_polls import SelfCalibratingGuard
from selfright.plant.unsupervised.from_table import check_alone
from selfright.sim.canal import simulate
from tests.plant.works import changed, live


@cache
def lock(seconds, seed, *attacks):
    table = from_frame(simulate(seconds, seed=seed, attacks=list(attacks)).frame)
    return replace(table, time_s=table.time_s - table.time_s[0])


@cache
def model():
    return learn([lock(7200, 1)])


def test_is_quiet_while_pumps_start_and_stop():
    result = model().check(lock(3600, 2))
    assert not result.findings
    assert result.checked == model().tags


@pytest.mark.parametrize(
    ("attack", "within_s", "words"),
    [
        ("T2:inflow=0.25", 2, "L2 read"),
        ("T3:leak=0.05", 10, "was expected from P3"),
        ("L2:offset=-2", 1, "after a jump"),
        ("L2:drift=-0.03", 10, "L2 read"),
        ("L3:freeze", 20, "frozen"),
        ("L2:replay=120", 15, "repeats"),
    ],
)
def test_names_the_tag_and_holds_the_alarm(attack, within_s, words):
    length_s = 20 if "inflow" in attack else 120
    result = model().check(lock(800, 10, f"{attack},at=400,for={length_s}"))
    first = result.alarms[0]
    assert first.culprit == f"L{attack[1]}" == first.traces[0].title
    assert words in first.message
    assert 399 <= first.raised <= 400 + within_s
    assert result.scores["alarm"][800 : 800 + 2 * length_s].mean() > 0.85


def test_a_false_reading_does_not_drag_the_twin_and_clears_when_it_ends():
    table, guard = lock(800, 10, "L2:offset=-2,at=400,for=120"), model().guard("live")
    guard.advance(table.time_s[:1020], table.values[:1020])
    assert guard.blamed[0] == "L2"
    assert guard.expected["L2"] - table.values[1019, 1] == pytest.approx(2, abs=0.3)
    ended, _ = guard.advance(table.time_s[1020:1050], table.values[1020:1050])
    assert [finding.end for finding in ended] == [pytest.approx(520, abs=3)]
    assert guard.blamed == ()


def test_a_weak_pump_stays_under_alarm_while_it_rests():
    result = model().check(lock(1400, 11, "P2:weak=0.5,at=467,for=400"))
    assert (result.alarms[0].kind, result.alarms[0].culprit) == ("actuator", "P2")
    assert result.scores.filter("alarm")["culprit"][0] == "P2"
    assert 867 < result.alarms[0].end < 1000


def test_live_equals_the_file_and_nothing_depends_on_later_rows():
    table = lock(800, 10, "L2:replay=120,at=400,for=120").part(400, 1200)
    whole = model().check(table)
    found = live(model().guard(table.source, table.clock), table)
    assert whole.alarms
    assert tuple(finding for finding in found if finding.end is not None) == whole.alarms
    assert [finding.raised for finding in found if finding.end is None] == [alarm.raised for alarm in whole.alarms]
    assert model().check(table.part(0, 450)).scores.equals(whole.scores[:450])


def test_lost_samples_lost_rows_and_another_order_raise_nothing():
    table, random = lock(3600, 2), np.random.default_rng(0)
    values = np.where(random.random(table.values.shape) < 0.002, np.nan, table.values)
    kept = (random.random(len(table)) > 0.005) & (np.abs(table.time_s - 1000) > 100)
    tags = tuple(tag.lower() for tag in table.tags[::-1])
    assert not model().check(replace(table, tags=tags, time_s=table.time_s[kept], cells=values[kept, ::-1])).alarms


def test_a_tag_that_moved_unseen_is_not_frozen_and_one_that_did_not_is():
    table = lock(3600, 2)
    valve = table.values[:, table.tags.index("Vv2")]
    turns = np.flatnonzero(np.diff(valve, prepend=valve[0]))
    assert not model().check(changed(table, "Vv2", turns, np.nan)).alarms
    assert (
        not model()
        .check(replace(table, time_s=np.delete(table.time_s, turns), cells=np.delete(table.values, turns, 0)))
        .alarms
    )
    frozen = changed(lock(800, 10, "L3:freeze,at=400,for=120"), "L3", slice(800, None, 2), np.nan)
    assert "L3 is frozen" in model().check(frozen).alarms[0].message


def test_a_pump_that_starts_unseen_is_no_surprise(shared):
    year = read_table(shared / "data/batadal/BATADAL_dataset03.csv.xz")
    learned, later = learn([year.part(0, 4380)]), year.part(5300, 5500)
    assert not learned.check(changed(later, "S_PU4", slice(50, None), np.nan)).alarms


def test_says_what_it_could_not_check():
    table = lock(3600, 2).part(0, 1000)
    result = model().check(replace(table, tags=tuple(tag.replace("P2", "X") for tag in table.tags)))
    assert not result.alarms
    assert {"P2", "X", "some relations of L2"} <= set(result.not_checked)
    with pytest.raises(InputError, match="none of the model's tags"):
        model().check(replace(table, tags=tuple(f"x{tag}" for tag in table.tags)))


def test_faster_rows_are_thinned_and_slower_ones_refused():
    table = lock(3600, 2).part(0, 1000)
    faster = replace(table, time_s=np.arange(5000) / 10, cells=table.values.repeat(5, axis=0))
    assert np.array_equal(model().check(faster).scores["score"][::5], model().check(table).scores["score"])
    slower = replace(table, time_s=table.time_s[::4], cells=table.values[::4])
    with pytest.raises(InputError, match="a row every 2 s"):
        model().check(slower)
    assert [finding.kind for finding in live(model().guard("live"), slower.part(0, 40))] == ["link"]


def test_a_constant_that_moves_is_news_until_it_is_learned():
    before = changed(lock(3600, 2), "L1", slice(None), 1)
    after = changed(before, "L1", slice(4000, None), 1.2)
    assert "L1 read 1.2, and had always been 1" in learn([before]).check(after).alarms[0].message
    assert not learn([after.part(4000)]).check(after.part(4000)).alarms


def test_coarser_rounding_is_no_fault():
    table = lock(3600, 2)
    assert not model().check(replace(table, cells=table.values.round(1))).alarms


def test_rows_labelled_abnormal_are_not_learned():
    table = changed(lock(3600, 2), "L1", slice(100, 200), 9)
    assert learn([replace(table, abnormal=table.values[:, 0] == 9)]).ranges["L1"][1] < 2


def test_a_drift_whose_evidence_dips_is_one_finding_and_a_later_one_another():
    table = lock(1200, 2, "L2:drift=-0.02,at=600,for=120", "L2:drift=-0.02,at=900,for=120")
    result = model().check(table)
    assert not result.scores["alarm"][1212:1440].all()
    assert [(round(alarm.start, -1), round(alarm.end, -1)) for alarm in result.alarms] == [(600, 720), (900, 1020)]
    ended = [finding.to_json() for finding in live(model().guard(table.source), table) if finding.end is not None]
    assert ended == [alarm.to_json() for alarm in result.alarms]


def test_a_constant_tag_is_told_with_the_value_that_it_moved_to():
    steady = from_frame({"mode": np.zeros(600), "flow": np.random.default_rng(0).normal(size=600)})
    (alarm,) = learn([steady]).check(changed(steady, "mode", slice(100), 1)).alarms
    assert alarm.message == "mode read 1, and had always been 0"


def test_a_larger_budget_of_false_alarms_is_used_and_kept():
    random, table = np.random.default_rng(0), lock(3600, 2)
    normal, later = (replace(table, cells=random.normal(size=table.values.shape)) for _ in range(2))
    few, many = (len(learn([normal], false_alarms=rate).check(later).alarms) for rate in (1e-4, 2e-2))
    assert few <= 1 < many <= 2e-2 * len(table)


@pytest.mark.parametrize("start_s", [500, 2500])
def test_with_no_model_a_fault_is_found_early_or_late(start_s):
    alarms = check_alone(lock(3600, 3, f"L3:offset=1,at={start_s},for=100")).alarms
    assert any(alarm.culprit == "L3" and abs(alarm.raised - start_s) < 2 for alarm in alarms)


def test_with_no_model_a_start_up_is_a_note_and_a_sensor_stuck_from_the_start_an_alarm():
    random, rows = np.random.default_rng(0), np.arange(3000)
    running = 5 + 3 * np.sin(rows[:, None] / 20 + [0, 1, 2]) + random.normal(0, 0.02, (3000, 3))
    table = from_frame(dict(zip("abc", running.T, strict=True)))
    started = check_alone(replace(table, cells=running * (rows[:, None] > [40, 80, 120])))
    assert [finding.message[:17] for finding in started.findings][:1] == ["While starting up"]
    assert not started.alarms
    assert not started.scores["alarm"].any()
    assert check_alone(changed(table, "b", slice(120), 0)).alarms[0].culprit == "b"


def test_the_water_testbed_starts_up_with_no_alarm(shared):
    assert not check_alone(read_table(shared / "data/wdt/phy_norm.csv")).alarms


def test_watch_counts_an_alarm_once_although_its_kind_changes():
    table, board = lock(800, 10, "L2:offset=-2,at=400,for=120"), WatchState("live", Mutes())
    findings = model().guard("live").advance(table.time_s[:1060], table.values[:1060])[0]
    assert [finding.kind for finding in findings] == ["process", "sensor"]
    board.post(findings, Status())
    assert (board.snapshot.totals, board.snapshot.active) == ({"alarm": 1}, ())


def test_a_live_guard_with_no_model_listens_first():
    table = changed(lock(3600, 2).part(0, 640), "L1", slice(620, None), 3)
    note, *alarms = live(SelfCalibratingGuard("live"), table)
    assert (note.severity, note.raised) == ("note", 299.5)
    assert any("L1" in alarm.suspects for alarm in alarms)


def reloaded(learned, folder):
    learned.save(folder / "model")
    return from_file(folder / "model", *read_model(folder / "model"))


def test_a_saved_model_finds_the_same(tmp_path):
    table = lock(800, 10, "L2:offset=-2,at=400,for=120")
    assert reloaded(model(), tmp_path).check(table).alarms == model().check(table).alarms
    with pytest.raises(InputError, match="damaged"):
        from_file("model", {}, read_model(tmp_path / "model")[1])


@pytest.mark.parametrize("field", ["terms", "noise_terms", "drivers", "runs_on", "echo_rows", "limits"])
def test_a_model_that_points_outside_itself_never_reaches_the_compiled_step(tmp_path, field):
    array = getattr(model().twin, field)
    unsound = model().twin._replace(**{field: array[..., :-1] if field == "limits" else array + 99})
    with pytest.raises(InputError, match="damaged"):
        reloaded(replace(model(), twin=unsound), tmp_path)


@pytest.mark.parametrize("wrong", [{"method": "pca"}, {"pace": "x"}, {"rows": None}, {"weights": np.nan}])
def test_a_model_that_makes_no_sense_is_refused(tmp_path, wrong):
    model().save(tmp_path / "model")
    arrays, description = read_model(tmp_path / "model")
    arrays = {name: array + wrong[name] if name in wrong else array for name, array in arrays.items()}
    with pytest.raises(InputError, match="damaged"):
        from_file("model", arrays, description | wrong)


def test_the_published_network_has_its_size_and_sees_a_jump(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "EPOCHS", 2)
    table = lock(3600, 2)
    published = reloaded(learn([table], method="rnn", horizons=[1]), tmp_path)
    assert published.twin.parameters == 21_982
    assert [table.tags[tag] for tag in published.twin.outputs] == ["L2", "L3"]
    alarm = published.check(changed(table.part(0, 400), "L2", slice(300, None), 9)).scores["alarm"]
    assert alarm[300]
    assert not alarm[:300].any()


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [({"method": "pca"}, 99, "default or rnn"), ({"false_alarms": 2}, 99, "between 0 and 1"), ({}, 9, "needs 50")],
)
def test_refuses_to_learn(options, rows, cause):
    with pytest.raises(InputError, match=cause):
        learn([lock(3600, 2).part(0, rows)], **options)
