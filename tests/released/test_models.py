"""Models as the first release wrote them, in format version 1. Each must open whole, and check as it did, for ever."""

import numpy as np
import pytest

import selfright
from benchmarks.network.logs import STRANGER, WRITE_COIL, capture, from_bytes, request
from selfright.core.modelfile import read_model

# A flight, and the culprit and time of the first alarm in that release. The published methods' come before the fault.
VEHICLES = {
    "copter": ("copter-14", "gps", 94.9),
    "rover": ("rover-07", "gps", 99.7),
    "pid-piper": ("copter-30", None, 74.7),
    "confix": ("copter-34", None, 52.4),
}
MODELS = [*VEHICLES, "plant", "rnn", "network", "kdd", "kernel-mlp"]


@pytest.fixture
def released(shared):
    return lambda name: selfright.load(shared / "released" / f"{name}.model")


def test_every_stored_file_has_a_test(shared):
    """The journal's is with the vehicle's gate."""
    names = {path.name for path in (shared / "released").iterdir()}
    assert names == {"README.md", "ardupilot-1-1.jsonl", *(f"{name}.model" for name in MODELS)}


def is_within(old, new):
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and is_within(value, new[key]) for key, value in old.items())
    return old == new


@pytest.mark.parametrize("name", MODELS)
def test_nothing_of_a_model_is_lost_by_opening_it(name, released, shared, tmp_path):
    released(name).save(tmp_path / "again")
    (arrays, description), (new_arrays, new_description) = map(
        read_model, (shared / "released" / f"{name}.model", tmp_path / "again")
    )
    assert description.pop("version") == 1 and is_within(description, new_description)
    for key, array in arrays.items():
        np.testing.assert_array_equal(new_arrays[key], array, key)


@pytest.mark.parametrize("name", VEHICLES)
def test_a_vehicles_model_raises_the_alarm_that_it_did(name, released, shared):
    log, culprit, raised_s = VEHICLES[name]
    first = selfright.check(shared / "sitl" / f"{log}.tlog.xz", released(name))[0].alarms[0]
    assert (first.culprit, first.raised) == (culprit, pytest.approx(raised_s, abs=0.5))


@pytest.mark.parametrize("name", ["plant", "rnn"])
def test_a_plants_model_finds_the_offset(name, released, shared):
    first = selfright.check(shared / "cases/plant/week.csv", released(name))[0].alarms[0]
    assert first.culprit == "Pressure" and "T00:1" in first.to_json()["raised"]


def test_a_networks_model_knows_its_traffic_and_finds_a_new_master(released, shared):
    (own,) = selfright.read(shared / "data/network/modbus/modbus_test.pcap")
    time_s, server = own.frame.drop_nulls("function").select("time", "target").row(-1)
    (alarm,) = released("network").check(from_bytes(capture([(time_s, request(STRANGER, server, WRITE_COIL))]))).alarms
    assert (released("network").check(own).alarms, alarm.details["sources"]) == ((), [STRANGER])


@pytest.mark.parametrize(("name", "accuracy"), [("kdd", 0.7790), ("kernel-mlp", 0.7335)])
def test_a_model_of_kdd_records_tells_attacks_as_it_did(name, accuracy, released, shared):
    (records,) = selfright.read(shared / "data/nsl-kdd/KDDTest+.txt.xz")
    right = (released(name).check(records).scores["culprit"] == records.frame["label"]).mean()
    assert right == pytest.approx(accuracy, abs=5e-4)
