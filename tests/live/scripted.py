"""A watcher that tells what a test gives it, and a webhook's receiver on loopback."""

import json
import queue
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from selfright.live.mutes import Mutes
from selfright.live.runner import Runner
from selfright.live.watcher import Status

PATIENCE_S = 60


class ScriptedWatcher:
    def __init__(self, *batches, status=None, last=()):
        self.batches, self.now, self.last = queue.SimpleQueue(), status or Status(), list(last)
        self.polls, self.closed = 0, False
        for batch in batches:
            self.batches.put(batch)

    def start(self):
        pass

    def poll(self):
        self.polls += 1
        with suppress(queue.Empty):
            batch = self.batches.get(timeout=0.02)
            return batch() or [] if callable(batch) else batch
        return []

    def status(self):
        return self.now

    def close(self):
        self.closed = True
        return self.last


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def patrolling(watcher, source="modbus://plc", mutes=None, webhook=None, record=None):
    patrol = Runner(watcher, source, mutes or Mutes(), webhook, record)
    patrol.start()
    try:
        wait_for(lambda: patrol.ready)
        yield patrol
    finally:
        patrol.stopping = True
        patrol.join()


@contextmanager
def receiver(*statuses, gate=None, retry_after=""):
    """Gives its URL and the requests so far. It answers with these statuses and then 204, once `gate` is set."""
    requests, answers = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append({"path": self.path, "headers": self.headers, "body": body and json.loads(body)})
            if gate:
                gate.wait(PATIENCE_S)
            with suppress(OSError):
                self.send_response(next(answers, 204))
                self.send_header("Location", "/elsewhere")
                self.send_header("Retry-After", retry_after)
                self.end_headers()

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            if gate:
                gate.set()
            server.shutdown()
