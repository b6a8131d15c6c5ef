import errno
import hashlib
import math
import os
import random
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from pymavlink import mavutil
from pymavlink.dialects.v10 import ardupilotmega as first
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.address import parse as parse_address
from selfright.core.errors import InputError
from selfright.formats.mavlink import tlog
from selfright.links.mavlink import connection as module
from selfright.links.mavlink.connection import Connection
from selfright.links.mavlink.signing import KEY_VARIABLE, read_key
from tests.links.mavlink.peers import Clock, Speaker, free_port, hear, parse, times, until, waiting

KEY = hashlib.sha256(b"correct horse").digest()
TEXT = mavlink.MAVLink_statustext_message(4, b"hello", 7, 1)


class Bench:
    def __init__(self, stack):
        self.stack, self.clock, self.port = stack, Clock(), free_port()

    def open(self, address=None, **options):
        connection = Connection(address or f"udp:127.0.0.1:{self.port}", clock=self.clock, **options)
        connection.open()
        return self.stack.enter_context(closing(connection))

    def peer(self, host="127.0.0.1"):
        peer = self.stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        peer.bind((host, 0))
        peer.connect(("127.0.0.1", self.port))
        return peer

    def joined(self, **options):
        connection, peer, vehicle = self.open(system=1, **options), self.peer(), Speaker(key=options.get("key"))
        peer.send(vehicle.heartbeat(stamp=50))
        hear(connection, 1)
        return connection, peer, vehicle


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield Bench(stack)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("udp:127.0.0.1:14550", ("udpin", "127.0.0.1", 14550)),
        (" UDPIN:0.0.0.0:14550 ", ("udpin", "0.0.0.0", 14550)),
        ("127.0.0.1:14550", ("udpin", "127.0.0.1", 14550)),
        ("udpout://drone.local:14580", ("udpout", "drone.local", 14580)),
        ("tcp:[::1]:5760", ("tcp", "::1", 5760)),
        ("tcpin:localhost:5760", ("tcpin", "localhost", 5760)),
        ("/dev/ttyACM0,921600", ("serial", "/dev/ttyACM0", 921600)),
        ("/dev/serial/by-path/pci-0000:00:14.0", ("serial", "/dev/serial/by-path/pci-0000:00:14.0", 57600)),
        ("com14, 115200", ("serial", "com14", 115200)),
    ],
)
def test_addresses(text, expected):
    assert parse_address(text)[1:] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mcast:239.255.145.50:14550", "not supported"),
        ("", "not supported"),
        ("udp:14550", "host and a port"),
        ("udp::14550", "host and a port"),
        ("tcp:127.0.0.1:65536", "host and a port"),
        ("tcp:127.0.0.1:\n5760", "not an address"),
        ("/dev/ttyACM0,fast", "not a baud rate"),
        ("COM3,0", "not a baud rate"),
        ("/nowhere/ttyUSB9", "no such file"),
    ],
)
def test_a_bad_address_is_refused_in_one_line(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Connection(text).open()
    assert "\n" not in str(refusal.value)


def test_a_busy_address_is_refused(bench):
    terminal, port = os.openpty()
    for address in (None, f"tcpin:127.0.0.1:{free_port(socket.SOCK_STREAM)}", os.ttyname(port)):
        bench.open(address)
        with pytest.raises(InputError, match="another program is using it"):
            bench.open(address)
    os.close(terminal), os.close(port)


def test_only_the_autopilot_is_heard_and_it_is_never_changed(bench):
    connection, peer, vehicle = bench.open(), bench.peer(), Speaker()
    radio, gimbal = Speaker(42, 250).heartbeat(0, 8), Speaker(1, 154).heartbeat(26, 3, mode=9)
    peer.send(radio + vehicle.attitude(1) + vehicle.heartbeat(mode=3) + gimbal)
    assert connection.receive(5) == [] and connection.target is None
    bench.clock.now_s = 3
    assert [message.get_type() for message in hear(connection, 2)] == ["ATTITUDE", "HEARTBEAT"]
    peer.send(Speaker(2, 1).heartbeat(mode=9) + gimbal + vehicle.heartbeat(mode=4))
    assert [message.custom_mode for message in hear(connection, 1)] == [4]
    assert connection.target == (1, 1) and connection.connected
    assert "system 2 (ArduPilot copter" in connection.notices()[0]
    connection.transmit(TEXT)
    (sent,) = parse(waiting(peer))
    assert (sent.text, sent.get_srcSystem(), sent.get_srcComponent()) == ("hello", 1, 191)


@pytest.mark.parametrize(("second", "way_out"), [(2, "--system"), (1, "its own port")])
def test_a_second_vehicle_that_is_heard_a_moment_later_is_listed(bench, second, way_out):
    connection, one, other = bench.open(), bench.peer(), bench.peer()
    one.send(Speaker().heartbeat())
    connection.receive(5)
    connection.transmit(TEXT)
    bench.clock.now_s = 2
    other.send(Speaker(second).heartbeat(10, 12))
    connection.receive(5)
    bench.clock.now_s = 3
    with pytest.raises(InputError, match=way_out) as refusal:
        connection.receive(0)
    assert "system 1 (ArduPilot copter" in str(refusal.value) and f"system {second} (PX4 rover" in str(refusal.value)
    connection.transmit(TEXT)
    assert waiting(one) == waiting(other) == b""


def test_the_chosen_system_is_answered_where_it_speaks(bench):
    connection, one, other = bench.open(system=2), bench.peer(), bench.peer()
    one.send(Speaker(1).heartbeat()), other.send(Speaker(2).heartbeat()), one.send(Speaker(1).attitude(1))
    assert [message.get_srcSystem() for message in hear(connection, 1)] == [2]
    connection.transmit(TEXT)
    assert waiting(one) == b"" and parse(waiting(other))[0].get_srcSystem() == 2


@pytest.mark.parametrize(
    ("host", "silence_s", "key", "moves"),
    [
        ("127.0.0.1", 0, None, False),
        ("127.0.0.1", 3, None, True),
        ("127.0.0.2", 3, None, False),
        ("127.0.0.2", 0, KEY, False),
        ("127.0.0.2", 3, KEY, True),
    ],
)
def test_another_address_takes_over_only_from_a_silent_one(bench, host, silence_s, key, moves):
    connection, peer, vehicle = bench.joined(key=key)
    bench.clock.now_s, other = silence_s, bench.peer(host)
    other.send(vehicle.heartbeat() + vehicle.attitude(5))
    assert times(until(connection, lambda _: connection.counters["strangers"])) == [5] * moves
    connection.transmit(TEXT)
    assert (bool(waiting(other)), bool(waiting(peer))) == (moves, not moves)


def test_a_copy_by_a_quicker_route_does_not_make_the_original_a_replay(bench):
    connection, peer, vehicle = bench.joined(key=KEY)
    packet = vehicle.attitude(5)
    bench.peer().send(packet), peer.send(packet)
    assert times(hear(connection, 1)) == [5]


def test_mavlink_1_is_answered_in_mavlink_1_without_extensions(bench):
    connection, peer = bench.open(system=1), bench.peer()
    peer.send(Speaker(dialect=first).heartbeat())
    hear(connection, 1)
    connection.transmit(TEXT)
    assert waiting(peer) == first.MAVLink_statustext_message(4, b"hello").pack(first.MAVLink(None, 1, 191))
    connection.transmit(mavlink.MAVLink_odometry_message(0, 1, 12, 0, 0, 0, [1, 0, 0, 0], *[0] * 6, *[[0] * 21] * 2))
    assert waiting(peer) == b"" and "no ODOMETRY" in connection.notices()[0]
    peer.send(Speaker().heartbeat())
    hear(connection, 1)
    connection.transmit(TEXT)
    assert parse(waiting(peer))[0].id == 7


def test_forged_and_replayed_packets_are_dropped_and_advance_no_stamp(bench):
    connection, peer, vehicle = bench.joined(key=KEY)
    forged = Speaker(key=bytes(32)).attitude(1, stamp=2**47) + Speaker().attitude(2)
    peer.send(forged + b"".join(vehicle.attitude(stamp, stamp) for stamp in (100, 300, 200, 300, 400)))
    assert times(hear(connection, 3)) == [100, 300, 400]
    assert [connection.counters[fault] for fault in ("badly_signed", "unsigned", "replayed")] == [1, 1, 2]
    connection.transmit(TEXT), connection.transmit(TEXT)
    assert [message.get_signed() for message in parse(waiting(peer), key=KEY)] == [True, True]


def test_an_old_recording_cannot_open_a_new_signed_stream(bench):
    connection, peer, vehicle = bench.joined(key=KEY)
    old = Speaker(key=KEY)
    old.mav.signing.link_id = 5
    peer.send(vehicle.attitude(1, 10**7) + old.attitude(2, 10**6) + old.attitude(3, 9 * 10**6))
    assert times(hear(connection, 2)) == [1, 3]


def test_a_vehicle_that_restarts_with_an_older_stamp_is_told_the_date(bench):
    connection, peer, vehicle = bench.joined(key=KEY)
    peer.send(vehicle.attitude(1, stamp=2**46))
    hear(connection, 1)
    restarted = Speaker(key=KEY)
    peer.send(restarted.attitude(2, stamp=100))
    bench.clock.now_s = 3
    until(connection, lambda _: connection.counters["replayed"])
    assert [each.get_type() for each in restarted.mav.parse_buffer(waiting(peer)) or []] == ["HEARTBEAT"]
    peer.send(restarted.attitude(3))
    assert times(hear(connection, 1)) == [3]


@pytest.mark.parametrize("text", ["correct horse", "\ufeffcorrect horse\r\n", KEY.hex(), f"0x{KEY.hex().upper()}\n"])
def test_keys_as_people_keep_them(tmp_path, monkeypatch, text):
    (tmp_path / "key").write_bytes(text.encode())
    monkeypatch.setenv(KEY_VARIABLE, "another")
    assert read_key(tmp_path / "key") == KEY
    monkeypatch.setenv(KEY_VARIABLE, text.lstrip("\ufeff"))
    assert read_key(None) == KEY
    monkeypatch.delenv(KEY_VARIABLE)
    assert read_key(None) is None


@pytest.mark.parametrize("content", [b"", b"secret\nsecret", b"secret" * 1000, "secret".encode("utf-16"), None])
def test_a_bad_key_is_refused_and_not_shown(tmp_path, content):
    path = tmp_path / "key" if content is not None else tmp_path / "secret"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError) as refusal:
        read_key(path)
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")


