import gzip
import random

import pytest
from pymavlink import mavparm

from selfright.core.errors import InputError
from selfright.formats.parameters import files
from selfright.formats.parameters.files import new_parameter_file, read_parameters
from selfright.formats.parameters.kinds import kind_of

VALUES = {"ANGLE_MAX": 3000, "ATC_RAT_RLL_P": 0.135, "COMPASS_OFS_X": -18.5, "TUNE": 0}
PLAIN = "ANGLE_MAX,3000\nATC_RAT_RLL_P,0.135\nCOMPASS_OFS_X,-18.5\nTUNE,0\n"
QGC = "# Stack: ArduPilot\n1\t1\tANGLE_MAX\t3000\t4\n1\t1\tATC_RAT_RLL_P\t0.135\t9\n1\t1\tCOMPASS_OFS_X\t-18.5\t9\n"
QGC += "1\t1\tTUNE\t0\t2\n"
SAVED = {
    "mission planner": PLAIN,
    "mavproxy": PLAIN.replace(",", "     "),
    "qgroundcontrol": QGC,
    "with a gimbal": QGC + "1\t154\tTUNE\t7\t2\n",
    "old mac": PLAIN.replace("\n", "\r"),
    "windows, no last break": "\ufeff" + PLAIN.replace("\n", "\r\n").strip(),
    "comments": "#NOTE: 2014 — é\n" + PLAIN.replace("\n", "  # 0,5 or 7\n\n"),
    "title and headings": "Hexacopter 2\n\nName,Value\n" + PLAIN,
    "lower case": PLAIN.lower(),
    "german spreadsheet": PLAIN.replace(",", ";").replace(".", ",").replace("3000", "3.000") + ";\n",
    "quoted": '"ANGLE_MAX","3,000"\n"ATC_RAT_RLL_P","0.135"\n"COMPASS_OFS_X","-1.85E1"\n"TUNE","0x0"\n',
    "defaults file": PLAIN.replace(",", " ").replace("\n", " @READONLY\n"),
    "px4 shell": "".join(f"param set {line.replace(',', ' ')}\n" for line in PLAIN.split()),
    "remarks": PLAIN.replace("\n", ",Roll P gain (0.01 to 0.5) // was ANGLE_MAX 1\n"),
    "joined files": PLAIN.replace("TUNE", "\ufeffTUNE"),
    "other line breaks": "# saved\u2028" + PLAIN.replace("\n", "\f"),
    "twice": "ATC_RAT_RLL_P,9\n" + PLAIN,
}


@pytest.fixture
def parsed(tmp_path):
    def read(content):
        path = tmp_path / "vehicle.param"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_parameters(path)

    return read


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_however_it_was_saved_it_reads_alike_and_takes_changes(parsed, way, encoding):
    content = SAVED[way].removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding)
    file, changes = parsed(content), {"ATC_RAT_RLL_P": 0.0825, "ATC_RAT_RLL_D": 0.000031}
    assert file.values == VALUES and file.with_values({}) == content
    assert parsed(file.with_values(changes)).values == VALUES | changes


def test_a_change_touches_only_its_own_digits(parsed):
    content = b"# caf\xe9\r\nANGLE_MAX , 3000  # 3000 is plenty\r\nTUNE,0\r\n"
    assert parsed(content).with_values({"ANGLE_MAX": 2500}) == content.replace(b", 3000", b", 2500")
    changed = parsed(QGC).with_values({"ANGLE_MAX": 2733.4, "PSC_ACCZ_P": 0.5}).decode()
    assert changed == QGC.replace("3000", "2733") + "1\t1\tPSC_ACCZ_P\t0.5\t9\n"


