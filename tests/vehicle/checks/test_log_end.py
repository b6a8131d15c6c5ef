from dataclasses import replace

import pytest

from selfright.core.inputs.recording import Event
from tests.vehicle.flights import check, cut_out, recorded


def ending(recording, **fields):
    return [each for each in check(replace(recording, **fields)).findings if each.culprit == "log-ends"]


def test_an_onboard_log_that_ends_in_the_air_is_an_alarm_and_telemetry_is_a_note():
    cut = cut_out(recorded(), 50)
    (alarm,), (note,) = ending(cut, onboard=True), ending(cut)
    assert (alarm.severity, alarm.suspects, note.severity) == ("alarm", ("log-ends",), "note")
    assert alarm.start == pytest.approx(50, abs=0.2)
    assert "hard-fault" in ending(cut, onboard=True, hard_fault=True)[0].message


def test_a_fault_that_stood_at_the_end_is_a_suspect():
    (alarm,) = ending(cut_out(recorded("gps:drift=1.5"), 60), onboard=True)
    assert alarm.suspects == ("log-ends", "gps")


@pytest.mark.parametrize("attacks", [(), ("motor:dead",)])
def test_a_landing_or_a_crash_is_no_such_ending(attacks):
    assert ending(recorded(*attacks), onboard=True) == []


def test_a_dump_on_the_ground_is_a_note():
    assert [each.severity for each in ending(recorded(), onboard=True, hard_fault=True)] == ["note"]


def test_a_defect_that_cost_data_is_a_loss():
    defects = (Event(20, "Some bytes", warning=False), Event(30, "A stretch", warning=True))
    assert [each.message for each in check(replace(recorded(), defects=defects)).losses] == ["A stretch"]
