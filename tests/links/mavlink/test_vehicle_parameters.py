import math
import random
import struct
from collections import Counter, deque

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.links.mavlink import framing
from selfright.links.mavlink.parameters import Parameters
from selfright.links.mavlink.rules import is_question

INT8, INT32, REAL32 = 2, 6, 9


def told(name, raw, kind=REAL32, count=1, place=0):
    payload = raw + struct.pack("<HH16sB", count, place, name.encode(), kind)
    mav, message = mavlink.MAVLink(None, 1, 1), mavlink.MAVLink_param_value_message
    return mav.decode(bytearray(mavlink.MAVLink_message(message.id, "")._pack(mav, message.crc_extra, payload)))


class Vehicle:
    """Serves its parameters at 500 a second, and starts its list again whenever it is asked for it."""

    def __init__(self, count=600, px4=False, lose=lambda message: False, boot_s=0, **options):
        self.values = {f"P{place}": float(place) for place in range(count)}
        self.lose, self.boot_s, self.time_s = lose, boot_s, 0.0
        self.asked, self.changes, self.answers, self.listing = Counter(), [], deque(), deque()
        self.parameters = Parameters(self.ask, (1, 1), px4, **options)

    def ask(self, message):
        assert is_question(message)
        listing = message.get_type() == "PARAM_REQUEST_LIST"
        key = "list" if listing else message.param_id or message.param_index
        self.asked[key] += 1
        if self.time_s < self.boot_s or self.lose(message):
            return
        if listing:
            self.listing = deque(self.values)
        elif key == "_HASH_CHECK":
            self.answers.append(
                told(key, struct.pack("<I", int(sum(self.values.values()))), 5, len(self.values), 65535)
            )
        elif isinstance(key, int) or key in self.values:
            self.answers.append(self.value(list(self.values)[key] if isinstance(key, int) else key))

    def value(self, name):
        names = list(self.values)
        return told(name, struct.pack("<f", self.values[name]), REAL32, len(names), names.index(name))

    def arm(self):
        self.parameters.take(mavlink.MAVLink_heartbeat_message(2, 3, 128, 0, 4, 3))

    def run(self, seconds):
        for _ in range(round(seconds * 50)):
            self.time_s += 0.02
            self.answers.extend(self.value(self.listing.popleft()) for _ in range(min(10, len(self.listing))))
            while self.answers:
                message = self.answers.popleft()
                if not self.lose(message) and (change := self.parameters.take(message)) and change[1] != change[2]:
                    self.changes.append(change)
            self.parameters.pump(self.time_s)
        return self.parameters


@pytest.mark.parametrize(
    ("raw", "value"), [("05000000", 5), ("ffffffff", -1), ("0100807f", 0x7F800001), ("010080ff", -0x7FFFFF)]
)
def test_px4_integers_travel_as_their_own_bytes(raw, value):
    parameters = Parameters(print, (1, 1), bytewise=True)
    assert parameters.take(told("COM_OBL_RC_ACT", bytes.fromhex(raw), INT32)) == ("COM_OBL_RC_ACT", None, value)
    message = parameters.write_message("COM_OBL_RC_ACT", parameters.nearest("COM_OBL_RC_ACT", value))
    assert framing.encode(message, (1, 191), 0)[10:-2] == bytes.fromhex(raw) + b"\1\1COM_OBL_RC_ACT\0\0\6"


def test_ardupilot_integers_travel_as_floats_or_not_at_all():
    parameters = Parameters(print, (1, 1), bytewise=False)
    for name, kind in (("WIDE", INT32), ("NARROW", INT8), ("GAIN", REAL32)):
        assert parameters.take(told(name, struct.pack("<f", 3), kind)) == (name, None, 3)
    assert framing.encode(parameters.write_message("WIDE", 5), (1, 191), 0)[10:14] == struct.pack("<f", 5)
    assert parameters.nearest("WIDE", 1073741824) == 1073741824 and parameters.nearest("NARROW", 4.9) == 5
    assert parameters.nearest("GAIN", 0.1) == 0.10000000149011612
    for name, value in (("WIDE", 1073741825), ("NARROW", 128), ("GAIN", 1e39), ("WIDE", math.nan), ("NONE", 1)):
        assert math.isnan(parameters.nearest(name, value))


def test_wanted_names_come_first_and_absent_ones_are_given_up():
    vehicle = Vehicle()
    vehicle.parameters.want(["P7", "ABSENT", "SIM_GPS1_GLTCH_X"])
    assert not vehicle.run(0.1).settled and vehicle.parameters.values["P7"] == 7
    assert vehicle.run(5).settled
    assert set(vehicle.asked) == {"P7", "ABSENT", 0} and vehicle.asked["ABSENT"] <= 5


