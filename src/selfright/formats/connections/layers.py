"""From a captured frame to the TCP, UDP or ICMP packet inside it, through VLANs, tunnels and mirrors.

Each function takes one header off, and calls the next. dpkt knows few of these, and hides where it gave up.
"""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import dpkt

TCP, UDP, ICMP, ICMP6 = 6, 17, 1, 58  # IANA's protocol numbers
IPV6_OPTIONS, IPV6_FRAGMENT, AUTHENTICATION = (0, 43, 60), 44, 51
MALFORMED = (ValueError, IndexError, KeyError, struct.error, RecursionError)
LONGEST_LENGTH_FIELD = 1500  # IEEE 802.3: in the place of an EtherType
ISL_ADDRESSES = (b"\x01\x00\x0c\x00\x00", b"\x03\x00\x0c\x00\x00")
IPV4_HEADER = struct.Struct(">BxHHHxB2x4s4s")
IPV6_HEADER = struct.Struct(">4xHBx16s16s")
IPV4_START = re.compile(b"\x45")  # version 4, with no options
LONGEST_WRAPPING_BYTES = 128  # a guess at an unknown tunnel's headers
LONGEST_TRAILER_BYTES = 30  # Ethernet's padding and checksum
L2TP_PORT = 1701
SHORTEST_TUNNELLED_BYTES = 46  # ARP in Ethernet, under a header of four bytes
QUOTING_PORTS = (6343, 2055, 4739)  # sFlow, NetFlow and IPFIX quote samples of packets


class Fragment(NamedTuple):
    identity: int
    offset: int
    last: bool


class Datagram(NamedTuple):
    """An IP packet. A snap length may have left `payload` shorter than `length`."""

    sender: bytes
    receiver: bytes
    protocol: int
    header_bytes: int
    length: int
    payload: bytes
    fragment: Fragment | None = None


class ClosedError(Exception):
    """There may be connections inside, and they cannot be seen. The text says why."""


Layer = Callable[[bytes], Datagram | None]  # None: it carries no IP
ENCRYPTED, UNKNOWN_TUNNEL = "encrypted", "in a tunnel of an unknown kind"


def _word(data: bytes, at: int) -> int:
    return data[at] << 8 | data[at + 1]


def _after(size: int, layer: Layer) -> Layer:
    return lambda data: layer(data[size:])


def _tag(size: int) -> Layer:
    """So many bytes, and then an EtherType."""
    return lambda data: _typed(_word(data, size), data[size + 2 :])


def _typed(kind: int, data: bytes) -> Datagram | None:
    return ETHER_TYPES.get(kind, _llc if kind <= LONGEST_LENGTH_FIELD else foreign)(data)


def foreign(data: bytes) -> None:
    """What is not known is harmless, unless it ends in an IPv4 packet with a right checksum."""
    for found in IPV4_START.finditer(data, 0, min(LONGEST_WRAPPING_BYTES, len(data) - IPV4_HEADER.size)):
        at = found.start()
        fits = 0 <= len(data) - at - _word(data, at + 2) <= LONGEST_TRAILER_BYTES
        if fits and not dpkt.in_cksum(data[at : at + IPV4_HEADER.size]):
            raise ClosedError(UNKNOWN_TUNNEL)


def _encrypted(data: bytes) -> None:
    raise ClosedError(ENCRYPTED)


def _ethernet(data: bytes) -> Datagram | None:
    return _ethernet(data[26:]) if data.startswith(ISL_ADDRESSES) else _typed(_word(data, 12), data[14:])


def _llc(data: bytes) -> Datagram | None:
    """RFC 1042."""
    return _tag(6)(data) if data.startswith(b"\xaa\xaa\x03\0\0\0") else None


def _macsec(data: bytes) -> Datagram | None:
    """IEEE 802.1AE, which may only sign its frames."""
    return (_encrypted if data[0] & 0x0C else _tag(14 if data[0] & 0x20 else 6))(data)


def _mpls(data: bytes) -> Datagram | None:
    """RFC 3032 does not say what follows the labels: IP, or Ethernet with or without RFC 4448's control word."""
    at = 4
    while not data[at - 2] & 1:
        at += 4
    data = data[at:]
    if data[0] >> 4 == 4 and not dpkt.in_cksum(data[: 4 * (data[0] & 15)]):
        return _ip(data)
    if data[0] >> 4 == 6 and 0 <= len(data) - IPV6_HEADER.size - _word(data, 4) <= LONGEST_TRAILER_BYTES:
        return _ip(data)
    if data[0] >> 4 == 0 and _word(data, 16) in ETHER_TYPES:
        return _ethernet(data[4:])
    return _ip(data) if data[0] >> 4 in (4, 6) and _word(data, 12) not in ETHER_TYPES else _ethernet(data)


