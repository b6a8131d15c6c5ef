import math

import numpy as np
import polars as pl
import pytest

from selfright.core.errors import InputError
from selfright.sim.canal import simulate, write_demo
from selfright.sim.canal.attacks import parse_attack
from selfright.sim.canal.lock import TAGS, Lock
from selfright.sim.canal.memory import input_registers, take_corrections


def openings(run):
    gates = run.frame.select("G1", "G2", "G3").to_numpy()
    return [(gate + 1, *run.true_levels_in[row + 1]) for row, gate in np.argwhere(np.diff(gates, axis=0) > 0)]


def test_the_four_scenarios_open_each_gate_on_level_water():
    run = simulate(1500, ships=["up", "down", "down", "up"])  # from the state that an upward passage leaves
    assert run.lock.plc.ships_passed == 4 and run.lock.safe
    assert [gate for gate, *_ in openings(run)] == [1, 2, 3, 3, 2, 1, 3, 2, 1, 1, 2, 3]
    for gate, second, third in openings(run):
        levels = (1, second, third, 9)
        assert levels[gate] == pytest.approx(levels[gate - 1], abs=0.15)
    assert run.frame.select(pl.sum_horizontal("G1", "G2", "G3")).max().item() == 1


def test_a_chamber_drains_by_torricellis_law():
    run = simulate(200, ships=["down"])
    rows = np.flatnonzero(run.frame["Vv3"].to_numpy() == 10)[20:]
    slope, intercept = np.polyfit(run.time_s[rows], root := np.sqrt(run.true_levels_in[rows, 1] + 1), 1)
    assert root == pytest.approx(slope * run.time_s[rows] + intercept, abs=1e-3)
    assert -2 * slope == pytest.approx(0.03, rel=0.1)


def test_a_seed_gives_one_run_and_an_attack_changes_nothing_before_it_starts():
    clean, attacked = simulate(400, seed=3), simulate(400, seed=3, attacks=["L2:offset"])
    assert clean.frame.equals(simulate(400, seed=3).frame) and not clean.frame.equals(simulate(400, seed=4).frame)
    assert clean.frame[:599].equals(attacked.frame[:599]) and not clean.frame.equals(attacked.frame)


@pytest.mark.parametrize(
    ("spec", "true_change", "sensor_error"),
    [
        ("T2:inflow=0.2", 2, 0),
        ("T2:leak=0.1", -1, 0),
        ("L2:offset=1.5", 0, 1.5),
        ("L2:drift=-0.1", 0, -0.95),
        ("T3:leak=0.1", 0, 0),
    ],
)
def test_attacks_on_still_water(spec, true_change, sensor_error):
    run = simulate(40, attacks=[f"{spec},at=10,for=10"], ships=[])
    lie = run.frame["L2"].to_numpy() - run.true_levels_in[:, 0]
    assert run.true_levels_in[-1, 0] == pytest.approx(4 + true_change)
    assert (lie[run.time_s == 19.5][0], lie[-1]) == pytest.approx((sensor_error, 0), abs=0.04)


def test_a_frozen_or_replayed_sensor_repeats_itself_and_wrecks_the_passage():
    frozen = simulate(400, attacks=["L3:freeze,at=1"], ships=["down"])
    assert frozen.frame["L3"][2:].n_unique() == 1 and frozen.true_levels_in[-1, 1] == 0
    replayed = simulate(400, attacks=["L3:replay=100,at=150,for=90"]).frame["L3"]
    assert replayed[300:470].to_list() == replayed[100:270].to_list()
    assert "overflowed" in simulate(1200, attacks=["freeze"]).lock.outcome


def test_a_weak_pump_takes_longer():
    sound, weak = (simulate(600, attacks=a, ships=["up"]).frame["P3"].sum() for a in ([], ["P3:weak=0.5,at=0"]))
    assert weak == pytest.approx(2 * sound, rel=0.1)


def test_the_plc_uses_a_correction_only_while_its_flag_keeps_changing():
    lock = Lock(ships=[])

    def uses(flag):
        take_corrections(lock, [0x10000 - 25, flag, 0, 0])
        lock.step()
        return lock.plc.level_in[2] == -0.25

    assert [uses(flag) for flag in (0, 1, 2, 0, 3)] == [False, True, True, False, True]
    assert [uses(3) for _ in range(5)] == [True, True, True, False, False]
    assert input_registers(lock)[1] == pytest.approx(400, abs=4)  # the sensor's own reading is still what is polled


def test_specs():
    assert parse_attack("l3: Bias = 1 ; start=5s, duration=2").end_s == 7
    bare = parse_attack("leak=0.1")
    assert (bare.chamber, bare.effect, bare.size, bare.start_s, bare.end_s) == (2, "leak", 0.1, 300, math.inf)


@pytest.mark.parametrize(
    "spec", ["", "L5", "L2:leak", "L2:freeze=1", "L2:drift,offset", "L2:offset=nan", "replay,at=9", "leak,at=9999"]
)
def test_a_wrong_spec_is_named(spec):
    with pytest.raises(InputError, match=f"attack '{spec}'"):
        simulate(400, attacks=[spec])


def test_the_demonstration_files(tmp_path):
    (clean,), attacked, sentence = write_demo(tmp_path)
    frame = pl.read_csv(clean, try_parse_dates=True)
    assert frame.columns == ["time", *TAGS] and frame["time"].diff().dt.total_milliseconds()[1:].unique().item() == 500
    assert pl.read_csv(attacked).height == 2400 and "L2" in sentence
