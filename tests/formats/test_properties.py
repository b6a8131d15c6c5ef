"""Seeded random logs, from writers that share no code with the readers: read back whole, and mangled."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymavlink.DFReader import FORMAT_TO_STRUCT
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.errors import InputError
from selfright.formats.ardupilot import dataflash, dataflash_text
from selfright.formats.mavlink import packets as mavlink_packets
from selfright.formats.px4 import ulog, ulog_framing
from tests.formats.builders import Dataflash, Telemetry, Ulog

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(6)
MESSAGES = [kind for _, kind in sorted(mavlink.mavlink_map.items()) if kind.__module__ == mavlink.__name__]
C_TYPES = {"float": "f", "double": "d", "char": "B", "bool": "B"}
C_TYPES |= {f"int{8 * struct.calcsize(code)}_t": code for code in "bhiq"}
C_TYPES |= {f"uint{8 * struct.calcsize(code)}_t": code for code in "BHIQ"}


def number(generator, code):
    """One that this code of `struct` holds exactly, and a float does too."""
    if code in "efd":
        return float(np.dtype(code).type(generator.normal() * 100))
    bounds = np.iinfo(code)
    return int(generator.integers(max(bounds.min, -(2**52)), min(bounds.max, 2**52), endpoint=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_ardupilot_layout_reads_back_in_binary_and_as_text(seed):
    generator = np.random.default_rng(seed)
    codes = {f"R{k}": "".join(generator.choice(list("bBhHiIqQfdcCeELnNZ"), generator.integers(1, 5))) for k in range(9)}
    log = Dataflash(**{name: (each, ",".join("ABCD"[: len(each)])) for name, each in codes.items()})
    written = {name: [] for name in codes}
    for name in generator.choice(list(codes), 300):
        kinds = [FORMAT_TO_STRUCT[code] for code in codes[name]]
        row = [f"t{generator.integers(999)}" if "s" in c else number(generator, c) * (by or 1) for c, by, _ in kinds]
        written[name].append(row)
        log.add(name, *row)
    binary, text = dataflash.tables(log.binary(), codes.get), dataflash_text.tables(log.text().encode(), codes.get)
    for tables, gaps, *_ in (binary, text):
        assert not gaps and tables.keys() == written.keys()
        for name, rows in written.items():
            for field, column in zip("ABCD", zip(*rows, strict=True), strict=False):
                if isinstance(column[0], str):
                    assert tables[name].text(field) == list(column)
                else:
                    assert_allclose(tables[name][field], column, rtol=1e-14)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_ulog_layout_reads_back_wherever_the_blocks_end(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    monkeypatch.setattr(ulog_framing, "BLOCK", int(generator.integers(50, 5000)))
    kinds = {f"topic{k}": list(generator.choice(list(C_TYPES), generator.integers(1, 9))) for k in range(6)}
    log = Ulog(**{name: ";".join(f"{kind} f{i}" for i, kind in enumerate(each)) for name, each in kinds.items()})
    written = {name: [] for name in kinds}
    for step, name in enumerate(generator.choice(list(kinds), 600)):
        packing = "".join(C_TYPES[kind] for kind in kinds[name])
        row = [ord("D") if generator.random() < 0.5 else number(generator, code) for code in packing]  # false starts
        written[name].append((step * 10**6, *row))
        log.add(name, step, packing, *row)
        if generator.random() < 0.1:
            log.say(step, 6, "DDD")
    found = ulog.contents("", log.binary(), kinds.get)
    assert not found.gaps and {name: table.rows.tolist() for name, table in found.tables.items()} == written


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mavlink_message_reads_back(seed):
    generator = np.random.default_rng(seed)
    log, written = Telemetry(key=bytes(32) if seed % 2 else None), {}
    for kind in generator.choice(MESSAGES, 40):
        arrays = {name for name, length in zip(kind.ordered_fieldnames, kind.array_lengths, strict=True) if length}
        types = {name: C_TYPES[each] for name, each in zip(kind.fieldnames, kind.fieldtypes, strict=True)}
        fields = {name: number(generator, code) for name, code in types.items() if name not in arrays}
        fields = {name: value * (generator.random() < 0.7) for name, value in fields.items()}  # zeros are cut off
        written.setdefault(kind.msgname, []).append(fields)
        log.add(kind.msgname, **fields)
    data = np.frombuffer(log.binary() + bytes(mavlink_packets.PADDING), np.uint8)
    starts = np.cumsum([8, *map(len, log.packets[:-1])])
    packets = mavlink_packets.intact(data, mavlink_packets.headers(data, starts))
    tables = mavlink_packets.decode(data, packets, np.arange(len(starts)), written)
    for name, rows in written.items():
        for field in rows[0]:
            assert_array_equal(tables[name][field], [row[field] for row in rows], err_msg=f"{name}.{field}")


def flights():
    onboard = Dataflash(parameters={"FRAME_CLASS": 1}).add("MODE", 1e6, 5, 5).add("EV", 1e6, 10)
    sent, px4 = Telemetry(), Ulog(sensor_gps="int32_t lat;int32_t lon;int32_t alt;uint8_t fix_type")
    for second in range(1, 6):
        onboard.fly(second, second + 0.5).add("GPS", second * 1e6, 0, 3, second, 9, 47.5, 8.5, 488, 2, 90, -1)
        onboard.add("RCOU", second * 1e6, *range(1100, 1900, 100)).add("ERR", second * 1e6, 11, 2)
        sent.heartbeat().fly(range(1000 * second, 1000 * second + 500, 100)).add("STATUSTEXT", text=b"Hello")
        px4.fly(second, second + 0.5).add("sensor_gps", second, "3iB", 475000000, 85000000, 488000, 3)
        px4.say(second, 4, "Hello").parameter("MC_ROLL_P", 1.0 * second)
    return {"bin": onboard.binary(), "text": onboard.text().encode(), "tlog": sent.binary(), "ulg": px4.binary()}


def mangled(generator, original):
    content = bytearray(original)
    for _ in range(generator.integers(1, 6)):
        at, other, size = *generator.integers(len(content), size=2), generator.choice([1, 1, 2, 8, 60])
        choices = [generator.bytes(size), bytes(size), b"\xff" * size, b"", content[other : other + 2 * size]]
        choices += [b"nan", b"1e999", b"-", b",", b"\n"]
        content[at : at + size] = choices[generator.integers(len(choices))]
    return bytes(content)


@pytest.mark.parametrize("kind", ["bin", "text", "tlog", "ulg"])
def test_a_mangled_log_gives_a_sound_recording_or_one_line(read, kind):
    generator, original, opened = np.random.default_rng(0), flights()[kind], 0
    for _ in range(50):
        try:
            opened += bool(read(mangled(generator, original)))
        except InputError as error:
            assert "\n" not in str(error)
    assert opened >= 35
