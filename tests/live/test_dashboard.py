import http.client
import math
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from selfright import InputError
from selfright.core.finding import loss
from selfright.live.dashboard import serving
from selfright.live.watcher import LATENCY_BOUNDS_S, Act, Histogram, Place, Status
from tests.live.scripted import ScriptedWatcher, patrolling, wait_for
from tests.report.programs import chromium, program
from tests.report.results import HOSTILE, finding

STATUS = Status(
    health={"L1": 0.2, "L2": 1.7, HOSTILE: math.nan},
    counters={"polls": 1200},
    values={"L1": 3.0, "L2": 4.25, HOSTILE: math.inf},
    expected={"L2": 6.25},
    actions=(Act(time.time(), f"wrote 6.25 {HOSTILE}"),),
    subject="copter, AUTO, armed",
    track=(Place(0, 0, 0, 0), Place(math.nan, math.nan, 10, 5), Place(20, 40, 20, 10)),
    latency=Histogram((3, 4, *[0] * (len(LATENCY_BOUNDS_S) - 2), 1), 0.9),
)
ALARM = finding(culprit="L2", instance=None, end=None, message="L2 reads 2 too low", details={"rule": HOSTILE})


@pytest.fixture
def served():
    watcher = ScriptedWatcher(status=STATUS)
    with patrolling(watcher) as runner, ExitStack() as server:
        yield watcher, server.enter_context(serving("0", runner)), server


def ask(url, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_the_page_follows_the_guard_and_asks_no_other_server(served):
    watcher, url, server = served
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page, asked, errors = browser.new_page(viewport={"width": 360, "height": 740}), set(), []
        page.on("request", lambda request: asked.add(request.url))
        page.on("pageerror", errors.append)
        page.goto(url)
        expect(page.locator("h1")).to_have_text("Watching, and no alarm stands.")
        watcher.batches.put([ALARM])
        expect(page.locator("h1")).to_have_text("L2 reads 2 too low.")
        expect(page.locator("#parts tr").first.locator("td")).to_have_text(["L2", "1.70", "4.25", "6.25"])
        expect(page.locator("#counters")).to_contain_text("copter, AUTO, armed")
        expect(page.locator("#reported")).to_have_attribute("d", "M0,0h0M40,-20h0")
        expect(page.locator("#estimated")).to_have_attribute("d", "M0,0h0L5,-10h0L10,-20h0")
        for place in ("#findings code", "#actions", "#parts"):
            expect(page.locator(place)).to_contain_text("<img src=x")
        assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
        page.fill("#filter", "l1")
        expect(page.locator("#parts tr")).to_have_count(1)
        expect(page.locator(".stale")).to_have_count(0)
        watcher.now = replace(STATUS, connected=False, state="the link is lost")
        expect(page.locator("h1")).to_have_text("The link is lost.")
        expect(page.locator("#caveat")).to_have_text("The readings below are old. An alarm stands: L2 reads 2 too low.")
        for panel in ("#trend", "#map", "#health"):
            expect(page.locator(panel)).to_have_css("opacity", "0.45")
        watcher.batches.put([replace(ALARM, end=120.0)])
        expect(page.locator("#findings .badge")).to_have_text(["alarm, ended"])
        expect(page.locator("#badge")).to_have_text("Not watching")
        watcher.now = replace(STATUS, state="still calibrating", calibrating=True)
        expect(page.locator("#verdict")).to_have_class("card verdict unchecked")
        expect(page.locator("#badge")).to_have_text("Calibrating")
        expect(page.locator(".stale")).to_have_count(0)
        watcher.now = STATUS
        watcher.batches.put([loss("plc", "L1 has had no reading", 60, None, "calendar")])
        expect(page.locator("h1")).to_have_text("Only partly checked: L1 has had no reading.")
        server.close()
        expect(page.locator("#badge")).to_have_text("No contact")
    assert (asked, errors) == ({url, f"{url}status.json"}, [])


def test_promtool_accepts_the_metrics(served):
    watcher, url, _ = served
    watcher.batches.put([ALARM])
    wait_for(lambda: 'selfright_standing_findings{grade="alarm"} 1' in ask(url, "/metrics")[1])
    text = ask(url, "/metrics")[1]
    checked = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    values = {(s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples}
    assert values["selfright_evidence_ratio", "L2"] == 1.7
    assert [values["selfright_latency_seconds_bucket", bound] for bound in ("0.005", "+Inf")] == [7, 8]
    assert values["selfright_events_total", "polls"] == 1200
    assert (values["selfright_findings_total", "alarm"], values["selfright_findings_total", "muted"]) == (1, 0)


def test_the_metrics_tell_of_calibrating_and_of_lost_data(served):
    watcher, url, _ = served
    assert {"selfright_calibrating 0.0", "selfright_data_lost 0.0"} <= set(ask(url, "/metrics")[1].splitlines())
    watcher.now = replace(STATUS, calibrating=True)
    watcher.batches.put([loss("plc", "1 line is damaged", 60, 60, "calendar")])
    wait_for(
        lambda: {"selfright_calibrating 1.0", "selfright_data_lost 1.0"} <= set(ask(url, "/metrics")[1].splitlines())
    )


def test_it_is_read_only_on_loopback_and_under_its_own_names(served):
    _, url, _ = served
    assert url.startswith("http://127.0.0.1:")
    for path in ("/", "/status.json", "/metrics"):
        assert [ask(url, path, Host=host)[0] for host in ("localhost:9", "other.invalid", "[")] == [200, 421, 421]
        assert ask(url, path, "POST")[0] == 405


def test_browsers_that_stall_hold_up_neither_the_guard_nor_other_browsers(served):
    watcher, url, _ = served
    with ExitStack() as stack:
        for request in (b"GET / HTTP/1.1\r\nHo", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000):
            stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port))).sendall(request)
        watcher.batches.put([ALARM])
        wait_for(lambda: ALARM.message in ask(url, "/status.json")[1])


def test_a_wrong_or_taken_address_is_refused(served):
    for address, cause in {"http": "no port", "70000": "no port", urlsplit(served[1]).netloc: "in use"}.items():
        with pytest.raises(InputError, match=cause), serving(address, None):
            pass
