import struct
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.kinds import kind_of
from selfright.formats.mavlink import tlog
from tests.formats.builders import Telemetry

PX4 = 12


@pytest.mark.parametrize(
    ("name", "imu_clock_lag_s"), [("data/flight-logs/tlog/droneshare_copter.tlog", 4.45), ("sitl/copter-21.tlog.xz", 0)]
)
def test_signals_equal_pymavlinks(read, unpacked, name, imu_clock_lag_s):
    path = unpacked(name)
    log, messages = mavutil.mavlogfile(str(path)), defaultdict(list)
    log.mav = mavlink.MAVLink(None)
    log.first_byte, log.mav.robust_parsing = False, True
    while (message := log.recv_msg()) is not None:
        messages[message.get_type()].append(message)
    log.close()
    (run,) = read(path)

    def fields(kind, stamp, *names):
        rows = {getattr(m, stamp): [getattr(m, field) for field in (stamp, *names)] for m in messages[kind]}
        return np.array(list(rows.values()), float)

    attitude = fields("ATTITUDE", "time_boot_ms", "roll", "pitch", "yaw")
    assert_allclose(run.first("attitude").time_s, attitude[:, 0] / 1000)
    assert_allclose(run.first("attitude").values, attitude[:, 1:])
    imu = fields("RAW_IMU", "time_usec", "xgyro", "yacc", "zmag")
    ours = [run.first("gyro").time_s, *(run.first(n).values[:, i] for i, n in enumerate(["gyro", "accel", "compass"]))]
    assert_allclose(ours[0], imu[:, 0] / 1e6 + imu_clock_lag_s, rtol=0, atol=0.01 if imu_clock_lag_s else 1e-9)
    assert_allclose(np.column_stack(ours[1:]), imu[:, 1:] * (1e-3, 9.80665e-3, 1e-7))
    gps = fields("GPS_RAW_INT", "time_usec", "lat", "lon", "alt") * (1e-6, 1e-7, 1e-7, 1e-3)
    assert_allclose(np.column_stack([run.first("gps").time_s, run.first("gps").values[:, :3]]), gps, rtol=1e-12)
    assert_allclose(
        run.first("baro")["pressure_pa"], fields("SCALED_PRESSURE", "time_boot_ms", "press_abs")[:, 1] * 100
    )
    servos = fields("SERVO_OUTPUT_RAW", "time_usec", *(f"servo{n}_raw" for n in range(1, 5)))
    assert_allclose(run.first("motors").values, np.clip(servos[:, 1:] / 1000 - 1, 0, 1))
    settings = {m.param_id: m.param_value for m in messages["PARAM_VALUE"] if not m.param_id.startswith("SIM_")}
    assert run.parameters_at(np.inf) == settings


@pytest.mark.parametrize("options", [{"version": 1}, {"version": 2}, {"key": bytes(range(32))}])
def test_each_wire_format_and_its_checksum(read, options):
    log = Telemetry(**options).heartbeat().fly(range(1000, 3000, 100))
    log.packets[11] = log.packets[11][:23] + bytes([log.packets[11][23] ^ 1]) + log.packets[11][24:]
    (run,) = read(log.binary())
    assert_allclose(run.first("attitude").time_s, np.delete(np.arange(10, 30), 10) / 10)
    assert ["at 1.9 s" in defect.text for defect in run.defects] == [True]


def test_a_message_of_another_dialect_is_no_damage(read):
    log = Telemetry().heartbeat().fly([1000, 1100])
    log.packets.insert(2, bytes(8) + bytes([0xFD, 2, 0, 0, 0, 1, 1, 0x34, 0xAB, 0]) + b"abcd")
    assert read(log.binary())[0].defects == ()


def test_a_reboot_starts_a_new_run(read):
    log = Telemetry().heartbeat(base_mode=128).fly(range(799_000, 800_001, 20))
    log.wall_s += 5
    runs = read(log.heartbeat().fly(range(1200, 2201, 20)).binary())
    assert [run.span_s for run in runs] == [(799, 800), (1.2, 2.2)]
    assert [list(run.first("armed")["armed"]) for run in runs] == [[1], [0]]


@pytest.mark.parametrize(("silence_s", "boots"), [(59, 1), (600, 2)])
def test_a_reboot_out_of_contact_is_told_from_a_lost_link(read, silence_s, boots):
    log = Telemetry().heartbeat().fly(range(20_000, 21_000, 20))
    log.wall_s += silence_s
    assert len(read(log.fly(range(80_000, 81_000, 20)).binary())) == boots


