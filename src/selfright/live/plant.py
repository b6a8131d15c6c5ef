"""Watches a plant over Modbus. The polling has a thread of its own, since one timeout outlasts a `poll`."""

import contextlib
import queue
import threading
import time
from pathlib import Path
from typing import Any

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.links.errors import LinkError
from selfright.links.journal import FileJournal
from selfright.links.modbus import ModbusLink
from selfright.links.tagmap import TagMap, read_tag_map
from selfright.live.plant_record import Recorder
from selfright.live.plant_session import Session
from selfright.live.watcher import Status

START_TRIES = 5  # a device that was started just before may need a moment
START_PAUSE_S = 0.5
WAIT_S = 0.25  # of one `poll`


def open_watcher(
    source: str, model: Any, *, map_path: Path | None, act: bool = False, record: Path | None = None
) -> "PlantWatcher":
    from selfright.plant.model import self_calibrating_guard

    if map_path is None:
        raise InputError(f"{source}: Modbus registers have no names; give a tag map with --map tags.toml")
    tag_map = read_tag_map(Path(map_path))
    journal = FileJournal(record, source)
    if model:
        _require_tags(tag_map, model)
    if act:
        _require_something_to_act_on(source, tag_map, model)
        journal.require_writable()
    guard = model.guard(source) if model else self_calibrating_guard(source)
    recorder = Recorder(record, tag_map.tags) if record else None
    link = ModbusLink(source, tag_map)
    return PlantWatcher(
        source, Session(source, tag_map, link, model, guard, act=act, journal=journal, recorder=recorder)
    )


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
    def __init__(self, source: str, session: Session) -> None:
        self._source, self._session = source, session
        self._status = Status(connected=False, state="connecting")
        self._news: queue.SimpleQueue[list[Finding]] = queue.SimpleQueue()
        self._error: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="modbus", daemon=True)

    def start(self) -> None:
        for tries_left in reversed(range(START_TRIES)):
            try:
                self._session.probe()
                break
            except LinkError as error:
                if not tries_left:
                    advice = "check the address, the map's unit and that the device is on"
                    raise InputError(f"{self._source}: {error}; {advice}") from None
                time.sleep(START_PAUSE_S)
        self._status = self._session.status()
        self._thread.start()

    def poll(self) -> list[Finding]:
        if self._error:
            raise self._error
        with contextlib.suppress(queue.Empty):
            return self._news.get(timeout=WAIT_S)
        return []

    def status(self) -> Status:
        return self._status

    def close(self) -> list[Finding]:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        untold = [finding for _ in range(self._news.qsize()) for finding in self._news.get()]
        findings = untold + self._session.close()
        self._status = self._session.status()
        return findings

    def _run(self) -> None:
        poll_s, due_s = self._session.poll_s, time.monotonic()
        try:
            while not self._stop.wait(due_s - time.monotonic()):
                findings = self._session.cycle()
                self._status = self._session.status()
                if findings:
                    self._news.put(findings)
                # Polls keep to their grid: one that is more than half an interval overdue is left out.
                due_s += poll_s * max(1, round((time.monotonic() - due_s) / poll_s))
        except Exception as error:
            self._error = error