def test_a_flood_is_dropped_and_said_and_the_link_recovers(bench, monkeypatch):
    monkeypatch.setattr(module, "MAX_PACKETS_PS", 100)
    connection, peer, vehicle = bench.joined()
    for _ in range(20):
        peer.send(vehicle.attitude(1) * 10)
    assert len(until(connection, lambda _: connection.counters["flood_bytes"] == 100 * len(vehicle.attitude(1)))) == 100
    assert "flooded" in connection.notices()[0]
    bench.clock.now_s = 1
    peer.send(vehicle.attitude(2))
    assert times(hear(connection, 1)) == [2]


def test_a_strangers_garbage_costs_none_of_the_vehicles_packets(bench):
    connection, peer, vehicle = bench.joined()
    stranger, noise = bench.peer(), random.Random(0)
    for time_ms in range(20):
        packet = vehicle.attitude(time_ms)
        peer.send(packet[:9]), stranger.send(noise.randbytes(20_000)), peer.send(packet[9:])
        assert times(hear(connection, 1)) == [time_ms]
    assert connection.counters["garbage_bytes"] <= 3000


def test_losses_are_counted_and_late_packets_are_not(bench):
    connection, peer, vehicle = bench.joined()
    packets = [vehicle.attitude(time_ms) for time_ms in range(300)]
    packets[10:12] = packets[11], packets[10]
    del packets[254:257]
    peer.send(b"".join(packets))
    hear(connection, 297)
    assert connection.counters["lost"] == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "nothing has come"), (b"$GPGGA,1", "not MAVLink"), (Speaker().attitude(1), "no heartbeat")],
)
def test_a_link_with_no_vehicle_says_why_once(bench, data, cause):
    connection = bench.open()
    bench.peer().send(data)
    connection.receive(5)
    for bench.clock.now_s in (6, 7, 8):
        assert connection.receive(0) == []
    (notice,) = connection.notices()
    assert cause in notice and not connection.connected


