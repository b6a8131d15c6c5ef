"""Packets that describe an autopilot although another sender wrote them: its mission, its parameters and our notes."""

from collections.abc import Iterator, Mapping

import numpy as np

from selfright.formats.flight.records import Indices, Records, Tables
from selfright.formats.mavlink import notes

UPLOADS = ("MISSION_COUNT", "MISSION_ITEM", "MISSION_ITEM_INT")
MESSAGES = (
    "HEARTBEAT",
    "PARAM_VALUE",
    "PARAM_SET",
    "PARAM_REQUEST_READ",
    "MISSION_ACK",
    *UPLOADS,
    notes.MESSAGE,
)
ACCEPTED, INVALID_SEQUENCE = 0, 13  # MAV_MISSION_RESULT; an upload goes on after the second
GUIDED_TARGET = 2  # ArduPilot takes an item with this `current`, or more, as "fly here now"
# Every ArduPilot or PX4 autopilot has one of these, and no gimbal, camera or CAN node does.
AUTOPILOT_PARAMETERS = frozenset({"ARMING_CHECK", "ARMING_SKIPCHK", "SYS_AUTOSTART"})


def by_autopilot(autopilots: Mapping[int, Tables], others: Mapping[int, Tables]) -> dict[int, list[Indices]]:
    """The order of the packets that count as each autopilot's own. Keys are system * 256 + component."""
    relayed: dict[int, list[Indices]] = {autopilot: [] for autopilot in autopilots}
    in_system: dict[int, list[int]] = {}
    for autopilot in autopilots:
        in_system.setdefault(autopilot >> 8, []).append(autopilot)
    for sender, tables in others.items():
        # MAVProxy fetches the list as a file, and logs it under the vehicle's system and a component of its own.
        owners, parameters = in_system.get(sender >> 8, []), tables["PARAM_VALUE"]
        if len(owners) == 1 and not AUTOPILOT_PARAMETERS.isdisjoint(parameters.text("param_id")):
            relayed[owners[0]].append(parameters.order)
        for autopilot in autopilots if sender & 0xFF == notes.AUTHOR else ():
            writes = _own_writes(tables)
            relayed[autopilot].append(writes.where(writes["target_system"] == autopilot >> 8).order)
        if len(owners) == 1 and sender & 0xFF == notes.AUTHOR:
            relayed[owners[0]].append(tables[notes.MESSAGE].order)
        for system, upload in _uploads(tables):
            for autopilot in in_system.get(system, []):
                relayed[autopilot].append(_accepted(upload, sender, autopilots[autopilot]["MISSION_ACK"]))
    return relayed


def _own_writes(tables: Tables) -> Records:
    """MAVROS sends as the same component as the guard, but only the guard reads each write back at once."""
    writes, reads = tables["PARAM_SET"], tables["PARAM_REQUEST_READ"]
    following = np.array([*reads.text("param_id"), ""])[np.searchsorted(reads.order, writes.order)]
    return writes.where(following == np.array(writes.text("param_id"), str))


def _uploads(tables: Tables) -> Iterator[tuple[int, Records]]:
    for name in UPLOADS:
        sent = tables[name].where((tables[name]["mission_type"] == 0) & ~(tables[name]["current"] >= GUIDED_TARGET))
        for system in np.unique(sent["target_system"]):
            yield int(system), sent.where(sent["target_system"] == system)


def _accepted(upload: Records, sender: int, answers: Records) -> Indices:
    """The packets to which the autopilot's next answer was yes."""
    to_sender = np.isin(answers["target_system"], (0, sender >> 8))
    answers = answers.where(to_sender & (answers["mission_type"] == 0) & (answers["type"] != INVALID_SEQUENCE))
    agreed = np.append(answers["type"] == ACCEPTED, False)
    return upload.order[agreed[np.searchsorted(answers.order, upload.order)]]
