from dataclasses import replace

from selfright.core.finding import note
from selfright.core.open_findings import OpenFindings

LOST = note("plc", "link", 10.0, "The link is lost")


def test_a_finding_begins_once_and_ends_once_under_one_id():
    findings = OpenFindings()
    findings.begin("link", LOST)
    findings.begin("link", replace(LOST, raised=11.0))
    findings.revise("link", message="The link was lost")
    findings.end("link", 12.0)
    findings.end("link", 13.0)
    assert findings.take() == [replace(LOST, end=None), replace(LOST, message="The link was lost", end=12.0)]
    assert (findings.take(), findings) == ([], {})


def test_none_ends_before_it_was_raised():
    findings = OpenFindings((told := []).append)
    findings.begin("link", LOST)
    findings.end_all(9.0)
    assert [each.end for each in told] == [None, 10.0]


def test_what_another_leaves_open_is_ended_and_no_more():
    findings, other = OpenFindings(), note("plc", "link", 10.0, "The disk is full")
    for finding in (replace(LOST, end=None), replace(other, end=None), replace(LOST, culprit="P1", end=11.0)):
        findings.pass_on(finding)
    findings.take()
    findings.end_all(12.0)
    assert findings.take() == [replace(other, end=12.0)]
