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
from selfright.live.vehicle.outbox import Desk
from selfright.live.vehicle.session import Boot, Orders
from selfright.live.watcher import Status, Told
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
    def __init__(self, orders: Orders, connection: Connection, clock: Any = time.monotonic) -> None:
        self.boot: Boot | None = None
        self._orders, self._connection, self._clock = orders, connection, clock
        self._desk, self._timeline = Desk(), Timeline()
        self._heard_s = self._timed_s = self._met_s = clock()
        self._lost = OpenFindings(self._desk.tell)  # holds the note of a lost link
        self._told_untimed = False

    def start(self) -> None:
        if self._orders.allowed:
            _require_a_writable(user_state_path("selfright"))
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # each answer is needed at once
        sys.setswitchinterval(_TURN_S)
        PackedRecovery(Twin(), Pilot())
        responders.warm_up(self._orders.model)
        gc.freeze()  # a full collection of all that the libraries hold would stall the guard for a tenth of a second
        self._connection.open()

    def poll(self) -> list[Told]:
        until_s = self._clock() + POLL_S
        while not self._desk.told and (left_s := until_s - self._clock()) > 0:
            self.receive(left_s)
        return self.told()

    def receive(self, timeout_s: float) -> None:
        """Takes in one batch of messages."""
        began_s = time.thread_time()
        batch = self._connection.receive(timeout_s)
        arrived_s = time.perf_counter() - (time.thread_time() - began_s)  # less the wait, it was spent on decoding
        now_s = self._clock()
        self._desk.told += self._connection.notices()
        if self.boot and now_s - self._timed_s > STALE_S:
            self.boot.lose_touch()
        if batch:
            self._heard_s, before_s = now_s, self._timeline.time_s
            self._take(batch, now_s, arrived_s)
            if self._timeline.time_s != before_s:
                self._timed_s = now_s
        if self.boot:
            self._mind_the_link(self.boot, now_s)
        if self.boot and batch:
            with self._desk.surviving("asking the vehicle"):
                self.boot.pump()

    def told(self) -> list[Told]:
        told, self._desk.told = self._desk.told, []
        return told

    def leave(self) -> bool:
        return self.boot is None or self.boot.leave() or self._clock() - self._heard_s >= LEAVING_SILENCE_S

    def status(self) -> Status:
        boot, desk = self.boot, self._desk
        counters = {"ticks": 0, "reboots": 0, "faults": 0, "shed": 0, **desk.counters}
        counters |= {name: self._connection.counters[name] for name in _COUNTED}
        status = Status(False, "waiting for a vehicle", counters=counters, latency=desk.latency)
        if boot is None:
            return status
        return replace(
            status,
            connected=not self._lost,
            state=self._state(boot),
            calibrating=not boot.judge.judging,
            subject=f"{boot.machine}, {boot.mode}, {'armed' if boot.armed else 'disarmed'}",
            health=boot.outlook.health,
            actions=tuple(desk.actions),
            track=tuple(boot.outlook.track),
        )

    def close(self) -> list[Told]:
        if self.boot:
            with self._desk.surviving("the guard"):
                self.boot.finish()
            self._end_the_loss(self.boot)
        self._connection.close()
        return self.told()

    def _take(self, batch: list[Any], now_s: float, arrived_s: float) -> None:
        timeline = self._timeline
        boot = self.boot or self._meet(batch)
        if boot is None:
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
                        boot = self._reboot(boot, "the vehicle has restarted")
                    else:
                        boot.take(message, timeline.time_s, newest_s, arrived_s)
                    if boot.journals.replaced:
                        boot = self._reboot(boot, "another vehicle is on the link")
                except InputError:
                    raise
                except Exception as error:
                    self._desk.fault("the guard", error)

    def _shed(self, messages: int) -> None:
        if not self._desk.counters["shed"]:
            self._desk.told.append(
                f"the link is flooded: what takes over {LONGEST_BATCH_S:g} s to judge at one go is dropped"
            )
        self._desk.counters["shed"] += messages

    def _meet(self, batch: list[Any]) -> Boot | None:
        heartbeat = next((message for message in reversed(batch) if message.get_type() == "HEARTBEAT"), None)
        if heartbeat is not None:
            self.boot = Boot(self._orders, self._connection, self._desk, heartbeat)
            self._met_s = self._clock()
        return self.boot

    def _reboot(self, old: Boot, why: str) -> Boot:
        with self._desk.surviving("the guard"):
            old.finish()
        self._end_the_loss(old)
        self._desk.counters["reboots"] += 1
        self._desk.told.append(f"{why}, so the guard starts afresh")
        self.boot = Boot(self._orders, self._connection, self._desk, old.heartbeat)
        return self.boot

    def _mind_the_link(self, boot: Boot, now_s: float) -> None:
        if now_s - self._heard_s < LOST_S:
            self._end_the_loss(boot)
            if not boot.time_s and not self._told_untimed and now_s - self._met_s > UNTIMED_S:
                self._told_untimed = True
                message = "Nothing can be checked on this link, since the vehicle sends no sensors or attitude"
                advice = "See that the vehicle can hear the guard, or set the port's stream rates."
                self._desk.tell(flight_note(boot.source, "link", None, [0], message, advice))
            if self._orders.allowed and not (boot.time_s or boot.armed) and now_s - self._met_s > preflight.DEAF_S:
                raise preflight.refusal(boot.source)
        elif not self._lost:
            message = (
                f"The link was lost at {boot.time_s:.1f} s, with the vehicle {'armed' if boot.armed else 'disarmed'}"
            )
            advice = "Nothing is checked or corrected until it is back. Check the cable or the radio."
            self._lost.begin("link", flight_note(boot.source, "link", None, [boot.time_s], message, advice))
            boot.journals.doubt()

    def _end_the_loss(self, boot: Boot) -> None:
        self._lost.end_all(round(boot.time_s, 1))

    def _state(self, boot: Boot) -> str:
        judge = boot.judge
        if self._lost:
            return "the link is lost"
        if not boot.armed:
            return "waiting for the vehicle to arm"
        if not judge.judging:
            return judge.calibration.state if judge.calibration else "calibrating"
        if self._orders.allowed and not boot.baseline.known:
            return "watching; no sensor is corrected, since the guard has missed part of this flight"
        if self._orders.allowed and not judge.fits:
            return "watching; no acting before the model is seen to fit"
        if self._orders.allowed and boot.gate.situation.delay_s > NEEDS[Lever.GPS].delay_s:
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
    return VehicleWatcher(Orders(source, model, allowed), connection)
