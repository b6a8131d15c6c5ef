"""ArduPilot's onboard logs, binary and text."""

from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymavlink import DFReader

from selfright.core.errors import InputError
from selfright.formats.ardupilot import dataflash
from tests.formats.builders import Dataflash

LOGS = "data/flight-logs/"


def by_pymavlink(reader):
    records = defaultdict(list)
    while (record := reader.recv_msg()) is not None:
        records[record.get_type()].append(record)
    reader.close()
    return records


def fields(records, *names):
    return np.array([[getattr(record, name) for name in names] for record in records], float)


def changes(series):
    return [(round(t, 1), int(value)) for t, value in zip(series.time_s, series.values[:, 0], strict=True)]


@pytest.mark.parametrize("name", ["quiver/00000092.BIN", "erle/copter_10-11-2014_105.BIN"])
def test_every_number_equals_pymavlinks(shared, name):
    path = shared / LOGS / name
    expected = by_pymavlink(DFReader.DFReader_binary(str(path)))
    tables, _ = dataflash.tables(path.read_bytes(), lambda record: record)
    assert tables.keys() == expected.keys() - {"FMT"}
    for record, table in tables.items():
        numeric = [field for field in table.rows.dtype.names if table.rows.dtype[field].kind != "S"]
        if numeric:
            assert_allclose(table.stack(*numeric), fields(expected[record], *numeric), rtol=1e-12, err_msg=record)


def test_signals_of_a_real_flight_equal_pymavlinks(read, shared):
    path = shared / LOGS / "quiver/00000092.BIN"
    expected, (run,) = by_pymavlink(DFReader.DFReader_binary(str(path))), read(path)
    for signal, record, names, scale in [
        ("gyro", "IMU", ("GyrX", "GyrY", "GyrZ"), 1),
        ("accel", "IMU", ("AccX", "AccY", "AccZ"), 1),
        ("compass", "MAG", ("MagX", "MagY", "MagZ"), 1e-7),
        ("baro", "BARO", ("Alt", "Press"), 1),
    ]:
        assert run.signals[signal].keys() == {row.I for row in expected[record]}
        for instance, series in run.signals[signal].items():
            rows = [row for row in expected[record] if instance == row.I]
            assert_allclose(series.values, fields(rows, *names) * scale)
            assert_allclose(series.time_s, fields(rows, "TimeUS")[:, 0] / 1e6, rtol=1e-12)
    assert_allclose(run.first("gps").values[:, :3], fields(expected["GPS"], "Lat", "Lng", "Alt"), rtol=1e-12)
    assert_allclose(run.first("gps").values[:, 8:], fields(expected["GPA"], "HAcc", "SAcc"))
    assert_allclose(run.first("motors").values, fields(expected["RCOU"], "C1", "C2", "C3", "C4") / 1000 - 1)
    assert_allclose(run.first("rate_target").values, np.radians(fields(expected["RATE"], "RDes", "PDes", "YDes")))
    assert run.parameters_at(np.inf) == {row.Name: row.Value for row in expected["PARM"]}
    assert (run.firmware, [mode.text for mode in run.modes]) == ("ArduCopter V4.5.7", ["POSHOLD"])


def test_an_old_text_log_equals_pymavlinks(read, shared):
    path = shared / LOGS / "text/mechanical_fail.log"
    expected, (run,) = by_pymavlink(DFReader.DFReader_text(str(path))), read(path)
    assert_allclose(run.first("gps").time_s, fields(expected["GPS"], "T")[:, 0] / 1000)
    assert_allclose(run.first("gps").values[:, :3], fields(expected["GPS"], "Lat", "Lng", "Alt"))
    assert_allclose(run.first("attitude").values[:, :2], np.radians(fields(expected["ATT"], "Roll", "Pitch")))
    assert_allclose(run.first("baro").values[:, :1], fields(expected["CTUN"], "BarAlt"))
    assert_allclose(run.first("throttle").values, fields(expected["CTUN"], "ThrOut") / 1000)
    assert_allclose(run.first("battery").values, fields(expected["CURR"], "Volt", "Curr") / 100)
    assert np.median(np.diff(run.first("attitude").time_s)) == pytest.approx(0.1, abs=0.02)


def test_a_log_without_times_counts_the_loop_and_says_so(read, shared):
    (run,) = read(shared / LOGS / "text/underpowered.log.xz")
    assert_allclose(np.diff(run.first("throttle").time_s), 0.1)
    assert ["no timestamps" in defect.text for defect in run.defects] == [True]


