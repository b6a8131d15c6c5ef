"""Cuts a recording into the guard's ticks. A tick uses nothing that was recorded after it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymap3d
from numpy.typing import NDArray

from selfright.core.inputs.recording import Floats, Recording, Series
from selfright.core.signals import MOTORS
from selfright.vehicle.sampling.sample import (
    AEROBATIC,
    AUTOMATIC,
    BARO,
    CHANNELS,
    COMPASS,
    FIX_3D,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    MAX_MOTORS,
    PILOTED,
    SENSOR_OF_CHANNEL,
    SENSORS,
    SLOTS,
    TICK_S,
    Held,
    LoggedSample,
    Sample,
    ticks,
)

GAUSS_PER_TESLA = 1e4
HOLD_S = 1.1  # a value stands this long: telemetry radios send down to 1 Hz
HOLE_S = 2.0  # with no signal at all for longer, the log has a hole and the guard starts afresh
GPS_SILENT_S = 3.0  # ArduPilot gives a receiver up after 4 s
TAXI_MPS = 4.0  # a plane slower than this over the ground is taken to be on it
MARGIN_S = 3.0  # kept before arming, to settle, and after disarming, to see how the vehicle came to rest

_ROUNDING_S = 1e-7  # less than any clock tells, and more than floats lose in a year
_SAMPLED = {*SENSORS, MOTORS, "drive", "throttle", "armed", "landed", "played_gps", "velocity", "climb_target"}
_SAMPLED |= {"attitude", "attitude_target", "position", "position_target"}
_MODES = dict.fromkeys(
    ("AUTO", "MISSION", "RTL", "SMART_RTL", "LAND", "CIRCLE", "TAKEOFF", "BRAKE", "PRECLAND", "DESCEND"), AUTOMATIC
) | (dict.fromkeys(("ACRO", "FLIP", "AUTOTUNE", "SYSTEMID", "THROW", "TURTLE", "RATTITUDE"), AEROBATIC))


@dataclass(frozen=True)
class Flight:
    """A recording as the guard sees it."""

    recording: Recording
    samples: Sample  # with a leading axis of ticks
    instances: dict[str, tuple[int, ...]]  # sensor -> the log's instance number in each slot
    origin: tuple[float, float, float] | None  # latitude, longitude and altitude of the first fix

    @property
    def time_s(self) -> Floats:
        return self.samples.time_s

    def __iter__(self) -> Iterator[Sample]:
        whole = self.held(self.recording.signals.keys() - _SAMPLED)
        for tick, parts in enumerate(zip(*self.samples, strict=True)):
            held = {name: {n: rows[tick : tick + 1] for n, rows in each.items()} for name, each in whole.items()}
            yield LoggedSample(*parts).holding(held)

    def __len__(self) -> int:
        return len(self.time_s)

    def channel(self, channel: int) -> Floats:
        """The readings of the instance that the guard navigates on."""
        return self.samples.readings[:, channel, 0].astype(np.float64)

    def held(self, signals: Iterable[str]) -> Held:
        """Those of the signals that the recording has."""
        return {
            name: {n: _newest(*_in_time(series)[1:], self.time_s, HOLD_S) for n, series in instances.items()}
            for name in signals
            if (instances := self.recording.signals.get(name))
        }


def to_flight(recording: Recording) -> Flight:
    time_s = _tick_times(recording)
    instances = {sensor: _slots(recording, sensor) for sensor in SENSORS}
    origin = _origin(recording, instances["gps"])
    readings, spread, roughness = np.full((3, len(time_s), len(CHANNELS), SLOTS, 3), np.nan, np.float32)
    age_s, interval_s = np.full((2, len(time_s), len(CHANNELS), SLOTS), np.nan, np.float32)
    for channel in range(len(CHANNELS)):
        sensor = SENSORS[SENSOR_OF_CHANNEL[channel]]
        for slot, instance in enumerate(instances[sensor]):
            series = _channel(recording.signals[sensor][instance], channel, origin)
            if len(series) < 2:
                continue
            taken_s, counted_s, values = _in_time(series)
            at = (slice(None), channel, slot)
            newest = np.searchsorted(counted_s, time_s, side="right") - 1
            age_s[at] = np.where(newest >= 0, time_s - taken_s[newest], np.nan)
            interval_s[at] = np.diff(taken_s, prepend=np.nan)[np.maximum(newest, 0)]
            if CHANNELS[channel].averaged:
                readings[at], spread[at] = _mean_and_spread(counted_s, values, time_s)
            else:
                readings[at] = _newest(counted_s, values, time_s, TICK_S)
            roughness[at] = _roughness(counted_s, values, time_s)

    def held(signal: str, width: int, hold_s: float = HOLD_S) -> Floats:
        series = recording.first(signal)
        if series is None:
            return np.full((len(time_s), width), np.nan)
        return _newest(*_in_time(series)[1:], time_s, hold_s)

    def placed(signal: str) -> Floats:
        places = held(signal, 3)
        known = np.abs(places[:, 0]) <= 90
        local = np.full(places.shape, np.nan)
        if origin and known.any():
            local[known] = to_local(places[known], origin)
        return local

    outputs, output_spread = np.full((2, len(time_s), MAX_MOTORS), np.nan, np.float32)
    if commands := recording.first("drive" if recording.machine == "rover" else MOTORS):
        _, counted_s, values = _in_time(commands)
        values = np.nan_to_num(values[:, :MAX_MOTORS]).clip(-2, 2)  # beyond that, the bytes are damaged
        used = (slice(None), slice(values.shape[1]))
        outputs[used], output_spread[used] = _mean_and_spread(counted_s, values, time_s)
    gps_fix, gps_accuracy = np.full((len(time_s), SLOTS), np.nan), np.full((len(time_s), 2), np.nan)
    for slot, instance in reversed(list(enumerate(instances["gps"]))):
        gps = recording.signals["gps"][instance]
        state = np.stack([gps["fix"], gps["accuracy_m"], gps["speed_accuracy_mps"]], axis=1)
        state = _newest(*_in_time(replace(gps, values=state))[1:], time_s, GPS_SILENT_S)
        gps_fix[:, slot], gps_accuracy = state[:, 0], state[:, 1:]
    for slot, instance in enumerate(instances["gps"]):  # one that only repeats the guard's estimate is no reference
        played = held("played_gps", 1, np.inf)[:, 0] == instance
        for part in (readings, roughness, age_s, interval_s):
            part[played, :GYRO, slot] = np.nan
        gps_fix[played, slot] = np.nan
    landed = held("landed", 1, np.inf)[:, 0] == 1
    if recording.machine == "plane" and "landed" not in recording.signals:
        landed = np.hypot(*held("gps", 5)[:, 3:5].T) < TAXI_MPS
    samples = Sample(
        time_s=time_s,
        readings=readings,
        spread=spread,
        roughness=roughness,
        age_s=age_s,
        interval_s=interval_s,
        gps_accuracy=gps_accuracy,
        gps_fix=gps_fix,
        outputs=outputs,
        output_spread=output_spread,
        throttle=held("throttle", 1)[:, 0],
        attitude=held("attitude", 3),
        attitude_target=held("attitude_target", 3),
        climb_target=held("climb_target", 1)[:, 0],
        position=placed("position"),
        velocity=held("velocity", 3),
        position_target=placed("position_target"),
        mode=_modes(recording, time_s),
        armed=_armed(recording, time_s),
        landed=landed,
        restart=np.diff(time_s, prepend=-np.inf) > 1.5 * TICK_S,
    )
    samples = Sample(*(part if part.dtype == bool else part.astype(np.float32, copy=False) for part in samples))
    return Flight(recording, samples._replace(time_s=time_s), instances, origin)


def _tick_times(recording: Recording) -> Floats:
    """Whole multiples of the tick, wherever the log has signals and the vehicle is armed or about to be."""
    series = [s for name in (*SENSORS, "attitude") if (s := recording.first(name))]
    if not series:
        return np.empty(0)
    numbers = np.unique(tick_number(np.concatenate([s.heard_s for s in series])).astype(np.int64))
    gaps = np.diff(numbers, append=numbers[-1] + 1)
    lengths = np.where(gaps <= HOLE_S / TICK_S, gaps, 1)
    numbers = np.repeat(numbers - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    time_s = numbers * TICK_S
    armed, margin = numbers[_armed(recording, time_s)], ticks(MARGIN_S)
    if not len(armed):
        return time_s
    return time_s[np.searchsorted(armed, numbers - margin) < np.searchsorted(armed, numbers + margin)]


def _armed(recording: Recording, time_s: Floats) -> NDArray[np.bool_]:
    """A log that never says is taken as armed: by default the autopilots only log then."""
    armed = recording.first("armed")
    if armed is None:
        return np.ones(len(time_s), bool)
    return _newest(armed.time_s, armed.values, time_s, np.inf)[:, 0] == 1


def tick_number(time_s: Any) -> Any:
    """Of the tick that ends at this time, or next after it. It takes one time or an array."""
    return -((_ROUNDING_S - time_s) // TICK_S)


def opening_s(number: Any) -> Any:
    """The first moment of that tick."""
    return (number - 1) * TICK_S + _ROUNDING_S


def kind_of_mode(name: str) -> int:
    return _MODES.get(name, PILOTED)


def _modes(recording: Recording, time_s: Floats) -> Floats:
    kinds = np.array([PILOTED, *(kind_of_mode(mode.text) for mode in recording.modes)], np.float64)
    return kinds[np.searchsorted([mode.time_s for mode in recording.modes], time_s, side="right")]


def _slots(recording: Recording, sensor: str) -> tuple[int, ...]:
    instances = recording.signals.get(sensor, {})
    return in_slots({n: int(np.sum(s["fix"] >= FIX_3D)) if sensor == "gps" else len(s) for n, s in instances.items()})


def in_slots(counts: Mapping[int, int]) -> tuple[int, ...]:
    """Instances in order of number, but those with few usable readings last: PX4 logs its spares slowly."""
    return tuple(sorted(counts, key=lambda number: (counts[number] < 0.3 * max(counts.values()), number))[:SLOTS])


def _origin(recording: Recording, receivers: tuple[int, ...]) -> tuple[float, float, float] | None:
    if not receivers:
        return None
    gps = recording.signals["gps"][receivers[0]]
    places = gps.values[(gps["fix"] >= FIX_3D) & np.isfinite(gps.values[:, :3]).all(axis=1), :3]
    return tuple(places[0].tolist()) if len(places) else None


def to_local(places: Floats, origin: tuple[float, float, float]) -> Floats:
    """Latitude, longitude and altitude as metres north, east and down of the origin."""
    north, east, _ = pymap3d.geodetic2ned(places[:, 0], places[:, 1], origin[2], *origin)
    return np.stack([north, east, origin[2] - places[:, 2]], axis=1)


def _in_time(series: Series) -> tuple[Floats, Floats, Floats]:
    """When each row was taken, from when it counts, and its values. One that came too late for its tick waits."""
    if series.late is None:
        return series.time_s, series.time_s, series.values
    counted_s = np.maximum(series.time_s, opening_s(tick_number(series.heard_s)))
    kept = counted_s <= np.minimum.accumulate(counted_s[::-1])[::-1]  # unless a newer one has overtaken it
    return series.time_s[kept], counted_s[kept], series.values[kept]


def _channel(series: Series, channel: int, origin: tuple[float, float, float] | None) -> Series:
    """The usable readings in the guard's units."""
    values = series.values[:, :3]
    if channel in (GPS_POSITION, GPS_VELOCITY):
        fixed = (series["fix"] >= FIX_3D) & (np.abs(values[:, 0]) <= 90) & np.isfinite(values).all(axis=1)
        if origin is None or not fixed.any():
            return replace(series, time_s=np.empty(0), values=np.empty((0, 3)))
        values = to_local(values[fixed], origin) if channel == GPS_POSITION else series.values[fixed, 3:6]
        return replace(series, time_s=series.time_s[fixed], values=values)
    if channel == COMPASS:
        values = values * GAUSS_PER_TESLA
    if channel == BARO:
        values = series["altitude_m"][:, None] * np.array([1.0, 0.0, 0.0])
    usable = (np.abs(values) < 1e6).all(axis=1)  # beyond any sensor's range: the bytes are damaged
    return replace(series, time_s=series.time_s[usable], values=values[usable])


