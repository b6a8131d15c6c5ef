"""One poll of a plant after another: read, record, guard, correct. It keeps no time of its own and never sleeps."""

import math
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from selfright.core.errors import InputError
from selfright.core.finding import Finding, note
from selfright.core.open_findings import OpenFindings
from selfright.links.errors import LinkError
from selfright.links.gate import Journal
from selfright.links.modbus.client import Link
from selfright.links.modbus.registers import Block, plan_reads
from selfright.links.modbus.tagmap import SHORTEST_POLL_S, TagMap
from selfright.live.plant.correction import Actor
from selfright.live.plant.recorder import Recorder
from selfright.live.plant.timing import Calendar, Poll, Resampler, Stillness, Timekeeper
from selfright.live.watcher import Status

USUAL_POLL_S = 1.0
MIN_PATIENCE_S = 2.0  # before silence is an alarm; a poll or two lost is ordinary
PATIENCE_POLLS = 3
START_PATIENCE_S = 60.0  # after a power cut, a PLC may take longer to start than this computer
SLOW = 1.5  # times the model's interval
SLOW_SAMPLES = 15
LOST_ADVICE = "Check the cable, the device and its address. The guard keeps trying."


class Session:
    def __init__(
        self,
        source: str,
        tag_map: TagMap,
        link: Link,
        model: Any,
        guard: Any,
        *,
        act: bool,
        journal: Journal,
        recorder: Recorder | None = None,
        now: Callable[[], float] = time.monotonic,
        calendar: Calendar | None = None,
    ) -> None:
        self._source, self._map, self._link, self._guard = source, tag_map, link, guard
        self._recorder, self._now, self._act = recorder, now, act
        self._interval_s = model.interval_s if model else None
        self.poll_s = poll_interval(tag_map, self._interval_s)
        self._patience_s = max(MIN_PATIENCE_S, PATIENCE_POLLS * self.poll_s)
        self._blocks = plan_polls(tag_map)
        self._calendar, self._told_s = calendar or Calendar(), -math.inf
        self._open = OpenFindings()
        self._timekeeper = Timekeeper(tag_map.clock, round(time.time(), 3), now())
        self._stillness = None if tag_map.clock else Stillness()
        self._resampler = Resampler(self._interval_s, self.poll_s) if self._interval_s else None
        stale_s = max(1.0, self.poll_s)
        self._actor = Actor(source, tag_map, model, link, journal, self._open, act=act, stale_s=stale_s, now=now)
        self._answered_s = self._changed_s = now()
        self._gaps_s: deque[float] = deque(maxlen=SLOW_SAMPLES)
        self._latest: Poll | None = None
        self._counters = Counter(polls=0, missed_polls=0, samples=0)

    def wait(self, error: LinkError) -> list[Finding]:
        """In place of a cycle, while the device has never answered."""
        self._mind_the_calendar()
        if self._now() - self._answered_s >= START_PATIENCE_S:
            self._link_alarm("lost", self._answered_s, f"The device has not answered yet: {error}", LOST_ADVICE)
        return self._dated(self._open.take())

    def begin(self, blocks: list[Block]) -> None:
        """The device answers, and is to be polled with these requests."""
        self._blocks = blocks
        self._answered_s = self._changed_s = self._now()

    def cycle(self) -> list[Finding]:
        self._mind_the_calendar()
        return self._dated(self._poll())

    def _mind_the_calendar(self) -> None:
        if self._calendar.follow(self._told_s) and self._recorder:
            self._recorder.close()  # so that time runs evenly within each file

    def _dated(self, findings: list[Finding]) -> list[Finding]:
        self._told_s = max([self._told_s, *(finding.raised for finding in findings)])
        return list(map(self._calendar.dated, findings))

    def _poll(self) -> list[Finding]:
        asked_s = self._now()
        self._counters["polls"] += 1
        try:
            readings = {r: v for block in self._blocks for r, v in block.decode(self._link.fetch(block)).items()}
        except LinkError as error:
            self._counters["missed_polls"] += 1
            if self._now() - self._answered_s >= self._patience_s:
                self._link_alarm("lost", self._answered_s, f"The link is lost: {error}", LOST_ADVICE)
            return self._open.take()
        self._answered_s = now_s = self._now()
        time_s = self._timekeeper.advance(now_s, readings[self._map.clock] if self._map.clock else math.nan)
        self._open.end("lost", self._timekeeper.present(now_s))
        if time_s is None:
            if now_s - self._changed_s >= self._patience_s:
                self._stale("the device's clock stands still")
            return self._open.take()
        sample = Poll(time_s, {tag: readings[register] for tag, register in self._map.tags.items()}, asked_s)
        trusted = self._stillness.add(sample) if self._stillness else [sample]
        if self._stillness and self._stillness.stale:
            self._stale("no tag changes any more, although some never stood still before")
            return self._open.take()
        self._record(sample)
        if trusted:
            self._changed_s = now_s
            self._open.end("stale", time_s)
        findings = [finding for each in trusted for finding in self._guard_step(each, latest=each is sample)]
        return findings + self._open.take()

    def status(self) -> Status:
        troubles = {
            "lost": "the link is lost",
            "stale": "the data is stale",
            "slow": "polling too slowly for the model",
        }
        states = [text for topic, text in troubles.items() if topic in self._open]
        calibration = getattr(self._guard, "state", "")
        states += filter(None, [calibration])
        if self._act and (unproven := self._actor.unproven):
            states.append(f"not acting on {', '.join(unproven)} until the model is seen to fit")
        return Status(
            connected="lost" not in self._open,
            state="; ".join(states),
            health=dict(self._guard.health),
            counters={**self._counters, "corrections": self._actor.corrections},
            values=self._latest.values if self._latest else {},
            expected=dict(self._guard.expected),
            actions=tuple(self._actor.acts),
            calibrating=bool(calibration),
            stale="stale" in self._open,
        )

    def close(self) -> list[Finding]:
        time_s = self._timekeeper.present(self._now())
        try:
            self._actor.withdraw_all(time_s, "the guard has stopped")
        finally:
            self._link.close()
            if self._recorder:
                self._recorder.close()
        self._open.end_all(time_s)
        return self._dated([*self._guard.finish(), *self._open.take()])

    def _guard_step(self, polled: Poll, *, latest: bool) -> list[Finding]:
        sample = self._resampler.add(polled) if self._resampler else polled
        if sample is None:
            return []
        missed = 0
        if self._latest and self._interval_s:
            missed = round((sample.time_s - self._latest.time_s) / self._interval_s) - 1
            self._note_gap(sample.time_s - self._latest.time_s, self._interval_s, sample.time_s)
        self._latest = sample
        self._counters["samples"] += 1
        findings = self._guard.step(sample.time_s, sample.values)
        slow = "slow" in self._open
        self._actor.step(sample, self._guard.blamed, missed, latest=latest and not slow)
        if slow:
            self._actor.withdraw_all(sample.time_s, "polls come too slowly")
        return findings

    def _note_gap(self, gap_s: float, interval_s: float, time_s: float) -> None:
        self._gaps_s.append(gap_s)
        usual_s = statistics.median(self._gaps_s)
        if len(self._gaps_s) == SLOW_SAMPLES and usual_s > SLOW * interval_s:
            message = f"New data comes every {usual_s:.3g} s, but the model needs it every {interval_s:g} s"
            advice = "Poll fewer registers or a faster link, or learn a model from a recording at this pace."
            self._raise("slow", time_s - sum(self._gaps_s), time_s, message, advice)
        elif statistics.mean(self._gaps_s) < (1 + SLOW) / 2 * interval_s:
            self._open.end("slow", time_s)

    def _stale(self, cause: str) -> None:
        advice = "Check that the PLC is running, and that no gateway answers from its cache."
        self._link_alarm("stale", self._changed_s, f"The data is stale: {cause}", advice)

    def _link_alarm(self, topic: str, since_s: float, message: str, advice: str) -> None:
        present_s = self._timekeeper.present(self._now())
        self._raise(topic, self._timekeeper.present(since_s), present_s, message, advice)
        self._actor.withdraw_all(present_s, "there is no fresh data")

    def _raise(self, topic: str, start_s: float, now_s: float, message: str, advice: str) -> None:
        alarm = note(self._source, "link", now_s, message, advice, clock="calendar", severity="alarm", start=start_s)
        self._open.begin(topic, alarm)

    def _record(self, sample: Poll) -> None:
        if self._recorder:
            try:
                self._recorder.add(self._calendar.date(sample.time_s), sample.values)
                self._open.end("record", sample.time_s)
            except OSError as error:  # a full disk must not stop the guard
                message = f"Nothing is being recorded in {self._recorder.folder}: {error.strerror}"
                self._open.begin("record", note(self._source, "link", sample.time_s, message, clock="calendar"))


def plan_polls(tag_map: TagMap) -> list[Block]:
    return plan_reads([*tag_map.tags.values(), *filter(None, [tag_map.clock])], tag_map.longest_read)


def poll_interval(tag_map: TagMap, model_interval_s: float | None) -> float:
    """The map's interval, shortened until a whole number of polls make one of the model's samples."""
    poll_s = tag_map.interval_s or USUAL_POLL_S
    if model_interval_s is None:
        return poll_s
    if model_interval_s < 0.95 * SHORTEST_POLL_S:
        raise InputError(
            f"{tag_map.path}: the model needs data every {model_interval_s:g} s, and the limit is a poll every "
            f"{SHORTEST_POLL_S:g} s; learn again with a longer --interval"
        )
    if tag_map.interval_s and poll_s > 1.05 * model_interval_s:  # a recorded interval is only nearly round
        raise InputError(
            f"{tag_map.path}: polls every {poll_s:g} s, but the model needs data every {model_interval_s:g} s; "
            "lower the map's interval, or learn from a recording at this one"
        )
    return model_interval_s / max(1, math.ceil(model_interval_s / poll_s - 0.05))
