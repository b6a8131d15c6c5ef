"""Short, paced status texts for the ground station."""

import textwrap
import unicodedata
from collections.abc import Callable
from typing import Any

from selfright.core.finding import Finding
from selfright.formats.mavlink.packets import dialect

CRITICAL, WARNING, NOTICE = 2, 4, 5  # MAV_SEVERITY
PACE_S = 1.0  # a ground station reads the grave ones aloud, and a radio carries them
_LONGEST = 50  # the field's size
_MAX_WAITING = 6


class StatusTextQueue:
    def __init__(self, ask: Callable[[Any], Any]) -> None:
        self._ask = ask
        self._waiting: list[tuple[int, str]] = []
        self._sent_s = -PACE_S

    def announce(self, finding: Finding) -> None:
        lasted = finding.end is not None and finding.end > finding.raised
        if finding.severity == "alarm":
            ended = f"{finding.culprit or finding.kind} alarm is over"
            self.say(*((ended, NOTICE) if lasted else (finding.message, CRITICAL)))
        elif not lasted and finding.kind != "link":
            self.say(finding.message, NOTICE)

    def say(self, text: str, severity: int) -> None:
        """The gravest go first, and when too many wait, the lightest are left out."""
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        item = severity, textwrap.shorten(f"selfright: {plain}", _LONGEST, placeholder="..")
        if item not in self._waiting:
            self._waiting = sorted([*self._waiting, item], key=lambda each: each[0])[:_MAX_WAITING]

    def pump(self, time_s: float) -> None:
        if self._waiting and abs(time_s - self._sent_s) >= PACE_S:
            (severity, text), self._sent_s = self._waiting.pop(0), time_s
            self._ask(dialect().MAVLink_statustext_message(severity, text.encode()))
