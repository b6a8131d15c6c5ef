"""Bytes to and from UDP, TCP and serial ports. Once one is open, only `read` waits, and only as long as it is told."""

import errno
import math
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import serial

from selfright.core.address import Address
from selfright.core.errors import InputError

RETRY_S = 0.5
DEAD_S = 10.0  # a TCP peer that loses power closes nothing
CHUNK = 2**16  # bytes: the longest datagram
MAX_DATAGRAMS = 512  # in one read, so that a flood cannot hold the caller
RECEIVE_BUFFER = 2**21  # bytes: enough for a parameter list that comes while we are busy
SEND_BUFFER = 2**13  # bytes: small, since a command that has waited is worse than none
SERIAL_BACKLOG = 1024  # bytes, for the same reason
SERIAL_WAIT_S = 0.01

Origin = tuple[Any, ...] | None  # who sent a datagram, where it could be anyone
Clock = Callable[[], float]


class Port(Protocol):
    bytes_ps: float
    trouble: str  # why it is down, if it is

    def read(self, timeout_s: float) -> list[tuple[bytes, Origin]]: ...

    def write(self, packet: bytes, origin: Origin) -> bool:
        """False if it was dropped."""

    def close(self) -> None: ...


def open_port(address: Address, clock: Clock) -> Port:
    try:
        if address.kind == "serial":
            return Serial(address, clock)
        return Udp(address) if address.kind.startswith("udp") else Tcp(address, clock)
    except (socket.gaierror, UnicodeError) as error:
        raise InputError(f"{address.text}: no host is called {address.place}; check the name") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{address.text}: {_refusal(address, error)}") from error


def _refusal(address: Address, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EADDRINUSE, errno.EBUSY, errno.EAGAIN):
        return "another program is using it; stop that program, or have it forward the link to another port"
    if number == errno.EADDRNOTAVAIL:
        calling = "udpout" if address.kind == "udpin" else "tcp"
        return f"{address.place} is not this computer; listen on one of its own addresses, or call with {calling}:"
    if address.kind != "serial":
        return f"it cannot be opened ({_cause(error)}); check the host and the port"
    if number == errno.EACCES:
        return "you may not open it; join the group that owns it, usually dialout"
    return f"it cannot be opened as a serial port ({_cause(error)}); check the cable, and give it as DEVICE,BAUD"


def _cause(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return (os.strerror(number) if number else str(error)).lower()


def _resolve(address: Address, kind: socket.SocketKind) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """IPv4 comes first, since autopilots speak nothing else."""
    family, *_, place = min(socket.getaddrinfo(address.place, address.number, type=kind), key=lambda each: each[0])
    return family, place


class Udp:
    bytes_ps, trouble = math.inf, ""

    def __init__(self, address: Address) -> None:
        family, place = _resolve(address, socket.SOCK_DGRAM)
        self._calls = address.kind == "udpout"
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
            (self._socket.connect if self._calls else self._socket.bind)(place)
        except OSError:
            self._socket.close()
            raise

    def read(self, timeout_s: float) -> list[tuple[bytes, Origin]]:
        found: list[tuple[bytes, Origin]] = []
        if select.select([self._socket], [], [], timeout_s)[0]:
            try:
                while len(found) < MAX_DATAGRAMS:
                    found.append(self._socket.recvfrom(CHUNK))
            except OSError:  # nothing more is waiting, or nobody took our last datagram
                pass
        return found

    def write(self, packet: bytes, origin: Origin) -> bool:
        try:
            return bool(self._socket.send(packet) if self._calls else origin and self._socket.sendto(packet, origin))
        except OSError:
            return False

    def close(self) -> None:
        self._socket.close()


class Tcp:
    """It calls, or takes one caller at a time."""

    bytes_ps = math.inf

    def __init__(self, address: Address, clock: Clock) -> None:
        self.trouble, self._clock = "", clock
        self._family, self._place = _resolve(address, socket.SOCK_STREAM)
        self._listener = socket.create_server(self._place, family=self._family) if address.kind == "tcpin" else None
        if self._listener:
            self._listener.setblocking(False)
        self._socket: socket.socket | None = None
        self._tried_s = self._heard_s = -math.inf
        self._rest = b""  # of a packet that was sent in part

    def read(self, timeout_s: float) -> list[tuple[bytes, Origin]]:
        try:
            if self._socket is None:
                self._connect(timeout_s)
            elif select.select([self._socket], [], [], timeout_s)[0]:
                if data := self._socket.recv(CHUNK):
                    self.trouble, self._heard_s = "", self._clock()
                    return [(data, None)]
                self._drop("the other end closed the connection")
            elif self._clock() - self._heard_s > DEAD_S:
                self._drop("the other end is silent")
        except BlockingIOError:
            pass
        except OSError as error:
            self._drop(_cause(error))
        return []

    def write(self, packet: bytes, origin: Origin) -> bool:
        with suppress(OSError):  # the next read finds out if the connection is gone
            if self._socket and self._rest:
                self._rest = self._rest[self._socket.send(self._rest) :]
            if self._socket and not self._rest:
                self._rest = packet[self._socket.send(packet) :]
                return True
        return False

    def close(self) -> None:
        self._drop("")
        if self._listener:
            self._listener.close()

    def _connect(self, timeout_s: float) -> None:
        if self._listener:
            if select.select([self._listener], [], [], timeout_s)[0]:
                self._adopt(self._listener.accept()[0])
        elif self._clock() - self._tried_s < RETRY_S:
            time.sleep(min(timeout_s, RETRY_S))
        else:
            self._tried_s = self._clock()
            self._adopt(socket.socket(self._family)).connect(self._place)

    def _adopt(self, link: socket.socket) -> socket.socket:
        self._socket, self._heard_s = link, self._clock()
        link.setblocking(False)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        return link

    def _drop(self, trouble: str) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._rest, self.trouble = None, b"", trouble


class Serial:
    def __init__(self, address: Address, clock: Clock) -> None:
        self.trouble, self._clock, self._tried_s = "", clock, -math.inf
        self._port = serial.Serial(
            address.place, address.number, timeout=SERIAL_WAIT_S, write_timeout=0, exclusive=True
        )
        # An autopilot's own USB port runs at USB's speed, whatever the baud rate.
        usb = Path(address.place).resolve().name.startswith(("ttyACM", "cu.usbmodem", "tty.usbmodem"))
        self.bytes_ps = math.inf if usb else address.number / 10

    def read(self, timeout_s: float) -> list[tuple[bytes, Origin]]:
        try:
            if not self._port.is_open:
                if self._clock() - self._tried_s < RETRY_S:
                    time.sleep(min(timeout_s, RETRY_S))
                    return []
                self._tried_s = self._clock()
                self._port.open()
                self.trouble = ""
            for _ in range(math.ceil(timeout_s / SERIAL_WAIT_S)):
                if first := self._port.read(1):
                    return [(first + self._port.read(self._port.in_waiting), None)]
            return [(self._port.read(self._port.in_waiting), None)]
        except OSError:
            self.close()
            self.trouble = "the serial port is gone"
            return []

    def write(self, packet: bytes, origin: Origin) -> bool:
        try:
            if not self._port.is_open or self._port.out_waiting > SERIAL_BACKLOG:
                return False
            # pyserial's write spins while the port is full, even when told not to wait.
            if os.name == "posix" and not select.select([], [self._port], [], 0)[1]:
                return False
            return self._port.write(packet) == len(packet)
        except OSError:
            return False

    def close(self) -> None:
        with suppress(OSError):
            self._port.close()
