import random

import pytest
from pymavlink.dialects.v10 import ardupilotmega as first
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.links.mavlink.framing import Framer, decode, encode, without_signature
from tests.links.mavlink.peers import Speaker


@pytest.mark.parametrize("seed", range(10))
def test_no_good_packet_is_lost_among_garbage_and_cut_ones(seed):
    chance, stream, good = random.Random(seed), b"", []
    speakers = Speaker(), Speaker(dialect=first), Speaker(key=bytes(32))
    for time_ms in range(200):
        good.append(chance.choice(speakers).attitude(time_ms))
        noise = chance.choice(
            [b"", chance.randbytes(40), b"\xfe" * 9, b"\xfd\xff\0\0", good[-1][: chance.randrange(20)]]
        )
        stream += noise + good[-1]
    stream += bytes(300)
    framer, found, garbage, start = Framer(), [], 0, 0
    while start < len(stream):
        stop = start + chance.choice([1, 7, 64, 500])
        packets, skipped = framer.split(stream[start:stop])
        found, garbage, start = found + packets, garbage + skipped, stop
    assert [packet.data for packet in found if decode(packet)] == good
    assert garbage + sum(len(packet.data) for packet in found) == len(stream)


def test_another_dialects_message_is_no_garbage():
    unknown, known = b"\xfd\x03\0\0\0\x01\x01\x60\xea\0abcXY", Speaker().attitude(1)
    packets, garbage = Framer().split(unknown + known)
    assert [bool(decode(packet)) for packet in packets] == [False, True] and garbage == 0


def test_a_packet_without_its_signature_is_the_one_sent_unsigned():
    assert without_signature(Speaker(key=bytes(32)).attitude(1)) == Speaker().attitude(1)
    assert without_signature(old := Speaker(dialect=first).attitude(1)) == old


def test_any_payload_decodes_and_encodes_as_pymavlink_does():
    mav, chance = mavlink.MAVLink(None, 3, 191), random.Random(0)
    for kind in mavlink.mavlink_map.values():
        blank = mavlink.MAVLink_message(kind.id, kind.msgname)
        size = kind.unpacker.size
        for length in (size, chance.randint(1, size), min(size + 3, 255)):  # whole, less its zeros, and extended
            data = bytes(blank._pack(mav, kind.crc_extra, chance.randbytes(length)))
            (packet,), _ = Framer().split(data)
            message, theirs = decode(packet), mav.decode(bytearray(data))
            assert (message.get_srcSystem(), message.get_srcComponent(), message.get_msgbuf()) == (3, 191, data)
            assert encode(message, (3, 191), 0) == theirs.pack(mav), kind.msgname