def _tick_before(time_s: Floats) -> Floats:
    """To the last bit, so that rounding never gives one reading to two ticks."""
    return (np.round(time_s / TICK_S) - 1) * TICK_S


def _newest(taken_s: Floats, values: Floats, time_s: Floats, hold_s: float) -> Floats:
    newest = np.searchsorted(taken_s, time_s, side="right") - 1
    current = newest >= 0
    if hold_s == TICK_S:
        current &= taken_s[newest] > _tick_before(time_s)
    else:
        current &= time_s - taken_s[newest] < hold_s
    return np.where(current[:, None], values[newest], np.nan)


def _mean_and_spread(taken_s: Floats, values: Floats, time_s: Floats) -> tuple[Floats, Floats]:
    """Over each tick, with every reading held until the next."""
    powers = np.hstack([values, values**2])
    areas = np.cumsum(np.vstack([0 * powers[:1], powers[:-1] * np.diff(taken_s)[:, None]]), axis=0)

    def area_until(moment_s: Floats) -> Floats:
        last = np.maximum(np.searchsorted(taken_s, moment_s, side="right") - 1, 0)
        return areas[last] + powers[last] * (moment_s - taken_s[last])[:, None]

    moments = (area_until(time_s) - area_until(time_s - TICK_S)) / TICK_S
    moments[np.isnan(_newest(taken_s, values[:, :1], time_s, HOLD_S)[:, 0])] = np.nan
    mean, mean_square = np.hsplit(moments, 2)
    return mean, np.maximum(mean_square - mean**2, 0)


def _roughness(taken_s: Floats, values: Floats, time_s: Floats) -> Floats:
    """Exactly zero where a reading repeats, so that it also shows a frozen sensor."""
    tick = np.searchsorted(time_s, taken_s[1:])
    inside = tick < len(time_s)
    inside[inside] = taken_s[1:][inside] > _tick_before(time_s)[tick[inside]]
    tick, changes = tick[inside], np.diff(values, axis=0)[inside] ** 2
    count = np.bincount(tick, minlength=len(time_s))
    totals = np.stack([np.bincount(tick, column, len(time_s)) for column in changes.T], axis=1)
    return np.where(count[:, None] > 0, totals / np.maximum(count, 1)[:, None], np.nan)
