"""Watches a plant over Modbus. The polling has a thread of its own, since one timeout outlasts a `poll`."""

import contextlib
import queue
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from selfright.core.errors import InputError
from selfright.links.errors import LinkError, SilenceError
from selfright.links.journal import FileJournal
from selfright.links.modbus.client import ModbusLink
from selfright.links.modbus.probe import Probe
from selfright.links.modbus.tagmap import TagMap, read_tag_map
from selfright.live.plant.recorder import Recorder
from selfright.live.plant.session import Session, plan_polls
from selfright.live.watcher import Output, Status

START_TRIES = 3  # before the watch is ready; they cover the usual ways in which a device stays silent
START_PAUSE_S = 0.5  # between tries to reach a device
WAIT_S = 0.25  # of one `poll`


def open_watcher(
    source: str, model: Any, *, map_path: Path | None, act: bool = False, record: Path | None = None
) -> "PlantWatcher":
    from selfright.plant.unsupervised.from_polls import SelfCalibratingGuard

    if map_path is None:
        raise InputError(f"{source}: Modbus registers have no names; give a tag map with --map tags.toml")
    tag_map = read_tag_map(Path(map_path))
    journal = FileJournal(record, source)
    if model:
        _require_tags(tag_map, model)
    if act:
        _require_something_to_act_on(source, tag_map, model)
        journal.require_writable()
    guard = model.guard(source) if model else SelfCalibratingGuard(source)
    recorder = Recorder(record, tag_map.tags) if record else None
    link = ModbusLink(source, tag_map)
    session = Session(source, tag_map, link, model, guard, act=act, journal=journal, recorder=recorder)
    probe = Probe(link, tag_map, plan_polls(tag_map), tag_map.written if act else ())
    return PlantWatcher(source, session, link, probe)


def _require_tags(tag_map: TagMap, model: Any) -> None:
    if missing := [tag for tag in model.tags if tag not in tag_map.tags]:
        names = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
        raise InputError(
            f"{tag_map.path}: lacks {names}, which the model watches; "
            "name the tags exactly as the export did, or learn again with --ignore"
        )


def _require_something_to_act_on(source: str, tag_map: TagMap, model: Any) -> None:
    if not model:
        raise InputError(f"{source}: --act needs a model of this plant; record it, learn from that, and give --model")
    if model.interval_s is None:
        raise InputError(f"{source}: --act needs a model that knows its interval; learn from a table with times")
    if model.method != "default":
        raise InputError(f"{source}: --act needs a twin that can run free; learn again without --method {model.method}")
    if not set(tag_map.writable) & set(model.tags):
        raise InputError(f"{tag_map.path}: marks none of the model's tags writable; add [writable.TAG], or drop --act")


class PlantWatcher:
    def __init__(self, source: str, session: Session, link: ModbusLink, probe: Probe) -> None:
        self._source, self._session, self._link, self._probe = source, session, link, probe
        self._status = Status(connected=False, state="waiting for the device to answer")
        self._news: queue.SimpleQueue[Sequence[Output]] = queue.SimpleQueue()
        self._error: Exception | None = None
        self._reached = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="modbus", daemon=True)

    def start(self) -> None:
        """A device that is down is waited for. A serial port that is not there is a mistake."""
        if self._link.is_serial:
            try:
                self._link.connect()
            except LinkError as error:
                advice = "check its name, its permissions and that no other program has it open"
                raise InputError(f"{self._source}: {error}; {advice}") from None
        for _ in range(START_TRIES):
            if not isinstance(failure := self._reach(), SilenceError):
                break
        if failure:
            advice = "check that it is on, and its address"
            if isinstance(failure, SilenceError):
                advice = (
                    "the line is open, and each framing and delay is tried in turn; check the map's unit and timeout"
                )
            self._news.put([f"{self._source}: {failure}, and the watch waits for the device; {advice}"])
        self._thread.start()

    def poll(self) -> Sequence[Output]:
        if self._error:
            raise self._error
        with contextlib.suppress(queue.Empty):
            return self._news.get(timeout=WAIT_S)
        return []

    def status(self) -> Status:
        return self._status

    def close(self) -> list[Output]:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        untold = [each for _ in range(self._news.qsize()) for each in self._news.get()]
        told = [*untold, *self._session.close()]
        if self._reached:
            self._status = self._session.status()
        return told

    def _reach(self) -> LinkError | None:
        try:
            blocks = self._probe.attempt()
        except LinkError as error:
            if findings := self._session.wait(error):
                self._news.put(findings)
            return error
        if settings := self._probe.settings(blocks):
            self._news.put([f"{self._source}: is read with {settings}; state that in the map for a quicker start"])
        self._session.begin(blocks)
        self._reached, self._status = True, self._session.status()
        return None

    def _run(self) -> None:
        try:
            while not self._reached and not self._stop.wait(START_PAUSE_S):
                self._reach()
            poll_s, due_s = self._session.poll_s, time.monotonic()
            while not self._stop.wait(due_s - time.monotonic()):
                findings = self._session.cycle()
                self._status = self._session.status()
                if findings:
                    self._news.put(findings)
                # Polls keep to their grid: one that is more than half an interval overdue is left out.
                due_s += poll_s * max(1, round((time.monotonic() - due_s) / poll_s))
        except Exception as error:
            self._error = error
