import math
import random
from collections import Counter, deque

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.mavlink import signals
from selfright.links.mavlink import rates
from selfright.links.mavlink.rules import is_question
from selfright.links.mavlink.streams import Streams

STEP_S = 0.02
GROUPS = {1: ["RAW_IMU", "SCALED_PRESSURE"], 2: ["GPS_RAW_INT"], 3: ["SERVO_OUTPUT_RAW"], 10: ["ATTITUDE"]}


class Streamed:
    def __init__(self, name, time_s):
        self.name, self.time_s = name, time_s
        self.size = getattr(mavlink, f"MAVLink_{name.lower()}_message").unpacker.size + 12

    def get_type(self):
        return self.name

    def get_msgbuf(self):
        return bytes(self.size)


class Vehicle:
    """Sends only heartbeats until it is asked, through a link with a delay, losses and a capacity."""

    def __init__(self, autopilot="ardupilot", kind=2, lag_s=0.0, loss=0.0, carries=math.inf, seed=0, **options):
        self.kind, self.lag_s, self.loss, self.carries, self.chance = kind, lag_s, loss, carries, random.Random(seed)
        self.old = self.deaf = False
        self.buffer = 2048  # bytes
        self.allowance = math.inf  # bytes a second, to which PX4 slows all its streams alike
        self.now_s = self.busy_s = 0.0
        self.up, self.down, self.asked, self.dropped = deque(), deque(), [], 0
        self.boot(100)
        self.streams = Streams(self.ask, (1, 1), autopilot, **options)
        self.heard_s = 0.0

    def boot(self, ago_s):
        self.booted_s, self.rates_hz, self.owed = self.now_s - ago_s, {"HEARTBEAT": 1}, Counter(HEARTBEAT=1)

    def ask(self, message):
        assert is_question(message)
        self.asked.append(message)
        if not self.deaf and self.chance.random() >= self.loss:
            self.up.append((self.now_s + self.lag_s, message))

    def send(self, message):
        if (self.busy_s - self.now_s) * self.carries > self.buffer:
            self.dropped += 1
        elif self.chance.random() >= self.loss:
            self.busy_s = max(self.busy_s, self.now_s) + len(message.get_msgbuf()) / self.carries
            self.down.append((self.busy_s + self.lag_s, message))

    def emit(self, name):
        beat = mavlink.MAVLink_heartbeat_message(self.kind, 3, 0, 0, 3, 3)
        self.send(beat if name == "HEARTBEAT" else Streamed(name, self.now_s - self.booted_s))

    def obey(self, message):
        if message.get_type() == "TIMESYNC":
            self.send(mavlink.MAVLink_timesync_message(round((self.now_s - self.booted_s) * 1e9), message.ts1))
        elif message.get_type() == "REQUEST_DATA_STREAM":
            self.rates_hz |= dict.fromkeys(GROUPS.get(message.req_stream_id, []), message.req_message_rate)
        elif message.get_type() == "COMMAND_LONG":
            self.send(mavlink.MAVLink_command_ack_message(message.command, 3 if self.old else 0))
            if message.command == 520 or (message.command == 512 and not self.old):
                self.emit("HEARTBEAT" if message.param1 == 0 else "AUTOPILOT_VERSION")
            elif not self.old and (name := mavlink.mavlink_map[message.param1].msgname) != "GPS2_RAW":
                self.rates_hz[name] = 1e6 / message.param2

    def run(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.now_s += STEP_S
            while self.up and self.up[0][0] <= self.now_s + 1e-6:
                self.obey(self.up.popleft()[1])
            share = min(self.allowance / rates.load(self.rates_hz), 1) if self.allowance < math.inf else 1
            for name, hz in self.chance.sample(list(self.rates_hz.items()), len(self.rates_hz)):
                self.owed[name] += share * hz * STEP_S
                if self.owed[name] >= 1:
                    self.owed[name] -= 1
                    self.emit(name)
            while self.down and self.down[0][0] <= self.now_s + 1e-6:
                message = self.down.popleft()[1]
                self.heard_s = getattr(message, "time_s", self.heard_s)
                self.streams.take(message)
            self.streams.pump(self.heard_s)
        return self.streams

    def commands(self, command):
        return Counter(message.param1 for message in self.asked if getattr(message, "command", 0) == command)

    def sent(self, kind):
        return [message for message in self.asked if message.get_type() == kind]


def test_all_that_gives_a_signal_is_asked_for():
    asked = rates.plan("ardupilot", True, math.inf) | rates.plan("px4", True, math.inf)
    # ATTITUDE says the same as the first; the second is our own note in a tlog; and firmware that lacks the third
    # complains of the request to the ground station.
    assert set(signals.MESSAGES) - set(asked) <= {"ATTITUDE_QUATERNION", "DEBUG_VECT", "GNSS_INTEGRITY"}


@pytest.mark.parametrize(("kind", "imu_hz"), [(2, 50), (10, 25)])
def test_streams_are_asked_for_once_and_absent_ones_a_few_times(kind, imu_hz):
    vehicle = Vehicle(kind=kind)
    heard_hz = vehicle.run(30).heard_hz
    expected = {"RAW_IMU": imu_hz, "ATTITUDE": imu_hz, "SERVO_OUTPUT_RAW": imu_hz, "GPS_RAW_INT": 10, "HEARTBEAT": 10}
    assert {name: heard_hz[name] for name in expected} == pytest.approx(expected, rel=0.06)
    intervals = vehicle.commands(511)
    assert 1 < intervals.pop(mavlink.MAVLINK_MSG_ID_GPS2_RAW) <= 12 and set(intervals.values()) == {1}
    assert vehicle.commands(512) == {148: 1} and not vehicle.sent("REQUEST_DATA_STREAM")
    beats = vehicle.sent("HEARTBEAT")
    assert 29 <= len(beats) <= 31 and {(beat.type, beat.autopilot) for beat in beats} == {(18, 8)}


def test_px4_is_asked_for_each_heartbeat():
    assert 9 <= Vehicle("px4").run(6).heard_hz["HEARTBEAT"] <= 12


def test_old_firmware_is_asked_by_groups():
    vehicle = Vehicle()
    vehicle.old = True
    assert vehicle.run(15).heard_hz["RAW_IMU"] == pytest.approx(50, rel=0.05)
    assert vehicle.commands(520) == {1: 1}


def test_a_rate_that_a_ground_station_keeps_lowering_is_restored():
    vehicle = Vehicle()
    for _ in range(8):
        vehicle.rates_hz["RAW_IMU"] = 4
        vehicle.run(7)
        assert vehicle.rates_hz["RAW_IMU"] == 50


def test_a_reboot_that_silences_every_stream_is_overcome():
    vehicle = Vehicle()
    vehicle.run(5), vehicle.boot(4)
    streams = vehicle.run(10)
    assert streams.heard_hz["RAW_IMU"] == pytest.approx(50, rel=0.05) and streams.delay_s == pytest.approx(STEP_S)


def test_a_deaf_vehicle_is_asked_a_few_times_and_again_once_it_answers():
    vehicle = Vehicle()
    vehicle.deaf, vehicle.rates_hz["ATTITUDE"] = True, 4
    assert vehicle.run(40).delay_s == math.inf and max(vehicle.commands(511).values()) == 6
    vehicle.deaf = False
    assert vehicle.run(6).heard_hz["RAW_IMU"] == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize(("lag_s", "loss"), [(0.02, 0), (0.1, 0.2), (0.6, 0.2)])
def test_the_delay_is_both_ways_and_ends_when_answers_do(lag_s, loss):
    vehicle = Vehicle(lag_s=lag_s, loss=loss)
    assert vehicle.streams.delay_s == math.inf
    vehicle.run(15)
    assert [vehicle.run(0.1).delay_s for _ in range(300)] == pytest.approx([2 * lag_s] * 300, abs=0.021)
    assert vehicle.rates_hz["RAW_IMU"] == 50
    vehicle.deaf = True
    assert vehicle.run(2.1 + 2 * lag_s).delay_s == math.inf


def test_anothers_timesync_is_no_answer():
    vehicle = Vehicle()
    vehicle.deaf, vehicle.rates_hz["ATTITUDE"] = True, 50
    streams = vehicle.run(1)
    streams.take(mavlink.MAVLink_timesync_message(101 * 10**9, 101 * 10**9))
    streams.take(vehicle.sent("TIMESYNC")[-1])  # our own, come back
    assert streams.delay_s == math.inf


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
def test_a_known_radio_is_never_choked_and_still_carries_an_imu(autopilot):
    vehicle = Vehicle(autopilot, carries=3500, bytes_ps=5760)
    streams = vehicle.run(20)
    assert vehicle.dropped == 0 and streams.delay_s < 0.25
    assert streams.heard_hz["SCALED_IMU" if autopilot == "px4" else "RAW_IMU"] >= 10


@pytest.mark.parametrize("carries", [3500, 5760])
def test_a_radio_that_nobody_told_of_is_found_and_not_choked_again(carries):
    vehicle = Vehicle(carries=carries)
    vehicle.run(14)
    dropped, delays_s = vehicle.dropped, [vehicle.run(0.2).delay_s for _ in range(200)]
    assert dropped > 0 and max(delays_s) < 0.6 and sum(delay_s > 0.25 for delay_s in delays_s) < 20
    assert vehicle.streams.heard_hz["RAW_IMU"] >= 9


def test_a_slight_overload_is_relieved_and_full_rates_return_when_they_can():
    vehicle = Vehicle(carries=1e5)
    vehicle.run(3)
    vehicle.carries, vehicle.buffer = 10_000, 8192
    assert vehicle.run(7).delay_s > 0.5 and vehicle.run(10).delay_s < 0.25
    vehicle.carries = math.inf
    assert vehicle.run(35).heard_hz["RAW_IMU"] == pytest.approx(50, rel=0.05)


def test_a_ground_station_that_lowers_every_rate_costs_under_a_second():
    vehicle = Vehicle()
    for seconds in (5, 5.3, 5.9):
        vehicle.run(seconds)
        vehicle.rates_hz = dict.fromkeys(vehicle.rates_hz, 4)
        vehicle.run(0.8)
        assert vehicle.rates_hz["RAW_IMU"] == vehicle.rates_hz["ATTITUDE"] == 50


@pytest.mark.parametrize(("baud", "imu_hz", "odometry_hz"), [(115200, 17, 0.2), (230400, 30, 0.2), (921600, 48, 30)])
def test_px4s_other_streams_make_room_only_where_it_is_short(baud, imu_hz, odometry_hz):
    vehicle = Vehicle("px4", bytes_ps=baud / 10)
    vehicle.rates_hz |= {"ODOMETRY": 30, "ATTITUDE_QUATERNION": 50, "RC_CHANNELS": 20, "ALTITUDE": 10}
    vehicle.allowance = baud / 20
    assert vehicle.run(15).heard_hz["SCALED_IMU"] >= imu_hz
    assert vehicle.rates_hz["ODOMETRY"] == pytest.approx(odometry_hz)
