import json
import random
import re

import pymap3d
import pytest
from pymavlink import mavextra, mavutil, mavwp

from selfright.core.errors import InputError
from selfright.formats import missions
from selfright.formats.missions import read_mission

HOME = (47.0, 8.0, 400.0)
NORTH, EAST = (47.001, 8.0), (47.0, 8.001)  # 111.2 m and 76.1 m from home
ROWS = [
    (3, 22, 0, 0, 0, 0, 0, 0, 12),
    (3, 178, 1, 3.5, -1, 0, 0, 0, 0),
    (3, 16, 2.5, 0, 0, 0, *NORTH, 20),
    (2, 206, 25, 0, 0, 0, 0, 0, 0),  # a camera's
    (0, 16, 0, 0, 0, 0, *EAST, 430),
    (3, 177, 3, 1, 0, 0, 0, 0, 0),
    (3, 18, 2, 0, -15, 0, 0, 0, 0),
    (3, 20, 0, 0, 0, 0, 0, 0, 0),
]


def waypoints(rows=ROWS, home=HOME):
    numbered = enumerate([(0, 16, 0, 0, 0, 0, *home), *rows])
    return "QGC WPL 110\n" + "".join("\t".join(map(str, (number, 0, *row, 1))) + "\n" for number, row in numbered)


def plan(rows=ROWS):
    items = [{"doJumpId": n, "frame": row[0], "command": row[1], "params": row[2:]} for n, row in enumerate(rows, 1)]
    survey = {"complexItemType": "survey", "TransectStyleComplexItem": {"Items": items[2:5]}}
    return json.dumps({"mission": {"items": [*items[:2], survey, *items[5:]], "plannedHomePosition": HOME}})


@pytest.fixture
def read(tmp_path):
    def steps(text, encoding="utf-8"):
        (tmp_path / "mission").write_bytes(text.encode(encoding))
        return read_mission(tmp_path / "mission").steps

    return steps


def test_jumps_speeds_and_heights_above_the_sea_are_resolved(read):
    takeoff, north, east, *again, circle, land = read(waypoints())
    assert (takeoff.action, takeoff.height_m, takeoff.speed_mps) == ("take off", 12, None)
    assert north.place_m == pytest.approx((111.2, 0), abs=0.1)
    assert (north.height_m, north.wait_s, north.speed_mps) == (20, 2.5, 3.5)
    assert (*east.place_m, east.height_m) == pytest.approx((0, 76.1, 30), abs=0.1)
    assert again == [north, east]
    assert (circle.action, circle.place_m, circle.turns, circle.radius_m) == ("circle", None, -2, 15)
    assert (land.action, land.place_m) == ("land", (0, 0))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (plan(), "utf-8"),
        (plan(), "utf-8-sig"),
        (waypoints().replace("\n", "\r\n\r\n"), "utf-16"),
        (waypoints().replace("\t", ","), "utf-8"),
        (waypoints().replace("\t", ", "), "utf-8"),
        (waypoints().replace("\t", ";").replace(".", ","), "utf-8"),
        (waypoints().replace("\t", "  ").lower(), "utf-8"),
        (waypoints().replace("-", "\u2212"), "utf-8"),
        (f"Feld Süd\n{waypoints()}# the end\n", "cp1252"),
    ],
    ids=range(9),
)
def test_the_same_mission_saved_another_way_reads_the_same(read, text, encoding):
    assert read(text, encoding) == read(waypoints())


def test_a_loop_without_end_is_flown_once(read):
    assert len(read(waypoints([ROWS[2], ROWS[4], (3, 177, 1, -1, 0, 0, 0, 0, 0)]))) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a mission file"),
        (waypoints()[:-9], "line 10 is not 12 numbers"),
        (waypoints([]), "no waypoint"),
        (waypoints([(3, 16, 0, 0, 0, 0, 470010000, 80000000, 5)]), "no latitude and longitude"),
        (waypoints([(1, 16, 0, 0, 0, 0, 5, 5, 5)]), "frame 1"),
        (waypoints([ROWS[4]], home=(0, 0, 0)), "there is no home"),
        (waypoints([ROWS[2], (3, 177, 9, 1, 0, 0, 0, 0, 0)]), "item 9, which is not there"),
        (waypoints([ROWS[2], (3, 177, 1, 1e9, 0, 0, 0, 0, 0)]), "over 20,000 steps"),
        (waypoints([(3, 21, 0, 0, 0, 0, *EAST, 0), *ROWS]), "takes off again"),
        (plan()[:-30], "not a whole"),
        ('{"mission": {"items": [{"complexItemType": "StructureScan"}]}}', "StructureScan"),
        ('{"mission":' * 100_000, "not a whole"),
        (waypoints([ROWS[2]] * 20_002) + "never reached", "over 20,000 steps"),
        ("{" + " " * missions.LARGEST_BYTES, "limit of 8 MiB"),
    ],
    ids=range(14),
)
def test_what_cannot_be_flown_as_planned_is_refused(read, text, cause):
    with pytest.raises(InputError, match=f"mission: .*{cause}"):
        read(text)


def test_places_agree_with_pymavlink(shared):
    path = shared / "data/missions/MissionPlanner.waypoints"
    loader = mavwp.MAVWPLoader()
    home, *items = (loader.wp(number) for number in range(loader.load(str(path))))
    for step, item in zip(read_mission(path).steps, items, strict=True):
        place = mavextra.gps_offset(home.x, home.y, *step.place_m[::-1])
        assert (*place, step.height_m) == pytest.approx((item.x, item.y, item.z), abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_what_pymavlink_writes_is_read_back(tmp_path, seed):
    draw, writer = random.Random(seed), mavwp.MAVWPLoader()
    home = (draw.uniform(-60, 60), draw.uniform(-179, 179))
    legs = [(draw.uniform(-200, 200), draw.uniform(-200, 200), draw.uniform(1, 90)) for _ in range(draw.randint(1, 30))]
    writer.add(mavutil.mavlink.MAVLink_mission_item_message(1, 1, 0, 0, 16, 0, 1, 0, 0, 0, 0, *home, 400))
    for north, east, height in legs:
        writer.add_latlonalt(*pymap3d.ned2geodetic(north, east, 0, *home, 0)[:2], height)
    writer.save(str(tmp_path / "mission"))
    steps = read_mission(tmp_path / "mission").steps
    # It writes six decimals of a degree, which is 0.11 m.
    assert [(*step.place_m, step.height_m) for step in steps] == [pytest.approx(leg, abs=0.12) for leg in legs]


@pytest.mark.parametrize("clean", [waypoints(), plan()], ids=["waypoints", "plan"])
def test_damage_gives_finite_steps_or_one_line(read, clean):
    draw, refused = random.Random(0), 0
    for _ in range(200):
        words = re.split(r"([-\d.]+)", clean)
        for _ in range(draw.randint(1, 2)):
            words[draw.randrange(len(words))] = draw.choice(
                ["", "0", "-1", "177", "21", "1e308", "NaN", "null", "[]", '"', "\x1b"]
            )
        try:
            steps = read("".join(words))
        except InputError as error:
            refused += 1
            assert str(error).isprintable()
        else:
            json.dumps(steps, allow_nan=False)
    assert 20 < refused < 190