@pytest.mark.parametrize("always", [False, True])
def test_only_lost_values_are_asked_for_again(always):
    lost = {405, 448}

    def lose(message):
        hit = message.get_type() == "PARAM_VALUE" and message.param_index in lost
        if hit and not always:
            lost.remove(message.param_index)
        return hit

    vehicle = Vehicle(lose=lose)
    vehicle.parameters.download()
    parameters = vehicle.run(20)
    parameters.download()
    vehicle.run(5)
    assert vehicle.asked == {0: 1, "list": 1, 405: 12 if always else 1, 448: 12 if always else 1}
    assert (parameters.complete, parameters.missing, parameters.downloading) == (not always, sorted(lost), False)


@pytest.mark.parametrize("seed", range(5))
def test_all_comes_through_a_link_that_loses_a_fifth_each_way(seed):
    chance = random.Random(seed)
    vehicle = Vehicle(200, lose=lambda message: chance.random() < 0.2)
    wanted = [f"P{place}" for place in range(0, 400, 5)]
    vehicle.parameters.want(wanted), vehicle.parameters.poll(wanted)
    assert vehicle.run(10).settled and vehicle.parameters.values.keys() >= set(wanted[:40])
    vehicle.parameters.download()
    assert vehicle.run(20).complete and vehicle.parameters.values == vehicle.values


@pytest.mark.parametrize("reason", ["armed", "slow"])
def test_no_list_is_asked_for_when_it_could_slow_a_flight(reason):
    vehicle = Vehicle(200, bytes_ps=5760 if reason == "slow" else math.inf)
    if reason == "armed":
        vehicle.arm()
    vehicle.parameters.download()
    assert 80 < len(vehicle.run(5).values) < 130
    assert vehicle.run(6).complete and not vehicle.asked["list"]


def test_a_list_that_is_cut_short_by_arming_is_finished_by_single_reads():
    vehicle = Vehicle(200)
    vehicle.parameters.download()
    vehicle.run(0.1), vehicle.arm(), vehicle.listing.clear()
    assert vehicle.run(12).complete and vehicle.asked["list"] == 1


def test_px4_is_waited_for_while_it_boots_and_its_list_is_not_restarted():
    vehicle = Vehicle(900, px4=True, boot_s=15)
    vehicle.parameters.want(["P5"]), vehicle.parameters.download()
    assert vehicle.run(10).settled and not vehicle.parameters.answering
    assert vehicle.run(10).complete and vehicle.asked["list"] == 1


def test_a_vehicle_that_never_answers_is_left_alone():
    vehicle = Vehicle(boot_s=math.inf)
    vehicle.parameters.want(["P5"]), vehicle.parameters.download(), vehicle.parameters.poll(["P5"])
    assert not vehicle.run(200).complete and vehicle.asked == {"P5": 4, 0: 60}


def test_places_that_move_during_a_download_lose_no_value():
    vehicle = Vehicle()
    vehicle.parameters.download()
    vehicle.run(0.5)
    vehicle.values = {"NEW": 1.0, **vehicle.values}
    assert vehicle.run(10).complete and vehicle.parameters.values == vehicle.values


def test_simulator_truth_and_strange_names_are_dropped_but_counted():
    vehicle = Vehicle(3)
    vehicle.values |= {"SIM_BARO_DRIFT": 1.0, "SIH_MASS": 1.0, "A\x1b[2J": 1.0}
    vehicle.parameters.download()
    assert vehicle.run(3).complete and list(vehicle.parameters.values) == ["P0", "P1", "P2"]


@pytest.mark.parametrize(("px4", "within_s"), [(False, 11), (True, 3)])
def test_an_unannounced_change_is_found_by_polling(px4, within_s):
    vehicle = Vehicle(40, px4)
    vehicle.parameters.download(), vehicle.parameters.poll(vehicle.values)
    vehicle.run(3), vehicle.asked.clear(), vehicle.changes.clear(), vehicle.run(10)
    assert 30 < vehicle.asked.total() <= 50
    vehicle.values["P7"] = 70
    vehicle.run(within_s)
    assert vehicle.changes == [("P7", 7, 70)]


def test_known_values_are_read_again_on_request():
    vehicle = Vehicle(40)
    vehicle.parameters.download()
    vehicle.run(3)
    vehicle.values["P7"] = 70
    vehicle.parameters.reread(["P7", "ABSENT"])
    assert vehicle.parameters.settled and vehicle.run(0.04).values["P7"] == 70 and "ABSENT" not in vehicle.asked
