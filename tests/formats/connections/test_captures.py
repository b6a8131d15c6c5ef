import io
import random
import shutil
import struct
import subprocess
from collections import Counter
from itertools import pairwise

import dpkt
import pytest
from polars.testing import assert_frame_equal

from benchmarks.flights.common import unpacked
from benchmarks.network.logs import READ_REGISTER, WRITE_COIL, capture, from_bytes, request
from selfright.core.errors import InputError
from selfright.network.model import check_alone

CAPTURES = ["ModbusTCP.pcap.xz", "modbus_test.pcap", "modbus_test_2.pcap"]


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
@pytest.mark.parametrize("name", CAPTURES)
def test_requests_connections_and_bytes_agree_with_tshark(shared, name):
    content = unpacked(shared / "data/network/modbus" / name)
    fields = ["tcp.stream", "ip.src", "ip.dst", "tcp.dstport", "ip.len", "modbus.func_code"]
    command = ["tshark", "-n", "-r", "-", "-Y", "tcp", "-T", "fields", *(f"-e{field}" for field in fields)]
    output = subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()
    packets = [line.split("\t") for line in output.splitlines()]
    requests = Counter(
        (source, target, int(code))
        for _, source, target, port, _, codes in packets
        for code in codes.split(",")
        if port == "502" and code
    )
    frame = from_bytes(content).frame
    flows = frame.filter(frame["function"].is_null(), protocol="tcp")
    assert Counter(frame.select("source", "target", "function").drop_nulls().rows()) == requests
    assert len(flows) == len({packet[0] for packet in packets})
    assert (flows["sent_bytes"] + flows["received_bytes"]).sum() == sum(int(packet[4]) for packet in packets)


@pytest.mark.parametrize("seed", range(10))
def test_requests_are_found_however_the_stream_is_cut_and_repeated(seed):
    chance = random.Random(seed)
    requests = chance.choices([READ_REGISTER, WRITE_COIL], k=20)
    stream, first = b"".join(requests), 2**32 - 100  # the sequence numbers wrap
    cuts = [0, *sorted(chance.sample(range(1, len(stream)), 25)), len(stream)]
    frames = []
    for start, end in pairwise(cuts):
        frames += [request("10.0.0.1", "10.0.0.2", stream[start:end], (first + start) % 2**32)] * chance.choice([1, 2])
    functions = from_bytes(capture(list(enumerate(frames)))).frame["function"].drop_nulls()
    assert functions.to_list() == [one[7] for one in requests]


def test_a_write_under_a_used_sequence_number_is_not_taken_for_a_repeat():
    frames = [(1, request("10.0.0.1", "10.0.0.2", READ_REGISTER)), (2, request("10.0.0.1", "10.0.0.2", WRITE_COIL))]
    assert from_bytes(capture(frames)).frame["function"].to_list() == [None, 4, 5]


def test_pcapng_follows_each_interface():
    frame = request("10.0.0.1", "10.0.0.2", READ_REGISTER)
    other = request("10.0.0.3", "10.0.0.2", WRITE_COIL)
    file, blocks = io.BytesIO(), dpkt.pcapng
    blocks.Writer(file).writepkt(frame, 1.5)
    nanoseconds = [blocks.PcapngOptionLE(code=9, data=b"\x09"), blocks.PcapngOptionLE()]
    file.write(bytes(blocks.InterfaceDescriptionBlockLE(linktype=101, opts=nanoseconds)))
    file.write(bytes(blocks.EnhancedPacketBlockLE(iface_id=1, ts_low=2_500_000_000, pkt_data=other[14:])))
    assert_frame_equal(from_bytes(file.getvalue()).frame, from_bytes(capture([(1.5, frame), (2.5, other)])).frame)
    cut = from_bytes(file.getvalue()[:-10])
    assert (len(cut), len(cut.defects)) == (2, 1)


def test_an_unknown_link_type_is_refused():
    content = bytearray(capture([(1, bytes(60))]))
    struct.pack_into("=I", content, 20, 127)
    with pytest.raises(InputError, match="link type 127"):
        from_bytes(bytes(content))


def test_a_capture_that_ends_while_calibrating_does_not_vouch_for_its_masters():
    polls = [(n, request("10.0.0.1", "10.0.0.2", READ_REGISTER, 12 * n)) for n in range(101)]
    short, long = (check_alone(from_bytes(capture(frames))) for frames in (polls[:100], polls))
    assert "still calibrating" in short.not_checked["new Modbus masters"] and "new Modbus masters" not in short.checked
    assert "new Modbus masters" in long.checked
