import random
import re

import pytest

from selfright.core.errors import InputError
from selfright.links.modbus.registers import Register
from selfright.links.modbus.tagmap import read_tag_map
from selfright.sim.canal.memory import tag_map
from tests.links.devices import tag_map_of

TOP = 'addresses = "from-0"\n'
LEVEL = TOP + '[tags]\nlevel = { table = "holding", address = 0, type = "int32" }\n'


def one(settings, top=TOP):
    return f"{top}[tags]\nlevel = {{ {settings} }}\n"


def writable(value="address = 5, type = 'int16'", flag="address = 6", rest="min = 0\nmax = 9"):
    return f"{LEVEL}[writable.level]\nvalue = {{ {value} }}\nflag = {{ {flag} }}\n{rest}\n"


@pytest.mark.parametrize(
    ("convention", "settings", "table", "on_the_wire"),
    [
        ("modicon", "address = 40110", "holding", 109),
        ("modicon", "address = 465536", "holding", 65535),
        ("modicon", "address = 30001", "input", 0),
        ("from-0", "address = 40069, table = 'holding'", "holding", 40069),
        ("from-1", "address = 110, table = 'input'", "input", 109),
        ("from-1", "address = 40110, addresses = 'modicon'", "holding", 109),
    ],
)
def test_address_conventions(tmp_path, convention, settings, table, on_the_wire):
    found = tag_map_of(tmp_path, one(f"{settings}, type = 'uint16'", f"addresses = '{convention}'\n"))
    assert found.tags == {"level": Register(1, table, on_the_wire)}


def test_a_tag_overrides_the_top(tmp_path):
    top = TOP + "unit = 7\nbyte_order = 'cdab'\n"
    text = one("table = 'input', address = 0, type = 'FLOAT32'", top)
    text += "'FIC.PV' = { Table = 'Input', address = 2, type = 'int32', byte_order = 'DCBA', unit = 8 }"
    assert tag_map_of(tmp_path, text).tags == {
        "level": Register(7, "input", 0, "float32", "CDAB"),
        "FIC.PV": Register(8, "input", 2, "int32", "DCBA"),
    }


def test_a_map_saved_on_windows(tmp_path):
    clean = tag_map_of(tmp_path, tag_map())
    clean.path.write_bytes(tag_map().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_tag_map(clean.path) == clean


def test_nothing_is_writable_and_no_ramp_corrected_unless_the_map_says_so(tmp_path):
    assert tag_map_of(tmp_path, LEVEL).writable == {}
    assert not tag_map_of(tmp_path, writable()).writable["level"].ramps
    assert tag_map_of(tmp_path, writable() + "ramps = true").writable["level"].ramps


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no tags"),
        ("level: 1", "is not TOML"),
        ("\nunit =\xa01", "at 'unit =\\xa01'"),
        ("a = " + "[" * 5000, "is not TOML"),
        ("#" * 4_000_001, "too large"),
        (one("table = 'input', address = 1, type = 'int16'", ""), "must say how it counts addresses"),
        (one("table = 'input', adress = 1"), "did you mean address?"),
        (one("table = 'input', address = 1"), "needs type"),
        (one("table = 'input', address = '1', type = 'int16'"), "unquoted"),
        (one("table = 'input', address = true, type = 'int16'"), "whole number"),
        (one("table = 'input', address = 1, type = 'real'"), '"float32"'),
        (one("table = 'input', address = 65535, type = 'int32'"), "past the last register"),
        (one("table = 'input', address = 1, type = 'int16', scale = 0"), "scale of 0"),
        (one("table = 'input', address = 1, type = 'int16', scale = nan"), "give a number"),
        (one("table = 'input', address = 1, bit = 16"), "from 0 to 15"),
        (one("table = 'coil', address = 1, type = 'int16'"), "one bit"),
        (one("table = 'coil', address = 0", "addresses = 'from-1'\n"), "from 1 to 65536"),
        (one("address = 40000", "addresses = 'modicon'\n"), "no Modicon address"),
        (one("address = 40001, table = 'input'", "addresses = 'modicon'\n"), "in the holding table"),
        (LEVEL.replace("level", "FIC.PV"), "in quotes"),
        (LEVEL.replace("level", "'=cmd()'"), "cannot name a tag"),
        (LEVEL.replace("level", "Time"), "cannot name a tag"),
        (TOP + "[[tags]]\naddress = 1", "[tags.NAME]"),
        (writable().replace("writable.level", "writable.flow"), "does not read it"),
        (writable(value="address = 1, type = 'int16'"), "same register as tag 'level'"),
        (writable(flag="address = 5"), "same register as the value"),
        (writable(flag="address = 6, table = 'coil'"), "whole holding registers"),
        (writable(flag="address = 6, offset = 1"), "plain count"),
        (writable(rest="min = 0"), "needs max"),
        (writable(rest="min = 9\nmax = 0"), "make min the smaller"),
        (writable(rest="min = 0\nmax = 40000"), "cannot hold"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_map_gets_one_line_with_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"\A[^\n]*tags\.toml[^\n]*{re.escape(cause)}[^\n]*\Z"):
        tag_map_of(tmp_path, text)


def test_a_mangled_map_is_read_or_refused_in_one_line(tmp_path):
    draw, refusals = random.Random(0), []
    words = re.split(r"(\W)", writable())
    for _ in range(300):
        mangled = [draw.choice([*words, "-1", "1e99", "[]", "{}"]) if draw.random() < 0.01 else word for word in words]
        try:
            assert tag_map_of(tmp_path, "".join(mangled)).tags
        except InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 300
    assert not any("\n" in refusal for refusal in refusals)
