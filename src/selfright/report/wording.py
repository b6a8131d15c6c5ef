"""The sentences that the terminal and the page share."""

import html
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from selfright.core.finding import Finding, Result
from selfright.core.finding import moment as moment

Status = Literal["alarm", "clear", "partial", "unchecked"]

GRADE_ORDER = ("alarm", "note", "muted")
MAX_ADVICE = 5
MAX_PARTS = 8  # named in a tally


def printable(text: str) -> str:
    """Spell out what a terminal would obey or a reader would not see, such as escapes and bidi overrides."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def without_markup(text: str) -> str:
    """For readers of a subset of HTML, as Plotly and chat services are."""
    return html.escape(printable(text), quote=False)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number:,} {noun}s"


def is_vehicle(result: Result) -> bool:
    return result.clock == "boot" and result.scores is None


def time_unit(result: Result) -> str:
    """The name of a time axis. Dates need none."""
    return (
        "seconds since boot" if is_vehicle(result) else {"boot": "seconds", "calendar": "", "row": "row"}[result.clock]
    )


def status(result: Result) -> Status:
    if result.alarms:
        return "alarm"
    if not result.checked:
        return "unchecked"
    return "partial" if result.losses else "clear"


def run_name(source: str, number: int, runs: int) -> str:
    """Tells apart the boots that one file holds."""
    return source if runs == 1 else f"{source}, run {number} of {runs}"


def named(runs: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    """The runs of one file, each after its name."""
    return ((run_name(result.source, number, len(runs)), result) for number, result in enumerate(runs, 1))


def verdict(result: Result) -> str:
    """The outcome in one sentence, and in a second what was lost."""
    if not (result.losses and result.checked):
        return _outcome(result)
    first, *others = result.losses
    lost = first.message + (f" (and {len(others):,} more)" if others else "")
    if result.alarms:
        return f"{_outcome(result)} Only partly checked: {lost}."
    return f"Only partly checked: {lost}. No alarm in the rest."


def _outcome(result: Result) -> str:
    if result.alarms:
        first = result.alarms[0]
        if len(result.alarms) > 1 and not is_vehicle(result):
            return f"{counted(len(result.alarms), 'alarm')}. The first: {first.message}."
        crash = next((alarm for alarm in result.alarms if alarm.culprit == "crash"), first)
        return (
            f"{first.message}."
            if crash is first or "crashed" in first.message
            else f"{first.message}; it crashed at {crash.start:.1f} s."
        )
    if not result.checked:
        reasons = "; ".join(checks_by_reason(result))
        return f"Nothing could be checked: {reasons}." if reasons else "Nothing could be checked."
    grades = Counter(finding.grade for finding in result.findings)
    sentence = f"No fault found in {counted(len(result.checked), 'check')}" if is_vehicle(result) else "No alarm"
    if grades["muted"]:
        sentence += f", apart from {counted(grades['muted'], 'muted finding')}"
    if grades["note"]:
        sentence += f", with {counted(grades['note'], 'note')}"
    if result.not_checked:
        others = f"{len(result.not_checked)} more" if is_vehicle(result) else counted(len(result.not_checked), "check")
        sentence += f"; {others} could not run"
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
        return (", " if finding.lost else " or ").join(finding.suspects[:3]) or finding.kind
    return finding.culprit if finding.instance is None else f"{finding.culprit} {finding.instance}"


def times(finding: Finding, unended: str = "to the end of the log") -> str:
    start, raised = moment(finding.start, finding.clock), moment(finding.raised, finding.clock)
    if finding.start == finding.raised == finding.end:
        return f"at {start}"
    day = start[: len("1970-01-01 ")] if finding.clock == "calendar" else ""  # said once
    until = unended if finding.end is None else f"to {moment(finding.end, finding.clock).removeprefix(day)}"
    if finding.severity != "alarm" or (raised == start and finding.clock != "boot"):
        return f"from {start} {until}"
    return f"from {start} {until}, raised at {raised.removeprefix(day if until.count('-') == 0 else '')}"


def rule(finding: Finding) -> str:
    return str(finding.details.get("rule") or "")


def details(finding: Finding) -> dict[str, str]:
    """The details as text, by label. The rule is shown apart."""
    texts = {name.replace("_", " "): _spelled(value) for name, value in finding.details.items() if name != "rule"}
    return {label: text for label, text in texts.items() if text}


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        known = {name: _spelled(each) for name, each in value.items() if each is not None}
        return ", ".join(text if name == "feature" else f"{name} {text}" for name, text in known.items())
    if isinstance(value, list | tuple):
        return ("; " if any(isinstance(each, dict) for each in value) else ", ").join(map(_spelled, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.6g}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)


def tally(findings: Iterable[Finding]) -> str:
    """How often each part is blamed, the commonest first."""
    parts = Counter(map(part, findings))
    named = ", ".join(f"{name} ({count:,})" for name, count in parts.most_common(MAX_PARTS))
    return named if len(parts) <= MAX_PARTS else f"{named} and {counted(len(parts) - MAX_PARTS, 'other')}"


def advice(result: Result) -> list[str]:
    """What to inspect next, each thing once, the alarms' first."""
    advised: dict[str, list[Finding]] = {}
    for finding in alarms_first(result):
        if finding.advice and finding.muted is None:
            advised.setdefault(finding.advice, []).append(finding)
    if is_vehicle(result) or len(advised) == 1:
        return list(advised)
    named = {text: ", ".join([*dict.fromkeys(map(part, each))][:MAX_PARTS]) for text, each in advised.items()}
    uses, steps = Counter(named.values()), []
    for text, names in list(named.items())[:MAX_ADVICE]:
        when = f" from {moment(advised[text][0].start, result.clock)}" if uses[names] > 1 else ""  # tells them apart
        steps.append(text if names in text else f"For {names}{when}: {text}")
    return steps


def alarms_first(result: Result) -> list[Finding]:
    return sorted(result.findings, key=lambda finding: (GRADE_ORDER.index(finding.grade), not finding.lost))
