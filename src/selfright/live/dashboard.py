"""The live page and its data, served read-only from a thread that only ever reads the guard's latest snapshot."""

import ipaddress
import json
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.live import metrics
from selfright.live.runner import Runner
from selfright.live.state import HISTORY_S, Snapshot
from selfright.report import page, wording

LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 200
MAX_FINDINGS = 200  # on the page
REDRAWS_PER_S = 4  # however many browsers ask, which bounds the processor time that they can take from the guard
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


@contextmanager
def serving(address: str, runner: Runner) -> Iterator[str]:
    """Serve at [HOST:]PORT meanwhile, and give the page's URL."""
    host, listener = _listen(address)
    with listener:
        bound, port = listener.getsockname()[:2]
        names = {"localhost", host}
        if not ipaddress.ip_address(bound).is_loopback:
            names.add(socket.gethostname().lower())
        config = uvicorn.Config(
            _application(runner, names),
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        finally:
            server.should_exit = server.force_exit = True
            thread.join(timeout=1)


def _listen(address: str) -> tuple[str, socket.socket]:
    host, _, port = address.rpartition(":")
    host = host.strip("[]").lower() or LOOPBACK
    if not (port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise InputError(f"--serve {address}: no port; give PORT or HOST:PORT, such as 8080")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return host, socket.create_server((host, int(port)), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(f"--serve {address}: cannot listen there ({cause}); choose another address") from error


def _application(runner: Runner, names: set[str]) -> Starlette:
    def route(path: str, media_type: str, draw: Callable[[], bytes]) -> Route:
        drawn = lru_cache(maxsize=1)(lambda moment: draw())

        async def answer(request: Request) -> Response:
            if not _is_ours(request.headers.get("host", ""), names):
                return PlainTextResponse("Unknown host name. Use the address, or give --serve this name.", 421)
            return Response(drawn(int(time.monotonic() * REDRAWS_PER_S)), headers=HEADERS, media_type=media_type)

        return Route(path, answer)

    def exposition() -> bytes:
        lost, waiting = (runner.webhook.lost, runner.webhook.waiting) if runner.webhook else (0, 0)
        return metrics.exposition(runner.state.snapshot, lost, waiting)

    html = page.dashboard(runner.state.snapshot.source)
    routes = [
        route("/", "text/html", lambda: html),
        route("/status.json", "application/json", lambda: json.dumps(_view(runner.state.snapshot)).encode()),
        route("/metrics", metrics.CONTENT_TYPE, exposition),
    ]
    application = Starlette(routes=routes)
    application.router.redirect_slashes = False  # a redirect would repeat the Host header unchecked
    return application


def _is_ours(host_header: str, names: set[str]) -> bool:
    """A foreign site can point its own name at this server, and so read it. It cannot do that with an address."""
    with suppress(ValueError):
        host = urlsplit(f"//{host_header}").hostname or ""
        return host in names or bool(ipaddress.ip_address(host))
    return False


def _view(snapshot: Snapshot) -> dict[str, Any]:
    status, now_s = snapshot.status, time.monotonic()
    columns = {"evidence": status.health, "value": status.values, "expected": status.expected}
    blamed = {finding.culprit: finding.grade for finding in snapshot.active if finding.severity == "alarm"}
    active = sorted(snapshot.active, key=lambda finding: (finding.grade != "alarm", -finding.raised))
    return {
        "connected": status.connected,
        "stale": status.stale,
        "calibrating": status.calibrating,
        "loss": snapshot.recent_loss and wording.printable(snapshot.recent_loss.message),
        "state": wording.printable(status.state),
        "subject": wording.printable(status.subject),
        "track": [[_finite(round(metres, 1)) for metres in place] for place in status.track],
        "silent_s": now_s - snapshot.updated_s,
        "running_s": now_s - snapshot.started_s,
        "standing_alarms": len(snapshot.alarms),
        "totals": snapshot.totals,
        "counters": {name: int(count) for name, count in status.counters.items()},
        "history_s": HISTORY_S,
        "history": [[second - int(now_s), _finite(level)] for second, level in snapshot.history],
        "parts": [
            {"name": wording.printable(name), "grade": blamed.get(name)}
            | {column: _finite(values.get(name)) for column, values in columns.items()}
            for name in dict.fromkeys([*status.health, *status.values])
        ],
        "findings": [_row(finding) for finding in [*active, *reversed(snapshot.ended)][:MAX_FINDINGS]],
        "actions": [
            {"time": wording.moment(act.time_s, "calendar"), "text": wording.printable(act.text), "sent": act.sent}
            for act in reversed(status.actions)
        ],
    }


def _row(finding: Finding) -> dict[str, Any]:
    texts = {
        "part": wording.part(finding),
        "times": wording.times(finding, unended="on"),
        "message": finding.message,
        "advice": finding.advice,
        "muted": finding.muted or "",
        "rule": wording.rule(finding),
    }
    marks = {"grade": finding.grade, "standing": finding.end is None}
    return marks | {name: wording.printable(text) for name, text in texts.items()}


def _finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return float(value) if value is not None and math.isfinite(value) else None
