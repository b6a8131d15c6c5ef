import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfright.links.modbus.registers import BYTE_ORDERS, FORMATS, Register, plan_reads


def words(text):
    return [int(word, 16) for word in text.split()]


@pytest.mark.parametrize(
    ("kind", "value", "spellings"),
    [
        ("float32", 404.17, ["43CA 15C3", "15C3 43CA", "CA43 C315", "C315 CA43"]),
        ("int32", 617001, ["0009 6A29", "6A29 0009", "0900 296A", "296A 0900"]),
        ("int32", -123456789, ["F8A4 32EB", "32EB F8A4", "A4F8 EB32", "EB32 A4F8"]),
        ("float64", 1.5, ["3FF8 0 0 0", "0 0 0 3FF8", "F83F 0 0 0", "0 0 0 F83F"]),
        ("int16", -2, ["FFFE", "FFFE", "FEFF", "FEFF"]),
    ],
)
def test_every_byte_order(kind, value, spellings):
    for order, spelling in zip(("ABCD", "CDAB", "BADC", "DCBA"), spellings, strict=True):
        register = Register(1, "holding", 0, kind, order)
        assert register.decode(words(spelling)) == pytest.approx(value, rel=1e-7)
        assert register.encode(value) == words(spelling)


def test_a_float_is_ieee_754_and_no_scaled_integer():
    register = Register(1, "holding", 0, "float32", "CDAB")
    assert register.decode(words("9BD4 436E")) == pytest.approx(238.609, abs=5e-4)
    assert register.decode(words("077A 429B")) == pytest.approx(77.5146, abs=5e-5)
    assert math.isnan(register.decode(words("0 7F80")))


def test_scale_offset_and_bit():
    assert Register(1, "input", 0, "int16", scale=0.01).decode([35]) == 0.35
    assert Register(1, "input", 0, scale=0.1, offset=-40).decode([650]) == 25
    assert [Register(1, "input", 0, "int16", bit=bit).decode([0x8002]) for bit in (0, 1, 15)] == [0, 1, 1]


@pytest.mark.parametrize("value", [327.68, -327.69, math.nan, math.inf])
def test_a_value_never_wraps_around(value):
    with pytest.raises(ValueError):
        Register(1, "holding", 0, "int16", scale=0.01).encode(value)


def test_no_read_is_too_long_or_splits_a_value():
    floats = [Register(1, "holding", address, "float32") for address in range(0, 200, 2)]
    assert [(block.address, block.count) for block in plan_reads(floats)] == [(0, 124), (124, 76)]
    assert [block.count for block in plan_reads(Register(1, "coil", n) for n in range(2001))] == [2000, 1]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.builds(
            Register,
            st.integers(1, 2),
            st.sampled_from(["input", "holding"]),
            st.integers(0, 30),
            st.sampled_from(list(FORMATS)),
            st.sampled_from(BYTE_ORDERS),
        ),
        max_size=30,
    )
)
def test_reads_cover_what_is_mapped_and_nothing_else(registers):
    blocks = plan_reads(registers)
    asked = {(b.unit, b.table, n) for b in blocks for n in range(b.address, b.address + b.count)}
    assert asked == {(r.unit, r.table, n) for r in registers for n in range(r.address, r.end)}
    decoded = {r: v for b in blocks for r, v in b.decode(range(b.address, b.address + b.count)).items()}
    assert decoded == {r: r.decode(range(r.address, r.end)) for r in registers}
