"""The TCP, UDP and ICMP packets in a pcap or pcapng file."""

import socket
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import dpkt

from selfright.core.errors import InputError
from selfright.core.inputs.connections import LATEST_S
from selfright.formats.connections import layers
from selfright.formats.connections.fragments import Fragments
from selfright.formats.connections.layers import Datagram
from selfright.formats.connections.recognition import PCAPNG_MAGIC

UNREADABLE = (dpkt.Error, AttributeError, *layers.MALFORMED)
TCP_HEADER = struct.Struct(">HHI4xBB")  # as far as the flags
UDP_PORTS = struct.Struct(">HH")
UNTIMED = -1  # in the place of a link type
CUT_SHORT = "damaged, or cut short by the snap length"

LONGEST_RECORD_BYTES = 2**24  # libpcap refuses a longer block too

Endpoint = tuple[str, int]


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
    cut_bytes: int = 0  # at the payload's end: the capture did not keep them, and zeros stand in


@dataclass
class Tally:
    """What became of a capture's packets."""

    packets: int = 0
    foreign: int = 0  # with no TCP, UDP or ICMP in them, such as ARP
    unread: Counter[str] = field(default_factory=Counter)  # by the cause
    broken: bool = False

    @property
    def defects(self) -> tuple[str, ...]:
        causes = (
            f"{count:,} of {self.packets:,} packets could not be read, being {cause}"
            for cause, count in self.unread.most_common()
            if count
        )
        return (*causes, *["The capture is cut off or damaged, so only the part before that was read"] * self.broken)

    @property
    def skipped(self) -> dict[str, str]:
        reason = f"{self.foreign:,} of {self.packets:,} packets carry no TCP, UDP or ICMP"
        return {"other protocols": reason} if self.foreign else {}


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


def packets(source: str, pieces: Iterable[bytes], tally: Tally) -> Iterator[Packet]:
    fragments, strange_links = Fragments(), Counter[int]()
    for time, link, frame in _frames(_Stream(pieces), tally):
        tally.packets += 1
        if link not in layers.LINKS:
            strange_links[link] += 1
            continue
        try:
            datagram = layers.innermost(layers.LINKS[link](frame))
            while datagram and datagram.fragment and (whole := fragments.add(time, datagram, datagram.fragment)):
                datagram = layers.innermost(whole)
            if datagram is None:
                tally.foreign += 1
            elif not datagram.fragment:
                yield _packet(time, datagram)
        except layers.ClosedError as error:
            tally.unread[str(error)] += 1
        except layers.MALFORMED:
            tally.unread[CUT_SHORT] += 1
    fragments.finish()
    tally.unread["fragments whose rest is missing"] = fragments.orphans
    tally.unread["without a time"] = strange_links.pop(UNTIMED, 0)
    for link, count in strange_links.items():
        if count == tally.packets:
            raise InputError(f"{source}: link type {link} is not read; capture on Ethernet, or with `-i any`")
        tally.unread[f"of link type {link}"] = count


def _frames(file: _Stream, tally: Tally) -> Iterator[tuple[float, int, bytes]]:
    try:
        yield from (_pcapng if file.peek(4) == PCAPNG_MAGIC else _pcap)(file)
    except UNREADABLE:
        tally.broken = True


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
        elif kind in (blocks.PCAPNG_BT_EPB, blocks.PCAPNG_BT_PB):
            fields = "8xIIII" if kind == blocks.PCAPNG_BT_EPB else "8xH2xIII"
            number, high, low, size = struct.unpack_from(order + fields, block)
            link, ticks_per_s, shift_s = interfaces[number]
            if 32 + size > length or block[-4:] != head[4:8]:
                raise dpkt.NeedData
            yield shift_s + (high << 32 | low) / ticks_per_s, link, block[28 : 28 + size]
        elif kind == blocks.PCAPNG_BT_SPB:
            yield 0.0, UNTIMED, b""


def _packet(time: float, ip: Datagram) -> Packet:
    if not 0 <= time <= LATEST_S:
        raise ValueError(time)
    family, size = socket.AF_INET if len(ip.sender) == 4 else socket.AF_INET6, ip.header_bytes + ip.length
    sender, receiver = socket.inet_ntop(family, ip.sender), socket.inet_ntop(family, ip.receiver)
    if ip.protocol == layers.TCP:
        source_port, target_port, sequence, words, flags = TCP_HEADER.unpack_from(ip.payload)
        if not 20 <= (start := 4 * (words >> 4)) <= ip.length:
            raise ValueError(start)
        kept, ends = ip.payload[start:], ((sender, source_port), (receiver, target_port))
        cut_bytes = ip.length - start - len(kept)
        return Packet(time, "tcp", *ends, size, flags, sequence, kept + bytes(cut_bytes), cut_bytes)
    if ip.protocol == layers.UDP:
        source_port, target_port = UDP_PORTS.unpack_from(ip.payload)
        return Packet(time, "udp", (sender, source_port), (receiver, target_port), size)
    return Packet(time, "icmp", (sender, 0), (receiver, 0), size)
