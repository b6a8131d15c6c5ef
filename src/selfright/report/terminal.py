"""A result in a few lines of text."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfright.core.finding import Result
from selfright.report import wording

VERDICT_STYLES = {"alarm": "bold red", "clear": "bold green", "unchecked": "bold yellow"}
LABEL_STYLES = {"Alarm": "bold red", "Note": "yellow", "Inspect": "cyan"}
LABEL_WIDTH = len("  Not checked  ")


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


def _rows(result: Result) -> Iterator[tuple[str, str]]:
    yield "Verdict", wording.verdict(result)
    for place, finding in enumerate(wording.alarms_first(result)):
        in_verdict = place == 0 and finding.severity == "alarm"
        message = "" if in_verdict else f": {finding.message}"
        yield finding.severity.capitalize(), f"{wording.part(finding)}, {wording.times(finding)}{message}"
    for advice in wording.advice(result):
        yield "Inspect", advice
    if result.checked:  # otherwise the verdict has given the reasons
        yield "Checked", ", ".join(result.checked)
        if result.basis:
            yield "Basis", result.basis
        for reason, checks in wording.checks_by_reason(result).items():
            yield "Not checked", f"{checks}: {reason}"
