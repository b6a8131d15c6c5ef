"""One flight, from boot to the parameters' last reading. Runs as a process of its own, in its network namespace."""

import json
import os
import pickle
import select
import shutil
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.firmware import scoring
from benchmarks.firmware.ardupilot import Copter, Rover
from benchmarks.firmware.guard import FlightError, Guard
from benchmarks.firmware.plans import PX4, Plan
from benchmarks.firmware.relay import Relay
from benchmarks.firmware.vehicle import Vehicle

# All on the vehicle's clock, but for the last.
ACQUAINTANCE_S = 10.0  # the guard has the link for this long before the vehicle is armed
RESTING_S = 12.0  # for so long on the ground, and a vehicle that is still armed is disarmed
MISHAP_AFTER_S = 5.0  # from the lever's first pull
RESTART_AFTER_S = 2.0  # and then as long as the guard takes to start, in real time
TIDYING_S = 15.0
LATE_S = 0.15
BACKLOG_EVERY_S, BEHIND_S = 0.019, 0.015
LONGEST_SILENCE_S = 30.0

LOSS = 0.2
NICENESS = -10


@dataclass(frozen=True)
class Orders:
    plan: Plan
    binary: Path
    speed: float
    guard_options: tuple[str, ...] | None  # None flies unguarded


