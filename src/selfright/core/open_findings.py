"""Keeps track of the findings that were raised and have not ended, so that each is reported once and ends once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from selfright.core.finding import Finding


class OpenFindings(dict[Hashable, Finding]):
    """By a key of the owner's choice. What begins or ends goes to `report`, or else waits for `take`."""

    def __init__(self, report: Callable[[Finding], None] | None = None) -> None:
        self._news: list[Finding] = []
        self._report = report or self._news.append

    def begin(self, key: Hashable, finding: Finding) -> None:
        """Does nothing if that key is open."""
        if key not in self:
            self[key] = replace(finding, end=None)
            self._report(self[key])

    def revise(self, key: Hashable, **changes: Any) -> None:
        """The changes are reported when it ends."""
        self[key] = replace(self[key], **changes)

    def end(self, key: Hashable, time: float) -> None:
        """Does nothing unless that key is open."""
        if finding := self.pop(key, None):
            self._report(replace(finding, end=max(time, finding.raised)))

    def end_all(self, time: float) -> None:
        for key in list(self):
            self.end(key, time)

    def pass_on(self, finding: Finding) -> None:
        """Reports a finding that another has raised or ended, and holds it open meanwhile, by its id."""
        if finding.end is None:
            self[finding.id] = finding
        else:
            self.pop(finding.id, None)
        self._report(finding)

    def take(self) -> list[Finding]:
        news = self._news.copy()
        self._news.clear()
        return news
