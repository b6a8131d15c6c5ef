"""How much a flight log may hold. docs/limits.md gives each limit beside what real logs have."""

from typing import NamedTuple

SHORTER = "split it into shorter logs"
AGAIN = "it is probably damaged, so copy it from the machine again"


class Exceeded(Exception):
    """The cause and the way out. `formats.read` puts the file's name before them."""


class Limit(NamedTuple):
    most: int
    what: str
    way_out: str

    def require(self, count: float) -> None:
        if count > self.most:
            raise Exceeded(f"holds more than the limit of {self.most:,} {self.what}; {self.way_out}")


HOURS = Limit(24, "hours of samples", SHORTER)
RUNS = Limit(500, "boots and vehicles", SHORTER)
SENDERS = Limit(1000, "MAVLink senders", AGAIN)
DEFINITIONS = Limit(100_000, "definitions of record types", AGAIN)
SUBSCRIPTIONS = Limit(2000, "logged topics", AGAIN)
FIELDS = Limit(1000, "fields in one topic", AGAIN)
LINE = Limit(65_536, "characters in one line", AGAIN)
# These are handled one by one, at some microseconds and some hundred bytes each.
EVENTS = Limit(500_000, "messages, parameter values, modes and mission items", SHORTER)
DAMAGE = Limit(500_000, "damaged places", AGAIN)
