"""The TCP, UDP and ICMP packets in a pcap or pcapng file."""

import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import dpkt

from selfright.core.connections import LATEST_S
from selfright.core.errors import InputError
from selfright.formats.connections.recognition import PCAPNG_MAGIC

UNREADABLE = (dpkt.Error, ValueError, IndexError, KeyError, AttributeError, struct.error, RecursionError)

LONGEST_RECORD_BYTES = 2**24  # libpcap refuses a longer block too

Endpoint = tuple[str, int]


def _raw(frame: bytes) -> Any:
    return (dpkt.ip6.IP6 if frame[0] >> 4 == 6 else dpkt.ip.IP)(frame)


# From a frame to what it carries, by tcpdump's LINKTYPE numbers.
LINKS: dict[int, Callable[[bytes], Any]] = {
    1: lambda frame: dpkt.ethernet.Ethernet(frame).data,
    113: lambda frame: dpkt.sll.SLL(frame).data,
    276: lambda frame: dpkt.sll2.SLL2(frame).data,
    **dict.fromkeys((0, 108), lambda frame: _raw(frame[4:])),
    **dict.fromkeys((12, 101, 228, 229), _raw),
}


@dataclass(slots=True)
class Packet:
    time: float
    protocol: str
    sender: Endpoint
    receiver: Endpoint
    size: int
    flags: int = 0
    sequence: int = 0
    payload: bytes = b""


class _Stream:
    """The pieces as a file, so that a capture is never in memory as a whole."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._held, self._offset = iter(pieces), b"", 0

    def peek(self, size: int) -> bytes:
        if not 0 <= size <= LONGEST_RECORD_BYTES:
            raise ValueError(size)
        while len(self._held) < self._offset + size and (piece := next(self._pieces, b"")):
            self._held, self._offset = self._held[self._offset :] + piece, 0
        return self._held[self._offset : self._offset + size]

    def read(self, size: int) -> bytes:
        content = self.peek(size)
        if 0 < len(content) < size:
            raise dpkt.NeedData
        self._offset += len(content)
        return content


def packets(source: str, pieces: Iterable[bytes], defects: list[str]) -> Iterator[Packet]:
    """What could not be read is added to `defects`."""
    file, damaged = _Stream(pieces), 0
    try:
        for time, link, frame in (_pcapng if file.peek(4) == PCAPNG_MAGIC else _pcap)(file):
            if link not in LINKS:
                raise InputError(f"{source}: link type {link} is not read; capture on Ethernet, or with `-i any`")
            try:
                if packet := _packet(time, LINKS[link](frame)):
                    yield packet
            except UNREADABLE:
                damaged += 1
    except UNREADABLE:
        defects.append("The capture is cut off or damaged, so only the part before that was read")
    if damaged:
        defects.append(f"{damaged:,} of its packets could not be decoded, and are left out")


def _pcap(file: _Stream) -> Iterator[tuple[float, int, bytes]]:
    reader = dpkt.pcap.Reader(file)
    return ((float(time), reader.datalink() & 0xFFFF, frame) for time, frame in reader)


def _pcapng(file: _Stream) -> Iterator[tuple[float, int, bytes]]:
    """dpkt's own reader takes every packet for one of the first interface, with its link type and its clock."""
    blocks, order = dpkt.pcapng, "<"
    interfaces: list[tuple[int, float, int]] = []  # link type, ticks a second, offset in seconds
    while head := file.peek(12):
        if head.startswith(PCAPNG_MAGIC):
            order, interfaces = "<" if head[8] == 0x4D else ">", []
        kind, length, _ = struct.unpack(order + "III", head)
        if length < len(head):
            raise dpkt.NeedData
        block, little = file.read(length), order == "<"
        if kind == blocks.PCAPNG_BT_IDB:
            interface = (blocks.InterfaceDescriptionBlockLE if little else blocks.InterfaceDescriptionBlock)(block)
            options = {option.code: option.data for option in interface.opts}
            power = options.get(blocks.PCAPNG_OPT_IF_TSRESOL, b"\6")[0]
            (shift_s,) = struct.unpack(order + "q", options.get(blocks.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
            interfaces.append((interface.linktype, (2 if power & 0x80 else 10) ** (power & 0x7F), shift_s))
        elif kind == blocks.PCAPNG_BT_EPB:
            packet = (blocks.EnhancedPacketBlockLE if little else blocks.EnhancedPacketBlock)(block)
            link, ticks_per_s, shift_s = interfaces[packet.iface_id]
            yield shift_s + (packet.ts_high << 32 | packet.ts_low) / ticks_per_s, link, packet.pkt_data


def _packet(time: float, ip: Any) -> Packet | None:
    if not 0 <= time <= LATEST_S:
        raise ValueError(time)
    if not isinstance(ip, dpkt.ip.IP | dpkt.ip6.IP6):
        return None
    family, size = (socket.AF_INET, ip.len or len(ip)) if ip.v == 4 else (socket.AF_INET6, ip.plen + 40)
    sender, receiver, inner = socket.inet_ntop(family, ip.src), socket.inet_ntop(family, ip.dst), ip.data
    if isinstance(inner, dpkt.tcp.TCP):
        ends = (sender, inner.sport), (receiver, inner.dport)
        return Packet(time, "tcp", *ends, size, inner.flags, inner.seq, bytes(inner.data))
    if isinstance(inner, dpkt.udp.UDP):
        return Packet(time, "udp", (sender, inner.sport), (receiver, inner.dport), size)
    if isinstance(inner, dpkt.icmp.ICMP | dpkt.icmp6.ICMP6):
        return Packet(time, "icmp", (sender, 0), (receiver, 0), size)
    return None