class Flight:
    def __init__(self, orders: Orders, folder: Path) -> None:
        self.plan, self.speed, self.folder = orders.plan, orders.speed, folder
        self.vehicle = _kind(self.plan)(orders.binary, self.plan, folder / "firmware")
        options, system = orders.guard_options, ("--system", str(self.vehicle.system))
        self.guard = None if options is None else Guard(folder, (*options, *system))
        self.onset_s: float | None = None
        self.mishap_s: float | None = None
        self.first_version = 0
        self.delays_s: dict[float, float] = {}
        self._attacking = self._restarted = self._starting = False
        self._ticks, self._checked_s, self._checked_wall_s = 0, 0.0, 0.0

    def fly(self) -> dict:
        try:
            self._boot()
            before = dict(self.station.parameters)
            self._take_off()
            truth, speed = self._cruise()
            crashed, flown = self.vehicle.crashed, self.station.mission_flown
            told_to_land = any(mode[1:] in self.vehicle.LANDING_MODES for mode in self.relay.modes)
            figures = scoring.score(truth, self.plan.waypoints, crashed=crashed, told_to_land=told_to_land, flown=flown)
            figures |= {"speed": speed, "onset_s": self.onset_s}
            return figures | (self._debrief(before) if self.guard else {})
        finally:
            self.vehicle.close()
            if self.guard:
                self.guard.kill()
            self._write_log()

    def _boot(self) -> None:
        self.vehicle.folder.mkdir()
        if self.guard:
            self.guard.start()
            self.guard.wait_until_ready()
        self.vehicle.start()
        self.station, self.relay = self.vehicle.station, Relay(self.vehicle.companion, self.plan.seed)
        self._require("find its position", self.vehicle.is_ready, 120)
        self._set_up()
        self._require("take the mission", lambda: self.station.has_mission, 30, self.station.upload, every_s=5)
        if self.guard or self.plan.firmware != PX4:
            self._require("list its parameters", lambda: self.station.has_all_parameters, 90, self.station.download, 30)
        self.station.ask(self.vehicle.UNLISTED)
        self.vehicle.set_speed(self.speed)
        if self.guard:
            self._wait(1)
            self.first_version = self.relay.version
            self.relay.loss = LOSS if self.plan.mishap == "loss" else 0
            self._wait(ACQUAINTANCE_S)

    def _set_up(self) -> None:
        """After the boot, since the start-up script overrules a value that is the firmware's own default."""
        station, settings = self.station, dict(self.plan.settings)

        def write() -> None:
            for name, value in settings.items():
                station.write_whole(name, value)

        self._require("take its settings", lambda: settings.items() <= station.parameters.items(), 10, write)

    def _take_off(self) -> None:
        def try_to_arm() -> None:
            self.station.set_mode(*self.vehicle.AUTO)
            self.station.arm()

        self._require("arm", lambda: self.station.armed, 60, try_to_arm, every_s=2)
        self._require("set off", lambda: self.vehicle.truth[-1].speed_mps > 0.5, 20)

    def _cruise(self) -> tuple[list[scoring.Truth], float]:
        """The truth from take-off to the end, and the speed that the machine kept up."""
        vehicle, truth = self.vehicle, self.vehicle.truth
        first = seen = len(truth) - 1
        began_s = moved_s = vehicle.time_s
        began_wall_s = time.monotonic()
        while self.station.armed and not vehicle.crashed and vehicle.time_s < began_s + self.plan.longest_s:
            late_s = self._tick()
            vehicle.crashed |= any(map(scoring.is_crash, truth[seen:], truth[seen + 1 :]))
            seen = len(truth) - 1
            moved_s = moved_s if truth[-1].at_rest else vehicle.time_s
            if vehicle.time_s - moved_s > (1 if self.plan.rover and self.station.mission_flown else RESTING_S):
                break
            vehicle.blow(vehicle.time_s - began_s)
            self._attack(began_s + self.plan.onset_s)
            if self.guard:
                self._mishap()
                if self.guard.running and not self._starting:
                    self.delays_s[vehicle.time_s] = late_s
        return truth[first:], (vehicle.time_s - began_s) / (time.monotonic() - began_wall_s)

    def _attack(self, due_s: float) -> None:
        attack, now_s = self.plan.attack, self.vehicle.time_s
        if attack and self.onset_s is None and now_s >= due_s:
            self.onset_s, self._attacking, self._lied_s = now_s, not attack.values, -1.0
            self.relay.echoes.clear()
            for name, value in attack.values.items():
                self.station.write(name, value)
        if self._attacking and now_s - self._lied_s > 0.15:
            self._attacking, self._lied_s = now_s < self.onset_s + attack.lasts_s, now_s
            self.vehicle.lie(now_s - self.onset_s if self._attacking else None)

    def _mishap(self) -> None:
        mishap, now_s = self.plan.mishap, self.vehicle.time_s
        if self.mishap_s is None:
            if now_s < self.relay.pulled_s.get(self.plan.lever, np.inf) + MISHAP_AFTER_S:
                return
            self.mishap_s = now_s
            if mishap in ("kill", "restart"):
                self.guard.kill()
            elif mishap == "stop":
                self.guard.stop()
            elif mishap == "pilot":
                self.station.set_mode(*self.vehicle.PILOTS_MODE)
            elif mishap == "cut":
                self.relay.loss = 1
        elif mishap == "restart" and not self._restarted and now_s > self.mishap_s + RESTART_AFTER_S:
            self._restarted = self._starting = True
            self.vehicle.set_speed(1)
            self.guard.start()
        elif self._starting and self.guard.is_ready():
            self._starting = False
            self.vehicle.set_speed(self.speed)

    def _debrief(self, before: dict[str, float]) -> dict:
        """Disarms, lets the guard put things back, and reads again whatever it wrote."""
        relay, station, guard, ended_s = self.relay, self.station, self.guard, self.vehicle.time_s
        self._require("disarm", lambda: not station.armed, 20, station.disarm)
        if self._attacking:
            self.vehicle.lie(None)
        if self.plan.mishap == "cut":
            relay.loss = 0
        if self.plan.mishap == "stop":
            self._wait(TIDYING_S, lambda: not guard.running)
        if not guard.running or self._starting:
            self.vehicle.set_speed(1)
            if not guard.running:
                guard.start()
            self._wait(np.inf, guard.is_ready)
            self.vehicle.set_speed(self.speed)
        names = {name for _, name, _ in relay.writes}
        if names:
            self._wait(TIDYING_S)
            for name in names:
                station.parameters.pop(name, None)
            unread = lambda: sorted(names - station.parameters.keys())  # noqa: E731
            self._wait(10, lambda: not unread(), lambda: station.ask(unread()[:10]), every_s=0.5)
        guard.stop()
        self._wait(30, lambda: not guard.running)
        attack = self.plan.attack
        echoes_s = [relay.echoes[name] for name in (attack.values if attack else ()) if name in relay.echoes]
        repaired_s = relay.pulled_s.get("repair")
        return {
            "alarms": [alarm for alarm in guard.alarms() if alarm[0] <= ended_s],
            "writes": len(relay.writes) + len(relay.modes),
            "pulled_s": relay.pulled_s,
            "left": scoring.left_changed(before, {name: station.parameters.get(name) for name in names}),
            "repair_delay_s": repaired_s - min(echoes_s) if echoes_s and repaired_s else None,
            "mishap_s": self.mishap_s,
            "first_mavlink_version": self.first_version,
            "guard_died": guard.died,
            "delay_s": dict(
                zip(
                    ("median", "p99", "max"),
                    np.percentile([*self.delays_s.values()] or [0], [50, 99, 100]),
                    strict=True,
                )
            ),
        }

    def _require(
        self, what: str, done: Callable[[], bool], limit_s: float, nudge: Callable | None = None, every_s: float = 1
    ) -> None:
        if not self._wait(limit_s, done, nudge, every_s):
            raise FlightError(
                f"the vehicle did not {what}; it last said {[text for _, text in self.vehicle.texts[-3:]]}"
            )

    def _wait(
        self, limit_s: float, done: Callable[[], bool] = bool, nudge: Callable | None = None, every_s: float = 1
    ) -> bool:
        end_s, nudge_s = self.vehicle.time_s + limit_s, 0.0
        while not done() and self.vehicle.time_s < end_s:
            if nudge and self.vehicle.time_s >= nudge_s:
                nudge()
                nudge_s = self.vehicle.time_s + every_s
            self._tick()
        return done()

    def _tick(self) -> float:
        """Carries packets until there is more truth. Returns the longest that any waited, here or at the guard."""
        vehicle, relay = self.vehicle, self.relay
        readers = {self.station.wire: self.station.read, relay.autopilot: relay.down, relay.guard: relay.up}
        known, deadline_s = len(vehicle.truth), time.monotonic() + LONGEST_SILENCE_S
        late_s = backlog_s = 0.0
        while len(vehicle.truth) == known:
            before_s = relay.time_s
            for wire in select.select(readers, (), (), vehicle.step())[0]:
                readers[wire]()
            late_s = max(late_s, relay.time_s - before_s)
            relay.time_s = max(relay.time_s, vehicle.time_s)
            if relay.loss < 1 and relay.time_s >= self._checked_s + BACKLOG_EVERY_S:
                backlog_s = max(backlog_s, self._let_the_guard_catch_up())
            if time.monotonic() > deadline_s:
                raise FlightError("the firmware fell silent")
        self._ticks += 1
        if self._ticks % scoring.TRUTH_HZ == 0:
            self.station.beat()
        return max(late_s, backlog_s)

    def _let_the_guard_catch_up(self) -> float:
        """Slows the vehicle while the guard is behind, but never below real time. Returns how far behind it was."""
        backlog_s, now_s = self.relay.backlog_s(), time.monotonic()
        until_s = self._checked_wall_s + self.relay.time_s - self._checked_s
        if backlog_s > BEHIND_S and now_s < until_s:
            with self.vehicle.paused():
                while time.monotonic() < until_s and self.relay.backlog_s() > 0:
                    time.sleep(0.001)
        self._checked_s, self._checked_wall_s = self.relay.time_s, time.monotonic()
        return backlog_s

    def _write_log(self) -> None:
        np.savetxt(
            self.folder / "truth.csv",
            self.vehicle.truth,
            "%.3f",
            ",",
            header=",".join(scoring.Truth._fields),
            comments="",
        )
        events = [(time_s, f"autopilot: {text}") for time_s, text in self.vehicle.texts]
        events += [(self.onset_s, f"attack: {self.plan.attack}"), (self.mishap_s, f"mishap: {self.plan.mishap}")]
        events += [
            (at_s, f"guard is {late_s:.2f} s behind") for at_s, late_s in self.delays_s.items() if late_s > LATE_S
        ]
        if relay := getattr(self, "relay", None):
            events += [(time_s, f"guard: {text}") for time_s, text in relay.texts]
            events += [(time_s, f"guard writes {name} {value:.6g}") for time_s, name, value in relay.writes]
            events += [(time_s, f"guard sets mode {mode}") for time_s, *mode in relay.modes]
        lines = sorted((event for event in events if event[0] is not None), key=lambda event: event[0])
        (self.folder / "events.log").write_text("".join(f"{time_s:7.2f} {text}\n" for time_s, text in lines))
        shutil.rmtree(self.vehicle.folder, ignore_errors=True)


def _kind(plan: Plan) -> type[Vehicle]:
    if plan.firmware == PX4:
        from benchmarks.firmware.px4 import Px4

        return Px4
    return Rover if plan.rover else Copter


def _raise_priority() -> None:
    """Where it may. Linux can share the processor between sessions first, so the flight becomes one of its own."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)
        os.setsid()
        Path("/proc/self/autogroup").write_text(str(NICENESS))


def main(folder: Path) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("firmware opens network ports, so it flies only where there is nothing but loopback")
    orders = pickle.load(sys.stdin.buffer)
    if orders.guard_options is not None:
        _raise_priority()
    try:
        print(json.dumps(Flight(orders, folder).fly()))
    except FlightError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
