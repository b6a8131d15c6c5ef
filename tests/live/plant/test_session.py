"""The live loop on the lock's own clock, with a guard that knows the truth in place of a learned one."""

import csv
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.plants.canal_loop import Loop, own_map
from selfright.core.errors import InputError
from selfright.core.finding import loss
from selfright.links.errors import LinkError
from selfright.links.modbus.registers import Register
from selfright.live.plant.recorder import Recorder
from selfright.live.plant.session import poll_interval
from selfright.live.plant.timing import Calendar, Poll, Resampler, Stillness, Timekeeper
from selfright.sim.canal import simulate
from selfright.sim.canal.lock import Lock
from tests.core.disks import full_disk

OFFSET = "L2:offset=-2,at=300,for=400"
NO_CLOCK = replace(own_map(), clock=None, interval_s=0.5)
with_and_without_clock = pytest.mark.parametrize("tag_map", [own_map(), NO_CLOCK], ids=["clock", "no clock"])


class Oracle:
    def __init__(self, lock):
        self.lock, self.times, self.expected, self.health, self.blamed = lock, [], {}, {}, ()

    def step(self, time_s, values):
        self.times.append(time_s)
        self.expected = {"L2": self.lock.chambers[2].level_in}
        self.blamed = ("L2",) if abs(values["L2"] - self.expected["L2"]) > 0.3 else ()
        return []

    def finish(self):
        return []

    def prepare(self, values, gaps):
        return lambda: SimpleNamespace(expected=np.full(values.shape, self.expected["L2"]))


@dataclass
class Model:
    twin: Oracle
    interval_s: float
    ranges: dict
    tags = ("L2",)

    def detector(self):
        return self.twin


class Rig(Loop):
    fault = None

    def __init__(self, attacks=(), tag_map=None, interval_s=0.5, act=False, **options):
        lock = Lock(attacks)
        self.guard = Oracle(lock)
        model = Model(self.guard, interval_s, {"L2": (1, 4)})
        super().__init__(lock, model, self.guard, tag_map or own_map(), act=act, **options)

    def fetch(self, block):
        if self.fault == "lost":
            raise LinkError("no answer")
        if block.table == "holding":
            return super().fetch(block)
        if self.fault != "cached":
            self.cache = super().fetch(block)
        return self.cache

    def suffer(self, fault, seconds):
        self.fault = fault
        self.run_until(self.lock.time_s + seconds)
        self.fault = None


def test_acting_saves_a_lock_that_watching_only_reports_on():
    watching, acting = Rig([OFFSET]), Rig([OFFSET], act=True)
    for rig in (watching, acting):
        rig.run_until(900)
    assert not watching.lock.safe and watching.journal == [] and watching.holding == [0] * 4
    assert "would be corrected with --act" in watching.findings[0].message
    assert not any(act.sent for act in watching.session.status().actions)
    assert acting.lock.safe and acting.lock.plc.ships_passed == simulate(900).lock.plc.ships_passed
    raised, ended = acting.findings
    assert (raised.severity, raised.culprit) == ("note", "L2") and ended.end - raised.raised == pytest.approx(
        400, abs=1
    )
    assert [entry["lever"] for entry in acting.journal[:4]] == ["L2 value"] * 2 + ["L2 flag"] * 2
    assert acting.holding[1:] == [0, 0, 0]


def correcting(**options):
    rig = Rig([OFFSET], act=True, **options)
    rig.run_until(320)
    assert rig.holding[1]
    return rig


def test_the_flag_is_withdrawn_on_stop():
    rig = correcting()
    (ended,) = rig.session.close()
    assert rig.holding[1] == 0 and ended.end and rig.journal[-2]["reason"] == "the guard has stopped"


@with_and_without_clock
def test_nothing_is_written_on_stale_data_and_the_flag_is_withdrawn(tag_map):
    rig = correcting(tag_map=tag_map)
    rig.journal.clear()
    rig.suffer("cached", 15)
    assert [(entry["lever"], entry["new"]) for entry in rig.journal if "new" in entry] == [("L2 flag", 0)]


