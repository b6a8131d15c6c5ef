"""A result in a few lines of text."""

from collections.abc import Iterator
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfright.core.finding import Finding, Result
from selfright.report import wording

VERDICT_STYLES = {"alarm": "bold red", "clear": "bold green", "partial": "bold yellow", "unchecked": "bold yellow"}
LABEL_STYLES = {"Alarm": "bold red", "Note": "yellow", "Inspect": "cyan"}
LABEL_WIDTH = len("  Not checked  ")
MAX_FINDINGS = 20  # of each grade; about a screenful
MAX_CHECKS = 12


def show(console: Console, result: Result, name: str) -> None:
    """Wraps under its labels on a terminal. In a pipe each item stays on one line, for grep."""
    subject = f": {result.subject}" if result.subject else ""
    console.print(Text.assemble((wording.printable(name), "bold"), wording.printable(subject)), soft_wrap=True)
    grid = Table.grid()
    grid.add_column(width=LABEL_WIDTH, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in _rows(result):
        left = Text(f"  {label}".ljust(LABEL_WIDTH), LABEL_STYLES.get(label, "dim"))
        right = Text(wording.printable(text), VERDICT_STYLES[wording.status(result)] if label == "Verdict" else "")
        if console.is_terminal:
            grid.add_row(left, right)
        else:
            console.print(left + right, soft_wrap=True)
    if grid.rows:
        console.print(grid)


def announcement(finding: Finding) -> Text:
    """A finding of a live watch, as it is raised or ends."""
    lasted = finding.end is not None and finding.end > finding.raised
    label = "Ended" if lasted else finding.grade.capitalize()
    line = f"{wording.part(finding)}, {wording.times(finding, unended='on')}: {finding.message}{_excuse(finding)}"
    if finding.grade == "alarm" and not lasted and wording.rule(finding):
        line += f"; suggested rule: {wording.rule(finding)}"
    return Text.assemble((label.ljust(len("Alarm  ")), LABEL_STYLES.get(label, "dim")), wording.printable(line))


def _excuse(finding: Finding) -> str:
    return "" if finding.muted is None else f" (muted: {finding.muted})"


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:MAX_CHECKS]) + (f" and {len(names) - MAX_CHECKS} more" if names[MAX_CHECKS:] else "")


def _rows(result: Result) -> Iterator[tuple[str, str]]:
    yield "Verdict", wording.verdict(result)
    for grade, group in groupby(wording.alarms_first(result), key=lambda finding: finding.grade):
        findings = list(group)
        for place, finding in enumerate(findings[:MAX_FINDINGS]):
            message = "" if (place, grade) == (0, "alarm") else f": {finding.message}"  # the verdict has said it
            yield grade.capitalize(), f"{wording.part(finding)}, {wording.times(finding)}{message}{_excuse(finding)}"
            if grade == "alarm" and wording.rule(finding):
                yield "Rule", wording.rule(finding)
        if rest := findings[MAX_FINDINGS:]:
            yield grade.capitalize(), f"and {len(rest):,} more: {wording.tally(rest)}; see --json or --report"
    for advice in wording.advice(result):
        yield "Inspect", advice
    if result.checked:  # otherwise the verdict has given the reasons
        yield "Checked", _some(result.checked)
        if result.basis:
            yield "Basis", result.basis
        for reason, checks in wording.checks_by_reason(result).items():
            yield "Not checked", f"{checks}: {reason}"
