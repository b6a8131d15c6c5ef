"""The other end of a link, built on pymavlink alone."""

import os
import socket

from pymavlink.dialects.v20 import ardupilotmega as mavlink

PATIENCE = 500  # receives of 10 ms before a test gives up


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


class Speaker:
    def __init__(self, system=1, component=1, dialect=mavlink, key=None):
        self.dialect, self.mav = dialect, dialect.MAVLink(None, system, component)
        self.mav.signing.secret_key, self.mav.signing.sign_outgoing = key, bool(key)

    def pack(self, message, stamp=None):
        if stamp is not None:
            self.mav.signing.timestamp = stamp
        packet = bytes(message.pack(self.mav))
        self.mav.seq = (self.mav.seq + 1) % 256
        return packet

    def heartbeat(self, kind=2, autopilot=3, mode=0, stamp=None):
        return self.pack(self.dialect.MAVLink_heartbeat_message(kind, autopilot, 1, mode, 3, 3), stamp)

    def attitude(self, time_ms, stamp=None):
        return self.pack(self.dialect.MAVLink_attitude_message(time_ms, 0.1, 0.2, 0.3, 0, 0, 0), stamp)


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(connection, done):
    """The messages that come before `done(messages)` holds."""
    messages = []
    for _ in range(PATIENCE):
        messages += connection.receive(0.01)
        if done(messages):
            return messages
    raise AssertionError(f"only {[str(message) for message in messages]} came: {connection.counters}")


def hear(connection, count):
    return until(connection, lambda messages: len(messages) >= count)


def times(messages):
    return [message.time_boot_ms for message in messages if message.get_type() == "ATTITUDE"]


def waiting(peer):
    """All that has reached a socket or a terminal."""
    number, data = peer if isinstance(peer, int) else peer.fileno(), b""
    os.set_blocking(number, False)
    try:
        while chunk := os.read(number, 65536):
            data += chunk
    except BlockingIOError:
        pass
    return data


def parse(data, dialect=mavlink, key=None):
    parser = dialect.MAVLink(None)
    parser.signing.secret_key = key
    return parser.parse_buffer(data) or []