def test_the_32_bit_wrap_is_no_reboot(read):
    (run,) = read(Telemetry().heartbeat().fly(range(4294967290 - 200, 4294967290 + 200, 20)).binary())
    assert_allclose(np.diff(run.first("attitude").time_s), [0.02] * 19, atol=1e-6)


def test_other_clocks_are_brought_to_the_boot_clock(read):
    log, times_ms = Telemetry().heartbeat(), np.arange(4_294_000, 4_296_000, 100)
    for ms in times_ms.tolist():
        log.fly([ms]).add(
            "GPS_RAW_INT", time_usec=1_700_000_000_000_000 + ms * 1000, fix_type=3, lat=1, cog=65535, vel=9
        )
        log.add("SERVO_OUTPUT_RAW", time_usec=ms * 1000 % 2**32, servo1_raw=1500)
    (run,) = read(log.binary())
    assert_allclose(run.first("motors").time_s, times_ms / 1000, rtol=1e-12)
    assert_allclose(run.first("gps").time_s, times_ms / 1000, rtol=0, atol=0.05)
    assert np.isnan(run.first("gps")["north_mps"]).all()


@pytest.mark.parametrize(("behind_s", "left_s"), [(0.2, 0.2), (1.5, 0), (2.98, 0), (4.4, 0)])
def test_a_late_counter_is_corrected_but_a_short_delay_is_real(read, behind_s, left_s):
    log = Telemetry().heartbeat()
    for ms in range(10_000, 15_000, 50):
        log.fly([ms]).add("RAW_IMU", time_usec=round(ms * 1000 - behind_s * 1e6), xgyro=1)
    assert_allclose(read(log.binary())[0].first("gyro").time_s, np.arange(200, 300) / 20 - left_s, rtol=0, atol=0.03)


def test_rows_without_a_fix_stay_although_their_stamp_stands_still(read):
    log = Telemetry().heartbeat()
    for ms in range(1000, 21_000, 200):
        log.fly([ms]).add("GPS_RAW_INT", time_usec=min(ms, 2000) * 1000, fix_type=3 if ms <= 2000 else 1, lat=1)
    gps = read(log.binary())[0].first("gps")
    assert_allclose(gps.time_s, np.arange(1, 21, 0.2), atol=0.11)
    assert np.isnan(gps["latitude_deg"]).sum() == 94


def test_only_autopilots_are_vehicles(read):
    log = Telemetry().heartbeat((42, 250), autopilot=8).heartbeat((255, 190), type=6, base_mode=128)
    log.heartbeat(custom_mode=5).heartbeat((1, 154), type=26, autopilot=8, base_mode=128).heartbeat((2, 1), type=10)
    for sender, start_ms in {(42, 250): 0, (1, 1): 10_000, (1, 154): 20_000, (2, 1): 30_000, (255, 190): 0}.items():
        log.fly([start_ms, start_ms + 1000], sender)
    copter, rover = read(log.binary())
    assert (copter.machine, copter.span_s, rover.machine, rover.span_s) == ("copter", (10, 11), "rover", (30, 31))
    assert [mode.text for mode in copter.modes] == ["LOITER"] and not copter.first("armed").values.any()


def test_px4_integers_travel_bytewise(read):
    log = Telemetry().heartbeat(autopilot=PX4, custom_mode=4 << 16 | 4 << 24).fly([1000])
    for name, value in [(b"COM_OBL_RC_ACT", 5), (b"COM_OBL_RC_ACT", 5), (b"COM_OBL_RC_ACT", -1), (b"_HASH_CHECK", 7)]:
        log.add(
            "PARAM_VALUE", param_id=name, param_type=6, param_value=struct.unpack("<f", struct.pack("<i", value))[0]
        )
    (run,) = read(log.fly([2000]).binary())
    assert run.parameters == {"COM_OBL_RC_ACT": 5}
    assert run.parameter_changes == (pytest.approx((1.6, "COM_OBL_RC_ACT", 5, -1)),)
    assert run.modes[0].text == "MISSION"


def test_px4s_two_imu_messages_are_one_sensor(read):
    log = Telemetry().heartbeat(autopilot=PX4)
    for step in range(100):
        ms, updated = 1000 + 20 * step, 0x3F if step % 4 else 0x1FFF
        log.add("HIGHRES_IMU", time_usec=ms * 1000, xgyro=0.5, xmag=0.25, abs_pressure=101325, fields_updated=updated)
        if step % 10 == 0:
            log.add("SCALED_IMU", time_boot_ms=ms, xgyro=400, xmag=200)
    (run,) = read(log.binary())
    assert {name: [len(s) for s in run.signals[name].values()] for name in ("gyro", "compass", "baro")} == {
        "gyro": [100],
        "compass": [25],
        "baro": [25],
    }
    assert_allclose([run.first("compass").values[0, 0], *run.first("baro").values[0]], [25e-6, 0, 101325])


