import json
import math
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import selfright
from selfright.core.errors import InputError
from selfright.links.errors import LinkError
from selfright.links.gate import Gate, Lever, Outcome
from selfright.links.journal import FileJournal

LEVERS = [Lever("level", 0.2, 10, pace_s=1), Lever("flag", 1, 9, pace_s=1, rest=0)]


class Bench:
    """A machine, a journal and a clock around a gate. `events` holds what happened, in order."""

    def __init__(self, **options):
        self.held = {"level": 3.0, "flag": 0.0, "other": 0.0}
        self.events = []
        self.time_s = 100.0
        self.broken = set()
        self.journal_takes_s = 0
        self.gate = Gate(LEVERS, self, self.journal, stale_s=2, now=lambda: self.time_s, **options)

    def nearest(self, lever, value):
        return round(value * 2) / 2 if math.isfinite(value) else math.nan

    def read(self, lever):
        if "read" in self.broken:
            raise LinkError
        self.events.append(("read", lever))
        return self.held[lever]

    def transmit(self, lever, value):
        self.events.append(("transmit", lever, value))
        if "deaf" not in self.broken:
            self.held[lever] = value
        if "transmit" in self.broken:  # the write arrived, its answer did not
            raise LinkError

    def journal(self, entry):
        if "journal" in self.broken:
            raise OSError
        self.time_s += self.journal_takes_s
        self.events.append(entry)

    def write(self, name, value, age_s=0.0, after_s=1.0):
        self.time_s += after_s
        return self.gate.write(name, value, data_at_s=self.time_s - age_s, reason="why")

    @property
    def sent(self):
        return [event[1:] for event in self.events if isinstance(event, tuple) and event[0] == "transmit"]


@pytest.fixture
def bench():
    return Bench(act=True)


def test_it_is_read_only_unless_told_otherwise():
    bench = Bench()
    assert bench.write("flag", 5) is Outcome.READ_ONLY
    assert bench.write("flag", 50) is Outcome.OUT_OF_BOUNDS
    assert bench.gate.withdraw("flag", "stop")
    assert bench.events == []


def test_a_write_is_journalled_with_the_old_value_before_it_is_sent_and_read_back_after(bench):
    assert bench.write("level", 4.9) is Outcome.CONFIRMED
    assert bench.events == [
        ("read", "level"),
        {"lever": "level", "old": 3, "new": 5, "reason": "why"},
        ("transmit", "level", 5),
        ("read", "level"),
        {"lever": "level", "outcome": "confirmed"},
    ]


@pytest.mark.parametrize(
    ("name", "value", "age_s", "outcome"),
    [
        ("other", 1, 0, Outcome.NOT_ALLOWED),
        *[("level", v, 0, Outcome.OUT_OF_BOUNDS) for v in (-1, 10.5, math.nan, math.inf)],
        ("level", 0.22, 0, Outcome.OUT_OF_BOUNDS),  # in bounds, but not once it is rounded
        *[("level", 5, age_s, Outcome.STALE) for age_s in (2.01, -0.01, math.nan)],
    ],
)
def test_what_is_refused_never_reaches_the_machine(bench, name, value, age_s, outcome):
    assert bench.write(name, value, age_s) is outcome
    assert bench.events == []


def test_the_limits_themselves_are_allowed(bench):
    assert [bench.write("flag", 1, age_s=2), bench.write("flag", 9)] == [Outcome.CONFIRMED] * 2


def test_data_that_goes_stale_while_the_journal_is_written_is_not_sent(bench):
    bench.journal_takes_s = 3
    assert bench.write("flag", 5) is Outcome.STALE
    assert bench.events[-1] == {"lever": "flag", "outcome": "stale"}
    assert bench.gate.withdraw("flag", "stop")
    assert bench.sent == []


def test_each_lever_keeps_its_pace(bench):
    bench.write("level", 4)
    assert bench.write("level", 5, after_s=0.5) is Outcome.TOO_SOON
    assert bench.write("flag", 1, after_s=0) is Outcome.CONFIRMED
    assert bench.write("level", 6, after_s=0.5) is Outcome.CONFIRMED
    assert bench.sent == [("level", 4), ("flag", 1), ("level", 6)]


@pytest.mark.parametrize(("fault", "outcome"), [("journal", Outcome.NO_JOURNAL), ("read", Outcome.UNCONFIRMED)])
def test_nothing_is_sent_without_the_old_value_on_record(bench, fault, outcome):
    bench.broken = {fault}
    assert bench.write("level", 5) is outcome
    assert bench.sent == []


