"""The messages of the tlog, one tick at a time and at the intervals that a client asks for."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from selfright.sim.clock import TICK_US
from selfright.sim.copter import Logged
from selfright.sim.mavlink import telemetry
from selfright.sim.mavlink.packets import kind_of, message
from selfright.sim.mavlink.telemetry import Stream
from selfright.sim.scenario import Scenario

SECOND_US = 1_000_000
SECOND_GPS_HZ = 5


@dataclass
class _Moment(Stream):
    """A stream of one tick, which makes pymavlink's own messages."""

    wanted: Collection[str] | None = None

    def send(self, name: str, /, **fields: Any) -> Any:
        if self.wanted is not None and name not in self.wanted:
            return None
        plain = {key: value.tolist()[0] if type(value) is np.ndarray else value for key, value in fields.items()}
        return message(name, **telemetry.clocks(name, self.ticks.item() * TICK_US) | plain)


class Streams:
    def __init__(self, scenario: Scenario, sample: Logged, second_gps: Callable[[], list[Any]]) -> None:
        """`sample` is read anew at each tick."""
        self._moment = _Moment(np.zeros(1, int), sample, np.zeros(1, int))
        self._groups: list[tuple[set[str], Callable[[], Iterable[Any]]]] = [({"GPS2_RAW"}, second_gps)]
        self._usual_us = {"GPS2_RAW": SECOND_US // SECOND_GPS_HZ}
        for rate_hz, group in reversed(((1, telemetry.state), *telemetry.STREAMS)):
            make: Callable[[], Iterable[Any]] = partial(group, scenario, self._moment)
            names = {each.get_type() for each in make()}
            self._groups.insert(0, (names, make))
            self._usual_us |= dict.fromkeys(names, SECOND_US // rate_hz)
        self._intervals_us = dict(self._usual_us)
        self.names = {kind_of(name).id: name for name in self._usual_us}

    def set_interval(self, name: str, interval_us: float) -> None:
        """0 is the usual one, and -1 stops the stream."""
        if interval_us < 0:
            self._intervals_us.pop(name, None)
        else:
            self._intervals_us[name] = round(interval_us) or self._usual_us[name]

    def due(self, tick: int) -> set[str]:
        time_us = tick * TICK_US
        return {name for name, interval_us in self._intervals_us.items() if time_us % interval_us < TICK_US}

    def make(self, tick: int, names: set[str]) -> list[Any]:
        moment = self._moment
        moment.ticks[0], moment.wanted = tick, names
        if moment.sample.telemetry.readings.gps_new[0]:
            moment.fix_ticks[0] = tick
        return [each for kinds, make in self._groups if not kinds.isdisjoint(names) for each in make() if each]
