"""Traffic gives the same connections however it is wrapped, and what cannot be looked into is a loss."""

import random
import shutil
import socket
import struct
import subprocess

import dpkt
import pytest
from polars.testing import assert_frame_equal

from benchmarks.network.logs import READ_REGISTER, WRITE_COIL, capture, from_bytes, request
from selfright.core.errors import InputError
from selfright.network.model import check_alone

MACS = bytes.fromhex("020102030405 020102030406")
LABELS = bytes.fromhex("000640 40 000651 40")  # the second is the bottom of the stack


def ethernet(kind, data):
    return MACS + struct.pack(">H", kind) + data


def ipv4(protocol, data, **fields):
    ends = {"src": socket.inet_aton("192.0.2.1"), "dst": socket.inet_aton("192.0.2.2")}
    return ethernet(0x0800, bytes(dpkt.ip.IP(p=protocol, data=data, **ends, **fields)))


def ipv6(protocol, data):
    ends = b"".join(socket.inet_pton(socket.AF_INET6, f"2001:db8::{host}") for host in (1, 2))
    return ethernet(0x86DD, struct.pack(">IHBB", 6 << 28, len(data), protocol, 64) + ends + data)


def udp(port, data, over=ipv4):
    return over(17, struct.pack(">HHHH", 50_000, port, 8 + len(data), 0) + data)


def h(text):
    return bytes.fromhex(text)


# Each takes an Ethernet frame that holds IPv4.
WRAPPINGS = {
    "three VLANs": lambda f: MACS + h("88a8 0001 9100 0002 8100 0003") + f[12:],
    "802.1ah": lambda f: ethernet(0x88E7, h("00000001") + f),
    "802.1BR": lambda f: MACS + h("893f 000000010000") + f[12:],
    "VN-Tag": lambda f: MACS + h("8926 00010001") + f[12:],
    "HSR": lambda f: MACS + h("892f") + struct.pack(">HH", len(f) - 8, 1) + f[12:],
    "SNAP": lambda f: ethernet(len(f) - 6, h("aaaa03 000000") + f[12:]),
    "MPLS": lambda f: ethernet(0x8847, LABELS + f[14:]),
    "MPLS pseudowire": lambda f: ethernet(0x8847, LABELS + bytes(4) + f),
    "PPPoE": lambda f: MACS + h("8100 0007 8864 1100 0001") + struct.pack(">HH", len(f) - 12, 0x21) + f[14:],
    "IP in IP": lambda f: ipv4(4, f[14:]),
    "IP in IPv6 with options": lambda f: ipv6(60, h("0400 010400000000") + f[14:]),
    "IPsec's authentication": lambda f: ipv4(51, h("0404 0000") + bytes(20) + f[14:]),
    "EtherIP": lambda f: ipv4(97, h("3000") + f),
    "GRE": lambda f: ipv4(47, h("0000 0800") + f[14:]),
    "GRE with every field": lambda f: ipv4(47, h("b000 6558") + bytes(12) + f),
    "PPTP": lambda f: ipv4(47, h("3081 880b") + struct.pack(">HHII", len(f) - 10, 1, 1, 1) + h("ff030021") + f[14:]),
    "GRE in UDP": lambda f: udp(4754, h("0000 0800") + f[14:]),
    "MPLS in UDP": lambda f: udp(6635, LABELS + f[14:]),
    "ERSPAN I": lambda f: ipv4(47, h("0000 88be") + f),
    "ERSPAN II": lambda f: ipv4(47, h("1000 88be 00000001 10010001 00000000") + f),
    "ERSPAN III": lambda f: ipv6(47, h("1000 22eb 00000001 20010001 00000000 00000000") + f),
    "ERSPAN III with a subheader": lambda f: ipv4(47, h("0000 22eb 20010001 00000000 00000001") + bytes(8) + f),
    "VXLAN": lambda f: udp(4789, h("08000000 00000100") + f),
    "VXLAN-GPE with NSH": lambda f: udp(4790, h("0c000004 00000100 0fc20203 000001ff") + f),
    "Geneve with an option": lambda f: udp(6081, h("0200 6558 00000100 01080101 00000000") + f, ipv6),
    "TZSP": lambda f: udp(37008, h("0100 0001 00 2902 0042 01") + f),
    "GTP-U": lambda f: udp(2152, h("34ff") + struct.pack(">HI", len(f) - 6, 1) + h("00000085 01100000") + f[14:]),
    "L2TP": lambda f: udp(1701, h("4002") + struct.pack(">HHH", len(f) - 2, 1, 1) + h("ff030021") + f[14:]),
    "a mirror of a tunnel": lambda f: WRAPPINGS["ERSPAN II"](WRAPPINGS["VXLAN"](WRAPPINGS["three VLANs"](f))),
}
# Wireshark has no default for these.
UNCONFIRMED = {
    "ERSPAN III of bare IP": lambda f: ipv4(47, h("0000 22eb 20010001 00000000 00000800") + f[14:]),
    "pseudowire with no control word": lambda f: ethernet(0x8847, LABELS + h("44") + f[1:]),
    "MACsec that only signs": lambda f: MACS + h("88e5 2000 00000001") + bytes(8) + f[12:] + bytes(16),
    "Linux's VXLAN": lambda f: udp(8472, h("08000000 00000100") + f),
    "ISL": lambda f: h("01000c0000") + bytes(21) + f + bytes(4),
}
POLLS = [request("10.0.0.1", "10.0.0.2", READ_REGISTER, 1 + 12 * n) for n in range(120)]
FRAMES = [*POLLS, request("10.0.0.66", "10.0.0.2", WRITE_COIL)]


