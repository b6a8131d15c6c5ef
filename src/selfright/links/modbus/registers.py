"""Where a value lies in a Modbus device, how its words become a number, and how to fetch many in few requests."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

BIT_TABLES = ("coil", "discrete")
TABLES = (*BIT_TABLES, "input", "holding")
BYTE_ORDERS = ("ABCD", "CDAB", "BADC", "DCBA")
FORMATS = {
    **{"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q"},
    **{"float32": "f", "float64": "d"},
}
# The most that one request may ask for: Modbus Application Protocol V1.1b3, functions 1 to 4.
MAX_REGISTERS = 125
MAX_BITS = 2000


@dataclass(frozen=True)
class Register:
    unit: int
    table: str
    address: int  # as on the wire, from 0
    type: str = "uint16"  # a coil or a discrete input counts as one word of 0 or 1
    byte_order: str = "ABCD"
    scale: float = 1.0
    offset: float = 0.0
    bit: int | None = None  # 0 is the least significant

    @property
    def width(self) -> int:
        return struct.calcsize(FORMATS[self.type]) // 2

    @property
    def end(self) -> int:
        return self.address + self.width

    def decode(self, words: Sequence[int]) -> float:
        """The value in the tag's own unit. An infinity is no reading, so it is NaN."""
        (raw,) = struct.unpack(f">{FORMATS[self.type]}", struct.pack(f">{self.width}H", *self._reorder(words)))
        value = (raw if self.bit is None else raw >> self.bit & 1) * self.scale + self.offset
        # 15 digits drop the scale's binary dust: 35 times 0.01 must equal an export's 0.35.
        return float(f"{value:.15g}") if math.isfinite(value) else math.nan

    def encode(self, value: float) -> list[int]:
        """Raises ValueError if the type cannot hold the value."""
        raw = (value - self.offset) / self.scale
        try:
            packed = struct.pack(f">{FORMATS[self.type]}", raw if self.type.startswith("float") else round(raw))
        except (struct.error, OverflowError) as error:
            raise ValueError(value) from error
        return self._reorder(struct.unpack(f">{self.width}H", packed))

    def _reorder(self, words: Sequence[int]) -> list[int]:
        """From the device's order to big-endian, or back."""
        if self.byte_order in ("BADC", "DCBA"):
            words = [word >> 8 | (word & 0xFF) << 8 for word in words]
        return list(reversed(words) if self.byte_order in ("CDAB", "DCBA") else words)


@dataclass
class Block:
    """What one request fetches."""

    unit: int
    table: str
    address: int
    count: int
    registers: list[Register]

    @classmethod
    def of(cls, register: Register) -> "Block":
        return cls(register.unit, register.table, register.address, register.width, [register])

    def decode(self, words: Sequence[int]) -> dict[Register, float]:
        return {r: r.decode(words[r.address - self.address : r.end - self.address]) for r in self.registers}


def plan_reads(registers: Iterable[Register], longest: int = MAX_BITS) -> list[Block]:
    """Neighbours share a request. None splits a value, or spans a gap, which a device may refuse."""
    blocks: list[Block] = []
    for register in sorted(dict.fromkeys(registers), key=lambda r: (r.unit, r.table, r.address)):
        last = blocks[-1] if blocks else None
        most = min(longest, MAX_BITS if register.table in BIT_TABLES else MAX_REGISTERS)
        if (
            last
            and (last.unit, last.table) == (register.unit, register.table)
            and register.address <= last.address + last.count
            and register.end - last.address <= max(most, last.count)
        ):
            last.count = max(last.count, register.end - last.address)
            last.registers.append(register)
        else:
            blocks.append(Block.of(register))
    return blocks
