"""A vehicle that is heard over two links, of which one lags."""

import random
import struct

import numpy as np
import pytest

from selfright.formats.mavlink.copies import LateCopies
from tests.formats.builders import Telemetry


def sent(from_s, until_s):
    """When each packet was sent, and its bytes. The mode changes every second, and the receiver moves at 10 m/s."""
    log, packets = Telemetry(), []

    def add(name, **fields):
        packets.append((time_ms / 1000, log.add(name, **fields).packets[-1][8:]))
        log.link.seq = (log.link.seq + 1) % 256

    for time_ms in range(round(1000 * from_s), round(1000 * until_s), 50):
        add("ATTITUDE", time_boot_ms=time_ms, roll=0.1)
        add("RAW_IMU", time_usec=time_ms * 1000 % 2**32, xgyro=time_ms % 70, zacc=-1000)
        if time_ms % 100 == 0:
            add("HEARTBEAT", type=2, autopilot=3, custom_mode=3 + time_ms // 1000 % 3)
            fix_ms = time_ms - time_ms % 200
            add("GPS_RAW_INT", time_usec=fix_ms * 1000, fix_type=3, lat=10**8 + fix_ms, lon=10**8)
    return packets


def merged(timely, late, lag_s):
    """As they arrive, each with whether it is a late one."""
    heard = [(time_s, False, packet) for time_s, packet in timely]
    return sorted(heard + [(time_s + lag_s, True, packet) for time_s, packet in late], key=lambda each: each[0])


def dropped(heard):
    copies = LateCopies()
    return np.array([copies.is_late(packet, packet[7], now_s) for now_s, _, packet in heard])


def as_tlog(heard):
    return b"".join(struct.pack(">Q", round(1e6 * (1.7e9 + now_s))) + packet for now_s, _, packet in heard)


@pytest.mark.parametrize("lag_s", [0.33, 1, 2.9, 6, 14])
def test_a_file_with_late_copies_reads_as_one_without_and_says_so(read, lag_s):
    packets = sent(40, 70)
    (clean,) = read(as_tlog(merged(packets, [], 0)))
    (run,) = read(as_tlog(merged(packets, [each for each in packets if 45 <= each[0] < 60], lag_s)))
    assert run.modes == clean.modes and clean.defects == ()
    for name in ("gps", "gyro", "attitude"):
        np.testing.assert_array_equal(run.first(name).time_s, clean.first(name).time_s)
        np.testing.assert_array_equal(run.first(name).values, clean.first(name).values)
    assert ["second link" in defect.text for defect in run.defects] == [True]


def test_a_late_packet_is_dropped_even_if_the_timely_link_lost_it():
    packets, chance = sent(40, 70), random.Random(0)
    heard = merged(*([each for each in packets if chance.random() > 0.2] for _ in range(2)), lag_s=4.01)
    late, stamped = np.array([(late, packet[7] != 0) for now_s, late, packet in heard]).T
    wrong = (dropped(heard) != late)[: np.flatnonzero(~late)[-1]]
    assert not (wrong & (stamped & late)[: len(wrong)]).any() and wrong.mean() < 0.01


def test_if_the_timely_link_fails_the_late_one_takes_over_where_that_ended():
    packets = sent(40, 70)
    heard = merged([each for each in packets if each[0] < 55], packets, lag_s=6.01)
    kept = [packet for (_, _, packet), late in zip(heard, dropped(heard), strict=True) if not late and packet[7] == 30]
    stamps_ms = [int.from_bytes(packet[10:14], "little") for packet in kept]
    assert min(np.diff(stamps_ms)) >= -100 and set(stamps_ms) == set(range(40_000, 70_000, 50))


@pytest.mark.parametrize(("again_s", "silence_s"), [(0.5, 0), (5, 3), (30, 30)])
def test_a_reboot_is_no_copy(again_s, silence_s):
    second = [(time_s - again_s + 50 + silence_s, packet) for time_s, packet in sent(again_s, again_s + 10)]
    assert not dropped(merged(sent(40, 50) + second, [], 0)).any()


def test_neither_a_wrap_nor_a_stray_stamp_costs_a_packet():
    packets = sent(4290, 4300)
    packets.insert(100, (packets[100][0], sent(4400, 4401)[0][1]))
    assert not dropped(merged(packets, [], 0)).any()


def test_each_bank_of_outputs_has_its_own_stamps():
    log = Telemetry()
    for time_ms in range(10_000, 12_000, 100):
        log.add("SERVO_OUTPUT_RAW", time_usec=1000 * time_ms)
        log.add("SERVO_OUTPUT_RAW", time_usec=1000 * (time_ms - 500), port=1)
    assert not dropped([(0, False, packet[8:]) for packet in log.packets]).any()