def _ppp(data: bytes) -> Datagram | None:
    """RFC 1661, with or without its address, its control byte and the protocol's leading zero."""
    data = data.removeprefix(b"\xff\x03").removeprefix(b"\0")
    protocol, size = (data[0], 1) if data[0] & 1 else (_word(data, 0), 2)
    return PPP_PROTOCOLS.get(protocol, foreign)(data[size:])


def _nsh(data: bytes) -> Datagram | None:
    """RFC 8300."""
    return NEXT_PROTOCOLS[data[3]](data[4 * (data[1] & 0x3F) :])


def _gre(data: bytes) -> Datagram | None:
    """RFC 2890, and PPTP's version 1 with its acknowledgement. Only ERSPAN's type I has no sequence number."""
    kind, inner = _word(data, 2), data[4 + 4 * (_word(data, 0) & 0xB080).bit_count() :]
    if kind == 0x88BE:
        return _ethernet(inner[8:] if data[0] & 0x10 else inner)
    if kind == 0x22EB:  # type III, which may have a platform's subheader, and may mirror bare IP
        return (_ip if inner[10] >> 2 & 31 == 2 else _ethernet)(inner[20 if inner[11] & 1 else 12 :])
    return _typed(kind, inner) if inner else None


def _vxlan(data: bytes) -> Datagram | None:
    """RFC 7348, and its generic extension, which names what it carries."""
    if not data[0] & 0x08:
        raise ValueError(data[0])
    return (NEXT_PROTOCOLS[data[3]] if data[0] & 0x04 else _ethernet)(data[8:])


def _geneve(data: bytes) -> Datagram | None:
    """RFC 8926."""
    return ETHER_TYPES[_word(data, 2)](data[8 + 4 * (data[0] & 0x3F) :])


def _tzsp(data: bytes) -> Datagram | None:
    """As MikroTik mirrors Ethernet. Of its tags, 0 is padding, 1 is the last, and the others have a length."""
    if data[:4] not in (b"\1\0\0\1", b"\1\1\0\1"):
        raise ValueError(data[:4])
    at = 4
    while data[at] != 1:
        at += 2 + data[at + 1] if data[at] else 1
    return _ethernet(data[at + 1 :])


def _gtp(data: bytes) -> Datagram | None:
    """3GPP TS 29.281: a user's packet, after the optional fields and the chain of extensions."""
    if (data[0] >> 4, data[1]) != (3, 255):
        raise ValueError(data[:2])
    at = 12 if data[0] & 7 else 8
    while data[0] & 4 and data[at - 1]:
        at += 4 * max(data[at], 1)
    return _ip(data[at:])


def _l2tp(data: bytes) -> Datagram | None:
    """RFC 2661's data messages, with their optional length, sequence numbers and offset."""
    if _word(data, 0) & 0x800F != 2:
        raise ValueError(data[:2])
    at = 6 + 2 * bool(data[0] & 0x40) + 4 * bool(data[0] & 0x08)
    return _ppp(data[at + 2 + _word(data, at) if data[0] & 0x02 else at :])


def _ip(data: bytes) -> Datagram:
    if data[0] >> 4 == 6:
        return _ipv6(data)
    first, total, identity, place, protocol, sender, receiver = IPV4_HEADER.unpack_from(data)
    size, total = 4 * (first & 15), total or len(data)  # a network card that segments for its host leaves it 0
    if first >> 4 != 4 or not IPV4_HEADER.size <= size <= total:
        raise ValueError(first)
    fragment = Fragment(identity, 8 * (place & 0x1FFF), not place & 0x2000) if place & 0x3FFF else None
    return Datagram(sender, receiver, protocol, size, total - size, data[size:total], fragment)


def _ipv6(data: bytes) -> Datagram:
    length, protocol, sender, receiver = IPV6_HEADER.unpack_from(data)
    payload = data[IPV6_HEADER.size :][: length or None]
    return Datagram(sender, receiver, protocol, IPV6_HEADER.size, length or len(payload), payload)


