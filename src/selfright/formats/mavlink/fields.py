"""The signals that are just some fields of one message. A log and a live link both read this table."""

from typing import NamedTuple

UINT8_MAX, UINT16_MAX, UINT32_MAX = 2**8 - 1, 2**16 - 1, 2**32 - 1
NO_CURRENT = (-1, -100)  # the standard's mark, and PX4's -1 A


class MessageField(NamedTuple):
    name: str
    per_unit: float = 1  # so many of the field's units make one of the signal's
    unknown: tuple[float, ...] = ()  # the values that stand for none


class PlainSignal(NamedTuple):
    message: str
    signal: str  # of `core.signals`
    fields: tuple[MessageField, ...]  # one for each of its columns
    instance: str | None = None  # the field that numbers them, if there may be several


PLAIN_SIGNALS = (
    PlainSignal(
        "GLOBAL_POSITION_INT", "velocity", (MessageField("vx", 100), MessageField("vy", 100), MessageField("vz", 100))
    ),
    PlainSignal("LOCAL_POSITION_NED", "velocity", (MessageField("vx"), MessageField("vy"), MessageField("vz"))),
    PlainSignal("GNSS_INTEGRITY", "spoofing", (MessageField("spoofing_state"),), instance="id"),
    PlainSignal(
        "SYS_STATUS",
        "battery",
        (MessageField("voltage_battery", 1000, (UINT16_MAX,)), MessageField("current_battery", 100, NO_CURRENT)),
    ),
)
