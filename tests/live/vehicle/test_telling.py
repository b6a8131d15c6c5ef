import json

from selfright.live.mutes import Mutes
from selfright.live.runner import WAITING, Runner
from selfright.live.vehicle.status_text import CRITICAL, NOTICE, StatusTextQueue
from selfright.live.watcher import Act, Status


def test_texts_are_short_paced_and_the_gravest_go_first():
    sent = []
    status_texts = StatusTextQueue(sent.append)
    for number in range(20):
        status_texts.say(f"note {number}", NOTICE)
    status_texts.say("The accelerometer was off by 2 m/s² along x from 45.0 s", CRITICAL)
    for tenth in range(15):
        status_texts.pump(tenth / 10)
    assert [each.text for each in sent] == ["selfright: The accelerometer was off by 2 m/s2..", "selfright: note 0"]


class Landing:
    """It needs three polls to get the vehicle down."""

    polls = 0

    def start(self):
        pass

    def poll(self):
        self.polls += 1
        return [Act(0, "land", boot_s=5)] * (self.polls == 1)

    def leave(self):
        return self.polls >= 3

    def status(self):
        return Status()

    def close(self):
        return []


def test_a_stop_waits_for_the_vehicle_and_says_so(tmp_path):
    watcher = Landing()
    patrol = Runner(watcher, "link", Mutes(None), None, tmp_path)
    patrol.stopping = True
    patrol.run()
    assert (watcher.polls, patrol.error) == (3, None)
    assert [patrol.told.get_nowait() for _ in range(2)] == [WAITING, Act(0, "land", boot_s=5)]
    assert json.loads((tmp_path / "actions.jsonl").read_text())["text"] == "land"
