"""Modbus devices written from the specification, with no help from pymodbus, that can be made to misbehave."""

import os
import select
import socket
import struct
import threading
import time
import tty
from contextlib import contextmanager

from selfright.links.modbus.tagmap import read_tag_map


def tag_map_of(folder, text):
    path = folder / "tags.toml"
    path.write_text(text, encoding="utf-8")
    return read_tag_map(path)


class Device:
    def __init__(self, words):
        """`words` is address -> value, for all four tables alike."""
        self.words = dict(words)
        self.requests = []  # (unit, function, address, count or value)
        self.withhold = set()  # these requests, counted from 0, are answered only once the next has come
        self.short = False
        self.longest, self.refusal = 2000, 3  # a longer read gets that exception, or with None no answer
        self.gap_s = 0.0  # after an answer, for which it hears nothing
        self._owed, self._answered_s = None, 0.0

    def receive(self, unit, pdu, send):
        function, address, count = struct.unpack(">BHH", pdu[:5])
        self.requests.append((unit, function, address, count))
        too_long = function <= 4 and count > self.longest
        if time.monotonic() - self._answered_s < self.gap_s or (too_long and self.refusal is None):
            return
        reply = bytes([function | 0x80, self.refusal]) if too_long else self._reply(function, address, count, pdu)
        self._answered_s = time.monotonic()
        if self._owed:
            self._owed()
            self._owed = None
        if len(self.requests) - 1 in self.withhold:
            self._owed = lambda: send(reply)
        else:
            send(reply)

    def _reply(self, function, address, count, pdu):
        span = range(address, address + (1 if function == 6 else count))
        if any(place not in self.words for place in span):
            return bytes([function | 0x80, 2])
        if function in (6, 16):
            self.words.update(
                zip(span, [count] if function == 6 else struct.unpack(f">{count}H", pdu[6:]), strict=True)
            )
            return pdu[:5]
        values = [self.words[place] for place in span][: 1 if self.short else None]
        if function in (1, 2):
            data = sum(bool(v) << i for i, v in enumerate(values)).to_bytes((len(values) + 7) // 8, "little")
        else:
            data = struct.pack(f">{len(values)}H", *values)
        return bytes([function, len(data)]) + data


@contextmanager
def _running(step):
    stop = threading.Event()

    def run():
        while not stop.is_set():
            step()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def over_tcp(device, port=0, rtu=False, deaf_s=0.0):
    """With `rtu` it is a transparent gateway, which passes a late answer to whoever is connected by then."""
    listener, clients = socket.create_server(("127.0.0.1", port)), {}

    def answer(client):
        frame = client.recv(300)
        if not frame:
            raise ConnectionError

        def send(pdu):
            if client in clients:
                client.sendall(frame[:4] + struct.pack(">HB", len(pdu) + 1, frame[6]) + pdu)

        if time.monotonic() - clients[client] < deaf_s:
            return
        if rtu:
            _receive_rtu(device, frame, lambda reply: [*clients][-1].sendall(reply))
        elif len(frame) == 6 + int.from_bytes(frame[4:6]):
            device.receive(frame[6], frame[7:], send)

    def step():
        for ready in select.select([*clients, listener], [], [], 0.02)[0]:
            if ready is listener:
                clients[listener.accept()[0]] = time.monotonic()
                continue
            try:
                answer(ready)
            except ConnectionError:
                del clients[ready]
                ready.close()

    try:
        with _running(step):
            yield f"modbus://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        for each in (listener, *clients):
            each.close()


def _crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0xA001 * (value & 1)
    return struct.pack("<H", value)


def _receive_rtu(device, frame, send):
    if _crc(frame[:-2]) == frame[-2:]:
        device.receive(frame[0], frame[1:-2], lambda pdu: send(frame[:1] + pdu + _crc(frame[:1] + pdu)))


@contextmanager
def over_serial(device):
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def step():
        if select.select([ours], [], [], 0.02)[0]:
            _receive_rtu(device, os.read(ours, 300), lambda reply: os.write(ours, reply))

    try:
        with _running(step):
            yield f"modbus-rtu://{os.ttyname(theirs)}"
    finally:
        os.close(ours)
        os.close(theirs)
