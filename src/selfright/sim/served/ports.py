"""The vehicle's end of the address that a watcher is given. Nothing here blocks, and a client may come and go."""

import socket
from contextlib import suppress
from typing import Any, Protocol

from selfright.core.address import parse
from selfright.core.errors import InputError

READ_BYTES = 65536  # the largest datagram, and the most of a stream that is read in one tick
MAX_DATAGRAMS = 64  # in one tick, so that a flood cannot stop the flight
MAX_CLIENTS = 8
DATAGRAM_BYTES = 1400  # within an Ethernet frame
BACKLOG_BYTES = 1 << 20  # minutes of telemetry: a client that is this far behind is dropped


class Port(Protocol):
    address: str

    def receive(self) -> list[bytes]:
        """What has arrived. A packet may be split between the parts."""

    def send(self, packets: list[bytes]) -> None: ...

    def close(self) -> None: ...


def open_port(address: str) -> Port:
    """It calls a watcher that listens (`udp`, `udpin`, `tcpin`), and listens for one that calls (`tcp`, `udpout`)."""
    where = None
    with suppress(InputError):
        where = parse(address)
    if not where or where.kind == "serial":
        raise InputError(
            f"--serve {address}: is no address; give one such as udp:127.0.0.1:14550 or tcp:127.0.0.1:5760"
        )
    kind = socket.SOCK_STREAM if where.kind.startswith("tcp") else socket.SOCK_DGRAM
    try:
        # IPv4 first, as pymavlink has it.
        family, _, _, _, place = min(socket.getaddrinfo(where.place, where.number, type=kind))
        if kind == socket.SOCK_STREAM:
            return _Tcp(where.text, family, place, listens=where.kind == "tcp")
        return _Udp(where.text, family, place, listens=where.kind == "udpout")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "it is no host name"
        raise InputError(f"--serve {address}: cannot be used ({cause}); try another host or port") from error


class _Udp:
    def __init__(self, address: str, family: int, place: Any, listens: bool) -> None:
        self.address, self._socket = address, socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._fixed, self._callers = [] if listens else [place], list[Any]()
        try:
            if listens:
                self._socket.bind(place)
            else:
                self._socket.bind((_source_for(family, place), 0))
        except OSError:
            self._socket.close()
            raise

    def receive(self) -> list[bytes]:
        found = []
        with suppress(OSError):  # nothing more, or nobody is there yet
            for _ in range(MAX_DATAGRAMS):
                data, sender = self._socket.recvfrom(READ_BYTES)
                found.append(data)
                if sender not in self._fixed + self._callers and not self._is_listener(sender):
                    self._callers = [*self._callers, sender][-MAX_CLIENTS:]
        return found

    def send(self, packets: list[bytes]) -> None:
        datagrams = [b""]
        for packet in packets:
            if len(datagrams[-1]) + len(packet) > DATAGRAM_BYTES:
                datagrams.append(b"")
            datagrams[-1] += packet
        for place in self._fixed + self._callers:
            for datagram in filter(None, datagrams):
                with suppress(OSError):  # lost, as a datagram may be
                    self._socket.sendto(datagram, place)

    def close(self) -> None:
        self._socket.close()

    def _is_listener(self, sender: Any) -> bool:
        """One that listens on every address replies from a particular one."""
        return any(sender[1] == place[1] for place in self._fixed)


def _source_for(family: int, place: Any) -> str:
    """The local address that leads there: a vehicle that talks to loopback cannot be reached from outside."""
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect(place)  # sends nothing
        return str(probe.getsockname()[0])


class _Tcp:
    def __init__(self, address: str, family: int, place: Any, listens: bool) -> None:
        self.address, self._family, self._place = address, family, place
        self._listener = socket.create_server(place, family=family) if listens else None
        self._unsent: dict[socket.socket, bytearray] = {}
        if self._listener:
            self._listener.setblocking(False)

    def receive(self) -> list[bytes]:
        self._connect()
        found = []
        for client in list(self._unsent):
            try:
                if data := client.recv(READ_BYTES):
                    found.append(data)
                else:
                    self._drop(client)
            except BlockingIOError:
                continue
            except OSError:
                self._drop(client)
        return found

    def send(self, packets: list[bytes]) -> None:
        for client, unsent in list(self._unsent.items()):
            unsent += b"".join(packets)
            try:
                del unsent[: client.send(unsent)]
            except BlockingIOError:
                if len(unsent) > BACKLOG_BYTES:
                    self._drop(client)
            except OSError:
                self._drop(client)

    def close(self) -> None:
        for client in list(self._unsent):
            self._drop(client)
        if self._listener:
            self._listener.close()

    def _connect(self) -> None:
        if len(self._unsent) >= (MAX_CLIENTS if self._listener else 1):
            return
        with suppress(OSError):  # nobody is there yet
            client = self._listener.accept()[0] if self._listener else socket.socket(self._family)
            self._unsent[client] = bytearray()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if not self._listener:
                client.connect(self._place)

    def _drop(self, client: socket.socket) -> None:
        del self._unsent[client]
        client.close()
