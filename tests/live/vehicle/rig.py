"""A watcher on a loopback port, with a clock of the test's own, and ways to feed it."""

import socket
from functools import cache

from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.finding import Finding
from selfright.links.mavlink.connection import Connection
from selfright.live.vehicle.session import SessionOptions
from selfright.live.vehicle.watcher import VehicleWatcher
from selfright.live.watcher import Act

SOURCE = "the link"


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def messages_in(path):
    """The autopilot's, as pymavlink reads them."""
    log, messages = mavutil.mavlink_connection(str(path), dialect="ardupilotmega"), []
    while message := log.recv_msg():
        if (message.get_srcSystem(), message.get_srcComponent()) == (1, 1):
            messages.append(message)
    log.close()
    return messages


@cache
def _codec():
    return mavlink.MAVLink(None, 1, 1)


def packed(message, **changes):
    fields = {name: getattr(message, name) for name in message.fieldnames} | changes
    fields = {name: value.encode() if isinstance(value, str) else value for name, value in fields.items()}
    return mavlink.mavlink_map[message.get_msgId()](**fields).pack(_codec())


class Rig:
    def __init__(self, model, allowed=(), record=None):
        self.wall_s, self.told, self.answers = 0.0, [], []
        port = free_port()
        connection = Connection(f"udp:127.0.0.1:{port}", system=1, record=record, clock=lambda: self.wall_s)
        self.watcher = VehicleWatcher(
            SessionOptions(SOURCE, model, frozenset(allowed)), connection, lambda: self.wall_s
        )
        self.watcher.start()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.connect(("127.0.0.1", port))
        self._socket.setblocking(False)
        self._parser = mavlink.MAVLink(None)

    def send(self, packets, lasts_s=0.02):
        """Gives what the watcher sent back."""
        self.wall_s += lasts_s
        if packets:
            self._socket.send(b"".join(packets))
        self.watcher.receive(1 if packets else 0)
        self.told += self.watcher.told()
        if self.watcher.session and self.watcher.session.detector.calibration:
            self.watcher.session.detector.calibration.wait()
        answers = []
        try:
            while True:
                answers += self._parser.parse_buffer(self._socket.recv(65536))
        except BlockingIOError:
            self.answers += answers
            return answers

    def replay(self, messages):
        burst = []
        for message in messages:
            if (message.get_type() == "ATTITUDE" and burst) or len(burst) >= 50:
                self.send(burst)
                burst = []
            burst.append(bytes(message.get_msgbuf()))
        self.send(burst)

    def fly(self, vehicle, until=lambda: False):
        answers = []
        while not (vehicle.done or until()):
            answers = self.send([message.pack(_codec()) for message in vehicle.step(answers)])

    def close(self):
        self.told += self.watcher.close()
        self._socket.close()

    @property
    def findings(self):
        return [each for each in self.told if isinstance(each, Finding)]

    @property
    def alarms(self):
        """As they ended."""
        return [each for each in self.findings if each.severity == "alarm" and each.end is not None]

    @property
    def acts(self):
        return [each for each in self.told if isinstance(each, Act)]

    @property
    def warnings(self):
        return [each for each in self.told if isinstance(each, str)]
