import io

import pytest
from rich.console import Console

from selfright.report import terminal, wording
from tests.report import results


def shown(result, **options):
    console = Console(file=io.StringIO(), width=60, color_system=None, **options)
    terminal.show(console, result, result.source)
    return console.file.getvalue()


def test_a_pipe_gets_one_line_for_each_item():
    assert shown(results.crashed(), force_terminal=False).splitlines() == [
        "logs/flight.bin: quadcopter, ArduCopter V4.5.7, 127 s in the air",
        "  Verdict      GPS was dragged 62 m south from 87.9 s; it crashed at 152.0 s.",
        "  Alarm        gps 0, from 87.9 s to 150.0 s, raised at 93.4 s",
        "  Alarm        crash, from 152.0 s to the end of the log, raised at 152.3 s: It hit the ground at 6 m/s",
        "  Note         compass 1, from 22.0 s to 30.0 s: the spare compass was disturbed near the ground",
        "  Inspect      look for a spoofer or a strong reflector near the track",
        "  Inspect      check the frame and the propellers",
        "  Checked      gps, gyro, accel, baro, motors, crash",
        "  Basis        calibrated on this log",
        "  Not checked  compass: the log holds no compass readings",
    ]


def test_a_terminal_gets_the_same_words_within_its_width():
    wrapped = shown(results.crashed(), force_terminal=True)
    assert wrapped.split() == shown(results.crashed(), force_terminal=False).split()
    assert max(map(len, wrapped.splitlines()[1:])) <= 60


@pytest.mark.parametrize("on_terminal", [False, True])
def test_text_from_a_log_stays_text(on_terminal):
    text = shown(results.hostile(), force_terminal=on_terminal)
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count("[red]:smile:") == text.count(r"\x1b[2J\u202e") == 9


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (results.clean(not_checked={}), "No fault found in 6 checks."),
        (
            results.clean(findings=(results.finding(severity="note"),)),
            "No fault found in 6 checks, with 1 note; 1 more could not run.",
        ),
        (results.unchecked(), "Nothing could be checked: the vehicle never left the ground."),
        (results.clean(findings=results.crashed().findings[2:]), "It hit the ground at 6 m/s."),
    ],
)
def test_verdicts(result, verdict):
    assert wording.verdict(result) == verdict


def test_hundreds_of_findings_take_one_screen():
    lines = shown(results.plant(300, "row"), force_terminal=False).splitlines()
    alarms = [line for line in lines if line.startswith("  Alarm")]
    assert alarms[1] == "  Alarm        tag1, from row 60 to row 80, raised at row 62: tag1 reads 2 too high"
    assert alarms[-1].startswith("  Alarm        and 280 more: tag20 (10), ")
    assert len(lines) < 50


def test_two_pieces_of_advice_for_one_name_are_told_apart():
    findings = [
        results.finding(culprit="unknown", instance=None, advice=text, start=at)
        for text, at in (("Ask.", 5), ("Look.", 9))
    ]
    result = results.clean(
        findings=(*findings, results.finding(culprit="dos", instance=None, advice="Block.")), clock="row"
    )
    assert wording.advice(result) == [
        "For unknown from row 5: Ask.",
        "For unknown from row 9: Look.",
        "For dos: Block.",
    ]


def test_large_numbers_in_details_are_grouped():
    finding = results.finding(details={"count": 14_000, "features": [{"feature": "bytes", "value": 12_345_678.0}]})
    assert wording.details(finding) == {"count": "14,000", "features": "bytes, value 12,345,678"}