def test_udpout_knocks_as_an_onboard_controller_until_it_is_answered(bench):
    connection = bench.open(f"udpout:127.0.0.1:{bench.port}")
    connection.receive(0), connection.receive(0)  # nobody is there yet
    server = bench.stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    server.bind(("127.0.0.1", bench.port))
    server.settimeout(5)
    bench.clock.now_s = 1
    connection.receive(0)
    data, caller = server.recvfrom(300)
    assert [(each.type, each.autopilot, each.get_srcSystem()) for each in parse(data)] == [(18, 8, 1)]
    server.sendto(Speaker(7).heartbeat(), caller)
    connection.receive(5)
    bench.clock.now_s = 2.5
    connection.receive(0)
    assert waiting(server) == b""
    bench.clock.now_s = 4
    assert hear(connection, 1) and connection.target == (7, 1)


def test_tcp_waits_for_its_server_and_comes_back(bench):
    port, vehicle = free_port(socket.SOCK_STREAM), Speaker()
    connection = bench.open(f"tcp:127.0.0.1:{port}", system=1)
    connection.receive(0), connection.receive(0.01)
    server = bench.stack.enter_context(socket.create_server(("127.0.0.1", port)))
    server.settimeout(5)
    for time_ms in (1, 2):
        bench.clock.now_s += 1
        connection.receive(0)
        with server.accept()[0] as peer:
            peer.sendall(vehicle.heartbeat() + vehicle.attitude(time_ms) + vehicle.attitude(9)[:20] * (time_ms == 1))
            peer.sendall(vehicle.heartbeat() * (time_ms == 2))
            assert times(hear(connection, 2)) == [time_ms]
            connection.transmit(TEXT)
            assert parse(peer.recv(300))[0].text == "hello"
        until(connection, lambda _: not connection.connected)
        connection.transmit(TEXT)
    assert connection.counters["unsent"] == 2