def test_a_flag_left_behind_by_a_lost_link_is_withdrawn_when_it_is_back():
    rig = correcting()
    rig.suffer("lost", 10)
    assert rig.holding[1] and "could not be withdrawn" in rig.findings[-1].message
    assert rig.lock.plc.level_in[2] == rig.lock.values["L2"]  # the PLC has dropped it by its age
    rig.run_until(335)
    assert rig.holding[1] == 0 and "lost track" in rig.findings[-1].message


def test_an_operator_who_clears_the_flag_is_obeyed():
    rig = correcting()
    rig.holding[1] = 0
    rig.run_until(321)
    written = len(rig.journal)
    rig.run_until(340)
    assert rig.holding[1] == 0 and len(rig.journal) == written and "someone else" in rig.findings[-1].message


def test_a_value_beyond_the_bounds_gets_no_flag():
    narrow = replace(own_map(), writable={"L2": replace(own_map().writable["L2"], low=6, high=18)})
    rig = Rig([OFFSET], narrow, act=True)
    rig.run_until(320)
    assert rig.holding == [0] * 4 and "out of bounds" in rig.findings[-1].message


@with_and_without_clock
@pytest.mark.parametrize(("fault", "word"), [("lost", "lost"), ("cached", "stale")])
def test_lost_or_stale_data_is_one_link_alarm_and_never_reaches_the_guard(tag_map, fault, word):
    rig = Rig(tag_map=tag_map)
    rig.run_until(100)
    rig.suffer(fault, 1)
    rig.run_until(200)
    assert rig.findings == []
    seen = len(rig.guard.times)
    rig.suffer(fault, 30)
    assert len(rig.guard.times) == seen and rig.session.status().connected == (fault != "lost")
    assert rig.session.status().stale == (fault == "cached")
    rig.run_until(240)
    raised, ended = rig.findings
    assert (raised.severity, raised.kind, raised.end) == ("alarm", "link", None) and word in raised.message
    assert ended.end - ended.start == pytest.approx(30, abs=1) and raised.raised - raised.start < 6


def test_a_lock_without_a_clock_is_never_called_stale_and_loses_no_sample():
    rig = Rig(tag_map=NO_CLOCK)
    rig.run_until(3600)
    assert rig.findings == [] and np.diff(rig.guard.times) == pytest.approx(0.5)


