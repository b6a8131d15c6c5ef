"""Posts each new alarm to a URL, from a thread of its own, so that a slow receiver never holds up the guard."""

import base64
import http.client
import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.live.webhook.bodies import body_for
from selfright.live.webhook.delivered import Delivered, mark_of
from selfright.report import wording

MAX_WAITING = 1000
TIMEOUT_S = 60.0  # for each step of a request. A receiver that is given up on while it works gets the alarm twice.
CLOSING_S = 10.0  # without an alarm getting through
PAUSES_S = (1.0, 2.0, 4.0, 8.0, 10.0)  # between tries; the last repeats
LONGEST_PAUSE_S = 300.0  # that a receiver may ask for
LAST_TRIES = 3  # of an alarm, before closing gives up
TRIES_A_TURN = 10  # after which the others go first: the receiver may fail on this alarm alone
PASSING_STATUSES = (408, 425, 429)  # and all from 500
CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


class _Failure(NamedTuple):
    problem: str
    passing: bool  # an outage or a busy receiver, and no refusal
    retry_after_s: float = 0.0


class Webhook:
    """Talks to the URL's host alone: no proxy and no redirect. Warnings leave out the path, which is often a key."""

    def __init__(self, url: str, warn: Callable[[str], None], log: Path | None = None) -> None:
        """With a `log`, those of its alarms that got through in an earlier run are not posted again."""
        try:
            parts = urlsplit(url)
            kind = CONNECTIONS[parts.scheme]
            host, port = parts.hostname or "", parts.port or kind.default_port
            kind(host.encode("idna").decode() or " ", port)  # refuses what is no host
            self._target = quote((parts.path or "/") + f"?{parts.query}" * bool(parts.query), safe="%/?&=:@!$'()*+,;")
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        except (KeyError, ValueError, http.client.InvalidURL) as error:
            raise InputError("--webhook: not an http or https URL; give one such as https://HOST/PATH") from error
        self._connect = lambda: kind(host, port, timeout=TIMEOUT_S)
        self._headers = {"Content-Type": "application/json", "User-Agent": "selfright"}
        if parts.username:
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._body = body_for(parts.path)
        self._name, self._warn = f"webhook at {host}", warn
        self._waiting: deque[Finding] = deque()  # the first is being sent
        self._posted = Delivered(log, url, warn) if log else None
        self._change = threading.Condition()
        self._closing = self._closed = False
        self._failure: _Failure | None = None  # of the latest try
        self.lost = 0
        threading.Thread(target=self._work, name="webhook", daemon=True).start()

    def send(self, alarm: Finding) -> None:
        """Returns at once."""
        if self._posted and mark_of(alarm) in self._posted.earlier:
            return
        with self._change:
            if len(self._waiting) < MAX_WAITING:
                self._waiting.append(alarm)
                self._change.notify_all()
            else:
                self.lost += 1

    def close(self, patience_s: float = CLOSING_S) -> None:
        """Wait for as long as the queue keeps moving, then give up on the rest."""
        with self._change:
            self._closing = True
            self._change.notify_all()
            while self._waiting and not self._closed and self._change.wait(patience_s):
                pass
            self._closed = True
            self.lost += len(self._waiting)
            self._change.notify_all()
        if self.lost:
            self._warn(f"{self._name}: {wording.counted(self.lost, 'alarm')} did not get through")

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def _work(self) -> None:
        tries = 0
        while True:
            with self._change:
                self._change.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                alarm = self._waiting[0]
            failure, tries = self._post(alarm), tries + 1
            if self._posted and not failure:
                self._posted.add(mark_of(alarm))
            with self._change:
                if self._closed:
                    return
                self._tell_of(failure)
                if failure and failure.passing:
                    self._hold_back(tries, failure.retry_after_s)
                else:
                    self.lost, tries = self.lost + bool(failure), 0
                    self._waiting.popleft()
                    self._change.notify_all()

    def _tell_of(self, failure: _Failure | None) -> None:
        """Once for each outage, and for each run of refusals."""
        before, self._failure = self._failure, failure
        if failure and not (before and before.passing == failure.passing):
            outcome = "alarms are kept and tried again" if failure.passing else "check the URL and the receiver"
            self._warn(f"{self._name}: {failure.problem}; {outcome}")

    def _hold_back(self, tries: int, retry_after_s: float) -> None:
        if self._closing and tries >= LAST_TRIES:
            self._closed = True
            self._change.notify_all()
            return
        if tries % TRIES_A_TURN == 0:
            self._waiting.rotate(-1)
        pause_s, was_closing = max(PAUSES_S[min(tries, len(PAUSES_S)) - 1], retry_after_s), self._closing
        self._change.wait_for(lambda: self._closed or (self._closing and not was_closing), pause_s)

    def _post(self, alarm: Finding) -> _Failure | None:
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", self._target, json.dumps(self._body(alarm)).encode(), self._headers)
                response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            return _Failure(f"no answer ({getattr(error, 'strerror', None) or type(error).__name__})", passing=True)
        if response.status < http.HTTPStatus.MULTIPLE_CHOICES:
            return None
        passing = response.status >= http.HTTPStatus.INTERNAL_SERVER_ERROR or response.status in PASSING_STATUSES
        asked = response.getheader("Retry-After", "")
        asked_s = min(float(asked), LONGEST_PAUSE_S) if asked.isdecimal() else 0.0
        return _Failure(f"answered with status {response.status}", passing, asked_s)
