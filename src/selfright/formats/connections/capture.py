"""Packets gathered into connections. Each Modbus/TCP request is also a row of its own."""

import struct
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from selfright.core.inputs.connections import FLOW_SCHEMA, Features
from selfright.formats.connections.packets import Endpoint, Packet, Tally, packets

FEATURES: Features = "flows"
MODBUS_PORT = 502
MODBUS_HEADER = struct.Struct(">2xHHxB")  # protocol (always 0), length from the unit on, function
LONGEST_MODBUS_BYTES = 254  # the unit and a protocol data unit of 253
IDLE_S = {"tcp": 300.0, "udp": 60.0, "icmp": 60.0}  # after this silence a connection is over: Zeek's defaults
SYN, RST, ACK = 0x02, 0x04, 0x10
SEQUENCE_NUMBERS = 2**32
HIDDEN_REQUEST = "Modbus requests cut short by the snap length; capture with `-s 0`"
BATCH_ROWS = 2**14  # a row takes a quarter of the memory once it is in a frame


@dataclass(slots=True)
class Flow:
    start: float
    last: float
    protocol: str
    client: Endpoint
    server: Endpoint
    opening: int | None = None  # the sequence number of the client's SYN
    answered: bool = False
    sizes: list[int] = field(default_factory=lambda: [0, 0])  # from the client, from the server
    packets: list[int] = field(default_factory=lambda: [0, 0])
    next_sequence: int | None = None
    recent: deque[bytes] | None = None  # segments, to tell a retransmission
    unread: bytes = b""  # the start of a Modbus request that the next segment completes

    def row(self) -> tuple[Any, ...]:
        ends = (*self.client, *self.server, self.protocol)
        return (self.start, *ends, self.answered, self.last - self.start, *self.sizes, *self.packets, None, None)

    def requests(self, packet: Packet, tally: Tally) -> Iterator[tuple[Any, ...]]:
        """A segment may hold several requests, part of one, or bytes that were sent before."""
        payload = packet.payload
        self.recent = self.recent or deque(maxlen=16)
        if self.next_sequence is not None:
            behind = (self.next_sequence - packet.sequence) % SEQUENCE_NUMBERS
            if len(payload) <= behind < SEQUENCE_NUMBERS // 2:
                if packet.payload in self.recent or len(payload) < MODBUS_HEADER.size:
                    return
                yield from self._split(payload, packet, tally)  # late, or other bytes under an old number
                return
            payload = self.unread + payload[behind:] if behind < len(payload) else payload
        self.next_sequence = (packet.sequence + len(packet.payload)) % SEQUENCE_NUMBERS
        self.recent.append(packet.payload)
        self.unread = yield from self._split(payload, packet, tally)

    def _split(self, stream: bytes, packet: Packet, tally: Tally) -> Generator[tuple[Any, ...], None, bytes]:
        """A request that was cut short still counts, if its function was kept."""
        while len(stream) - packet.cut_bytes >= MODBUS_HEADER.size:
            protocol, length, function = MODBUS_HEADER.unpack_from(stream)
            if protocol or not 2 <= length <= LONGEST_MODBUS_BYTES:
                return b""
            if len(stream) < 6 + length:
                return stream
            yield (packet.time, *self.client, *self.server, "tcp", True, 0.0, 6 + length, 0, 1, 0, function, None)
            stream = stream[6 + length :]
        if stream and packet.cut_bytes:
            tally.unread[HIDDEN_REQUEST] += 1
            return b""
        return stream


def read(source: str, pieces: Iterable[bytes]) -> tuple[pl.DataFrame, Tally]:
    """The rows in the order in which they began, and what could not be read."""
    tally = Tally()
    rows, frames = _rows(packets(source, pieces, tally), tally), [pl.DataFrame(schema=FLOW_SCHEMA)]
    while batch := list(islice(rows, BATCH_ROWS)):
        frames.append(pl.DataFrame(batch, schema=FLOW_SCHEMA, orient="row"))
    return pl.concat(frames).sort("time", pl.col("function").is_not_null(), maintain_order=True), tally


def _rows(captured: Iterable[Packet], tally: Tally) -> Iterator[tuple[Any, ...]]:
    flows: dict[tuple[str, Endpoint, Endpoint], Flow] = {}
    for packet in captured:
        key = (packet.protocol, min(packet.sender, packet.receiver), max(packet.sender, packet.receiver))
        flow = flows.get(key)
        opens = packet.flags & (SYN | ACK) == SYN
        if (
            flow is None
            or packet.time - flow.last > IDLE_S[flow.protocol]
            or (opens and packet.sequence != flow.opening)
        ):
            if flow is not None:
                yield flow.row()
            flow = flows[key] = _new_flow(packet, opens)
        side = int(packet.sender != flow.client)
        flow.last = max(flow.last, packet.time)
        flow.sizes[side] += packet.size
        flow.packets[side] += 1
        flow.answered |= bool(side) and not packet.flags & RST
        if packet.payload and not side and flow.server[1] == MODBUS_PORT:
            yield from flow.requests(packet, tally)
    yield from (flow.row() for flow in flows.values())


def _new_flow(packet: Packet, opens: bool) -> Flow:
    """In a connection that began before the capture, the server is the side with the known or the lower port."""
    sender_port, receiver_port = packet.sender[1], packet.receiver[1]
    if packet.flags & SYN:
        reply = not opens
    elif MODBUS_PORT in (sender_port, receiver_port):
        reply = receiver_port != MODBUS_PORT
    else:
        reply = packet.protocol == "tcp" and bool(packet.flags & (ACK | RST)) and sender_port < receiver_port
    client, server = (packet.receiver, packet.sender) if reply else (packet.sender, packet.receiver)
    return Flow(packet.time, packet.time, packet.protocol, client, server, packet.sequence if opens else None)
