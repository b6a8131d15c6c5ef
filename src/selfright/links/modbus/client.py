"""A Modbus client, over TCP or a serial line, that never takes one request's answer for another's."""

import logging
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlsplit

from pymodbus import FramerType
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ModbusException

from selfright.core.errors import InputError
from selfright.links.errors import LinkError, RefusedError, SilenceError
from selfright.links.modbus.registers import BIT_TABLES, Block, Register
from selfright.links.modbus.tagmap import TagMap

logging.getLogger("pymodbus").addHandler(logging.NullHandler())  # its failures are reported once, as findings

USUAL_PORT = 502
_READS = {
    "coil": "read_coils",
    "discrete": "read_discrete_inputs",
    "input": "read_input_registers",
    "holding": "read_holding_registers",
}
# Modbus Application Protocol V1.1b3, section 7.
_REFUSALS = {1: "illegal function", 2: "illegal data address", 3: "illegal data value"}
_TROUBLES = {4: "device failure", 6: "device busy", 10: "gateway path unavailable", 11: "no answer behind the gateway"}


@dataclass(frozen=True)
class Manner:
    """How a device wants to be asked."""

    rtu: bool  # a serial line's framing, which a transparent gateway also wants over TCP
    connect_delay_s: float
    pause_s: float  # after each answer


class Link(Protocol):
    def fetch(self, block: Block) -> Sequence[int]: ...

    def store(self, register: Register, words: list[int]) -> None: ...

    def close(self) -> None: ...


class ModbusLink:
    """Connects when it has to. Every failure is a `LinkError`."""

    def __init__(self, source: str, tag_map: TagMap) -> None:
        self._source, self._map = source, tag_map
        self.is_serial = source.lower().startswith("modbus-rtu:")
        rtu = self.is_serial or tag_map.framing == "rtu"
        self.manner = Manner(rtu, tag_map.connect_delay_s or 0.0, tag_map.pause_s or 0.0)
        self._client = _client(source, tag_map, rtu)
        self._answer_owed = False

    def adopt(self, manner: Manner) -> None:
        if (manner.rtu, manner.connect_delay_s) != (self.manner.rtu, self.manner.connect_delay_s):
            self._client.close()
            self._client = _client(self._source, self._map, manner.rtu)
            self._answer_owed &= manner.rtu
        self.manner = manner

    def connect(self) -> None:
        if not self._client.connected:
            if not self._client.connect():
                raise LinkError("the serial port cannot be opened" if self.is_serial else "no connection can be made")
            time.sleep(self.manner.connect_delay_s)

    def fetch(self, block: Block) -> Sequence[int]:
        def request() -> Any:
            return getattr(self._client, _READS[block.table])(block.address, count=block.count, device_id=block.unit)

        if self._answer_owed:
            self._exchange(lambda: self._clear_line(request))
            self._answer_owed = False
        reply = self._exchange(request)
        bits = block.table in BIT_TABLES
        words = [int(bit) for bit in reply.bits] if bits else reply.registers
        if len(words) != (math.ceil(block.count / 8) * 8 if bits else block.count):  # bits come in whole bytes
            self._start_afresh()
            raise LinkError(f"{len(words)} values came in answer to a request for {block.count}")
        return words[: block.count]

    def store(self, register: Register, words: list[int]) -> None:
        if self.manner.connect_delay_s and not self._client.connected:  # the value would be stale by then
            raise LinkError("the connection was lost")
        if len(words) == 1:
            self._exchange(lambda: self._client.write_register(register.address, words[0], device_id=register.unit))
        else:
            self._exchange(lambda: self._client.write_registers(register.address, words, device_id=register.unit))

    def close(self) -> None:
        self._client.close()

    def _exchange(self, request: Callable[[], Any]) -> Any:
        self.connect()
        try:
            reply = request()
        except (ModbusException, OSError) as error:
            self._start_afresh()
            raise SilenceError(f"no answer came within {self._map.timeout_s:g} s") from error
        finally:
            time.sleep(self.manner.pause_s)  # now and not before the next, so that no write waits after the gate
        if reply.isError():
            code = reply.exception_code
            text = f"the device answered with exception {code} ({(_REFUSALS | _TROUBLES).get(code, 'unknown')})"
            raise RefusedError(text) if code in _REFUSALS else LinkError(text)
        return reply

    def _start_afresh(self) -> None:
        """A late answer dies with its TCP connection. From a serial line it may yet come, and bears no number."""
        self._client.close()
        self._answer_owed = self.manner.rtu

    def _clear_line(self, request: Callable[[], Any]) -> Any:
        """Spends one request, whose answer may be the late one, and waits until the line has been silent."""
        reply = request()
        if not self.is_serial:  # pymodbus drops what comes unasked meanwhile
            time.sleep(self._map.timeout_s)
        elif self._client.recv(None) and self._client.recv(None):
            raise ModbusException("the line does not fall silent")
        return reply


class RegisterPort:
    """The gate's view of a link: each lever is a holding register."""

    def __init__(self, link: Link, registers: Mapping[str, Register]) -> None:
        self._link, self._registers = link, registers

    def nearest(self, lever: str, value: float) -> float:
        register = self._registers[lever]
        try:
            return register.decode(register.encode(value))
        except ValueError:
            return math.nan

    def read(self, lever: str) -> float:
        register = self._registers[lever]
        return register.decode(self._link.fetch(Block.of(register)))

    def transmit(self, lever: str, value: float) -> None:
        register = self._registers[lever]
        self._link.store(register, register.encode(value))


def _client(source: str, tag_map: TagMap, rtu: bool) -> ModbusTcpClient | ModbusSerialClient:
    if rtu and tag_map.broadcasts:
        raise InputError(f"{tag_map.path}: unit 0 is every device on a serial line at once; give the device's unit")
    scheme, _, place = source.partition("://")
    if scheme.lower() == "modbus-rtu":
        if not place or "://" in place:
            raise InputError(f"{source}: names no serial device; write it as modbus-rtu:///dev/ttyUSB0")
        if re.fullmatch(r"[^/]+:\d+/?", place):
            raise InputError(
                f"{source}: names no serial device; for RTU through a gateway, write it as modbus://{place}"
            )
        line = tag_map.serial
        return ModbusSerialClient(
            place,
            baudrate=line.baud,
            parity=line.parity[0].upper(),
            stopbits=line.stop_bits,
            timeout=tag_map.timeout_s,
            retries=0,
        )
    try:
        parts = urlsplit(source)
        if not parts.hostname or parts.port == 0 or parts.path.strip("/") or parts.query:
            raise ValueError(source)
        parts.hostname.encode("idna")
    except ValueError:
        raise InputError(f"{source}: is no Modbus address; write it as modbus://HOST:PORT") from None
    framer, port = FramerType.RTU if rtu else FramerType.SOCKET, parts.port or USUAL_PORT
    return ModbusTcpClient(parts.hostname, framer=framer, port=port, timeout=tag_map.timeout_s, retries=0)
