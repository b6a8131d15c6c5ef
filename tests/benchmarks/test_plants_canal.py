import math
import random

import numpy as np
import polars as pl
import pytest

from benchmarks.plants.canal import score
from benchmarks.plants.canal_acting import passes
from benchmarks.plants.canal_attacks import Trial, draw_trial
from benchmarks.plants.canal_loop import Loop, own_map
from selfright.formats.tables import from_frame
from selfright.plant.model import learn
from selfright.sim.canal import simulate
from selfright.sim.canal.lock import Lock


@pytest.fixture(scope="module")
def model():
    return learn([from_frame(simulate(7200, seed=100).frame)])


def test_only_rows_inside_the_attack_earn_credit():
    trial, time_s = Trial("", 0, "L2", 10, 20), np.arange(40.0)

    def scored(rows):
        return score(
            trial, time_s, pl.DataFrame({"alarm": np.isin(time_s, rows), "culprit": ["L2"] * 15 + ["L3"] * 25})
        )

    assert scored(range(12, 26)) == (2, 0.8, True, 5)
    assert scored([16]) == (6, 0.1, False, 0)
    assert math.isnan(scored([9, 20]).delay_s)


def test_the_inflow_comes_while_chamber_2_drains():
    trial = draw_trial("inflow", random.Random(0), (60, 60))
    run = simulate(trial.start_s, seed=trial.seed)
    assert run.frame["V2"][-1] == 1


@pytest.mark.parametrize(("attack", "seed"), [("L2:offset=-2,at=300", 0), ("L3:replay=150,at=318", 860761648)])
def test_a_learned_guard_that_acts_saves_the_lock(model, attack, seed):
    trial = Trial(f"{attack},for=220", seed, "", 300, 540)
    assert not passes(trial) and passes(trial, model)


@pytest.mark.parametrize("attack", ["T2:leak", "P2:weak=1"])
def test_a_real_fault_raises_an_alarm_and_is_not_hidden_from_the_plc(model, attack):
    loop = Loop(Lock([attack]), model, model.guard("lock"), own_map(), act=True)
    loop.run_until(480)
    assert any(finding.severity == "alarm" for finding in loop.findings) and loop.journal == []


def test_the_model_of_another_lock_writes_nothing(model):
    loop = Loop(Lock(["L2:offset"], lock_seed=3), model, model.guard("lock"), own_map(ramps=True), act=True)
    loop.run_until(480)
    assert loop.journal == [] and "until the model is seen to fit" in loop.session.status().state
