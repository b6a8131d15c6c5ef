"""Devices with habits of their own are read whole, with nothing about them in the map."""

from contextlib import closing, suppress

import pytest

from selfright.core.errors import InputError
from selfright.links.errors import LinkError, SilenceError
from selfright.links.modbus import probe
from selfright.links.modbus.client import ModbusLink
from selfright.links.modbus.probe import Probe
from selfright.links.modbus.registers import Block, plan_reads
from tests.links.devices import Device, over_serial, over_tcp, tag_map_of

WORDS = {address: 100 + address for address in [*range(12), 50]}
TAGS = "".join(f't{address} = {{ table = "input", address = {address}, type = "int16" }}\n' for address in WORDS)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(probe, "CONNECT_DELAYS_S", (0.0, 0.4))
    monkeypatch.setattr(probe, "PAUSES_S", (0.0, 0.1))


def map_with(folder, settings=""):
    return tag_map_of(folder, f'addresses = "from-0"\ntimeout = 0.25\n{settings}\n[tags]\n{TAGS}')


def found(source, tag_map, attempts=4):
    """The settings that the device needs, once a whole poll has been read with them."""
    with closing(ModbusLink(source, tag_map)) as link:
        probe = Probe(link, tag_map, plan_reads(tag_map.tags.values(), tag_map.longest_read), ())
        for _ in range(attempts):
            with suppress(SilenceError):
                blocks = probe.attempt()
                break
        else:
            raise SilenceError
        assert {r.address: v for block in blocks for r, v in block.decode(link.fetch(block)).items()} == WORDS
        return probe.settings(blocks)


@pytest.mark.parametrize(
    ("habits", "line", "settings"),
    [
        ({}, {}, ""),
        ({"withhold": {2}}, {}, ""),
        ({"longest": 4}, {}, "longest_read = 3"),
        ({"longest": 1, "refusal": 2}, {}, "longest_read = 1"),
        ({"longest": 6, "refusal": None}, {}, "longest_read = 6"),
        ({"gap_s": 0.09}, {}, "pause = 0.1"),
        ({}, {"deaf_s": 0.2}, "connect_delay = 0.4"),
        ({"longest": 6}, {"rtu": True}, 'framing = "rtu", longest_read = 6'),
    ],
)
def test_what_a_device_needs_is_found_and_can_be_stated(tmp_path, habits, line, settings):
    device = Device(WORDS)
    vars(device).update(habits)
    with over_tcp(device, **line) as source:
        assert found(source, map_with(tmp_path)) == settings
        assert found(source, map_with(tmp_path, settings.replace(", ", "\n")), attempts=1) == ""
    assert {function for _, function, *_ in device.requests} == {4}


def test_a_serial_device_is_searched_too(tmp_path):
    device = Device(WORDS)
    device.longest = 6
    with over_serial(device) as source:
        assert found(source, map_with(tmp_path)) == "longest_read = 6"


def test_an_address_that_is_refused_is_narrowed_down_to_its_tag(tmp_path):
    device = Device({address: word for address, word in WORDS.items() if address != 7})
    with over_tcp(device) as source, pytest.raises(InputError, match=r"input 7 to 7 from 0 of unit 1 \(t7\)"):
        found(source, map_with(tmp_path))


def test_unit_0_is_never_tried_in_rtu_framing_where_it_is_a_broadcast(tmp_path):
    device = Device(WORDS)
    with over_tcp(device, rtu=True) as source:
        with pytest.raises(SilenceError):
            found(source, map_with(tmp_path, "unit = 0\nconnect_delay = 0"), attempts=2)
        with pytest.raises(InputError, match="unit 0"):
            ModbusLink(source, map_with(tmp_path, 'unit = 0\nframing = "rtu"'))
    assert device.requests == []


def test_a_late_answer_through_a_gateway_never_lands_on_other_tags(tmp_path):
    device, (first, other) = Device(WORDS), (Block(1, "input", address, 1, []) for address in (0, 50))
    device.withhold = {0}
    tag_map = map_with(tmp_path, 'framing = "rtu"')
    with over_tcp(device, rtu=True) as source, closing(ModbusLink(source, tag_map)) as link:
        with pytest.raises(LinkError):
            link.fetch(other)
        assert [link.fetch(block) for block in (first, other, first)] == [[100], [150], [100]]


def test_a_write_never_waits_for_a_device_to_wake(tmp_path):
    device, tag_map = Device(WORDS), map_with(tmp_path, "connect_delay = 0.1")
    with over_tcp(device) as source, closing(ModbusLink(source, tag_map)) as link, pytest.raises(LinkError):
        link.store(tag_map.tags["t0"], [1])
    assert device.requests == []
