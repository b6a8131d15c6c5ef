from pathlib import Path

import numpy as np
import polars as pl
import pytest

from selfright import InputError, learn, load
from selfright.api import inputs
from selfright.sim.traffic import traffic, zeek_log
from tests.formats.builders import Dataflash


@pytest.fixture
def files(selfright):
    noise = np.random.default_rng(0).normal(size=(2, 300))
    pl.DataFrame({"a": noise[0], "b": noise[1]}).write_csv("plant.csv")
    Path("conn.log").write_bytes(zeek_log(traffic(0, 0.1)))
    Path("flight.BIN").write_bytes(Dataflash().fly(1, 3).binary())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("flight.BIN --method pidpiper", "choose default or pid-piper or confix"),
        ("plant.csv --method confix", "choose default or rnn"),
        ("conn.log --method rnn --horizon 3", "choose default or kernel-mlp"),
        *((f"plant.csv --interval {seconds}", "--interval cannot be") for seconds in ("0", "-1", "nan", "inf")),
    ],
)
def test_a_wrong_option_is_told_before_any_file_is_read(selfright, files, monkeypatch, line, cause):
    monkeypatch.delattr(inputs, "read_as")
    ran = selfright("learn", *line.split(), "-o", "m")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert cause in ran.err


def test_a_negative_seed_is_refused(files):
    with pytest.raises(InputError, match="--seed cannot be -1"):
        learn("plant.csv", seed=-1)


def test_a_file_that_is_given_twice_counts_once(files):
    assert "from 300 rows" in learn(["plant.csv", Path("plant.csv").absolute()]).summary[0]


@pytest.mark.parametrize("name", ["tune.param", "tags.toml", "notes"])
def test_a_model_replaces_no_other_kind_of_file(selfright, files, name):
    Path(name).write_text("mine")
    assert (selfright("learn", "plant.csv", "-o", name).status, Path(name).read_text()) == (2, "mine")


def test_a_model_replaces_an_earlier_or_a_damaged_one(selfright, files):
    Path("cut.model").write_bytes(bytes(9))
    for name in ("first", "first", "cut.model"):
        assert selfright("learn", "plant.csv", "-o", name).status == 0
        assert load(name).summary
