"""A ground station's telemetry log (.tlog): MAVLink packets, each after the 8-byte time of its arrival.

A capture of the link itself, such as MAVProxy's .tlog.raw, is the same without those times.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from selfright.core.inputs.recording import Recording
from selfright.formats.flight import damage, limits
from selfright.formats.flight.records import Bytes, Indices, Mask, Tables, gather, groups
from selfright.formats.mavlink import copies, recording, relays
from selfright.formats.mavlink import packets as mavlink_packets
from selfright.formats.mavlink.packets import HEADER_1, MAGIC_1, MAGIC_2, PADDING, Packets

STAMP = 8  # bytes: microseconds, big-endian
MAX_UNKNOWN = 1000  # messages of another dialect in a row; any more count as damage
BLOCK = 2**22  # bytes searched at a time, which bounds the memory that false starts take
HEAD = 8192  # bytes by which a file's form is known
MIN_BARE = 4  # packets in a row, by which a capture is known
USUAL_BYTES_PS = 20_000  # of a capture, whose only measure of time is its length


def recognises(head: bytes) -> bool:
    return stamp_size(head) is not None


def stamp_size(head: bytes) -> int | None:
    """The bytes before each packet: `STAMP` in a tlog, none in a capture. None if it is neither."""
    if MAGIC_1 not in head[STAMP:] and MAGIC_2 not in head[STAMP:]:  # text, which need not wait for the dialect
        return None
    packets = _packets(np.frombuffer(head + bytes(PADDING), np.uint8), len(head), 0)
    between = packets.start[1:] - packets.end[:-1]
    if (between == 0).sum() >= max(MIN_BARE - 1, len(between) / 2):
        return 0
    return STAMP if STAMP in packets.start[:1] or (between == STAMP).any() else None


def recordings(source: str, content: bytes) -> list[Recording]:
    data = np.frombuffer(content + bytes(PADDING), np.uint8)
    stamp = 0 if stamp_size(content[:HEAD]) == 0 else STAMP
    packets = _packets(data, len(content), stamp)
    gaps = _gaps(data, packets, len(content), stamp)
    # A capture tells of no silence and of no date.
    wall_s = (
        gather(data, packets.start - STAMP, STAMP).view(">u8")[:, 0] * 1e-6 if stamp else np.zeros(len(packets.end))
    )
    passed_s = wall_s if stamp else packets.start / USUAL_BYTES_PS

    def decoded(order: Indices, names: Iterable[str]) -> Tables:
        return mavlink_packets.decode(data, packets.where(order), order, names)

    senders = groups(packets.sender.astype(np.uint16))
    limits.SENDERS.require(len(senders))
    said = {sender: decoded(order, relays.MESSAGES) for sender, order in senders.items()}
    autopilots = [each for each in senders if recording.is_autopilot(said[each]["HEARTBEAT"], each & 0xFF)]
    others = {sender: tables for sender, tables in said.items() if sender not in autopilots}
    relayed = relays.by_autopilot({sender: said[sender] for sender in autopilots}, others)
    found = []
    for sender in autopilots:
        own = senders[sender]
        late = copies.late_in(data, packets.where(own), passed_s[own])
        order = np.sort(np.concatenate([own[~late], *relayed[sender]]), kind="stable")
        tables = decoded(order, recording.MESSAGES)
        runs = recording.recordings(source, tables, wall_s, gaps, own[late])
        found += [replace(run, hardware=run.hardware._replace(system=sender >> 8)) for run in runs]
        limits.RUNS.require(len(found))
    return found


def _packets(data: Bytes, size: int, stamp: int) -> Packets:
    """Every packet with a right checksum, wherever it starts, so that damage costs only the packets it touches."""
    blocks = []
    for begin in range(stamp, max(size, stamp + 1), BLOCK):
        block = data[begin : min(begin + BLOCK, size)]
        start = np.flatnonzero(block - np.uint8(MAGIC_2) <= MAGIC_1 - MAGIC_2) + begin
        start = start[(data[start] == MAGIC_1) | (data[start + 2] <= 1)]  # signing is the only flag defined
        candidates = mavlink_packets.headers(data, start)
        blocks.append(mavlink_packets.intact(data, candidates.where(candidates.end <= size)))
    packets = Packets(*map(np.concatenate, zip(*blocks, strict=True)))
    # A packet can carry another in its payload, as tunnels and file transfers do.
    # Or seem to, by a chance checksum; such a one is dropped first, since it would run over those that follow.
    packets = packets.where(_clear_of(packets, packets.end * _clear_of(packets, packets.end)))
    return packets.where(_clear_of(packets, packets.end))


def _clear_of(packets: Packets, ends: Indices) -> Mask:
    """Those that start after all earlier `ends`."""
    return packets.start >= np.append(0, np.maximum.accumulate(ends))[:-1]


def _gaps(data: Bytes, packets: Packets, size: int, stamp: int) -> list[damage.Gap]:
    begins, stops = np.append(0, packets.end), np.append(packets.start - stamp, size)
    places = np.flatnonzero(stops > begins)
    begins, stops = _past_unknown_messages(data, begins[places], stops[places], stamp), stops[places]
    limits.DAMAGE.require((stops > begins).sum())
    following = mavlink_packets.headers(data, begins + stamp)
    begun = np.isin(data[begins + stamp], (MAGIC_1, MAGIC_2)) & (following.end > size)
    cut = begun | (stops - begins < stamp + HEADER_1)
    return [
        damage.Gap(place - 1, missed, last=place == len(packets.start), cut=is_cut and place == len(packets.start))
        for place, missed, is_cut in zip(places.tolist(), (stops - begins).tolist(), cut.tolist(), strict=True)
        if missed
    ]


def _past_unknown_messages(data: Bytes, begins: Indices, stops: Indices, stamp: int) -> Indices:
    """A well-framed message of another dialect cannot be checked, but it is no damage."""
    moving = np.arange(len(begins))
    for _ in range(MAX_UNKNOWN):
        if not len(moving):
            break
        packets = mavlink_packets.headers(data, begins[moving] + stamp)
        framed = np.isin(data[packets.start], (MAGIC_1, MAGIC_2)) & (packets.end <= stops[moving])
        skipped = framed & ~mavlink_packets.is_defined(packets)
        moving = moving[skipped]
        begins[moving] = packets.end[skipped]
    return begins
