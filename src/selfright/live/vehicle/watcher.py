"""Watches a vehicle over MAVLink, through reboots and lost links."""

import gc
import sys
import tempfile
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jax
from platformdirs import user_state_path

from selfright.core.errors import InputError
from selfright.core.open_findings import OpenFindings
from selfright.formats.mavlink.timeline import REBOOT, Timeline
from selfright.links.mavlink.connection import Connection
from selfright.links.mavlink.rules import FAIL_SAFE, NEED_CONSENT, NEEDS, Lever
from selfright.links.mavlink.signing import read_key
from selfright.live.vehicle import preflight, responders
from selfright.live.vehicle.outbox import Outbox
from selfright.live.vehicle.session import Session, SessionOptions
from selfright.live.watcher import Output, Status
from selfright.vehicle.checking import vehicle_name
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.drivers.packed import PackedRecovery
from selfright.vehicle.model import Model
from selfright.vehicle.pilot import Pilot
from selfright.vehicle.twin import Twin

POLL_S = 0.25  # of the wall's clock: how often the status is renewed while there is nothing to tell
STALE_S = 0.5  # with no news of the vehicle's clock, whether the link was cut or the guard held up
LOST_S = 3.0
LEAVING_SILENCE_S = 5.0
UNTIMED_S = 10.0  # for which a vehicle may send nothing but heartbeats before that is told
# On the processor. A batch can hold minutes of flight if the sender's clock races, and the watch must stay in control.
LONGEST_BATCH_S = 2.0
_TURN_S = 0.0005  # for which the page's thread may keep the guard's waiting; Python's default is its whole budget
_CLOCKED_EVERY = 16  # messages
_COUNTED = ("flood_bytes", "received", "lost", "late", "sent", "garbage_bytes", "unsigned", "badly_signed", "replayed")


class VehicleWatcher:
    def __init__(self, options: SessionOptions, connection: Connection, clock: Any = time.monotonic) -> None:
        self.session: Session | None = None
        self._options, self._connection, self._clock = options, connection, clock
        self._outbox, self._timeline = Outbox(), Timeline()
        self._heard_s = self._timed_s = self._met_s = clock()
        self._lost = OpenFindings(self._outbox.tell)  # holds the note of a lost link
        self._told_untimed = False

    def start(self) -> None:
        if self._options.allowed:
            _require_a_writable(user_state_path("selfright"))
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # each answer is needed at once
        sys.setswitchinterval(_TURN_S)
        PackedRecovery(Twin(), Pilot())
        responders.warm_up(self._options.model)
        gc.freeze()  # a full collection of all that the libraries hold would stall the guard for a tenth of a second
        self._connection.open()

    def poll(self) -> list[Output]:
        until_s = self._clock() + POLL_S
        while not self._outbox.told and (left_s := until_s - self._clock()) > 0:
            self.receive(left_s)
        return self.told()

    def receive(self, timeout_s: float) -> None:
        """Takes in one batch of messages."""
        began_s = time.thread_time()
        batch = self._connection.receive(timeout_s)
        arrived_s = time.perf_counter() - (time.thread_time() - began_s)  # less the wait, it was spent on decoding
        now_s = self._clock()
        self._outbox.told += self._connection.notices()
        if self.session and now_s - self._timed_s > STALE_S:
            self.session.lose_touch()
        if batch:
            self._heard_s, before_s = now_s, self._timeline.time_s
            self._take(batch, now_s, arrived_s)
            if self._timeline.time_s != before_s:
                self._timed_s = now_s
        if self.session:
            self._mind_the_link(self.session, now_s)
        if self.session and batch:
            with self._outbox.surviving("asking the vehicle"):
                self.session.pump()

    def told(self) -> list[Output]:
        told, self._outbox.told = self._outbox.told, []
        return told

    def leave(self) -> bool:
        return self.session is None or self.session.leave() or self._clock() - self._heard_s >= LEAVING_SILENCE_S

    def status(self) -> Status:
        session, outbox = self.session, self._outbox
        counters = {"ticks": 0, "reboots": 0, "faults": 0, "shed": 0, **outbox.counters}
        counters |= {name: self._connection.counters[name] for name in _COUNTED}
        status = Status(False, "waiting for a vehicle", counters=counters, latency=outbox.latency)
        if session is None:
            return status
        return replace(
            status,
            connected=not self._lost,
            state=self._state(session),
            calibrating=not session.detector.judging,
            subject=f"{session.machine}, {session.mode}, {'armed' if session.armed else 'disarmed'}",
            health=session.flight_status.health,
            actions=tuple(outbox.actions),
            track=tuple(session.flight_status.track),
        )

    def close(self) -> list[Output]:
        if self.session:
            with self._outbox.surviving("the guard"):
                self.session.finish()
            self._end_the_loss(self.session)
        self._connection.close()
        return self.told()

    def _take(self, batch: list[Any], now_s: float, arrived_s: float) -> None:
        timeline = self._timeline
        session = self.session or self._meet(batch)
        if session is None:
            return

        def newest_s() -> float:
            return timeline.foreseen_s(reversed(batch)) + self._clock() - now_s

        began_s = time.thread_time()
        for count, received in enumerate(batch, 1):
            if count % _CLOCKED_EVERY == 0 and time.thread_time() - began_s > LONGEST_BATCH_S:
                self._shed(len(batch) - count + 1)
                return
            for message in timeline.take(received, now_s):
                try:
                    if message is REBOOT:
                        session = self._reboot(session, "the vehicle has restarted")
                    else:
                        session.take(message, timeline.time_s, newest_s, arrived_s)
                    if session.journals.replaced:
                        session = self._reboot(session, "another vehicle is on the link")
                except InputError:
                    raise
                except Exception as error:
                    self._outbox.fault("the guard", error)

    def _shed(self, messages: int) -> None:
        if not self._outbox.counters["shed"]:
            self._outbox.told.append(
                f"the link is flooded: what takes over {LONGEST_BATCH_S:g} s to judge at one go is dropped"
            )
        self._outbox.counters["shed"] += messages

    def _meet(self, batch: list[Any]) -> Session | None:
        heartbeat = next((message for message in reversed(batch) if message.get_type() == "HEARTBEAT"), None)
        if heartbeat is not None:
            self.session = Session(self._options, self._connection, self._outbox, heartbeat)
            self._met_s = self._clock()
        return self.session

    def _reboot(self, old: Session, why: str) -> Session:
        with self._outbox.surviving("the guard"):
            old.finish()
        self._end_the_loss(old)
        self._outbox.counters["reboots"] += 1
        self._outbox.told.append(f"{why}, so the guard starts afresh")
        self.session = Session(self._options, self._connection, self._outbox, old.heartbeat)
        return self.session

    def _mind_the_link(self, session: Session, now_s: float) -> None:
        if now_s - self._heard_s < LOST_S:
            self._end_the_loss(session)
            if not session.time_s and not self._told_untimed and now_s - self._met_s > UNTIMED_S:
                self._told_untimed = True
                message = "Nothing can be checked on this link, since the vehicle sends no sensors or attitude"
                advice = "See that the vehicle can hear the guard, or set the port's stream rates."
                self._outbox.tell(flight_note(session.source, "link", None, [0], message, advice))
            if (
                self._options.allowed
                and not (session.time_s or session.armed)
                and now_s - self._met_s > preflight.DEAF_S
            ):
                raise preflight.refusal(session.source)
        elif not self._lost:
            armed = "armed" if session.armed else "disarmed"
            message = f"The link was lost at {session.time_s:.1f} s, with the vehicle {armed}"
            advice = "Nothing is checked or corrected until it is back. Check the cable or the radio."
            self._lost.begin("link", flight_note(session.source, "link", None, [session.time_s], message, advice))
            session.journals.doubt()

    def _end_the_loss(self, session: Session) -> None:
        self._lost.end_all(round(session.time_s, 1))

    def _state(self, session: Session) -> str:
        detector = session.detector
        if self._lost:
            return "the link is lost"
        if not session.armed:
            return "waiting for the vehicle to arm"
        if not detector.judging:
            return detector.calibration.state if detector.calibration else "calibrating"
        if self._options.allowed and not session.baseline.known:
            return "watching; no sensor is corrected, since the guard has missed part of this flight"
        if self._options.allowed and not detector.fits:
            return "watching; no acting before the model is seen to fit"
        if self._options.allowed and session.gate.situation.delay_s > NEEDS[Lever.GPS].delay_s:
            return "watching; the link is too slow to act on, or does not answer"
        return ""