def test_tcpin_gives_up_a_silent_caller_and_never_blocks_on_a_deaf_one(bench):
    place = ("127.0.0.1", free_port(socket.SOCK_STREAM))
    connection = bench.open(f"tcpin:127.0.0.1:{place[1]}", system=1)
    bench.stack.enter_context(socket.create_connection(place))
    connection.receive(5)
    peer = bench.stack.enter_context(socket.socket())
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    peer.connect(place)
    peer.sendall(Speaker().heartbeat())
    bench.clock.now_s = 11
    hear(connection, 1)
    for _ in range(3000):
        connection.transmit(TEXT)
    assert connection.counters["unsent"] > 0
    assert {message.text for message in parse(waiting(peer))} == {"hello"}


def test_serial_survives_a_full_port_and_a_pulled_cable(bench, tmp_path):
    device, vehicle, connection = tmp_path / "ttyUSB0", Speaker(), None
    for time_ms in (1, 2):
        terminal, port = os.openpty()
        device.symlink_to(os.ttyname(port))
        connection = connection or bench.open(f"{device},57600", system=1)
        bench.clock.now_s += 1
        connection.receive(0)
        os.write(terminal, vehicle.heartbeat() + vehicle.attitude(time_ms))
        assert times(hear(connection, 2)) == [time_ms]
        for _ in range(2000):
            connection.transmit(TEXT)
        assert parse(waiting(terminal)[:100])[0].text == "hello"
        os.close(terminal), os.close(port), device.unlink()
        bench.clock.now_s += 1
        until(connection, lambda _, link=connection: not link.connected)
    assert connection.counters["unsent"] > 0 and connection.bytes_ps == 5760
    lost = "the link is lost: the serial port is gone"
    assert connection.notices() == [lost, "the link is back", lost]


@pytest.mark.parametrize("before_the_vehicle", [False, True])
@pytest.mark.parametrize(("stranger", "bytes_ps"), [(False, 5760), (True, math.inf)])
def test_only_the_vehicles_own_radio_marks_the_link_as_slow(bench, before_the_vehicle, stranger, bytes_ps):
    connection, peer, vehicle = bench.open(system=1, key=KEY), bench.peer(), Speaker(key=KEY)
    status = Speaker(51, 68).pack(mavlink.MAVLink_radio_status_message(200, 200, 100, 0, 0, 0, 0))
    if not before_the_vehicle:
        peer.send(vehicle.heartbeat())
    (bench.peer() if stranger else peer).send(status)
    peer.send(vehicle.heartbeat() + vehicle.attitude(1))
    until(connection, times)
    assert connection.bytes_ps == bytes_ps and connection.notices() == []


