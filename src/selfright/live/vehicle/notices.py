"""Findings about the watch itself, which stand until the watch sees them end."""

from dataclasses import replace

from selfright.core.finding import Finding, Kind, Severity
from selfright.vehicle.checks.notes import note


def raised(
    source: str,
    kind: Kind,
    time_s: float,
    message: str,
    advice: str,
    suspects: tuple[str, ...] = (),
    severity: Severity = "note",
) -> Finding:
    finding = note(source, kind, suspects[0] if suspects else None, [time_s], message, advice, suspects=suspects)
    return replace(finding, severity=severity, end=None)


def ended(finding: Finding, time_s: float) -> Finding:
    return replace(finding, end=max(round(time_s, 1), finding.raised))