def _require_a_writable(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for journal in folder.glob("*.jsonl"):
            journal.open("a").close()
    except OSError as error:
        raise InputError(
            f"{folder}: --act keeps its journal there, but cannot write ({error.strerror}); "
            "mend its permissions, or set XDG_STATE_HOME to another folder"
        ) from error


def open_watcher(
    source: str,
    model: Model | None,
    *,
    act: bool = False,
    allow: Collection[str] = (),
    key: Path | None = None,
    system: int | None = None,
    record: Path | None = None,
) -> VehicleWatcher:
    """`record` is a folder, in which each watch writes a tlog of its own."""
    if model and model.method == "pid-piper":
        raise InputError(
            f"{source}: a {model.method} model cannot guard a live vehicle; give one learned without --method, "
            "or use this one with `selfright check`"
        )
    if act and model is None:
        raise InputError(f"{source}: --act needs a model of this vehicle; give --model, made by `selfright learn`")
    if act and model and not responders.can_act(model.autopilot, model.machine):
        raise InputError(
            f"{source}: --act has no lever for a {vehicle_name(model.machine, model.motors)} on {model.autopilot}; "
            "leave it out, and the guard still raises its alarms"
        )
    if allow and not act:
        raise InputError(f"{source}: --allow does nothing without --act; give both, or neither")
    if unknown := [name for name in allow if name.lower() not in NEED_CONSENT]:
        raise InputError(f"--allow {unknown[0]}: not a lever that needs it; give {' or '.join(NEED_CONSENT)}")
    allowed = frozenset((*FAIL_SAFE, *(Lever(name.lower()) for name in allow)) if act else ())
    tlog = record and record / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.tlog"
    connection = Connection(source, key=read_key(key), system=system, record=tlog)
    return VehicleWatcher(SessionOptions(source, model, allowed), connection)