def test_texts_mission_and_truth(read):
    log = Telemetry().heartbeat().fly([1000]).add("SIM_STATE", xgyro=1).add("HIL_SENSOR", time_usec=10**6, xgyro=1)
    log.add("STATUSTEXT", severity=2, text=b"a" * 50, id=1).add("STATUSTEXT", severity=2, text=b"b", id=1, chunk_seq=1)
    log.add("STATUSTEXT", severity=6, text=b"Mission: 1").add("MISSION_COUNT", count=2)
    log.add("MISSION_ITEM_INT", seq=1, command=178, x=5).add("MISSION_ITEM_INT", command=16, x=47 * 10**7, y=10**7, z=9)
    (run,) = read(log.add("MISSION_ITEM_INT", command=5001, mission_type=1).fly([2000]).binary())
    assert [message[1:] for message in run.messages] == [("a" * 50 + "b", True), ("Mission: 1", False)]
    assert_allclose(run.mission, [(16, 47, 1, 9), (178, np.nan, np.nan, 0)])
    assert run.signals.keys() == {"attitude", "armed"}


def upload(log, commands, answers, sender=(255, 190), system=1, **fields):
    log.add("MISSION_COUNT", sender, target_system=system, count=len(commands))
    for seq, command in enumerate(commands):
        log.add("MISSION_ITEM_INT", sender, target_system=system, seq=seq, command=command, **fields)
    for answer in answers:
        log.add("MISSION_ACK", (system, 1), target_system=sender[0], type=answer)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"answers": [0]}, [16, 20]),
        ({"answers": [13, 0]}, [16, 20]),
        ({"answers": [4]}, [22, 16, 21]),
        ({"answers": []}, [22, 16, 21]),
        ({"answers": [0], "system": 2}, [22, 16, 21]),
    ],
    ids=["accepted", "after a repeat", "refused", "unanswered", "for another vehicle"],
)
def test_an_uploaded_mission_counts_once_it_is_accepted(read, second, expected):
    log = Telemetry().heartbeat().fly([1000])
    upload(log, [22, 16, 21], [0], sender=(1, 191))
    upload(log, [16, 20], **second)
    assert [item.command for item in read(log.fly([2000]).binary())[0].mission] == expected


def test_a_guided_target_is_no_mission(read):
    log = Telemetry().heartbeat().fly([1000])
    upload(log, [16], [0], current=2)
    assert read(log.binary())[0].mission == ()


def test_only_the_autopilots_list_is_taken_from_another_component(read):
    log = Telemetry().heartbeat().fly([1000])
    lists = {(1, 190): [b"ARMING_CHECK", b"FRAME"], (1, 154): [b"GMB_K_RATE"], (2, 190): [b"ARMING_CHECK", b"OTHER"]}
    for sender, names in lists.items():
        for name in names:
            log.add("PARAM_VALUE", sender, param_id=name, param_value=sender[0])
    (run,) = read(log.binary())
    assert (run.parameters, run.parameter_changes) == ({"ARMING_CHECK": 1, "FRAME": 1}, ())


def test_real_relayed_parameters_and_uploads(read, shared):
    assert len(read(shared / "data/flight-logs/tlog/teknofest_copter422.tlog.xz")[0].parameters) == 966
    assert len(read(shared / "sitl/px4-06.tlog.xz")[0].mission) == 6


def test_our_simulator_is_named_as_the_firmware(read):
    from selfright.sim.mavlink.announcements import BOOT_TEXT

    log = Telemetry().heartbeat().fly([1000]).add("STATUSTEXT", severity=6, text=BOOT_TEXT.encode())
    assert read(log.binary())[0].firmware == "selfright simulator"


@pytest.mark.parametrize(("packet", "stamp"), [(50, bytes(8)), (51, b"\x7f" * 8)])
def test_a_damaged_arrival_time_beside_a_lost_link_is_no_reboot(read, packet, stamp):
    log = Telemetry().heartbeat().fly(range(20_000, 21_000, 20)).fly(range(30_000, 31_000, 20))
    log.packets[packet] = stamp + log.packets[packet][8:]
    assert len(read(log.binary())) == 1


