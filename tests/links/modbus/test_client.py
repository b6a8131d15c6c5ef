from contextlib import closing

import pytest

from selfright.core.errors import InputError
from selfright.links.errors import LinkError, RefusedError
from selfright.links.modbus.client import ModbusLink, RegisterPort
from selfright.links.modbus.registers import Block, Register, plan_reads
from tests.links.devices import Device, over_serial, over_tcp, tag_map_of

MAP = 'addresses = "modicon"\nunit = 3\ntimeout = 0.5\n[tags]\nlevel = { address = 40110, type = "int16" }\n'
both_ways = pytest.mark.parametrize("transport", [over_tcp, over_serial])


def block(address, count=1, table="holding"):
    return Block(3, table, address, count, [])


@pytest.fixture
def tag_map(tmp_path):
    return tag_map_of(tmp_path, MAP)


@both_ways
def test_each_table_is_asked_by_its_function_at_the_wire_address(transport, tag_map):
    device = Device({109: 7, 110: 0, 111: 1})
    with transport(device) as source, closing(ModbusLink(source, tag_map)) as link:
        assert link.fetch(plan_reads(tag_map.tags.values())[0]) == [7]
        assert link.fetch(block(109, 3, "input")) == [7, 0, 1]
        assert link.fetch(block(109, 3, "coil")) == link.fetch(block(109, 3, "discrete")) == [1, 0, 1]
    assert device.requests == [(3, 3, 109, 1), (3, 4, 109, 3), (3, 1, 109, 3), (3, 2, 109, 3)]


@both_ways
def test_a_late_answer_never_lands_on_other_tags(transport, tag_map):
    device = Device({0: 111, 50: 222})
    device.withhold = {1}
    with transport(device) as source, closing(ModbusLink(source, tag_map)) as link:
        assert link.fetch(block(0)) == [111]
        with pytest.raises(LinkError, match="no answer"):
            link.fetch(block(50))
        assert [link.fetch(block(address)) for address in (0, 50, 0, 50)] == [[111], [222], [111], [222]]


@both_ways
def test_refusals_and_answers_of_the_wrong_length_are_errors(transport, tag_map):
    device = Device({0: 1, 1: 2})
    with transport(device) as source, closing(ModbusLink(source, tag_map)) as link:
        with pytest.raises(RefusedError, match="illegal data address"):
            link.fetch(block(1, 2))
        device.short = True
        with pytest.raises(LinkError):
            link.fetch(block(0, 2))


@both_ways
def test_the_port_writes_whole_values(transport, tag_map):
    device = Device({0: 0, 1: 0, 2: 0})
    registers = {"wide": Register(3, "holding", 0, "float32", "CDAB"), "narrow": Register(3, "holding", 2, "int16")}
    with transport(device) as source, closing(ModbusLink(source, tag_map)) as link:
        port = RegisterPort(link, registers)
        port.transmit("wide", 404.17)
        port.transmit("narrow", -2)
        assert port.read("wide") == port.nearest("wide", 404.17)
    assert device.words == {0: 0x15C3, 1: 0x43CA, 2: 0xFFFE}


def test_it_connects_again_when_the_device_is_back(tag_map):
    with over_tcp(Device({0: 1})) as source:
        link = ModbusLink(source, tag_map)
        assert link.fetch(block(0)) == [1]
    with closing(link):
        with pytest.raises(LinkError):
            link.fetch(block(0))
        with over_tcp(Device({0: 2}), int(source.rpartition(":")[2])):
            assert link.fetch(block(0)) == [2]


@pytest.mark.parametrize(
    "source", ["modbus://", "modbus://plc:port", "modbus://plc:70000", "modbus-rtu://", "modbus-rtu://gateway:502"]
)
def test_a_wrong_address_is_named(source, tag_map):
    with pytest.raises(InputError, match="write it as"):
        ModbusLink(source, tag_map)


def test_nothing_is_broadcast_on_a_serial_line(tmp_path):
    with pytest.raises(InputError, match="unit 0"):
        ModbusLink(f"modbus-rtu://{tmp_path}/line", tag_map_of(tmp_path, MAP.replace("unit = 3", "unit = 0")))
