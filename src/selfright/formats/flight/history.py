"""Parameters, modes, messages and the mission: the parts of a recording that are not signals."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from selfright.core.inputs.recording import Event, Floats, MissionItem, ParameterChange
from selfright.core.parameter_names import same_value
from selfright.formats.flight.signal_set import is_located

PARAMETER_NAME = re.compile(r"(?!SIM_|SIH_)[A-Za-z][A-Za-z0-9_]*")  # not the simulator's, nor PX4's _HASH_CHECK
ANSWER_S = 5.0  # from a write to its echo, on the slowest radio
# MAV_CMD values that carry a place: navigation commands, set home, land start and regions of interest.
PLACED_COMMANDS = frozenset({*range(16, 93), 179, 189, 195, 201})


def parameter_history(
    readings: Iterable[tuple[float, str, float]],
) -> tuple[dict[str, float], tuple[ParameterChange, ...]]:
    """The first value of each parameter, and its changes, from (time, name, value) in order."""
    first: dict[str, float] = {}
    latest: dict[str, float] = {}
    changes = []
    for time_s, name, value in readings:
        if not PARAMETER_NAME.fullmatch(name):
            continue
        first.setdefault(name, value)
        old = latest.get(name, value)
        if old != value and not (math.isnan(old) and math.isnan(value)):
            changes.append(ParameterChange(time_s, name, old, value))
        latest[name] = value
    return first, tuple(changes)


def answering(
    changes: Iterable[ParameterChange], writes: Iterable[tuple[float, str, float]]
) -> frozenset[ParameterChange]:
    """The changes that these writes, as (time, name, value) in order, brought about."""
    by_name: dict[str, list[tuple[float, str, float]]] = {}
    for write in writes:
        by_name.setdefault(write[1], []).append(write)

    def is_answer(change: ParameterChange) -> bool:
        sent = by_name.get(change.name, [])
        last = bisect_right(sent, change.time_s, key=lambda write: write[0])
        return any(
            change.time_s - at_s < ANSWER_S and same_value(value, change.new)
            for at_s, _, value in sent[max(last - 3, 0) : last]
        )

    return frozenset(filter(is_answer, changes))


def mode_changes(time_s: Floats, names: Iterable[str]) -> tuple[Event, ...]:
    modes: list[Event] = []
    for moment_s, name in zip(time_s.tolist(), names, strict=True):
        if not modes or modes[-1].text != name:
            modes.append(Event(moment_s, name))
    return tuple(modes)


def joined(chunks: Iterable[Event], chunk_numbers: Floats) -> list[Event]:
    """Long texts are sent in numbered pieces; a piece numbered above 0 continues the one before."""
    whole: list[list[Event]] = []
    for chunk, number in zip(chunks, chunk_numbers.tolist(), strict=True):
        if number > 0 and whole:
            whole[-1].append(chunk)
        else:
            whole.append([chunk])
    return [pieces[0]._replace(text="".join(piece.text for piece in pieces)) for pieces in whole]


def readable(messages: Iterable[Event]) -> tuple[Event, ...]:
    """In order of time, each on one line, without control characters."""
    cleaned = (message._replace(text=printable(message.text)) for message in messages)
    return tuple(sorted((message for message in cleaned if message.text), key=lambda message: message.time_s))


def printable(text: str) -> str:
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def mission(numbers: Floats, commands: Floats, places: Floats, total: float) -> tuple[MissionItem, ...]:
    """The latest version of each item; those numbered `total` and up are left from an earlier mission."""
    places = places.copy()
    places[~(is_located(places) & np.isin(commands, list(PLACED_COMMANDS))), :2] = np.nan
    items = {
        number: MissionItem(int(command), *place)
        for number, command, place in zip(numbers.tolist(), commands.tolist(), places.tolist(), strict=True)
        if number >= 0 and command > 0 and math.isfinite(command) and not number >= total
    }
    return tuple(items[number] for number in sorted(items))
