"""The exported guard as a firmware engineer gets it. Each method is generated and compiled once."""

import os
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import selfright
from benchmarks.export import cortex, missions, native
from selfright import cli
from selfright.export.signals import Command, Readings, fields
from selfright.vehicle.monitors.arbitration import WATCHES
from selfright.vehicle.pid_piper import PidPiper
from selfright.vehicle.pid_piper.network import Network, new_weights
from selfright.vehicle.twin import Rover, Twin
from tests.vehicle.flights import SEED, learned

ATTACKS = ["gps:step=25,at=20,for=10", "gyro:step=0.3,axis=y,at=45,for=8"]
FLIGHT = {"seed": SEED, "mission": "polygon", "length_m": 180, "speed_mps": 5, "attacks": ATTACKS}
METHODS = pytest.mark.parametrize("method", ["default", "pid-piper"])


def needs(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


def blank_model(machine):
    return selfright.Model(Twin(), machine, "ardupilot", "", 1, (), ())


@cache
def model_of(method):
    """A learned copter, or a rover with an untrained network: as much work, and as hard to copy."""
    if method == "default":
        return learned()
    network = Network(new_weights(np.random.default_rng(0)), ~Network().used)
    piper = PidPiper(np.True_, np.True_, network, np.full(3, 0.01, np.float32), np.full(3, 1, np.float32))
    twin = Twin(is_rover=np.True_, rover=Rover(np.True_, *np.float32([5, 0.5, 0.4, 0, 0.2])))
    return replace(blank_model("rover"), twin=twin, pid_piper=piper)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return cache(lambda method: selfright.export_c(model_of(method), tmp_path_factory.mktemp(method)))


@pytest.fixture(scope="module")
def sanitized(exported):
    needs("gcc")
    return cache(lambda method: native.build(exported(method).folder, *native.SANITIZERS))


@pytest.fixture(scope="module")
def mission(sanitized):
    return missions.fly(sanitized("default"), FLIGHT)


def test_in_the_loop_it_names_each_culprit_and_saves_the_mission(mission):
    assert mission.scores.success
    began = np.nonzero(np.diff(mission.commands.fault.astype(int), axis=0) > 0)[1]
    assert [WATCHES[part] for part in began] == ["gps", "gyro"]


@METHODS
def test_over_a_whole_attacked_flight_it_agrees_with_python(method, mission, sanitized):
    commands = mission.commands if method == "default" else native.replay(sanitized(method), mission.rows)
    assert commands.alarm.any() and not commands.alarm.all()
    gaps = missions.differences(model_of(method), mission.rows, commands)
    assert {name: gap for name, gap in gaps.items() if not gap <= fields(Command)[name].tolerance} == {}


@METHODS
def test_missing_and_absurd_readings_never_give_a_command_that_is_not_finite(method, mission, sanitized):
    random, rows = np.random.default_rng(0), Readings(*(part[1000:2500].copy() for part in mission.rows))
    for part in rows:
        damaged = random.random(part.shape) < np.linspace(-0.2, 0.4, len(part)).reshape(-1, *[1] * (part.ndim - 1))
        if part.dtype == np.float32:
            part[damaged] = random.choice([np.nan, np.inf, -np.inf, 3e38, -9e5, 0], damaged.sum())
            part[900:1000] = np.nan
        elif part.ndim > 1:
            part[1100:1300] = 0
    assert all(np.isfinite(part).all() for part in native.replay(sanitized(method), rows))


@pytest.mark.parametrize(("method", "most_load"), [("default", 0.15), ("pid-piper", 0.035)])
def test_it_fits_a_cortex_m7_and_passes_its_self_test_there(method, most_load, exported):
    needs("arm-none-eabi-gcc", "qemu-system-arm", "make")
    folder, sizes = exported(method).folder, exported(method).sizes
    assert sizes.flash_bytes < 320_000 and sizes.ram_bytes < 128_000
    assert f"{sizes.flash_bytes / 1000:.1f} kB" in (folder / "sizes.txt").read_text()
    assert cortex.passes_self_test(folder)
    counted = cortex.count(folder)
    assert 0.001 < counted.load < most_load
    assert counted.longest_call < cortex.CLOCK_HZ / 400 / 2  # half a turn of the loop is left to the firmware
    assert counted.stack_bytes <= sizes.stack_bytes


def test_the_example_is_also_cpp_and_the_self_test_can_fail(exported, tmp_path):
    needs("gcc", "g++", "make")
    folder = shutil.copytree(exported("pid-piper").folder, tmp_path / "copy")
    vectors = folder / "vectors.h"
    vectors.write_text(vectors.read_text().replace("expected[] = {\n    {0, 0,", "expected[] = {\n    {0, 1,"))
    made = subprocess.run(["make", "--silent", "CFLAGS="], cwd=folder, capture_output=True, text=True)
    assert made.returncode and "tick 0: alarm is 0, and in Python 1\nself-test FAILED" in made.stdout

    subprocess.run(["g++", "-Wall", "-Wextra", "-Werror", "example.c", "selfright.o"], cwd=folder, check=True)
    assert "alarm: yes" in subprocess.check_output(folder / "a.out", text=True)


@pytest.mark.parametrize(
    ("machine", "folder", "words"),
    [
        ("plane", "new", "a model of a plane cannot be exported"),
        ("copter", ".", "Makefile: is not from an export"),
        ("copter", "Makefile", "cannot be used as a folder"),
    ],
)
def test_wrong_input_gets_one_line_and_nothing_is_lost(machine, folder, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blank_model(machine).save("vehicle.model")
    (tmp_path / "Makefile").write_text("mine")
    assert cli.run(["export", "vehicle.model", "-o", folder]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Makefile", "vehicle.model"]
    assert (tmp_path / "Makefile").read_text() == "mine"
