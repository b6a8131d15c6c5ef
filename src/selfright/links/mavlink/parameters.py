"""A vehicle's parameters: asking for them, asking again for what was lost, and noticing changes."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.flight.clock import DISORDER_S
from selfright.formats.flight.history import PARAMETER_NAME
from selfright.links.mavlink import parameter_values

HASH = "_HASH_CHECK"  # PX4's checksum of all its values, which is sent as if it were one
MAX_NAMES = 20_000  # ArduPilot has up to about 5,000
READS_PS, BURST = 100.0, 8.0  # ArduPilot queues 20 reads, and drops the rest
ARMED_PLACES_PS = 20.0  # ArduPilot walks its whole table for each, on the thread that serves our writes
LINK_SHARE, ANSWER_BYTES = 0.15, 37
RETRY_S = 0.5
# Nothing answers for a name that the vehicle lacks, so only a link that has been seen to lose answers gets many tries.
TRIES, TRIES_IF_LOSSY = 4, 12
STALL_S = 1.0  # without a listed value
MAX_LISTS, MAX_RECOUNTS = 3, 5
MAX_PROBES, PROBE_S = 60, 1.0  # PX4 ignores all this while it boots, which may take 20 s
POLLS_PS, SWEEP_PS, HASH_S = 4.0, 25.0, 1.0

Key = str | int  # a name, or a place in the list


class Reads:
    """Single reads that take turns until they are answered or given up."""

    def __init__(self) -> None:
        self.tries: dict[Key, int] = {}
        self._turns: deque[tuple[float, Key]] = deque()

    def add(self, keys: Iterable[Key]) -> None:
        new = [key for key in dict.fromkeys(keys) if key not in self.tries]
        self.tries.update(dict.fromkeys(new, 0))
        self._turns.extendleft((-math.inf, key) for key in reversed(new))

    def due(self, time_s: float, max_tries: int) -> Key | None:
        while self._turns and not 0 <= time_s - self._turns[0][0] < RETRY_S:
            _, key = self._turns.popleft()
            if self.tries.get(key, max_tries) < max_tries:
                self.tries[key] += 1
                self._turns.append((time_s, key))
                return key
            self.tries.pop(key, None)
        return None


class Parameters:
    def __init__(
        self, ask: Callable[[Any], object], target: tuple[int, int], bytewise: bool, bytes_ps: float = math.inf
    ) -> None:
        self.values: dict[str, float] = {}
        self.answering = False  # the vehicle has told some value
        self.complete = False  # every place in its list has been heard
        self.downloading = False
        self._ask, self._target, self._bytewise = ask, target, bytewise
        self._reads_ps = min(READS_PS, LINK_SHARE * bytes_ps / ANSWER_BYTES)
        self._kinds: dict[str, int] = {}
        self._wanted: dict[str, None] = {}
        self._by_name, self._again, self._by_place = Reads(), Reads(), Reads()
        self._count, self._places = 0, set[int]()
        self._polled: deque[str] = deque()
        self._hash: float | None = None
        self._armed = self._lossy = self._filling = False
        self._lists = self._recounts = self._probes = self._sweep = 0
        self._time_s, self._credit = 0.0, BURST
        self._listed_s = self._probed_s = self._polled_s = self._hashed_s = -math.inf

    @property
    def settled(self) -> bool:
        """Each wanted name is answered or given up."""
        return not self._by_name.tries

    @property
    def missing(self) -> list[int]:
        """The places in the vehicle's list that have not been heard. Their names come only with their values."""
        return [] if self.complete else [place for place in range(self._count) if place not in self._places]

    def awaits(self, names: Iterable[str]) -> bool:
        """Whether any of these wanted names is still likely to be answered."""
        likely = TRIES_IF_LOSSY if self._lossy else TRIES / 2
        return not self.answering or any(self._by_name.tries.get(name, math.inf) <= likely for name in names)

    def want(self, names: Iterable[str]) -> None:
        new = [name for name in names if name not in self._wanted and PARAMETER_NAME.fullmatch(name)]
        self._wanted.update(dict.fromkeys(new))
        self._by_name.add(name for name in new if name not in self.values)

    def reread(self, names: Iterable[str]) -> None:
        """Reads those of these that are known once more, ahead of all else."""
        self._again.add(name for name in names if name in self.values)

    def download(self) -> None:
        """Fetches all, after the wanted names. Armed, or on a slow link, it reads one by one, which slows no stream."""
        self.downloading = self.downloading or not (self.complete or self._filling)

    def poll(self, names: Iterable[str]) -> None:
        """Reads these in turn from now on, since not every change is announced."""
        self._polled = deque(dict.fromkeys([*self._polled, *names]))

    def nearest(self, name: str, value: float) -> float:
        return parameter_values.nearest(value, self._kinds[name], self._bytewise) if name in self._kinds else math.nan

    def write_message(self, name: str, value: float) -> Any:
        return parameter_values.write_message(self._target, name, value, self._kinds[name], self._bytewise)

    def read_message(self, name: Key) -> Any:
        text, place = (name.encode(), -1) if isinstance(name, str) else (b"", name)
        return mavlink.MAVLink_param_request_read_message(*self._target, text, place)

    def take(self, message: Any) -> tuple[str, float | None, float] | None:
        """The name, the value before and the value now, for every value that is told, changed or not."""
        if message.get_type() == "HEARTBEAT":
            self._armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        if message.get_type() != "PARAM_VALUE":
            return None
        name, value = message.param_id, parameter_values.value_in(message, self._bytewise)
        if not self.answering:  # what was asked until now may have met a vehicle that was still starting
            self.answering, self._by_name = True, Reads()
            self._by_name.add(self._wanted)
        if name == HASH:
            self._sweep = len(self._polled) if self._hash not in (None, value) else self._sweep
            self._hash = value
            return None
        self._tick_off(name, message.param_index, message.param_count)
        old = self.values.get(name)
        if not PARAMETER_NAME.fullmatch(name) or (old is None and len(self.values) >= MAX_NAMES):
            return None
        self.values[name], self._kinds[name] = value, message.param_type
        return name, old, value

    def pump(self, time_s: float) -> None:
        if time_s < self._time_s - DISORDER_S:
            self._listed_s = self._probed_s = self._polled_s = self._hashed_s = -math.inf
        else:
            time_s = max(time_s, self._time_s)
        self._credit = min(self._credit + self._reads_ps * max(time_s - self._time_s, 0), BURST)
        self._time_s = time_s
        if not self.answering:
            self._probe()
        elif self.downloading and self.settled and time_s - self._listed_s >= STALL_S:
            self._carry_on()
        self._poll()
        tries = TRIES_IF_LOSSY if self._lossy else TRIES
        while self._credit >= 1:
            if name := self._again.due(time_s, TRIES_IF_LOSSY) or self._by_name.due(time_s, tries):
                self._read(name)
            elif (place := self._by_place.due(time_s, TRIES_IF_LOSSY)) is not None:
                self._read(place, max(self._reads_ps / ARMED_PLACES_PS, 1) if self._armed else 1)
            else:
                break

    def _tick_off(self, name: str, place: int, count: int) -> None:
        if count != self._count and 0 < count <= MAX_NAMES and self._recounts <= MAX_RECOUNTS and not self.complete:
            # A feature was switched on or off, and the places have moved.
            self._count, self._places, self._by_place = count, set(), Reads()
            self._recounts += self.downloading
            self._filling = False
        tries = max(self._by_name.tries.pop(name, 0), self._again.tries.pop(name, 0))
        self._lossy |= tries > 1
        if place < self._count and not self.complete:
            in_list = not (
                self._by_place.tries.pop(place, 0) or tries or (name in self._polled and place in self._places)
            )
            self._listed_s = self._time_s if in_list and self._lists else self._listed_s
            self._places.add(place)
            self.complete = len(self._places) == self._count
            self.downloading &= not self.complete

    def _probe(self) -> None:
        if (self._wanted or self.downloading) and self._time_s - self._probed_s >= PROBE_S:
            self._probed_s, self._probes = self._time_s, self._probes + 1
            if self._probes <= MAX_PROBES:
                self._read(0)

    def _carry_on(self) -> None:
        """The list is not coming, or no longer. Asking while it comes would make PX4 start again."""
        # ArduPilot's list cannot be stopped. On a slow link it lasts so long that the vehicle may take off meanwhile.
        may_list = not self._armed and self._reads_ps == READS_PS
        if self._filling:
            self.downloading = bool(self._by_place.tries)
        elif may_list and self._lists < MAX_LISTS and len(self._places) <= self._count / 2:
            self._lists, self._listed_s = self._lists + 1, self._time_s
            self._ask(mavlink.MAVLink_param_request_list_message(*self._target))
        else:
            self._filling = True
            self._by_place.add(self.missing)

    def _poll(self) -> None:
        if not self._polled or not self.answering:
            return
        if self._bytewise and self._time_s - self._hashed_s >= HASH_S:
            self._hashed_s = self._time_s
            self._read(HASH)
        if self._time_s - self._polled_s >= 1 / (min(SWEEP_PS, self._reads_ps) if self._sweep else POLLS_PS):
            self._polled_s = self._time_s
            for _ in range(len(self._polled)):
                self._polled.rotate(-1)
                self._sweep = max(self._sweep - 1, 0)
                if self._polled[-1] in self.values:
                    self._read(self._polled[-1])
                    break

    def _read(self, key: Key, cost: float = 1) -> None:
        self._credit -= cost
        self._ask(self.read_message(key))
