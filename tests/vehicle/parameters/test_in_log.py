from dataclasses import replace

import numpy as np
import pytest

from selfright.core.finding import Result, note
from selfright.core.inputs.recording import Event, ParameterChange, Recording, Series
from selfright.report import page
from selfright.vehicle.parameters.in_log import against_model, on_changes
from selfright.vehicle.parameters.ownership import Difference, differences, timeline
from selfright.vehicle.tuning.verdict import Verdict
from tests.vehicle.flights import learned

GAIN = ParameterChange(100.0, "ATC_RAT_RLL_P", 0.135, 0.405)
UNDONE = ParameterChange(100.2, "ATC_RAT_RLL_P", 0.405, 0.135)
UNDER_WAY_S = np.arange(50, 400, 0.1)


def recording(*changes, **fields):
    armed = Series(np.array([0.0, 50, 400]), np.array([[0.0], [1], [0]]), ("armed",))
    return Recording("log", {"armed": {0: armed}}, parameter_changes=changes, **fields)


def incident(start_s, culprit="oscillation", *causes):
    facts = {"severity": "alarm", "suspects": (culprit, *causes), "start": start_s, "end": None}
    return note("log", "control", start_s + 4, "It shook", culprit=culprit, **facts)


def config(flight, *found, verdict=None):
    findings = on_changes(flight, found, UNDER_WAY_S, lambda before, burst: verdict)
    return [(finding.severity, finding.culprit) for finding in findings if finding.kind == "config"]


def test_what_the_autopilot_learns_or_calibrates_is_left_out():
    in_flight = ParameterChange(200, "INS_ACCOFFS_X", 0, 3)
    own = [("MOT_THST_HOVER", 0.35, 0.33), ("CAL_ACC0_PRIO", -1, 50), ("INS_ACCOFFS_X", 3, 0), ("FFT_THR_REF", 1, 2)]
    assert timeline(recording(GAIN, in_flight, *(ParameterChange(401, *each) for each in own))) == (GAIN, in_flight)


def test_a_change_is_an_alarm_only_with_harm_or_a_prediction():
    alarm, note = [("alarm", GAIN.name)], [("note", GAIN.name)]
    assert config(recording(GAIN)) == config(recording(GAIN), verdict=Verdict("unknown", None, (), (), "")) == note
    assert config(recording(GAIN), verdict=Verdict("unsafe", "crash", (), (), "")) == alarm
    assert config(recording(GAIN), incident(120)) == alarm
    assert config(recording(GAIN._replace(time_s=1.0)), incident(100)) == alarm  # the wait on the ground is not counted
    for unrelated in (incident(90), incident(200), incident(110, "crash", "gyro")):
        assert config(recording(GAIN), unrelated) == note
    assert config(recording(GAIN._replace(name="RTL_ALT")), incident(110)) == [("note", "RTL_ALT")]


def test_our_own_write_is_no_suspect_and_ends_the_suspicion():
    flight = recording(GAIN, UNDONE, own_changes=frozenset([UNDONE]))
    assert config(flight, incident(120)) == [("note", GAIN.name)]
    assert on_changes(flight)[0].message.endswith("selfright undid it at 100.2 s")


def test_an_answer_that_crossed_our_write_is_no_change():
    late, again = GAIN._replace(time_s=100.24), UNDONE._replace(time_s=100.25)
    assert timeline(recording(GAIN, UNDONE, late, again, own_changes=frozenset([UNDONE, again]))) == (GAIN, UNDONE)


def test_the_autotunes_gains_are_not_put_to_the_twin():
    flight = recording(GAIN, modes=(Event(60, "AUTOTUNE"),))
    assert config(flight, verdict=Verdict("unsafe", "crash", (), (), "")) == [("note", GAIN.name)]


@pytest.mark.parametrize(("gain", "blamed"), [(0.14, ()), (3.0, (GAIN.name,))])
def test_an_incident_names_what_differs_from_the_models_flights_only_if_the_twin_calls_it_unsafe(gain, blamed):
    values = {**learned().parameters, GAIN.name: gain, "WPNAV_SPEED": 700, "RTL_ALT": 2}
    flight = recording(parameters=values, autopilot="ardupilot", machine="copter")
    assert against_model(incident(60), flight, learned()).suspects == ("oscillation", *blamed)


def test_a_change_before_take_off_that_the_twin_clears_is_not_blamed():
    safe, kind = Verdict("safe", None, (), (), ""), {"autopilot": "ardupilot", "machine": "copter"}
    early, notch = GAIN._replace(time_s=1.0), ParameterChange(1.0, "INS_HNTCH_FREQ", 80, 8)
    assert config(recording(early, **kind), incident(60), verdict=safe) == [("note", GAIN.name)]
    assert config(recording(notch, **kind), incident(60), verdict=safe) == [("alarm", notch.name)]
    assert config(recording(GAIN, **kind), incident(120), verdict=safe) == [("alarm", GAIN.name)]


def test_a_new_release_is_no_difference():
    old = {"WPNAV_SPEED": 1000, "PSC_ACCZ_P": 0.5, "ANGLE_MAX": 3000, "ARMING_CHECK": 1, "COMPASS_DIA_X": 1}
    new = {"WP_SPD": 10, "PSC_D_ACC_P": 0.05000000074, "ATC_ANGLE_MAX": 45, "ARMING_SKIPCHK": 1, "COMPASS_DIA_X": 2}
    expected = [("ARMING_CHECK", 1, None), ("ARMING_SKIPCHK", None, 1), ("ATC_ANGLE_MAX", 30, 45)]
    assert differences(old, new) == [Difference(*each) for each in expected]


def test_the_report_lists_each_change_and_who_made_it():
    flight = recording(GAIN, UNDONE, ParameterChange(300, "<b>", 1, 2), own_changes=frozenset([UNDONE]))
    result = Result("log", "", (0, 400), on_changes(flight, [incident(100.1)], UNDER_WAY_S), ("gyro",), {})
    result = replace(result, parameter_changes=timeline(flight), own_changes=flight.own_changes)
    table = str(page.section(result, "log", "a")).partition('class="changes"')[2].partition("</table>")[0]
    rows = table.split("<tr>")[2:]
    assert ["suspect" in rows[0], "by selfright" in rows[1], "&lt;b&gt;" in rows[2]] == [True] * 3
