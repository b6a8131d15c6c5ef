import threading
import time
from dataclasses import replace

import pytest

from selfright import InputError
from selfright.core.finding import loss
from selfright.live import webhook
from selfright.live.webhook import Webhook
from tests.live.scripted import ScriptedWatcher, patrolling, receiver, wait_for
from tests.report.results import finding

ALARM = finding(end=None, message="<!channel> & `@all\n")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES_S", (0.02,))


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
    assert f"status {statuses[0]}" in warnings[0]
    assert "secret" not in str(warnings)


def raised_in(requests):
    return [request["body"]["raised"] for request in requests]


def test_alarms_outlast_an_outage_and_arrive_in_order_once():
    warnings = []
    with receiver(*[503] * 8) as (url, requests):
        hook = Webhook(url, warnings.append)
        for raised in (1.0, 2.0):
            hook.send(replace(ALARM, raised=raised))
        wait_for(lambda: not hook.waiting)
        hook.close()
    assert (raised_in(requests), hook.lost, len(warnings)) == ([1] * 9 + [2], 0, 1)


def test_an_alarm_that_the_receiver_chokes_on_holds_up_no_other_for_long():
    with receiver(*[500] * webhook.TRIES_A_TURN) as (url, requests):
        hook = Webhook(url, print)
        for raised in (1.0, 2.0):
            hook.send(replace(ALARM, raised=raised))
        wait_for(lambda: not hook.waiting)
        hook.close()
    assert raised_in(requests)[-3:] == [1, 2, 1]


def test_a_receiver_is_left_alone_for_as_long_as_it_asks():
    with receiver(429, retry_after="1") as (url, requests):
        hook, began_s = Webhook(url, print), time.monotonic()
        hook.send(ALARM)
        wait_for(lambda: not hook.waiting)
        assert len(requests) == 2 and time.monotonic() - began_s >= 1
        hook.close()


def body_at(path):
    with receiver() as (url, requests):
        assert sent(url + path) == []
    return requests[0]["body"]


def test_each_chat_service_gets_the_body_that_it_shows():
    assert body_at("/api/webhooks/123/KEY?wait=true") == {
        "content": "selfright: `logs/flight.bin: <!channel> & '@all\\n`",
        "allowed_mentions": {"parse": []},
    }
    assert list(body_at("/v1/spaces/AAA/messages?key=KEY")) == ["text"]
    assert body_at("/api/webhooks/123/KEY/slack") == body_at("/hook")
    for start in ("", "/powerautomate/automations/direct"):
        body = body_at(f"{start}/workflows/0a1b/triggers/manual/paths/invoke?sig=KEY")
        (attachment,) = body["attachments"]
        assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
        assert (attachment["content"]["type"], body["culprit"]) == ("AdaptiveCard", ALARM.culprit)
        assert "<!channel> & `@all" in attachment["content"]["body"][0]["inlines"][0]["text"]


def test_a_silent_receiver_is_given_up_on(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.05)
    with receiver(gate=threading.Event()) as (url, _):
        first, last = sent(url, 30)
    assert "no answer (TimeoutError)" in first
    assert "30 alarms did not get through" in last


def test_a_stuck_receiver_fills_a_bounded_queue_while_the_guard_goes_on(monkeypatch):
    monkeypatch.setattr(webhook, "MAX_WAITING", 3)
    monkeypatch.setattr(webhook, "TIMEOUT_S", 60)
    watcher, gate = ScriptedWatcher(*([replace(ALARM, raised=float(n))] for n in range(10))), threading.Event()
    with receiver(gate=gate) as (url, requests), patrolling(watcher, webhook=url) as runner:
        wait_for(lambda: watcher.polls > 10)
        assert (runner.state.snapshot.totals["alarm"], runner.webhook.lost) == (10, 7)
        gate.set()
    assert [request["body"]["raised"] for request in requests] == [0, 1, 2]


def test_only_new_alarms_and_losses_are_posted():
    brief, note = replace(ALARM, raised=200.0, end=200.0), replace(ALARM, raised=300.0, severity="note")
    watcher = ScriptedWatcher(
        [ALARM], [replace(ALARM, end=99.0), brief, note, loss("plc", "L2 is silent", 400, None, "boot")]
    )
    with receiver() as (url, requests), patrolling(watcher, webhook=url):
        wait_for(lambda: watcher.polls > 2)
    assert [request["body"]["raised"] for request in requests] == [ALARM.raised, 200, 400]


@pytest.mark.parametrize(
    "url",
    ["", "file:///tmp/x", "127.0.0.1/hook", "http://", "http://127.0.0.1:x", "http://a b/", "http://127.0.0.1/\udcff"],
)
def test_what_is_no_url_is_refused(url):
    with pytest.raises(InputError, match="not an http or https URL"):
        Webhook(url, print)
