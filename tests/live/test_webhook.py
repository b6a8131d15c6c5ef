import threading
from dataclasses import replace

import pytest

from selfright import InputError
from selfright.live import webhook
from selfright.live.webhook import Webhook
from tests.live.scripted import ScriptedWatcher, patrolling, receiver, wait_for
from tests.report.results import finding

ALARM = finding(end=None, message="<!channel> & `@all\n")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES_S", (0, 0))


def sent(url, count=1):
    warnings = []
    hook = Webhook(url, warnings.append)
    for _ in range(count):
        hook.send(ALARM)
    hook.close(patience_s=60)
    return warnings


def test_an_alarm_arrives_as_its_json_with_a_text_for_chat():
    with receiver() as (url, requests):
        assert sent(url.replace("//", "//me:p%40ss@") + "/hook/é?key=1") == []
    (request,) = requests
    assert request["body"] == ALARM.to_json() | {
        "text": "selfright: `logs/flight.bin: &lt;!channel&gt; &amp; '@all\\n`"
    }
    assert (request["path"], request["headers"]["Authorization"]) == ("/hook/%C3%A9?key=1", "Basic bWU6cEBzcw==")


@pytest.mark.parametrize(
    ("statuses", "tries", "lost"), [((503, 429), 3, 0), ((500,) * 3, 3, 1), ((404,), 1, 1), ((302,), 1, 1)]
)
def test_outages_are_tried_again_and_redirects_are_not_followed(statuses, tries, lost):
    with receiver(*statuses) as (url, requests):
        warnings = sent(f"{url}/secret")
    assert [request["path"] for request in requests] == ["/secret"] * tries
    assert warnings[1:] == ["webhook at 127.0.0.1: 1 alarm did not get through"] * lost
    assert "secret" not in str(warnings)


def test_a_silent_receiver_is_given_up_on(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.05)
    with receiver(gate=threading.Event()) as (url, _):
        first, last = sent(url, 30)
    assert "no answer (TimeoutError)" in first
    assert "30 alarms did not get through" in last


def test_a_stuck_receiver_fills_a_bounded_queue_while_the_guard_goes_on(monkeypatch):
    monkeypatch.setattr(webhook, "MOST_WAITING", 3)
    monkeypatch.setattr(webhook, "TIMEOUT_S", 60)
    watcher, gate = ScriptedWatcher(*([replace(ALARM, raised=float(n))] for n in range(10))), threading.Event()
    with receiver(gate=gate) as (url, requests), patrolling(watcher, webhook=url) as patrol:
        wait_for(lambda: watcher.polls > 10)
        assert (patrol.board.snapshot.totals["alarm"], patrol.webhook.lost) == (10, 7)
        gate.set()
    assert [request["body"]["raised"] for request in requests] == [0, 1, 2]


def test_only_new_alarms_are_posted():
    brief, note = replace(ALARM, raised=200.0, end=200.0), replace(ALARM, raised=300.0, severity="note")
    watcher = ScriptedWatcher([ALARM], [replace(ALARM, end=99.0), brief, note])
    with receiver() as (url, requests), patrolling(watcher, webhook=url):
        wait_for(lambda: watcher.polls > 2)
    assert [request["body"]["raised"] for request in requests] == [ALARM.raised, 200]


@pytest.mark.parametrize(
    "url",
    ["", "file:///tmp/x", "127.0.0.1/hook", "http://", "http://127.0.0.1:x", "http://a b/", "http://127.0.0.1/\udcff"],
)
def test_what_is_no_url_is_refused(url):
    with pytest.raises(InputError, match="not an http or https URL"):
        Webhook(url, print)
