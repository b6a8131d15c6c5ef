import socket
from contextlib import closing

import pytest
from pymavlink import mavutil

from selfright.core.errors import InputError
from selfright.sim.served.ports import open_port
from selfright.sim.served.server import Server
from selfright.sim.served.vehicle import ServedVehicle


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("scheme", ["udp", "udpout", "tcp", "tcpin"])
def test_pymavlink_given_the_same_address_starts_the_mission(scheme, monkeypatch):
    monkeypatch.setattr(mavutil, "mavlink", mavutil.mavlink)  # it changes version when it hears MAVLink 2
    monkeypatch.setenv("MAVLINK20", "1")
    address = f"{scheme}:127.0.0.1:{free_port(socket.SOCK_STREAM if 'tcp' in scheme else socket.SOCK_DGRAM)}"
    said, notes, vehicle = [], [], ServedVehicle("rover", waits=True)
    with closing(open_port(address)) as port:
        server = Server(vehicle, port, 1, said.append, notes.append)
        for _ in range(3):  # with nobody there
            server.tick()
        with closing(mavutil.mavlink_connection(address, source_system=1, source_component=191)) as link:
            heard = []
            while vehicle.waiting and vehicle.time_s < 20:
                link.write(b"\x00noise")
                link.mav.heartbeat_send(18, 8, 0, 0, 0)
                server.tick()
                heard += iter(link.recv_msg, None)
            link.mav.statustext_send(2, b"gps is lying")
            while not said and vehicle.time_s < 20:
                server.tick()
                heard += iter(link.recv_msg, None)
        server.tick()  # and the client has gone
        server.tick()
    assert {"HEARTBEAT", "RAW_IMU"} <= {each.get_type() for each in heard}
    assert "BAD_DATA" not in {each.get_type() for each in heard}
    assert [line.partition(", ")[2] for line in said] == ["from 1/191: gps is lying"]
    assert [note[:14] for note in notes] == ["Heard a client"]


@pytest.mark.parametrize("address", ["14550", "udp:14550", "udp:127.0.0.1:0", "tcp:127.0.0.1:70000", "/dev/ttyACM0"])
def test_a_wrong_address_is_named(address):
    with pytest.raises(InputError, match="is no address; give one such as udp:"):
        open_port(address)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        open_port(f"tcp:127.0.0.1:{taken.getsockname()[1]}")
