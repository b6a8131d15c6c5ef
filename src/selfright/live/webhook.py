"""Posts each new alarm to a URL, from a thread of its own, so that a slow receiver never holds up the guard."""

import base64
import http.client
import json
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.live.posted import Posted, mark_of
from selfright.report import wording

MOST_WAITING = 1000
TIMEOUT_S = 5.0  # for each step of a request
PAUSES_S = (1.0, 4.0)  # before the second and the third try
CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


def _body(alarm: Finding) -> bytes:
    """`text` is what chat services show. Set as code, a name in it cannot become a mention, a link or emphasis."""
    words = wording.without_markup(f"{alarm.source}: {alarm.message}").replace("`", "'")
    return json.dumps(alarm.to_json() | {"text": f"selfright: `{words}`"}).encode()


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
        self._name, self._warn = f"webhook at {host}", warn
        self._waiting: deque[Finding] = deque()  # the first is being sent
        self._posted = Posted(log, url, warn) if log else None
        self._change = threading.Condition()
        self._closed = self._failing = False
        self.lost = 0
        threading.Thread(target=self._work, name="webhook", daemon=True).start()

    def send(self, alarm: Finding) -> None:
        """Returns at once."""
        if self._posted and mark_of(alarm) in self._posted.earlier:
            return
        with self._change:
            if len(self._waiting) < MOST_WAITING:
                self._waiting.append(alarm)
                self._change.notify_all()
            else:
                self.lost += 1

    def close(self, patience_s: float = TIMEOUT_S) -> None:
        """Wait for as long as the queue keeps moving, then give up on the rest."""
        with self._change:
            while self._waiting and not self._failing and self._change.wait(patience_s):
                pass
            self._closed = True
            self.lost += len(self._waiting)
            self._change.notify_all()
        if self.lost:
            self._warn(f"{self._name}: {wording.counted(self.lost, 'alarm')} did not get through")

    def _work(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                alarm = self._waiting[0]
            problem = self._deliver(_body(alarm))
            if self._posted and not problem:
                self._posted.add(mark_of(alarm))
            with self._change:
                if self._closed:
                    return
                if problem and not self._failing:
                    self._warn(f"{self._name}: {problem}; check the URL and the receiver")
                self._failing = bool(problem)
                self.lost += self._failing
                self._waiting.popleft()
                self._change.notify_all()

    def _deliver(self, body: bytes) -> str | None:
        """What went wrong, if anything. A refusal is final; an outage or a busy receiver gets more tries."""
        for pause_s in (0.0, *PAUSES_S):
            time.sleep(pause_s)
            try:
                with closing(self._connect()) as connection:
                    connection.request("POST", self._target, body, self._headers)
                    status = connection.getresponse().status
            except (OSError, http.client.HTTPException) as error:
                problem = f"no answer ({getattr(error, 'strerror', None) or type(error).__name__})"
                continue
            if status < http.HTTPStatus.MULTIPLE_CHOICES:
                return None
            problem = f"answered with status {status}"
            if status < http.HTTPStatus.INTERNAL_SERVER_ERROR and status != http.HTTPStatus.TOO_MANY_REQUESTS:
                break
        return problem
