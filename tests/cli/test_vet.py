import json
from pathlib import Path

import pytest

import selfright as api
from selfright.formats.parameters.files import read_parameters
from tests.vehicle.flights import flown, learned

BAD = "# Copter 4.7\r\nWP_SPD,5\r\nPSC_D_ACC_P,0.9  # a slip\r\nBATT_CAPACITY,5000\r\n"


@pytest.fixture
def vet(selfright):
    learned().save("quad.model")

    def run(*arguments, **files):
        for name, text in files.items():
            Path(name).write_bytes(text.encode())
        return selfright("vet", "--model", "quad.model", *arguments)

    return run


def test_a_fix_keeps_the_files_layout_names_and_units_and_is_safe(vet):
    ran = vet("bad", "--fix", "fixed", "--json", bad=BAD)
    said = json.loads(ran.out)
    assert (ran.status, said["verdict"], said["suspects"][0]) == (1, "unsafe", "PSC_D_ACC_P")
    assert said["incident"] and min(margin["gain_db"] for margin in said["margins"]) < 0
    value = read_parameters("fixed").values["PSC_D_ACC_P"]
    assert said["fix"] == {"PSC_D_ACC_P": value} and 0.02 < value < 0.3
    assert Path("fixed").read_bytes().decode() == BAD.replace("0.9", f"{value:g}")
    assert vet("fixed").status == 0


def test_a_hover_throttle_that_no_integral_makes_up_for_is_unsafe_and_is_listed(vet):
    ran = vet("hover", "--json", hover="MOT_THST_HOVER,0.68\nPSC_ACCZ_P,0.2\nPSC_ACCZ_I,0\n")
    said = json.loads(ran.out)
    assert said["verdict"] == "unsafe" and "MOT_THST_HOVER" in said["suspects"]
    assert "MOT_THST_HOVER" in [change["name"] for change in said["changes"]]
    assert api.vet("hover").verdict == "unknown"


def test_lines_that_do_not_count_are_told(vet):
    ran = vet("two", two="Quad 2\n1 1 ANGLE_MAX 8000 4\n1 1 ANGLE_MAX 3000 4\n1 154 ANGLE_MAX 1 4\n")
    assert ran.status == 0 and "1 of 3 parameters" in ran.out and "line 2, since line 3 sets ANGLE_MAX" in ran.out
    assert "line 1, taken for a title" in ran.out


def test_a_fix_never_overwrites_an_input(vet):
    Path("link").symlink_to("bad")
    for target in ("bad", "link", "quad.model"):
        ran = vet("bad", "--fix", target, bad=BAD)
        assert ran.status == 2 and "overwrite" in ran.err
    with pytest.raises(api.InputError, match="overwrite"):
        api.vet("bad", fix="link")
    assert Path("bad").read_bytes() == BAD.encode()


def test_one_bad_file_does_not_stop_the_rest(vet):
    files = {"prose": "Dear diary", "px4": "MC_ROLL_P,6", "fine": "WPNAV_SPEED,400", "nan": "ATC_RAT_RLL_P,nan"}
    ran = vet("missing", *files, "--json", **files)
    verdicts = {each["source"]: each["verdict"] for each in map(json.loads, ran.out.splitlines())}
    assert (ran.status, verdicts) == (2, {"fine": "safe", "nan": "unsafe"})
    assert [line.split(": ")[1] for line in ran.err.splitlines()] == ["missing", "prose", "px4"]


def test_against_a_flight_lists_the_changes_and_those_it_cannot_judge(vet):
    flown(seed=1).write_tlog("flight.tlog")
    ran = vet("new", "--against", "flight.tlog", new="ATC_RAT_RLL_P,0.12\nMOT_THST_HOVER,0.31\nAHRS_ORIENTATION,8\n")
    assert ran.status == 1 and "new: unknown" in ran.out and "MOT_THST_HOVER" not in ran.out
    assert "Changed      ATC_RAT_RLL_P from 0.135 to 0.12" in ran.out
    assert "Not judged   AHRS_ORIENTATION from 0 to 8" in ran.out
    assert api.vet("flight.tlog", learned()).verdict == "safe"


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ({"RATE_RLL_P": 0.15, "ANGLE_MAX": 3000}, "release"),
        ({"BATT_CAPACITY": 1}, "no gain"),
        ({"Q_ENABLE": 0}, "plane"),
    ],
)
def test_what_the_twin_cannot_fly_is_unknown(values, why):
    found = api.vet(values)
    assert found.verdict == "unknown" and why in found.message


def test_two_spellings_that_disagree_are_refused():
    with pytest.raises(api.InputError, match="WP_SPD and WPNAV_SPEED"):
        api.vet({"WP_SPD": 5, "WPNAV_SPEED": 1000})