def read(frames):
    return from_bytes(capture(list(enumerate(frames))))


def assert_as_plain(found):
    assert (found.defects, found.skipped) == ((), {})
    assert_frame_equal(found.frame.drop("time", "duration_s"), read(FRAMES).frame.drop("time", "duration_s"))
    (alarm,) = check_alone(found).alarms
    assert alarm.message.startswith("First Modbus write with function 5 from 10.0.0.66")


@pytest.mark.parametrize("name", WRAPPINGS | UNCONFIRMED)
def test_wrapped_traffic_gives_the_connections_and_the_alarm_of_plain_traffic(name):
    assert_as_plain(read(map((WRAPPINGS | UNCONFIRMED)[name], FRAMES)))


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_finds_the_write_in_each_wrapping():
    writes = (MACS + request(f"10.0.0.{n}", "10.0.1.2", WRITE_COIL)[12:] for n in range(len(WRAPPINGS)))
    writes = [wrap(write) for wrap, write in zip(WRAPPINGS.values(), writes, strict=True)]
    command = ["tshark", "-n", "-r", "-", "-T", "fields", "-e", "modbus.func_code"]
    ran = subprocess.run(command, input=capture(list(enumerate(writes))), capture_output=True, check=True)
    assert dict(zip(WRAPPINGS, ran.stdout.decode().splitlines(), strict=True)) == dict.fromkeys(WRAPPINGS, "5")


def fragments(frame, identity, version):
    """Of a mirror's packet."""
    whole = h("0000 6558") + frame
    for start in range(0, len(whole), 32):
        piece, more = whole[start : start + 32], start + 32 < len(whole)
        if version == 4:
            yield ipv4(47, piece, id=identity, mf=more, offset=start // 8)
        else:
            yield ipv6(44, struct.pack(">BxHI", 47, start | more, identity) + piece)


@pytest.mark.parametrize("version", [4, 6])
def test_fragments_are_joined_in_any_order_and_given_twice(version):
    chance, pieces = random.Random(version), []
    for identity, frame in enumerate(FRAMES):
        own = list(fragments(frame, identity, version)) * 2
        pieces += chance.sample(own, len(own))
    assert_as_plain(read(pieces))
    short = read([*POLLS, *list(fragments(FRAMES[-1], 1, version))[1:]])
    assert short.defects == ("2 of 122 packets could not be read, being fragments whose rest is missing",)


def test_a_request_counts_if_the_snap_length_kept_its_function():
    assert_as_plain(read(frame[:62] for frame in FRAMES))
    assert_as_plain(read(WRAPPINGS["VXLAN"](frame)[: 50 + 62] for frame in FRAMES))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAMES[-1][:61], "Modbus requests cut short"),
        (request("10.0.0.66", "10.0.0.2", READ_REGISTER + WRITE_COIL)[:68], "Modbus requests cut short"),
        (FRAMES[-1][:40], "cut short"),
        (WRAPPINGS["VXLAN"](FRAMES[-1])[:68], "cut short"),
        (ipv4(50, bytes(80)), "encrypted"),
        (MACS + h("88e5 2c00") + bytes(80), "encrypted"),
        (ipv4(47, h("0000 8200") + bytes(9) + FRAMES[-1]), "unknown kind"),
        (ipv4(115, bytes(12) + FRAMES[-1]), "unknown kind"),
        (udp(10_000, h("08000000 00000100") + FRAMES[-1]), "unknown kind"),
        (ethernet(0xD28B, bytes(12) + FRAMES[-1][12:]), "unknown kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_looked_into_is_a_loss(frame, cause):
    (lost,) = check_alone(read([*POLLS, frame])).losses
    assert lost.message.startswith("1 of 121 packets could not be read") and cause in lost.message


def test_a_capture_with_nothing_to_read_names_the_cause():
    with pytest.raises(InputError, match="3 of 3 packets could not be read, being encrypted"):
        read([ipv4(50, bytes(80))] * 3)


def test_other_protocols_are_only_told():
    arp = ethernet(0x0806, bytes(28))
    others = [arp, WRAPPINGS["VXLAN"](arp), ethernet(0x8892, bytes(range(60))), ipv4(2, bytes(8)), ipv4(89, bytes(44))]
    result = check_alone(read([*POLLS, *others]))
    assert (result.findings, result.not_checked["other protocols"]) == (
        (),
        "5 of 125 packets carry no TCP, UDP or ICMP",
    )


@pytest.mark.parametrize("probe", [b"", b"\r\n\r\n", b"\xff" * 30])
def test_a_probe_of_a_tunnels_port_is_a_connection(probe):
    ports = [1701, 2152, 4754, 4789, 6081, 6635, 37008]
    found = read(udp(port, probe) for port in ports)
    assert (found.frame["target_port"].to_list(), found.defects) == (ports, ())


def test_damaged_wrappings_stop_nothing():
    chance, frames = random.Random(0), []
    for wrap in list((WRAPPINGS | UNCONFIRMED).values()) * 100:
        frame = bytearray(wrap(FRAMES[-1]))
        for place in chance.sample(range(12, len(frame)), 3):
            frame[place] = chance.randrange(256)
        frames.append(bytes(frame[: chance.choice([None, chance.randrange(1, len(frame))])]))
    found = read([*frames, MACS + h("8100 0001") * 5000, request("172.16.0.1", "172.16.0.2", WRITE_COIL)])
    assert found.frame.select("source", "function").row(-1) == ("172.16.0.1", 5)
    assert found.defects and not any("cut off" in text for text in found.defects)