def test_old_rate_targets_are_in_radians_too(read, shared):
    (run,) = read(shared / LOGS / "other-bin/log171.bin.xz")
    assert 0.3 < run.first("rate_target")["x_radps"].std() / run.first("gyro")["x_radps"].std() < 3


def test_a_rovers_target_is_near_it(read, shared):
    (run,) = read(shared / "sitl/rover-09.BIN.xz")
    target, position = run.first("position_target"), run.first("position")
    north_deg = target["latitude_deg"] - np.interp(target.time_s, position.time_s, position["latitude_deg"])
    assert 0 < np.median(np.abs(north_deg)) * 111_000 < 0.5


def test_zeros_after_the_end_lose_nothing(read):
    (run,) = read(Dataflash().fly(1, 10).binary() + bytes(256))
    assert len(run.first("gyro")) == 90
    assert ["256 bytes" in defect.text for defect in run.defects] == [True]


@pytest.mark.parametrize("byte", range(3))
def test_a_broken_header_loses_one_record(read, byte):
    log = Dataflash().fly(1, 10)
    log.records[-40] = log.records[-40][:byte] + b"\x77" + log.records[-40][byte + 1 :]
    (run,) = read(log.binary())
    assert_allclose(np.setdiff1d(np.arange(10, 100), np.round(run.first("gyro").time_s * 10)), [60])
    assert "at 5.9 s" in run.defects[0].text


def test_a_marker_inside_a_body_is_no_record(read):
    log = Dataflash().fly(1, 5)
    lookalike = np.frombuffer(b"\xa3\x95" + bytes([log.types["EV"]]) + b"\x3e", "<f4")[0]
    (run,) = read(log.add("IMU", 5e6, 0, lookalike, 0, 0, 0, 0, -9).fly(5.1, 6).binary())
    assert (len(run.first("gyro")), run.defects) == (50, ())


@pytest.mark.parametrize("at", [-1, -45, -90])
@pytest.mark.parametrize("stamp", [0, 9e8, 2**63])
def test_a_stray_time_neither_splits_nor_stretches_a_run(read, at, stamp):
    log = Dataflash()
    log.records.pop()  # the banner, whose time is far from these
    log.fly(101, 110).add("IMU", stamp, 0, 0, 0, 0, 0, 0, -9)
    log.records[at - 1] = log.records[-1]
    (run,) = read(b"".join(log.records[:-1]))
    assert len(run.first("gyro")) == 89 and run.span_s == pytest.approx((101, 109.9), abs=0.11)
    assert "impossible time" in run.defects[0].text


def test_a_hole_is_one_run_and_joined_logs_are_two(read):
    first, second = Dataflash().fly(1, 10).fly(600, 610), Dataflash("ArduRover V4.4.0", first_type=3).fly(1, 5)
    runs = read(first.binary() + second.binary())
    assert [(run.machine, len(run.first("gyro")), run.defects) for run in runs] == [
        ("copter", 190, ()),
        ("rover", 40, ()),
    ]


def test_instances_by_field_and_by_name(read):
    old = ("Iffffff", "TimeMS,GyrX,GyrY,GyrZ,AccX,AccY,AccZ")
    by_field, by_name = Dataflash(), Dataflash(IMU=old, IMU2=old, IMU3=old)
    for ms in range(1000, 2000, 100):
        for instance, (name, value) in enumerate({"IMU": 0.5, "IMU2": 0.25, "IMU3": 0}.items()):
            by_field.add("IMU", ms * 1000, instance, *[value] * 6)
            by_name.add(name, ms, *[value] * 6)
    for log in (by_field, by_name):
        gyros = read(log.binary())[0].signals["gyro"]
        assert {i: list(series["x_radps"]) for i, series in gyros.items()} == {0: [0.5] * 10, 1: [0.25] * 10}


def test_gps_rows_stay_without_a_fix_and_repeats_go(read):
    log = Dataflash()
    for step, (status, week_ms, place) in enumerate([(3, 1, 47), (3, 1, 47), (1, 1, 47), (3, 2, 0), (4, 3, 47)]):
        log.add("GPS", 1e6 + step * 2e5, 0, status, week_ms, 9, place, place, 488, 2, 90, -1)
    gps = read(log.binary())[0].first("gps")
    assert_allclose(gps.time_s, [1, 1.4, 1.6, 1.8])
    assert_array_equal(gps["fix"], [3, 1, 1, 4])
    assert_allclose(
        gps.values[:, :6], [[47, 47, 488, 0, 2, -1], *[[np.nan] * 6] * 2, [47, 47, 488, 0, 2, -1]], atol=1e-9
    )


