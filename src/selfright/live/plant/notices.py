"""Findings that stand for as long as some condition does: a lost link, a full disk, a correction under way."""

from dataclasses import replace

from selfright.core.finding import Finding, Kind, Severity


class Notices:
    def __init__(self, source: str) -> None:
        self._source = source
        self._standing: dict[str, Finding] = {}
        self._news: list[Finding] = []

    def __contains__(self, topic: str) -> bool:
        return topic in self._standing

    def begin(
        self,
        topic: str,
        severity: Severity,
        kind: Kind,
        span_s: tuple[float, float],
        message: str,
        advice: str = "",
        culprit: str | None = None,
    ) -> None:
        """Does nothing if the topic already stands. `span_s` is the onset and the present."""
        if topic not in self._standing:
            suspects = (culprit,) if culprit else ()
            self._standing[topic] = Finding(
                self._source, severity, kind, culprit, None, suspects, *span_s, None, message, advice, clock="calendar"
            )
            self._news.append(self._standing[topic])

    def end(self, topic: str, time_s: float) -> None:
        if finding := self._standing.pop(topic, None):
            self._news.append(replace(finding, end=max(time_s, finding.raised)))

    def end_all(self, time_s: float) -> None:
        for topic in list(self._standing):
            self.end(topic, time_s)

    def take(self) -> list[Finding]:
        news, self._news = self._news, []
        return news
