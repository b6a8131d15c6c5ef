"""MAVLink frames on a socket, told apart by their headers alone: decoding each would cost more than the firmware."""

import socket
from contextlib import suppress
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

LOOPBACK = "127.0.0.1"
_V2, _V1 = 0xFD, 0xFE
_DECODER = mavlink.MAVLink(None)


class Wire:
    def __init__(self, connected: socket.socket) -> None:
        self.socket, self._rest = connected, b""
        connected.setblocking(False)

    @classmethod
    def udp(cls, port: int, peer_port: int) -> "Wire":
        end = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        end.bind((LOOPBACK, port))
        end.connect((LOOPBACK, peer_port))
        return cls(end)

    @classmethod
    def tcp(cls, connected: socket.socket) -> "Wire":
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(connected)

    def fileno(self) -> int:
        return self.socket.fileno()

    def write(self, data: bytes) -> None:
        with suppress(ConnectionRefusedError, BlockingIOError):  # nobody listens yet, or any more
            self.socket.send(data)

    def read(self) -> list[tuple[int, bytes]]:
        """The id and bytes of each whole frame that is waiting."""
        data, frames, at = self._rest, [], 0
        with suppress(BlockingIOError, ConnectionRefusedError):
            while more := self.socket.recv(65536):
                data += more
        while at + 8 <= len(data):
            if data[at] not in (_V2, _V1):
                at += 1
                continue
            new = data[at] == _V2
            end = at + data[at + 1] + (12 if new else 8)
            if end > len(data):
                break
            frames.append((data[at + 7] | data[at + 8] << 8 if new else data[at + 5], data[at:end]))
            at = end
        self._rest = data[at:]
        return frames


def version(frame: bytes) -> int:
    return 2 if frame[0] == _V2 else 1


def decode(frame: bytes) -> Any:
    return _DECODER.decode(bytearray(frame))


def ids(*names: str) -> frozenset[int]:
    return frozenset(getattr(mavlink, f"MAVLINK_MSG_ID_{name}") for name in names)