def test_the_tlog_has_both_directions_in_the_order_of_handling_and_no_key(bench, tmp_path):
    path = tmp_path / "flight.tlog"
    connection, peer, vehicle = bench.joined(key=KEY, record=path)
    keyed = vehicle.pack(mavlink.MAVLink_setup_signing_message(1, 1, list(KEY), 5))
    peer.send(keyed + Speaker().attitude(99) + b"".join(vehicle.attitude(time_ms) for time_ms in (20, 40, 60)))
    for message in connection.receive(5):
        if message.time_boot_ms == 20:
            connection.note(mavlink.MAVLink_named_value_float_message(1, b"noted", 1))
        if message.time_boot_ms == 40:
            connection.transmit(TEXT)
    connection.close()
    assert [message.get_type() for message in parse(waiting(peer))] == ["STATUSTEXT"]
    with closing(mavutil.mavlogfile(str(path))) as log:
        log.mav = mavlink.MAVLink(None)
        log.first_byte = False
        messages = list(iter(log.recv_msg, None))
    kinds = [message.get_type() for message in messages]
    assert kinds == ["HEARTBEAT", "ATTITUDE", "NAMED_VALUE_FLOAT", "ATTITUDE", "STATUSTEXT", "ATTITUDE"]
    assert KEY not in path.read_bytes() and not any(message.get_header().incompat_flags for message in messages)
    (recording,) = tlog.recordings("flight", path.read_bytes())
    assert recording.machine == "copter" and not recording.defects and "attitude" in recording.signals


def test_recording_adds_to_a_tlog_and_spares_other_files(bench, tmp_path):
    path, sizes = tmp_path / "flight.tlog", []
    for _ in range(2):
        bench.joined(record=path)[0].close()
        sizes.append(path.stat().st_size)
    assert sizes == [29, 58]
    path.write_text("my notes")
    with pytest.raises(InputError, match="not a tlog"):
        bench.open(record=path)
    with pytest.raises(InputError, match="cannot be written"):
        bench.open(record=tmp_path / "no" / "where" / "flight.tlog")
    assert path.read_text() == "my notes"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_does_not_stop_the_link(bench):
    connection, peer, vehicle = bench.joined(record=Path("/dev/full"))
    for time_ms in range(1, 4):
        bench.clock.now_s = time_ms
        peer.send(vehicle.attitude(time_ms))
        assert times(hear(connection, 1)) == [time_ms]
    connection.close()
    (notice,) = connection.notices()
    assert "no space left" in notice


def test_a_vehicle_that_starts_in_mavlink_1_is_offered_2_and_followed_there(bench):
    connection, peer, old = bench.open(system=1), bench.peer(), Speaker(dialect=first)
    odometry = mavlink.MAVLink_odometry_message(0, 1, 1, 0, 0, 0, [0] * 4, *[0] * 6, [0] * 21, [0] * 21)
    peer.send(old.heartbeat(autopilot=12))
    hear(connection, 1)
    assert not connection.transmit(odometry) and connection.transmit(module.heartbeat())
    assert [each.get_msgbuf()[0] for each in parse(waiting(peer))] == [0xFD, 0xFE]
    peer.send(Speaker().heartbeat(autopilot=12))
    hear(connection, 1)
    assert connection.transmit(odometry) and connection.transmit(module.heartbeat())
    assert [each.get_type() for each in parse(waiting(peer))] == ["ODOMETRY", "HEARTBEAT"]


def test_a_radio_that_px4_tells_of_may_be_on_another_port(bench):
    connection, peer, vehicle = bench.open(system=1), bench.peer(), Speaker()
    status = Speaker(51, 68).pack(mavlink.MAVLink_radio_status_message(200, 200, 100, 0, 0, 0, 0))
    peer.send(status + vehicle.heartbeat(autopilot=12) + status + vehicle.attitude(1))
    until(connection, times)
    assert connection.bytes_ps == math.inf


@pytest.mark.parametrize(("sender", "seen"), [((1, 197), True), ((1, 1), False), ((2, 197), False)])
def test_a_vision_system_is_known_by_what_it_sends(bench, sender, seen):
    connection, peer, vehicle = bench.joined()
    place = Speaker(*sender).pack(mavlink.MAVLink_vision_position_estimate_message(1, 0, 0, 0, 0, 0, 0))
    peer.send(place + vehicle.attitude(1))
    until(connection, times)
    assert connection.carries_vision == seen


def test_a_disk_that_is_full_at_the_start_costs_only_the_recording(bench, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "mkdir", full)
    connection, _, _ = bench.joined(record=tmp_path / "flights" / "watch.tlog")
    assert "records nothing" in connection.notices()[0]
