"""The TOML file that says where each tag lies in a Modbus device, and which registers may be written."""

import itertools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selfright.core.errors import InputError
from selfright.links.modbus.registers import BIT_TABLES, BYTE_ORDERS, FORMATS, MAX_BITS, TABLES, Register
from selfright.links.settings import Settings

LARGEST_MAP_BYTES = 4_000_000  # some 40,000 tags
LARGEST_NUMBER = 1e30
SHORTEST_POLL_S = 0.001  # no device answers faster
CONVENTIONS = ("from-0", "from-1", "modicon")
_MODICON_TABLES = {0: "coil", 1: "discrete", 3: "input", 4: "holding"}  # by the leading digit
_SHARED = ("addresses", "unit", "byte_order")  # given at the top, and again for a register that differs
_MANNER = ("framing", "connect_delay", "pause", "longest_read")
_TOP = (*_SHARED, *_MANNER, "interval", "timeout", "serial", "clock", "tags", "writable")
_REGISTER = (*_SHARED, "table", "address", "type", "scale", "offset", "bit")


@dataclass(frozen=True)
class Writable:
    """Where a tag's corrected value goes."""

    value: Register
    flag: Register
    low: float
    high: float
    pace_s: float
    ramps: bool  # also correct a gradual departure, although a real leak or inflow looks the same


@dataclass(frozen=True)
class Serial:
    baud: int
    parity: str  # none, even or odd
    stop_bits: int


@dataclass(frozen=True)
class TagMap:
    path: Path
    tags: Mapping[str, Register]
    writable: Mapping[str, Writable]
    clock: Register | None  # the device's own time, in seconds
    interval_s: float | None  # between polls
    timeout_s: float
    serial: Serial
    # How the device wants to be asked. What is None is found out by trying.
    framing: str | None = None  # tcp or rtu
    connect_delay_s: float | None = None
    pause_s: float | None = None
    longest_read: int = MAX_BITS  # registers or bits

    @property
    def written(self) -> list[Register]:
        return [register for entry in self.writable.values() for register in (entry.value, entry.flag)]

    @property
    def broadcasts(self) -> bool:
        """On a serial line it would."""
        return any(register.unit == 0 for register in (*self.tags.values(), *self.written))


def read_tag_map(path: Path) -> TagMap:
    top = Settings(_load(path), f"{path}: the map", _TOP)
    tags = {}
    for name, entry in _by_tag(top, "tags").items():
        if not name.strip() or not name.isprintable() or name.strip()[0] in "=+-@" or name.lower() == "time":
            top.refuse(f'cannot name a tag {name!r}; use printable text, not "time", that starts with none of = + - @')
        tags[name] = _register(entry, f"{path}: tag {name!r}", top)
    if not tags:
        top.refuse('has no tags; add [tags] and lines like level = { table = "input", address = 0, type = "int16" }')
    clock = _register(top.get("clock"), f"{path}: the clock", top) if "clock" in top else None
    if clock and (clock.table in BIT_TABLES or clock.bit is not None or clock.scale < 0):
        top.refuse("has a clock that cannot count seconds; give it a whole register and a positive scale")
    writable = {}
    for name, entry in _by_tag(top, "writable").items():
        if name not in tags:
            top.refuse(f"marks {name!r} writable but does not read it; add it under [tags]")
        writable[name] = _writable(entry, f"{path}: writable {name!r}", top)
    read = {f"tag {name!r}": register for name, register in tags.items()} | ({"the clock": clock} if clock else {})
    _require_apart(top, read, writable)
    serial = Settings(top.get("serial", {}), f"{path}: [serial]", ("baud", "parity", "stop_bits"))
    return TagMap(
        path,
        tags,
        writable,
        clock,
        top.number("interval", SHORTEST_POLL_S, 86400) if "interval" in top else None,
        top.number("timeout", 0.01, 10, 1.0),
        Serial(
            serial.whole("baud", 300, 4_000_000, 9600),
            serial.word("parity", ("none", "even", "odd"), "none"),
            serial.whole("stop_bits", 1, 2, 1),
        ),
        top.word("framing", ("tcp", "rtu")) if "framing" in top else None,
        top.number("connect_delay", 0, 30) if "connect_delay" in top else None,
        top.number("pause", 0, 10) if "pause" in top else None,
        top.whole("longest_read", 1, MAX_BITS, MAX_BITS),
    )


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_MAP_BYTES + 1)
        if len(data) > LARGEST_MAP_BYTES:
            raise InputError(f"{path}: is over {LARGEST_MAP_BYTES:,} bytes, too large for a tag map; name the map")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); give the tag map with --map") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save the tag map as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is not TOML ({error}){_quoted_line(data, str(error))}; correct that place"
        ) from error


def _quoted_line(data: bytes, complaint: str) -> str:
    """With what cannot be seen spelled out, such as a no-break space that came with pasted text."""
    found = re.search(r"at line (\d+)", complaint)
    line = data.split(b"\n")[int(found[1]) - 1].decode().strip("\r") if found else ""
    return f", at {line[:60]!r}" if line else ""


