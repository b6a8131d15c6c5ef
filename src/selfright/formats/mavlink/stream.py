"""Messages as signals, one at a time: what `mavlink.signals` makes of a whole file. Tests hold the two together."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from selfright.core.rotation import GRAVITY_MPS2, wrap
from selfright.formats.flight.clock import DISORDER_S, JUST_AFTER_S
from selfright.formats.flight.signal_set import (
    ABSENT_IF_ALWAYS_ZERO,
    FIX_3D,
    NO_FIX,
    TESLA_PER_GAUSS,
    TESLA_PER_MILLIGAUSS,
    standard_altitude_m,
)
from selfright.formats.mavlink import signals as batch
from selfright.formats.mavlink.fields import PLAIN_SIGNALS, UINT16_MAX, UINT32_MAX, PlainSignal
from selfright.formats.mavlink.notes import PLAYED_GPS
from selfright.formats.mavlink.signals import Vehicle
from selfright.formats.mavlink.timeline import near, stamp_of

NAN = math.nan
Row = tuple[float, float, Sequence[float]]  # when it was taken, from when it counts, and its values
_MAX_WAITING = 1000  # rows of one track, should the clock stop; a tick of a 1 kHz IMU has a hundred
_LARGEST = 1e6  # beyond any sensor's range
_GAUSS_PER_MILLIGAUSS = TESLA_PER_MILLIGAUSS / TESLA_PER_GAUSS
_MPS2_PER_MILLI_G = 1e-3 * GRAVITY_MPS2
_PULSES = attrgetter(*batch.SERVO_FIELDS)


class SignalBuffer:
    """One signal of one instance, as one kind of message tells it."""

    __slots__ = ("before", "count", "earlier_s", "fitted", "merit", "newest", "rows", "waiting")

    def __init__(self, fitted: bool, merit: float) -> None:
        self.waiting: list[Row] = []
        self.rows: list[Row] = []  # those that `advance` reached last
        self.before: Row | None = None  # the one before them
        self.newest: Row | None = None
        self.earlier_s = NAN  # when the one before the newest was taken
        self.count, self.fitted, self.merit = 0, fitted, merit

    def add(self, row: Row) -> None:
        waiting = self.waiting
        if (self.newest and row[0] <= self.newest[0]) or len(waiting) >= _MAX_WAITING:
            return
        self.fitted = self.fitted or any(row[2])
        place = len(waiting) if not waiting or row[0] > waiting[-1][0] else bisect_left(waiting, row[:1])
        same = place < len(waiting) and waiting[place][0] == row[0]  # of rows at one time, the last stands
        waiting[place : place + same] = [row]
        self.count += not same

    def advance(self, until_s: float) -> None:
        waiting, due = self.waiting, 0
        while due < len(waiting) and waiting[due][1] <= until_s:
            due += 1
        self.before, self.rows = self.newest, waiting[:due]
        if due:
            earlier = waiting[due - 2] if due > 1 else self.newest
            self.earlier_s, self.newest = earlier[0] if earlier else NAN, waiting[due - 1]
            del waiting[:due]


class Stream:
    """The signals have `mavlink.signals`' names, but the compass is in gauss and the barometer is height, 0, 0.

    A receiver's rows with a fix are `gps`, and all its rows are `gps_state`. Outputs are `pulses`, by port.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle = vehicle
        self.signals: dict[str, dict[int, list[SignalBuffer]]] = {}
        self.tracks: dict[tuple[str, int, str], SignalBuffer] = {}
        self.first_fixes: dict[int, tuple[float, float, float]] = {}
        self.offsets: dict[tuple[str, int], Sequence[float]] = {}  # that the vehicle takes off, on our word
        self.plays_gps = False
        self._kind, self._time_s, self._taken_s, self._counted_s = "", 0.0, 0.0, 0.0
        self._fix_stamps: dict[int, int] = {}
        self._home_m, self._standby_means_landed = NAN, False
        self._readers: dict[str, Callable[[Any], None]] = {
            "HIGHRES_IMU": self._highres_imu,
            **dict.fromkeys(("RAW_IMU", *batch.SCALED_IMUS), self._scaled_imu),
            **dict.fromkeys(batch.PRESSURES, self._pressure),
            **dict.fromkeys(batch.RECEIVERS, self._receiver),
            "ATTITUDE": lambda m: self._put("attitude", _wrapped(m.roll, m.pitch, m.yaw)),
            "ATTITUDE_QUATERNION": lambda m: self._put("attitude", _euler(m.q1, m.q2, m.q3, m.q4)),
            "GLOBAL_POSITION_INT": self._position,
            "HEARTBEAT": self._heartbeat,
            "EXTENDED_SYS_STATE": self._extended_state,
            "SERVO_OUTPUT_RAW": self._servos,
            "ATTITUDE_TARGET": self._attitude_target,
            "NAV_CONTROLLER_OUTPUT": self._navigation,
            "VFR_HUD": self._hud,
            "POSITION_TARGET_GLOBAL_INT": self._position_target,
            "POSITION_TARGET_LOCAL_NED": self._climb_target,
        }
        for plain in PLAIN_SIGNALS:
            self._readers[plain.message] = partial(self._plain, plain, self._readers.get(plain.message))

    def take(self, message: Any, time_s: float, open_s: float) -> None:
        """`time_s` is the vehicle's clock now. Nothing can count from before `open_s` any more."""
        self._kind, self._time_s = message.get_type(), time_s + JUST_AFTER_S
        if reader := self._readers.get(self._kind):
            stamp_s, wrap_s = stamp_of(message)
            own_s = near(stamp_s, wrap_s, time_s)
            self._taken_s = own_s if stamp_s and abs(own_s - time_s) <= DISORDER_S else self._time_s
            self._counted_s = max(self._taken_s, open_s)
            reader(message)

    def best(self, signal: str, instance: int = 0) -> SignalBuffer | None:
        """Several messages can report one thing; the fastest is used, by their merits."""
        best = None
        for track in self.signals.get(signal, {}).get(instance, ()):
            if track.fitted and (best is None or track.count * track.merit > best.count * best.merit):
                best = track
        return best

    def _put(self, signal: str, values: Sequence[float], instance: int = 0) -> None:
        if not math.isfinite(sum(values)):
            if not any(map(math.isfinite, values)):
                return
            values = [value if math.isfinite(value) else NAN for value in values]
        if (track := self.tracks.get((signal, instance, self._kind))) is None:
            merit = batch.MERITS.get(self._kind, {}).get(signal, 1)
            track = self.tracks[signal, instance, self._kind] = SignalBuffer(signal not in ABSENT_IF_ALWAYS_ZERO, merit)
            self.signals.setdefault(signal, {}).setdefault(instance, []).append(track)
        fitted = track.fitted
        track.add((self._taken_s, self._counted_s, values))
        if track.fitted > fitted and signal == "accel" and (gyro := self.tracks.get(("gyro", instance, self._kind))):
            gyro.fitted = True  # at rest, a good one can read exactly zero for a while

    def _sense(self, sensor: str, instance: int, x: float, y: float, z: float) -> None:
        if self.offsets and (offset := self.offsets.get((sensor, instance))):
            x, y, z = x + offset[0], y + offset[1], z + offset[2]
        if abs(x) < _LARGEST and abs(y) < _LARGEST and abs(z) < _LARGEST:
            self._put(sensor, (x, y, z), instance)

    def _plain(self, plain: PlainSignal, earlier: Callable[[Any], None] | None, m: Any) -> None:
        """`earlier` reads whatever else the message holds."""
        if earlier:
            earlier(m)
        values = [NAN if (raw := getattr(m, name)) in unknown else raw / scale for name, scale, unknown in plain.fields]
        self._put(plain.signal, values, getattr(m, plain.instance) if plain.instance else 0)

    def _highres_imu(self, m: Any) -> None:
        self._sense("gyro", m.id, m.xgyro, m.ygyro, m.zgyro)
        self._sense("accel", m.id, m.xacc, m.yacc, m.zacc)
        if m.fields_updated & batch.COMPASS_UPDATED:
            self._sense("compass", m.id, m.xmag, m.ymag, m.zmag)
        if m.fields_updated & batch.PRESSURE_UPDATED and not m.abs_pressure <= 0:
            pressure_pa = m.abs_pressure * (1 if m.abs_pressure > 2000 else 100)
            self._sense("baro", m.id, m.pressure_alt or float(standard_altitude_m(pressure_pa)), 0, 0)

    def _scaled_imu(self, m: Any) -> None:
        instance = m.id if self._kind == "RAW_IMU" else batch.SCALED_IMUS.index(self._kind)
        force, field = _MPS2_PER_MILLI_G, _GAUSS_PER_MILLIGAUSS
        self._sense("gyro", instance, m.xgyro * 1e-3, m.ygyro * 1e-3, m.zgyro * 1e-3)
        self._sense("accel", instance, m.xacc * force, m.yacc * force, m.zacc * force)
        if batch.has_calibrated_compass(self._kind, self.vehicle):
            self._sense("compass", instance, m.xmag * field, m.ymag * field, m.zmag * field)

    def _pressure(self, m: Any) -> None:
        if m.press_abs > 0:
            self._sense("baro", batch.PRESSURES.index(self._kind), float(standard_altitude_m(m.press_abs * 100)), 0, 0)

    def _receiver(self, m: Any) -> None:
        instance, place = batch.RECEIVERS.index(self._kind), (m.lat * 1e-7, m.lon * 1e-7, m.alt * 1e-3)
        if instance and ((self.plays_gps and instance == PLAYED_GPS) or not (m.fix_type or self.best("gps_state", 1))):
            return
        fix = NO_FIX if m.fix_type >= FIX_3D and not _is_located(place) else m.fix_type
        repeated = m.time_usec and m.time_usec == self._fix_stamps.get(instance)
        self._fix_stamps[instance] = m.time_usec
        if fix < FIX_3D:
            if repeated:  # without a fix, the stamp stays at the last one
                self._taken_s = self._counted_s = self._time_s
            self._put("gps_state", (fix, NAN, NAN), instance)
        elif not repeated:
            accuracies = (each * 1e-3 if 0 < each < UINT32_MAX else NAN for each in (m.h_acc, m.vel_acc))
            self._put("gps_state", (fix, *accuracies), instance)
            speed = m.vel / 100 if m.vel != UINT16_MAX else NAN
            course = math.radians(0 if not speed else m.cog / 100 if m.cog != UINT16_MAX else NAN)
            self._put("gps", (*place, speed * math.cos(course), speed * math.sin(course), NAN), instance)
            self.first_fixes.setdefault(instance, place)

    def _position(self, m: Any) -> None:
        self._home_m = (m.alt - m.relative_alt) * 1e-3
        if _is_located(place := (m.lat * 1e-7, m.lon * 1e-7, m.alt * 1e-3)):
            self._put("position", place)

    def _heartbeat(self, m: Any) -> None:
        armed, standby = bool(m.base_mode & batch.ARMED_FLAG), m.system_status == batch.STANDBY
        self._put("armed", (armed,))
        self._put("mode", (m.custom_mode,))
        self._standby_means_landed |= armed and standby and self.vehicle[:2] == ("copter", "ardupilot")
        if self._standby_means_landed and (standby or m.system_status == batch.ACTIVE or not armed):
            self._put("lesser landed", (standby or not armed,))

    def _extended_state(self, m: Any) -> None:
        if m.landed_state:
            self._put("landed", (m.landed_state == batch.ON_GROUND,))

    def _servos(self, m: Any) -> None:
        pulses: Sequence[float] = _PULSES(m)
        if UINT16_MAX in pulses:
            pulses = [NAN if each == UINT16_MAX else each for each in pulses]
        self._put("pulses", pulses, m.port)

    def _attitude_target(self, m: Any) -> None:
        if self.vehicle.machine != "rover":
            if not m.type_mask & batch.NO_ATTITUDE:
                self._put("attitude_target", _euler(*m.q))
            if not m.type_mask & batch.NO_THRUST:
                self._put("throttle", (m.thrust,))

    def _navigation(self, m: Any) -> None:
        if self.vehicle.machine != "rover" and self.vehicle.autopilot == "ardupilot":
            bearing = m.nav_bearing if self.vehicle.machine == "copter" else NAN
            self._put("lesser attitude_target", _wrapped(*map(math.radians, (m.nav_roll, m.nav_pitch, bearing))))

    def _hud(self, m: Any) -> None:
        if self.vehicle.machine != "rover":
            self._put("lesser throttle", (min(m.throttle / 100, 1),))

    def _position_target(self, m: Any) -> None:
        frame = m.coordinate_frame
        base_m = 0 if frame in batch.ABOVE_SEA else self._home_m if frame in batch.ABOVE_HOME else NAN
        level = m.type_mask & batch.NO_HEIGHT or self.vehicle.machine == "rover"
        place = (m.lat_int * 1e-7, m.lon_int * 1e-7, NAN if level else m.alt + base_m)
        if not m.type_mask & batch.NO_PLACE and _is_located(place):
            self._put("position_target", place)
        self._climb_target(m)

    def _climb_target(self, m: Any) -> None:
        if self.vehicle.machine != "rover" and not m.type_mask & batch.NO_CLIMB:
            self._put("climb_target", (-m.vz,))


def _is_located(place: Sequence[float]) -> bool:
    return abs(place[0]) <= 90 and abs(place[1]) <= 180 and bool(place[0] or place[1])


def _wrapped(*angles_rad: float) -> list[float]:
    return [each if abs(each) <= math.pi else wrap(each) for each in angles_rad]


def _euler(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    norm = w * w + x * x + y * y + z * z
    if not 0 < norm < math.inf:
        return NAN, NAN, NAN
    pitch = math.asin(max(-1, min(2 * (w * y - z * x) / norm, 1)))
    return (
        math.atan2(2 * (w * x + y * z), norm - 2 * (x * x + y * y)),
        pitch,
        math.atan2(2 * (w * z + x * y), norm - 2 * (y * y + z * z)),
    )
