"""The sentences that the terminal and the page share."""

import unicodedata
from typing import Literal

from selfright.core.finding import Finding, Result

Status = Literal["alarm", "clear", "unchecked"]


def printable(text: str) -> str:
    """Spell out what a terminal would obey or a reader would not see, such as escapes and bidi overrides."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def status(result: Result) -> Status:
    if result.alarms:
        return "alarm"
    return "clear" if result.checked else "unchecked"


def run_name(source: str, number: int, runs: int) -> str:
    """Tells apart the boots that one file holds."""
    return source if runs == 1 else f"{source}, run {number} of {runs}"


def verdict(result: Result) -> str:
    """The outcome in one sentence."""
    if result.alarms:
        first = result.alarms[0]
        crash = next((alarm for alarm in result.alarms if alarm.culprit == "crash"), first)
        return f"{first.message}." if crash is first else f"{first.message}; it crashed at {crash.start:.1f} s."
    if not result.checked:
        reasons = "; ".join(checks_by_reason(result))
        return f"Nothing could be checked: {reasons}." if reasons else "Nothing could be checked."
    sentence = f"No fault found in {counted(len(result.checked), 'check')}"
    if result.findings:
        sentence += f", with {counted(len(result.findings), 'note')}"
    if result.not_checked:
        sentence += f"; {len(result.not_checked)} more could not run"
    return f"{sentence}."


def checks_by_reason(result: Result) -> dict[str, str]:
    """Each reason once, with the names of the checks that it stopped."""
    stopped: dict[str, list[str]] = {}
    for check, reason in result.not_checked.items():
        stopped.setdefault(reason, []).append(check)
    return {reason: ", ".join(checks) for reason, checks in stopped.items()}


def part(finding: Finding) -> str:
    """What is blamed, under the name that `--json` gives it."""
    if finding.culprit is None:
        return " or ".join(finding.suspects) or finding.kind
    return finding.culprit if finding.instance is None else f"{finding.culprit} {finding.instance}"


def times(finding: Finding) -> str:
    if finding.start == finding.raised == finding.end:
        return f"at {finding.start:.1f} s"
    until = "to the end of the log" if finding.end is None else f"to {finding.end:.1f} s"
    raised = f", raised at {finding.raised:.1f} s" if finding.severity == "alarm" else ""
    return f"from {finding.start:.1f} s {until}{raised}"


def advice(result: Result) -> list[str]:
    """What to inspect next, each thing once, the alarms' first."""
    return list(dict.fromkeys(finding.advice for finding in alarms_first(result) if finding.advice))


def alarms_first(result: Result) -> list[Finding]:
    return sorted(result.findings, key=lambda finding: finding.severity != "alarm")