def test_values_from_no_file_and_packed_files_are_read_back(parsed):
    assert parsed(new_parameter_file(VALUES, "px4")).values == VALUES
    assert parsed(gzip.compress(new_parameter_file(VALUES, "ardupilot"))).values == VALUES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no parameters"),
        ("time,level\n1,2\n", "no parameters"),
        (PLAIN + "ATC_RAT_PIT_P,0,135\n", "line 5"),
        (PLAIN.replace("\n", "\r\n") + "\r\nATC_RAT_", "line 6"),
        ("ATC_RAT_PIT_P,about 0.1\n" + PLAIN, "line 1"),
        ("1\t1\tATC_RAT_PIT_P\t\t9\n" + QGC, "line 1"),
        (QGC + "1\t1\tWPNAV_SPEED\t1 500.0\t9\n", "line 6"),
        ("WPNAV_SPEED;1,500\n", "two ways"),
        ("A_B;0,5\nC_D;0.5\n", "decimal point"),
        (QGC + "2\t1\tTUNE\t0\t2\n", "2 vehicles"),
        ("ATC_RAT_RLL_P=0.135 ATC_RAT_RLL_D=0.04\n", "line 1.*more than one"),
        (PLAIN + "param set mc_roll_p 6; param set mc_pitch_p 60\n", "line 5.*more than one"),
        (PLAIN.replace("\nTUNE", ",TUNE"), "line 3.*more than one"),
        (QGC.replace("4\n", "4\t"), "line 2.*more than one"),
        ("ATC_RAT_RLL_D 0.004 -> 0.04\n", "line 1.*more than one"),
        ("@include other.parm\n" + PLAIN, "line 1.*elsewhere"),
        ("#!/bin/sh\n. ${R}etc/init.d/rc.mc_defaults\nparam set MC_ROLL_P 6\n", "line 2.*elsewhere"),
        ("param reset MC_ROLL_P\nparam set MC_PITCH_P 6\n", "line 1.*elsewhere"),
        ("param set MC_ROLL_P $GAIN\nparam set MC_PITCH_P 6\n", "line 1"),
        ("First raise ATC_RAT_RLL_D to 0.04 please\n" + PLAIN, "line 1"),
        ("A_B," + "1" * 5000, "characters long"),
        ("A_B,1\n" * (files.LARGEST_BYTES // 5), "limit of 1 MiB"),
    ],
    ids=lambda each: each[:20],
)
def test_what_is_unclear_is_refused_with_its_cause(parsed, content, cause):
    with pytest.raises(InputError, match=f"vehicle.param: .*{cause}"):
        parsed(content)


def test_damage_gives_values_or_one_line(parsed):
    draw, read = random.Random(0), 0
    for _ in range(400):
        content = bytearray(draw.choice(list(SAVED.values())).encode())
        for _ in range(draw.randint(1, 3)):
            content[draw.randrange(len(content))] = draw.choice(b'\0\xff\n\r\t ,;.#"-e9x')
        try:
            file = parsed(bytes(content))
        except InputError as error:
            assert str(error).isprintable()
        else:
            read += 1
            assert file.with_values({}) == content
    assert 50 < read < 350


@pytest.mark.parametrize("seed", range(5))
def test_what_pymavlink_writes_is_read_back_and_it_reads_our_changes(tmp_path, seed):
    draw, theirs, path = random.Random(seed), mavparm.MAVParmDict(), str(tmp_path / "theirs.parm")
    for _ in range(50):
        name = f"{draw.choice('AEX')}{''.join(draw.choices('ABEFINX019_', k=draw.randint(1, 15)))}"
        theirs[name] = round(draw.uniform(-1, 1) * 10 ** draw.randint(-4, 6), draw.choice([0, 6]))
    theirs.save(path)
    file = read_parameters(path)
    assert file.values == dict(theirs)
    changes = {name: round(draw.uniform(-9, 9), 5) for name in [*draw.sample(list(theirs), 5), "NEW_ONE"]}
    (tmp_path / "theirs.parm").write_bytes(file.with_values(changes))
    theirs.load(path, use_excludes=False)
    assert dict(theirs) == file.values | changes


def test_real_files_equal_pymavlinks_reading(shared):
    paths = [*(shared / "data/params").glob("mavproxy/*"), *(shared / "data/params").glob("mission-planner/*")]
    assert len(paths) > 8
    for path in paths:
        theirs = mavparm.MAVParmDict()
        theirs.load(path, use_excludes=False)
        assert read_parameters(path).values == dict(theirs), path.name


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ({"ATC_RAT_RLL_P": 1}, ("ardupilot", "copter")),
        ({"WP_SPD": 1}, ("ardupilot", "copter")),
        ({"MOT_THR_MAX": 1, "ATC_STR_RAT_P": 1}, ("ardupilot", "rover")),
        ({"ATC_STR_RAT_P": 1, "FRAME_CLASS": 2}, ("ardupilot", "other")),
        ({"ATC_RAT_RLL_P": 1, "H_COL_MAX": 1}, ("ardupilot", "other")),
        ({"TECS_CLMB_MAX": 5}, ("ardupilot", "plane")),
        ({"MC_ROLL_P": 1}, ("px4", "copter")),
        ({"SYS_AUTOSTART": 1, "MAV_TYPE": 1, "MOT_ORDERING": 0}, ("px4", "plane")),
        ({"BATT_CAPACITY": 1}, None),
    ],
)
def test_the_names_tell_the_vehicle(values, kind):
    assert kind_of(values) == kind