def test_an_unknown_gps_layout_is_reported(read):
    (run,) = read(Dataflash(GPS=("Qff", "TimeUS,North,East")).fly(1, 2).add("GPS", 2e6, 1, 2).binary())
    assert "gps" not in run.signals and "GPS" in run.defects[0].text


def test_parameters_over_time(read):
    log = Dataflash(parameters={"ATC_STR_RAT_FF": 0.2, "MOT_THST_HOVER": 0.35, "SIM_WIND_SPD": 1}).fly(1, 300, 1)
    for name, value in {"ATC_STR_RAT_FF": 0.8, "MOT_THST_HOVER": 0.35, "SIM_WIND_SPD": 9}.items():
        log.add("PARM", 300e6, name, value)
    (run,) = read(log.fly(300, 500, 1).binary())
    assert [run.parameters_at(t)["ATC_STR_RAT_FF"] for t in (100, 400)] == pytest.approx([0.2, 0.8])
    assert [(change.time_s, change.name) for change in run.parameter_changes] == [(300, "ATC_STR_RAT_FF")]


@pytest.mark.parametrize(
    ("events", "armed", "landed"),
    [
        ([10, 28, 18, 11], [(1, 0), (2, 1), (5, 0)], [(1, 1), (3, 0), (4, 1)]),
        ([18, 11], [(1, 1), (3, 0)], [(1, 0), (2, 1)]),
        ([15, 28], [(1, 1)], [(1, 1), (3, 0)]),
        ([], None, None),
    ],
    ids=["whole flight", "starts in the air", "starts armed", "does not say"],
)
def test_armed_and_landed(read, events, armed, landed):
    log = Dataflash().fly(1, 2)
    for second, event in enumerate(events, 2):
        log.add("EV", second * 1e6, event).fly(second, second + 1)
    (run,) = read(log.binary())
    assert [run.first(name) and changes(run.first(name)) for name in ("armed", "landed")] == [armed, landed]


def test_errors_become_messages_and_nothing_else(read):
    log = Dataflash().fly(1, 2).add("ERR", 2e6, 11, 2).add("ERR", 2.1e6, 11, 0).add("MSG", 2.2e6, "Radio\x1b Failsafe")
    (run,) = read(log.binary())
    assert [message[1:] for message in run.messages[1:]] == [
        ("GPS: glitch (ERR 11-2)", True),
        ("GPS: cleared (ERR 11-0)", False),
        ("Radio Failsafe", True),
    ]
    assert run.signals.keys() == {"gyro", "accel"}


@pytest.mark.parametrize(
    ("banner", "parameters", "machine"),
    [
        ("ArduCopter V4.5.7", {"FRAME_CLASS": 2}, "copter"),
        ("ArduCopter V4.5.7", {"FRAME_CLASS": 6}, "other"),
        ("APM:Copter V3.3", {"H_COL_MAX": 1750}, "other"),
        ("ArduPlane V4.5.7", {"Q_ENABLE": 0}, "plane"),
        ("ArduPlane V4.5.7", {"Q_ENABLE": 1}, "other"),
        ("ArduRover V4.5.7", {"FRAME_CLASS": 2}, "other"),
        ("ArduSub V4.1.0", {}, "other"),
        ("", {"CRUISE_SPEED": 2}, "rover"),
    ],
)
def test_kind_of_machine(read, banner, parameters, machine):
    log = Dataflash(banner, parameters).fly(1, 2).add("RCOU", 2e6, *[1500] * 8)
    (run,) = read(log.binary())
    assert (run.machine, "motors" in run.signals) == (machine, machine == "copter")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
        lambda text: ("Flight 7\n\n" + text.replace("\n", ",,,\n,,\n")).encode(),
        lambda text: text.replace(", ", "\t").encode(),
        lambda text: text.replace(", ", ";").replace("0.25", "0,25").encode(),
    ],
    ids=["plain", "no last line end", "utf-16", "bare CR", "title and padding", "tabs", "semicolons"],
)
def test_text_as_people_save_it_equals_binary(read, saved):
    log = Dataflash(parameters={"FRAME_CLASS": 1}).add("MODE", 1e6, 5, 5).add("EV", 1e6, 10).fly(1, 5)
    log.add("GPS", 5e6, 0, 3, 1, 9, 47.5, 8.5, 488, 2, 90, -1).add("RCOU", 5e6, *range(1100, 1900, 100))
    (binary,), (text,) = read(log.binary()), read(saved(log.text()))
    assert vars(text) | {"signals": None} == vars(binary) | {"signals": None}
    assert text.signals.keys() == binary.signals.keys()
    for name in binary.signals:
        assert_allclose(text.first(name).time_s, binary.first(name).time_s)
        assert_allclose(text.first(name).values, binary.first(name).values)


