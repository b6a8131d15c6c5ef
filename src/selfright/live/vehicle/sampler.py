"""Cuts a live vehicle's messages into the guard's ticks: the same that `sampling.from_log` makes of their tlog."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from selfright.core.arrays import Array
from selfright.core.signals import COLUMNS
from selfright.formats.flight import modes, outputs, vehicles
from selfright.formats.flight.signal_set import SignalSet
from selfright.formats.mavlink import signals
from selfright.formats.mavlink.notes import PLAYED_GPS
from selfright.formats.mavlink.signals import Vehicle
from selfright.formats.mavlink.stream import NAN, Row, SignalBuffer, Stream
from selfright.vehicle.sampling.from_log import (
    GPS_SILENT_S,
    HOLD_S,
    HOLE_S,
    TAXI_MPS,
    in_slots,
    kind_of_mode,
    opening_s,
    tick_number,
    to_local,
)
from selfright.vehicle.sampling.sample import (
    CHANNEL_OF_SENSOR,
    CHANNELS,
    GPS_POSITION,
    GPS_VELOCITY,
    MAX_MOTORS,
    PILOTED,
    SENSORS,
    SLOTS,
    TICK_S,
    Held,
    Sample,
)

_UNKNOWN = (NAN, NAN, NAN)
_GATHERING_S = 2.0  # a watch that starts in mid-flight may hear a spare first
_WIRING = re.compile(
    r"SERVO\d|RC\d+_|MOT_PWM_|SKID_STEER|PWM_|DSHOT_|UAVCAN_E|SYS_USE_IO|CA_R_REV|CA_AIRFRAME|RDD?_|FRAME|Q_ENABLE|H_COL_MAX"
)


class Sampler:
    """One boot. A message counts for the tick of its stamp, or for the next that is open if it comes too late."""

    def __init__(self, mav_type: int, autopilot: str) -> None:
        self.origin: tuple[float, float, float] | None = None
        self.instances: dict[str, tuple[int, ...]] = dict.fromkeys(SENSORS, ())
        self.pinned = False  # the guard runs, so each instance keeps its slot
        self._mav_type, self._autopilot = mav_type, autopilot
        self._wiring: dict[str, float] = {}
        self.stream = Stream(self._vehicle())
        self._time_s, self._open_s = 0.0, 0.0
        self._next = self._open = 0  # the number of the next tick to give, and of the one that the clock is in
        self._last = -2
        self._first_s: dict[str, float] = {}  # when each sensor was first heard
        self._mode: tuple[float, int] = (NAN, PILOTED)

    def name_of_mode(self, number: int) -> str:
        return modes.of_heartbeat(self._autopilot, vehicles.flown_as(self._mav_type, self._wiring), number)

    def identify(self, mav_type: int) -> None:
        """The type can change once at start-up, when the frame's parameters are loaded."""
        if mav_type != self._mav_type:
            self._mav_type, self._mode = mav_type, (NAN, PILOTED)
            self.stream.vehicle = self._vehicle()

    def hear_parameter(self, name: str, value: float) -> None:
        if _WIRING.match(name):
            self._wiring[name], self._mode = value, (NAN, PILOTED)
            self.stream.vehicle = self._vehicle()

    def take(self, message: Any, time_s: float) -> bool:
        """`time_s` is the vehicle's clock with this message. True if ticks are due: take them all before the next."""
        if time_s != self._time_s:
            self._time_s = time_s
            if (number := int(tick_number(time_s))) != self._open:
                if not self._open or number < self._open:
                    self._next = number
                self._open, self._open_s = number, float(opening_s(number))
        self.stream.take(message, time_s, self._open_s)
        return self._next < self._open

    def due(self) -> Iterator[Sample]:
        hole = self._open - self._next > HOLE_S / TICK_S
        numbers, self._next = range(self._next, self._next + 1 if hole else self._open), self._open
        for number in numbers:
            restart, self._last = number != self._last + 1, number
            if restart:
                self._advance((number - 1) * TICK_S)
            self._advance(number * TICK_S)
            yield self._sample(number * TICK_S, restart)

    def last(self) -> Iterator[Sample]:
        """No more will come: the tick that the clock is in."""
        self._open += bool(self._open)
        return self.due()

    def held(self, signals: Iterable[str], time_s: float) -> Held:
        """As `Flight.held`, for the tick that was given last."""
        return {
            name: {n: np.resize(self._held(name, time_s, instance=n), (1, len(COLUMNS[name]))) for n in instances}
            for name in signals
            if (instances := self.stream.signals.get(name))
        }

    def _vehicle(self) -> Vehicle:
        count, wiring = vehicles.MOTOR_COUNTS.get(self._mav_type), self._wiring
        if self._autopilot == "px4" and not any(value for name, value in wiring.items() if "_FUNC" in name):
            # A file shows which outputs are motors by how they move. A tick is too short for that.
            wiring = wiring | {f"PWM_MAIN_FUNC{n + 1}": outputs.PX4_MOTOR_1 + n for n in range(count or 0)}
        return Vehicle(vehicles.ardupilot_machine(self._mav_type, wiring), self._autopilot, count, wiring)

    def _advance(self, until_s: float) -> None:
        for track in self.stream.tracks.values():
            track.advance(until_s)

    def _place_instances(self, time_s: float) -> None:
        stream = self.stream
        for sensor, slots in self.instances.items():
            if not (heard := stream.signals.get("gps_state" if sensor == "gps" else sensor)):
                continue
            pinned = time_s > self._first_s.setdefault(sensor, time_s) + _GATHERING_S and self.pinned
            if len(slots) < min(len(heard), SLOTS) or not pinned:
                tracks = {number: stream.best(sensor, number) for number in heard}
                counts = {n: track.count if track else 0 for n, track in tracks.items() if track or sensor == "gps"}
                order = in_slots(counts)
                self.instances[sensor] = tuple(dict.fromkeys((*slots, *order)))[:SLOTS] if pinned else order
        if self.instances["gps"] and not (self.origin and self.pinned):
            self.origin = stream.first_fixes.get(self.instances["gps"][0])

    def _held(self, signal: str, time_s: float, hold_s: float = HOLD_S, instance: int = 0) -> Sequence[float]:
        track = self.stream.best(signal, instance) or self.stream.best(f"lesser {signal}", instance)
        return track.newest[2] if track and track.newest and time_s - track.newest[1] < hold_s else _UNKNOWN

    def _sample(self, time_s: float, restart: bool) -> Sample:
        self._place_instances(time_s)
        stream = self.stream
        measures = np.full(
            (len(CHANNELS), SLOTS, 11), np.nan, np.float32
        )  # reading, spread, roughness, age and interval
        receivers = {
            slot: number
            for slot, number in enumerate(self.instances["gps"])
            if not (stream.plays_gps and number == PLAYED_GPS)
        }
        fixes = {slot: track for slot, n in receivers.items() if (track := stream.best("gps", n)) and track.newest}
        places = [self._held("position", time_s), self._held("position_target", time_s)]
        places += [row[2][:3] for track in fixes.values() for row in _recent(track)]
        local = iter(to_local(np.array(places), self.origin).tolist() if self.origin else [_UNKNOWN] * 2)
        position, position_target = next(local), next(local)
        for slot, track in fixes.items() if self.origin else ():
            recent = _recent(track)
            measures[GPS_POSITION, slot] = _measure(track, [next(local) for _ in recent], time_s, False)
            measures[GPS_VELOCITY, slot] = _measure(track, [row[2][3:] for row in recent], time_s, False)
        for sensor, channel in zip(SENSORS[1:], CHANNEL_OF_SENSOR[1:], strict=True):
            for slot, number in enumerate(self.instances[sensor]):
                if (track := stream.best(sensor, number)) and track.newest:
                    values = [row[2] for row in _recent(track)]
                    measures[channel, slot] = _measure(track, values, time_s, CHANNELS[channel].averaged)
        states: list[Sequence[float]] = [_UNKNOWN] * SLOTS
        for slot, number in receivers.items():
            states[slot] = self._held("gps_state", time_s, GPS_SILENT_S, number)
        landed = self._held("landed", time_s, math.inf)[0] == 1
        if stream.vehicle.machine == "plane" and "landed" not in stream.signals:
            landed = math.hypot(*(*self._held("gps", time_s), NAN, NAN)[3:5]) < TAXI_MPS
        held = np.array(
            [
                [state[0] for state in states],
                (*states[0][1:], self._kind_of_mode(time_s)),
                (self._held("throttle", time_s)[0], self._held("climb_target", time_s)[0], NAN),
                *(self._held(signal, time_s) for signal in ("attitude", "attitude_target", "velocity")),
                position,
                position_target,
            ],
            np.float32,
        )
        commands = self._commands(time_s)
        return Sample(
            time_s=np.float64(time_s),
            readings=measures[..., :3],
            spread=measures[..., 3:6],
            roughness=measures[..., 6:9],
            age_s=measures[..., 9],
            interval_s=measures[..., 10],
            gps_accuracy=held[1, :2],
            gps_fix=held[0],
            outputs=commands[0],
            output_spread=commands[1],
            throttle=held[2, 0],
            attitude=held[3],
            attitude_target=held[4],
            climb_target=held[2, 1],
            position=held[6],
            velocity=held[5],
            position_target=held[7],
            mode=held[1, 2],
            armed=np.bool_(self._held("armed", time_s, math.inf)[0] == 1),
            landed=np.bool_(landed),
            restart=np.bool_(restart),
        )

    def _kind_of_mode(self, time_s: float) -> int:
        number = self._held("mode", time_s, math.inf)[0]
        if number != self._mode[0] and number == number:
            self._mode = number, kind_of_mode(self.name_of_mode(int(number)))
        return self._mode[1]

    def _commands(self, time_s: float) -> Array:
        """The mean of each output over the tick, and its variance."""
        moments = np.full((2, MAX_MOTORS), np.nan, np.float32)
        ports = {
            port: _recent(track)
            for port in self.stream.signals.get("pulses", ())
            if (track := self.stream.best("pulses", port)) and track.newest and time_s - track.newest[1] < HOLD_S
        }
        if not ports:
            return moments
        found = SignalSet()
        logged = {
            port: (np.array([row[0] for row in rows]), np.array([row[2] for row in rows], np.float64))
            for port, rows in ports.items()
        }
        signals.add_outputs(found, logged, self.stream.vehicle)
        for instances in found.values():
            series = instances[0]
            counted_s = {row[0]: row[1] for rows in ports.values() for row in rows}
            values = np.where(np.isnan(series.values), 0, series.values)[:, :MAX_MOTORS]
            shares = np.array(_shares([counted_s[each] for each in series.time_s.tolist()], time_s))
            mean = shares @ values
            moments[:, : len(mean)] = mean, shares @ (values - mean) ** 2
        return moments