def _by_tag(top: Settings, key: str) -> dict[str, Any]:
    entries = top.get(key, {})
    if not isinstance(entries, dict):
        top.refuse(f"must give {key} by name; write [{key}.NAME] above each one's settings")
    return entries


def _register(entry: Any, where: str, top: Settings, **defaults: str) -> Register:
    if isinstance(entry, dict) and any(isinstance(value, dict) for value in entry.values()):
        raise InputError(f'{where} holds another table; put a name with dots in quotes, as in "FIC101.PV"')
    own = Settings(entry, where, _REGISTER)
    shared = {key: own if key in own else top for key in _SHARED}
    table, address = _locate(own, shared["addresses"], defaults.get("table"))
    if table in BIT_TABLES and ("bit" in own or str(own.get("type", "bool")).lower() not in ("bool", "bit")):
        own.refuse(f"is a {table}, which holds one bit; leave type and bit out")
    plain = table in BIT_TABLES
    kind = "uint16" if plain else own.word("type", FORMATS, "uint16" if "bit" in own else defaults.get("type"))
    if "bit" in own and kind.startswith("float"):
        own.refuse("takes a bit out of a float; give an integer type")
    register = Register(
        shared["unit"].whole("unit", 0, 255, 1),
        table,
        address,
        kind,
        "ABCD" if plain else shared["byte_order"].word("byte_order", BYTE_ORDERS, "ABCD"),
        own.number("scale", -LARGEST_NUMBER, LARGEST_NUMBER, 1.0),
        own.number("offset", -LARGEST_NUMBER, LARGEST_NUMBER, 0.0),
        own.whole("bit", 0, int(kind[-2:]) - 1) if "bit" in own else None,
    )
    if register.scale == 0:
        own.refuse("has a scale of 0, so it would always read the same; give the size of one count")
    if register.end > 0x10000:
        own.refuse("runs past the last register; check its address and type")
    return register


def _locate(own: Settings, convention_from: Settings, usual_table: str | None) -> tuple[str, int]:
    if "addresses" not in convention_from:
        convention_from.refuse(
            'must say how it counts addresses; start it with addresses = "from-0" (as on the wire), "from-1", '
            'or "modicon" (40001 is the first holding register)'
        )
    convention = convention_from.word("addresses", CONVENTIONS)
    if convention != "modicon":
        first = CONVENTIONS.index(convention)
        return own.word("table", TABLES, usual_table), own.whole("address", first, 0xFFFF + first) - first
    number = own.whole("address", 1, 465536)
    digit, place = divmod(number, 100_000 if number >= 100_000 else 10_000)
    if digit not in _MODICON_TABLES or not 1 <= place <= 0x10000:
        own.refuse(f"has {number}, which is no Modicon address; they start at 1, 10001, 30001 and 40001")
    table = _MODICON_TABLES[digit]
    if own.word("table", TABLES, table) != table:
        own.refuse(f"has the Modicon address {number}, which is in the {table} table; correct the address or the table")
    return table, place - 1


def _writable(entry: Any, where: str, top: Settings) -> Writable:
    own = Settings(entry, where, ("value", "flag", "min", "max", "pace", "ramps"))
    value = _register(own.get("value"), f"{where}: its value", top, table="holding")
    flag = _register(own.get("flag"), f"{where}: its flag", top, table="holding", type="uint16")
    if any(register.table != "holding" or register.bit is not None for register in (value, flag)):
        own.refuse("can only go to whole holding registers; move its value and its flag there")
    if (flag.scale, flag.offset) != (1, 0):
        own.refuse("has a flag with a scale or an offset; leave them out, since the flag is a plain count")
    low, high = (own.number(key, -LARGEST_NUMBER, LARGEST_NUMBER) for key in ("min", "max"))
    if low >= high:
        own.refuse(f"has min {low:g} and max {high:g}; make min the smaller")
    for bound in (low, high):
        try:
            value.encode(bound)
        except ValueError:
            own.refuse(f"has the bound {bound:g}, which its {value.type} cannot hold; check the type and the scale")
    ramps = own.word("ramps", ("true", "false"), "false") == "true"
    return Writable(value, flag, low, high, own.number("pace", 0.0005, 86400, 0.1), ramps)


def _require_apart(top: Settings, read: Mapping[str, Register], writable: Mapping[str, Writable]) -> None:
    """A guard that read its own corrections would believe them."""
    written = [
        (f"the {role} of writable {name!r}", register)
        for name, entry in writable.items()
        for role, register in (("value", entry.value), ("flag", entry.flag))
    ]
    owners: dict[tuple[int, str, int], str] = {}
    for name, register in itertools.chain(read.items(), written):
        for address in range(register.address, register.end):
            owner = owners.setdefault((register.unit, register.table, address), name)
            if owner != name and name not in read:
                top.refuse(f"puts {name} on the same register as {owner}; give it a register of its own")