def test_a_chance_packet_that_starts_inside_another_hides_none_that_follow():
    codec, stamp = mavlink.MAVLink(None, 1, 1), bytes(8)
    header = bytes([0xFD, 60, 0, 0, 0, 1, 1, mavlink.MAVLINK_MSG_ID_ATTITUDE, 0, 0])
    carrier = mavlink.MAVLink_tunnel_message(1, 1, 0, 10, (header + b"x").ljust(128, b"\0"))
    first = stamp + carrier.pack(codec)
    start = first.index(header[:8])
    beats = [mavlink.MAVLink_heartbeat_message(2, 3, 0, 0, 3, 3).pack(codec) for _ in range(4)]
    content = bytearray(first + b"".join(stamp + beat for beat in beats))
    # The false packet's checksum is made to lie in a stamp, which nothing checks.
    stop = len(first) + len(stamp + beats[0]) + 2
    content[start + 1] = stop - start - len(header)
    content[: len(first)] = stamp + packed_again(content[len(stamp) : len(first)], carrier.crc_extra)
    extra = bytes([mavlink.MAVLink_attitude_message.crc_extra])
    content[stop : stop + 2] = struct.pack("<H", mavlink.x25crc(bytes(content[start + 1 : stop]) + extra).crc)
    packets = tlog._packets(np.frombuffer(bytes(content) + bytes(300), np.uint8), len(content), tlog.STAMP)
    assert packets.message.tolist() == [mavlink.MAVLINK_MSG_ID_TUNNEL, 0, 0, 0, 0]


def packed_again(packet, crc_extra):
    return bytes(packet[:-2]) + struct.pack("<H", mavlink.x25crc(bytes(packet[1:-2]) + bytes([crc_extra])).crc)


@pytest.mark.parametrize("options", [{"version": 1}, {"version": 2}, {"key": bytes(range(32))}])
@pytest.mark.parametrize("cut", [0, 5])
def test_a_capture_with_no_stamps_reads_as_its_tlog_does(read, options, cut):
    log = Telemetry(**options).fly([900]).heartbeat().fly(range(10_000, 14_000, 100)).fly(range(1000, 3000, 100))
    runs = read(b"".join(packet[tlog.STAMP :] for packet in log.packets)[cut:])
    for run, stamped in zip(runs, read(log.binary()), strict=True):
        assert_allclose(run.first("attitude").values, stamped.first("attitude").values)
        assert (run.span_s, run.machine, run.booted_s) == (stamped.span_s, "copter", None)
    assert len(runs) == 2 and len(runs[0].defects) == bool(cut)


def test_a_network_capture_that_carries_mavlink_is_no_flight_log(tmp_path):
    payload = b"".join(packet[tlog.STAMP :] for packet in Telemetry().fly(range(1000, 3000, 100)).packets)
    frame = bytes(12) + b"\x08\x00" + bytes(28) + payload
    head = struct.pack("<IHHiIII4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1, 1, 0, len(frame), len(frame))
    (tmp_path / "link").write_bytes(head + frame)
    assert kind_of(tmp_path / "link") == "network"


def test_a_write_of_mavros_is_not_taken_for_the_guards(read):
    log = Telemetry().heartbeat()
    for time_ms, name, reads_back in [(1000, b"ATC_RAT_RLL_P", False), (2000, b"ATC_RAT_PIT_P", True)]:
        log.add("PARAM_VALUE", param_id=name, param_value=0.25).fly([time_ms, time_ms + 100])
        log.add("PARAM_SET", (1, 191), target_system=1, param_id=name, param_value=0.5)
        if reads_back:
            log.add("PARAM_REQUEST_READ", (1, 191), target_system=1, param_id=name, param_index=-1)
        log.fly([time_ms + 200]).add("PARAM_VALUE", param_id=name, param_value=0.5).fly([time_ms + 300])
    (run,) = read(log.binary())
    assert len(run.parameter_changes) == 2 and [change.name for change in run.own_changes] == ["ATC_RAT_PIT_P"]


@pytest.mark.parametrize(("autopilot", "compasses"), [(3, [0, 1]), (PX4, [0])])
def test_px4s_raw_spare_compasses_are_not_read(read, autopilot, compasses):
    log = Telemetry().heartbeat(autopilot=autopilot)
    for name in ("SCALED_IMU", "SCALED_IMU2"):
        log.add(name, time_boot_ms=1000, xgyro=5, xmag=200)
    (run,) = read(log.binary())
    assert list(run.signals["compass"]) == compasses and list(run.signals["gyro"]) == [0, 1]


def test_a_quadplane_that_calls_itself_a_quadrotor_has_a_planes_modes(read):
    log = Telemetry().fly([1000]).heartbeat(custom_mode=6).add("PARAM_VALUE", param_id=b"Q_ENABLE", param_value=1)
    (run,) = read(log.fly([1100]).binary())
    assert (run.machine, [mode.text for mode in run.modes]) == ("other", ["FBWB"])