@pytest.mark.parametrize("fault", ["deaf", "transmit"])
def test_a_write_that_is_not_confirmed_says_so_and_is_no_override(bench, fault):
    bench.write("flag", 4)
    bench.broken = {fault}
    assert bench.write("flag", 5) is Outcome.UNCONFIRMED
    assert bench.events[-1] == {"lever": "flag", "outcome": "unconfirmed"}
    bench.broken = set()
    assert bench.write("flag", 6) is Outcome.CONFIRMED


def test_it_yields_to_whoever_else_writes_until_the_matter_is_over(bench):
    bench.write("level", 4)
    bench.held["level"] = 8
    assert bench.write("level", 5) is Outcome.OVERRIDDEN
    bench.held["level"] = 4
    assert bench.write("level", 5) is Outcome.OVERRIDDEN
    assert bench.sent == [("level", 4)]
    bench.held["level"] = 7
    bench.gate.forget("level")
    assert bench.write("level", 5) is Outcome.CONFIRMED


def test_only_a_written_lever_with_a_rest_is_withdrawn_and_only_once(bench):
    assert bench.gate.withdraw("flag", "stop")
    bench.write("level", 4)
    bench.write("flag", 2)
    assert all(bench.gate.withdraw(name, "stop") for name in ("level", "flag", "flag", "other"))
    assert bench.sent == [("level", 4), ("flag", 2), ("flag", 0)]
    assert bench.events[-4:-2] == [{"lever": "flag", "old": 2, "new": 0, "reason": "stop"}, ("transmit", "flag", 0)]


def test_a_flag_that_may_have_arrived_is_withdrawn_even_with_a_full_disk(bench):
    bench.broken = {"transmit"}
    bench.write("flag", 2)
    bench.broken = {"journal"}
    assert bench.gate.withdraw("flag", "stop")
    assert bench.held["flag"] == 0


@pytest.mark.parametrize("fault", ["read", "deaf"])
def test_a_withdrawal_that_fails_is_still_owed(bench, fault):
    bench.write("flag", 2)
    bench.broken = {fault}
    assert not bench.gate.withdraw("flag", "stop")
    bench.broken = set()
    assert bench.gate.withdraw("flag", "stop")
    assert bench.held["flag"] == 0


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["level", "flag", "other"]),
            st.floats(-2, 12) | st.just(math.nan),
            st.sampled_from([0, 0, 3]),
            st.sampled_from([0.25, 1]),
            st.sets(st.sampled_from(["read", "transmit", "deaf", "journal"]), max_size=1),
        ),
        max_size=25,
    )
)
def test_whatever_is_asked_only_safe_writes_pass(requests):
    bench, last_s = Bench(act=True), {}
    for name, value, age_s, after_s, bench.broken in requests:
        bench.events.clear()
        bench.write(name, value, age_s, after_s)
        for lever, sent in bench.sent:
            (allowed,) = [each for each in LEVERS if each.name == lever]
            assert allowed.low <= sent <= allowed.high and age_s == 0
            assert bench.time_s - last_s.get(lever, 0) >= 1
            assert bench.events[1]["new"] == sent
            last_s[lever] = bench.time_s
    bench.broken = set()
    assert bench.gate.withdraw("flag", "stop") and bench.held["flag"] == 0


def test_no_other_code_writes_to_a_machine():
    sources = {path: path.read_text() for path in Path(selfright.__file__).parent.rglob("*.py")}

    def callers(pattern):
        return {f"{path.parent.name}/{path.name}" for path, text in sources.items() if re.search(pattern, text)}

    assert callers(r"\.transmit\(") == {"links/gate.py", "mavlink/gate.py"}
    assert callers(r"write_(register|coil)|link\.store\(") == {"modbus/client.py"}


def test_the_journal_is_only_added_to(tmp_path):
    for old in (1.5, math.nan):
        FileJournal(tmp_path, "modbus://plc")({"lever": "level", "old": old})
    entries = [json.loads(line) for line in (tmp_path / "journal.jsonl").read_text().splitlines()]
    assert [(entry["source"], entry["old"]) for entry in entries] == [("modbus://plc", 1.5), ("modbus://plc", "nan")]
    with pytest.raises(InputError, match="needs its journal"):
        FileJournal(tmp_path / "journal.jsonl" / "below", "modbus://plc").require_writable()