def innermost(packet: Datagram | None) -> Datagram | None:
    """Past extension headers and out of every tunnel, or as far as a fragment."""
    while packet and not packet.fragment and packet.protocol != TCP:
        protocol, payload = packet.protocol, packet.payload
        if protocol in IPV6_OPTIONS and len(packet.sender) > 4:
            packet = _extended(packet, 8 + 8 * payload[1])
        elif protocol == AUTHENTICATION:
            packet = _extended(packet, 8 + 4 * payload[1])
        elif protocol == IPV6_FRAGMENT:
            place, identity = struct.unpack_from(">HI", payload, 2)
            packet = _extended(packet, 8)._replace(fragment=Fragment(identity, place & 0xFFF8, not place & 1))
        elif protocol == UDP:
            if (inner := _out_of_udp(packet)) is packet:
                break
            packet = inner
        elif protocol in (ICMP, ICMP6):
            break
        else:
            packet = IP_TUNNELS.get(protocol, foreign)(payload)
    return packet


def _extended(packet: Datagram, size: int) -> Datagram:
    if size > packet.length:
        raise ValueError(size)
    rest = packet.payload[size:]
    return Datagram(*packet[:2], packet.payload[0], packet.header_bytes + size, packet.length - size, rest)


def _out_of_udp(packet: Datagram) -> Datagram | None:
    """What comes to a tunnel's port with no IP inside, such as a scan's probe, is a datagram like any other."""
    source_port, target_port, data = _word(packet.payload, 0), _word(packet.payload, 2), packet.payload[8:]
    if layer := UDP_TUNNELS.get(target_port) or (_l2tp if source_port == L2TP_PORT else None):
        if len(packet.payload) < packet.length:
            return layer(data)
        with suppress(*MALFORMED):
            inner = layer(data)
            return packet if inner is None and len(data) < SHORTEST_TUNNELLED_BYTES else inner
    if target_port not in QUOTING_PORTS:
        foreign(data)
    return packet


# By tcpdump's LINKTYPE numbers.
LINKS: dict[int, Layer] = {
    1: _ethernet,
    113: _tag(14),  # Linux cooked
    276: lambda data: _typed(_word(data, 0), data[20:]),
    104: _tag(2),  # Cisco's HDLC
    51: _after(6, _ppp),
    **dict.fromkeys((9, 50), _ppp),
    **dict.fromkeys((0, 108), _after(4, _ip)),  # loopback
    **dict.fromkeys((12, 101, 228, 229), _ip),
}
ETHER_TYPES: dict[int, Layer] = {
    **dict.fromkeys((0x0800, 0x86DD), _ip),
    **dict.fromkeys((0x8100, 0x88A8, 0x9100, 0x9200, 0x9300), _tag(2)),  # VLANs
    **dict.fromkeys((0x892F, 0xF1C1, 0x8926), _tag(4)),  # HSR, IEEE 802.1CB, VN-Tag
    **dict.fromkeys((0x893F, 0x8909), _tag(6)),  # IEEE 802.1BR, Cisco's metadata
    **dict.fromkeys((0x8847, 0x8848), _mpls),
    0x0806: lambda data: None,  # ARP
    0x6558: _ethernet,
    0x88E7: _after(4, _ethernet),  # IEEE 802.1ah
    0x8864: _after(6, _ppp),  # PPPoE
    0x880B: _ppp,
    0x88E5: _macsec,
    0x894F: _nsh,
}
PPP_PROTOCOLS: dict[int, Layer] = {0x21: _ip, 0x57: _ip, 0x0281: _mpls, 0x53: _encrypted, 0xFD: _encrypted}
NEXT_PROTOCOLS: dict[int, Layer] = {1: _ip, 2: _ip, 3: _ethernet, 4: _nsh, 5: _mpls}
IP_TUNNELS: dict[int, Layer] = {
    **dict.fromkeys((4, 41), _ip),
    47: _gre,
    50: _encrypted,  # IPsec
    97: _after(2, _ethernet),  # EtherIP
    137: _mpls,
    143: _ethernet,
}
UDP_TUNNELS: dict[int, Layer] = {
    **dict.fromkeys((4789, 4790, 8472), _vxlan),  # the last is Linux's default
    6081: _geneve,
    37008: _tzsp,
    4754: _gre,
    6635: _mpls,
    2152: _gtp,
    L2TP_PORT: _l2tp,
}
