"""The vehicle's clock for messages that come one at a time: what `clock` does for a whole file."""

from collections.abc import Iterable, Iterator
from typing import Any

from selfright.formats.flight.clock import DISORDER_S, MICROSECOND_WRAP_S, MILLISECOND_WRAP_S
from selfright.formats.mavlink.recording import CLOCK_SOURCES

REBOOT = object()  # stands in the stream before a new boot's first message
_RANKS = {name: rank for rank, group in enumerate(CLOCK_SOURCES) for name in group}
_WITNESSES = 5  # stamps in a row that must agree on a leap in time; fewer are strays
_MAX_HELD = 200  # messages that wait for them


def stamp_of(message: Any) -> tuple[float, float]:
    """Seconds, or 0 for a message with no stamp, and when they wrap."""
    if "time_usec" in message.fieldnames:
        return message.time_usec * 1e-6, MICROSECOND_WRAP_S
    return getattr(message, "time_boot_ms", 0) * 1e-3, MILLISECOND_WRAP_S


def near(stamp_s: float, wrap_s: float, time_s: float) -> float:
    """The stamp, with as many wraps as bring it closest to that time."""
    return stamp_s + round((time_s - stamp_s) / wrap_s) * wrap_s


class Timeline:
    def __init__(self) -> None:
        self.time_s = 0.0  # as of the message that was given out last; 0 before the first stamp
        self._rank = len(CLOCK_SOURCES) - 1
        self._wall_s = 0.0
        self._held: list[Any] = []
        self._leap_s: list[float] = []

    def take(self, message: Any, wall_s: float) -> Iterator[Any]:
        """The messages whose time is now known, in order. Only a leap in time holds any back."""
        stamp_s = self._stamp(message)
        if stamp_s is not None and (not self.time_s or abs(stamp_s - self.time_s) <= DISORDER_S):
            if self._held:
                yield from self._release()
            self.time_s, self._wall_s = max(self.time_s, stamp_s), wall_s
            yield message
        elif stamp_s is None and not self._held:
            yield message
        else:
            self._held.append(message)
            if stamp_s is not None:
                self._leap_s = [*(each for each in self._leap_s if abs(each - stamp_s) <= DISORDER_S), stamp_s]
            if len(self._leap_s) >= _WITNESSES:
                yield from self._leap(wall_s)
            elif len(self._held) >= _MAX_HELD:
                yield from self._release()

    def foreseen_s(self, newest_first: Iterable[Any]) -> float:
        """What the clock will show once these messages, which wait behind the present one, have been taken."""
        for message in newest_first:
            if _RANKS.get(message.get_type()) == self._rank and (stamp := stamp_of(message))[0]:
                return max(near(*stamp, self.time_s), self.time_s)
        return self.time_s

    def _stamp(self, message: Any) -> float | None:
        rank = _RANKS.get(message.get_type(), len(CLOCK_SOURCES))
        if rank > self._rank:
            return None
        stamp_s, wrap_s = stamp_of(message)
        if not stamp_s:
            return None
        if rank < self._rank and abs(near(stamp_s, wrap_s, self.time_s) - self.time_s) > DISORDER_S:
            self.time_s = 0.0  # a lesser source may count from 1970, or have wrapped already
        self._rank = rank
        unwrapped_s = near(stamp_s, wrap_s, self.time_s)
        return unwrapped_s if unwrapped_s > 0 and self.time_s else stamp_s

    def _leap(self, wall_s: float) -> Iterator[Any]:
        first_s = self._leap_s[0]
        # Out of contact for longer than the vehicle has now been running, it has restarted too.
        if first_s < self.time_s or wall_s - self._wall_s > self._leap_s[-1] + DISORDER_S:
            yield REBOOT
        self.time_s, self._wall_s = first_s, wall_s
        yield from self._release()

    def _release(self) -> Iterator[Any]:
        held, self._held, self._leap_s = self._held, [], []
        for message in held:
            stamp_s = self._stamp(message)
            if stamp_s is not None and abs(stamp_s - self.time_s) <= DISORDER_S:
                self.time_s = max(self.time_s, stamp_s)
            yield message
