"""How much a flight log may hold. docs/reference/limits.md gives each limit beside what real logs have."""

from typing import NamedTuple

import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.recording import Recording

HOUR_S = 3600
SLOT_S = 2.0  # a guard ticks through shorter holes, and skips longer ones
SHORTER = "split it into shorter logs"
AGAIN = "it is probably damaged, so copy it from the machine again"


class Exceeded(InputError):
    """The cause and the way out. `formats.read` puts the file's name before them."""


class Limit(NamedTuple):
    most: int
    what: str
    way_out: str

    def require(self, count: float) -> None:
        if count > self.most:
            raise Exceeded(f"holds more than the limit of {self.most:,} {self.what}; {self.way_out}")


HOURS = Limit(24, "hours of samples from one boot", SHORTER)
RUNS = Limit(500, "boots and vehicles", SHORTER)
SENDERS = Limit(1000, "MAVLink senders", AGAIN)
DEFINITIONS = Limit(100_000, "definitions of record types", AGAIN)
SUBSCRIPTIONS = Limit(2000, "logged topics", AGAIN)
FIELDS = Limit(1000, "fields in one record", AGAIN)
# These are handled one by one, at some microseconds and some hundred bytes each.
EVENTS = Limit(500_000, "messages, parameter values, modes and mission items", SHORTER)
DAMAGE = Limit(500_000, "damaged places", AGAIN)


def require_duration(run: Recording) -> None:
    """Holes cost nothing, so only the time in which there are samples counts."""
    start_s, end_s = run.span_s
    if end_s - start_s > HOURS.most * HOUR_S:
        slots = [np.unique(each.time_s // SLOT_S) for instances in run.signals.values() for each in instances.values()]
        HOURS.require(len(np.unique(np.concatenate(slots))) * SLOT_S / HOUR_S)