def test_a_plant_that_often_stands_still_is_not_stale():
    stillness = Stillness()
    levels = [n // 10 for n in range(200)] + [20] * 500
    assert all(stillness.add(Poll(n, {"level": level}, n)) for n, level in enumerate(levels))


def test_polls_are_resampled_to_the_models_interval_or_refused():
    rig = Rig(interval_s=2)
    rig.run_until(60)
    assert np.diff(rig.guard.times) == pytest.approx([2] * 29)
    assert [poll_interval(replace(NO_CLOCK, interval_s=s), 0.5) for s in (None, 0.5, 0.3)] == [0.5, 0.5, 0.25]
    assert poll_interval(replace(NO_CLOCK, interval_s=None), 3600) == 1
    with pytest.raises(InputError, match=r"polls every 1 s, but the model needs data every 0\.5 s"):
        poll_interval(replace(NO_CLOCK, interval_s=1), 0.5)
    with pytest.raises(InputError, match=r"the limit is a poll every 0\.001 s"):
        poll_interval(replace(NO_CLOCK, interval_s=None), 1e-4)


def test_jitter_neither_drops_nor_doubles_a_sample():
    resampler, jitter = Resampler(0.5, 0.5), np.random.default_rng(0).uniform(0, 0.2, 100)
    kept = [resampler.add(Poll(n / 2 + late, {}, 0)).time_s for n, late in enumerate(jitter)]
    assert np.diff(kept) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("learned_s", [0.498, 0.502])
def test_an_interval_that_was_learned_a_little_off_makes_no_gaps(learned_s):
    resampler = Resampler(learned_s, 0.25)
    assert [resampler.add(Poll(n / 2, {}, 0)).time_s for n in range(600)] == pytest.approx(np.arange(600) / 2)


def test_data_that_comes_too_slowly_is_a_link_alarm():
    rig = Rig(interval_s=0.25)
    rig.run_until(60)
    (finding,) = rig.findings
    assert finding.kind == "link" and "every 0.5 s, but the model needs it every 0.25 s" in finding.message


def test_the_devices_clock_may_wrap_or_restart():
    keeper = Timekeeper(Register(1, "input", 0, "uint16", scale=0.001), 1000, 0)
    polls = [(0, 65.0), (0.4, 65.5), (0.6, 65.5), (1.1, 0.464), (21.1, 19.464), (23.1, 0.1)]
    assert [keeper.advance(*poll) for poll in polls] == pytest.approx([1000, 1000.5, None, 1001, 1020, 1022])


def test_every_polled_row_is_on_disk_at_once_and_equals_the_simulators_export(tmp_path):
    rig = Rig(recorder=Recorder(tmp_path, own_map().tags))
    rig.run_until(30)
    rows = [row for path in sorted(tmp_path.iterdir()) for row in csv.DictReader(path.read_text().splitlines())]
    exported = simulate(30).frame.drop("time").to_dicts()
    assert [{tag: float(row[tag]) for tag in own_map().tags} for row in rows] == exported
    rig.session.close()


def test_a_recording_that_fails_is_a_note_and_the_guard_goes_on(tmp_path):
    (tmp_path / "in the way").touch()
    rig = Rig(recorder=Recorder(tmp_path / "in the way", own_map().tags))
    rig.run_until(5)
    (tmp_path / "in the way").unlink()
    rig.run_until(10)
    assert [(f.severity, f.end is None) for f in rig.findings] == [("note", True), ("note", False)]
    assert len(rig.guard.times) == 20
    rig.session.close()


def test_a_full_disk_leaves_whole_rows(tmp_path):
    rig = Rig(recorder=Recorder(tmp_path, own_map().tags))
    with full_disk(after_bytes=500):
        rig.run_until(10)
    rig.run_until(20)
    rig.session.close()
    rows = [line for path in tmp_path.iterdir() for line in path.read_text().splitlines()]
    assert {line.count(",") for line in rows} == {14} and 21 < len(rows) < 41 and len(rig.guard.times) == 40


@pytest.mark.parametrize("step_s", [30 * 86400, -3600])
def test_dates_follow_the_computers_clock_when_it_is_set_and_the_guard_loses_no_row(tmp_path, step_s):
    boot_date_s, began_s = 0, time.time()
    rig = Rig(recorder=Recorder(tmp_path, own_map().tags), calendar=Calendar(lambda: boot_date_s))
    rig.run_until(10)
    rig.suffer("lost", 5)
    boot_date_s = step_s
    rig.run_until(30)
    rig.suffer("lost", 5)
    rig.session.close()
    raised, ended, later = rig.findings
    assert ended.raised == raised.raised == pytest.approx(began_s + 12, abs=2) and ended.end >= ended.raised
    assert later.raised == pytest.approx(began_s + step_s + 32, abs=2)
    stamps = [[line[:23] for line in path.read_text().splitlines()[1:]] for path in tmp_path.iterdir()]
    assert all(each == sorted(each) for each in stamps)
    dates_s = [datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp() for each in stamps for stamp in each]
    assert sum(abs(date_s - began_s - step_s) < 60 for date_s in dates_s) == 30
    assert len(rig.guard.times) == 50 and max(np.diff(rig.guard.times)) < 6


def test_a_date_in_a_message_follows_the_clock_too():
    boot_date_s = 0
    calendar = Calendar(lambda: boot_date_s)
    boot_date_s = 86400
    assert calendar.follow(0)
    dated = calendar.dated(loss("plc", "L2 has had no reading since 1970-01-01 00:01:00", 60, None, "calendar"))
    assert (dated.start, dated.message) == (86460, "L2 has had no reading since 1970-01-02 00:01:00")