@pytest.mark.parametrize(("events", "defects"), [([10, 11], 0), ([10], 1), ([10, 11, 10], 1), ([], 1)])
def test_a_cut_is_no_defect_once_disarmed(read, events, defects):
    log = Dataflash().fly(1, 2)
    for second, event in enumerate(events, 2):  # 10 arms, 11 disarms
        log.add("EV", second * 1e6, event).fly(second, second + 1)
    assert len(read(log.binary()[:-5])[0].defects) == defects


@pytest.mark.parametrize("stamps_s", [np.arange(5, 7, 0.1), [900, 2, 7e4, 3, 8e5, 9e5, 1e6]], ids=["block", "burst"])
def test_a_brief_detour_of_time_is_no_reboot(read, stamps_s):
    log = Dataflash().fly(1, 20)
    for stamp_s in stamps_s:
        log.add("IMU", stamp_s * 1e6, 0, 9, 9, 9, 0, 0, 0)
    (run,) = read(log.fly(20, 30).binary())
    assert_allclose(run.first("gyro").time_s, np.arange(10, 300) / 10)
    assert [defect.text for defect in run.defects] == [f"Left out {len(stamps_s)} records with an impossible time."]


def test_a_short_boot_between_two_others_is_no_detour(read):
    runs = read(Dataflash().fly(1, 8).fly(1, 15).fly(7, 20).binary())
    assert [round(run.span_s[1]) for run in runs] == [8, 15, 20]


def test_noise_at_the_end_does_not_stretch_a_run(read):
    log = Dataflash().fly(1, 10)
    for stamp in range(2**60, 2**60 + 10**6, 10**5):
        log.add("IMU", stamp, 0, 9, 9, 9, 0, 0, 0)
    (run,) = read(log.binary())
    assert run.span_s == pytest.approx((1, 9.9)) and "Left out 10 records" in run.defects[0].text


def test_blank_lines_do_not_move_records_that_have_no_time(read):
    log = Dataflash(EV=("B", "Id")).fly(1, 2).add("EV", 10).fly(3, 4)
    for text in (log.text(), log.text().replace("\nEV, ", "\n\n\n\nEV, ")):
        assert read(text.encode())[0].first("armed").time_s[-1] == pytest.approx(2.45)


@pytest.mark.parametrize("block", [90, 512, 4096])
def test_a_block_of_another_log_leaves_no_sample(read, block):
    def flown(level, banner):
        log = Dataflash(banner)
        for step in range(6000):
            log.add("IMU", 10**6 + step * 10**4, 0, level + 0.1 * np.sin(step / 300), 0.25, 0.5, 0.0, 0.0, -9.75)
        return log

    own, other = flown(0, "ArduCopter V4.5.7").binary(), bytes(7) + flown(3, "ArduCopter V4.5.7").binary()
    mixed = bytearray(own)
    for at in (50_001, 110_002, 170_003):
        mixed[at : at + block] = other[at : at + block]
    (run,) = read(bytes(mixed))
    assert np.abs(run.first("gyro")["x_radps"]).max() < 0.11
    assert len(run.first("gyro")) >= 6000 - 3 * (block // 30 + 3)
    assert run.defects and not any(defect.warning for defect in run.defects)


def test_damage_that_leaves_a_hole_is_a_loss(read):
    content = bytearray(Dataflash().fly(1, 60).binary())
    content[8000:12000] = bytes(4000)
    assert [defect.warning for defect in read(bytes(content))[0].defects] == [True]


def test_a_log_that_has_lost_its_formats_is_refused_for_that(read):
    log = Dataflash(parameters={"A": 1}).fly(1, 10).add("MSG", 1e7, "Hello").fly(10, 60)
    with pytest.raises(InputError, match="lost its start"):
        read(b"".join(log.records[len(log.layouts) :])[5:])