def _recent(track: SignalBuffer) -> list[Row]:
    return [track.before, *track.rows] if track.before else track.rows


def _shares(counted_s: Sequence[float], time_s: float) -> list[float]:
    """Of the tick, with every reading held until the next."""
    edges = [time_s - TICK_S, *counted_s[1:], time_s]
    return [(end - begin) / TICK_S for begin, end in pairwise(edges)]


def _measure(
    track: SignalBuffer, values: Sequence[Sequence[float]], time_s: float, averaged: bool
) -> tuple[float, ...]:
    """`values` are those of `_recent(track)`. Plain arithmetic, since NumPy is slower on so few numbers."""
    rows = _recent(track)
    taken_s, counted_s, _ = rows[-1]
    reading = spread = roughness = _UNKNOWN
    if changes := len(values) - 1:
        x = y = z = 0.0
        for (x0, y0, z0), (x1, y1, z1) in pairwise(values):
            x, y, z = x + (x1 - x0) ** 2, y + (y1 - y0) ** 2, z + (z1 - z0) ** 2
        roughness = x / changes, y / changes, z / changes
    if averaged and time_s - counted_s < HOLD_S:
        x = y = z = xx = yy = zz = 0.0
        for share, (x1, y1, z1) in zip(_shares([row[1] for row in rows], time_s), values, strict=True):
            x, y, z = x + share * x1, y + share * y1, z + share * z1
            xx, yy, zz = xx + share * x1 * x1, yy + share * y1 * y1, zz + share * z1 * z1
        reading, spread = (x, y, z), (max(xx - x * x, 0), max(yy - y * y, 0), max(zz - z * z, 0))
    elif track.rows:
        reading = (values[-1][0], values[-1][1], values[-1][2])
    return (*reading, *spread, *roughness, time_s - taken_s, taken_s - track.earlier_s)
