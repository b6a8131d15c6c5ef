"""A vehicle's model in a file."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import selfright
from selfright.core.modelfile import read_model, write_model
from tests.vehicle.flights import checked, learned, recorded


@pytest.fixture
def path(tmp_path):
    learned().save(tmp_path / "quad.model")
    return tmp_path / "quad.model"


def test_a_model_comes_back_as_it_was_saved(path):
    loaded = selfright.load(path)
    fitted = [(model.twin, model.response) for model in (loaded, learned())]
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), *fitted)
    no_arrays = dict.fromkeys(("twin", "pilot", "pid_piper", "response", "confix"))
    assert replace(loaded, **no_arrays) == replace(learned(), **no_arrays)
    (result,) = selfright.check(recorded("gps:step=20"), str(path))
    assert result.findings == checked("gps:step=20", with_model=True).findings


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, _: arrays.pop("copter.hover"),
        lambda arrays, _: arrays.update({"copter.hover": np.ones(2, np.float32)}),
        lambda arrays, _: arrays.update({"copter.hover": np.array(np.nan, np.float32)}),
        lambda _, description: description.pop("machine"),
        lambda _, description: description.update(flights="many"),
        lambda _, description: description.update(flights=np.inf),
        lambda arrays, description: (arrays.clear(), description.update(kind="plant")),
    ],
    ids=["missing array", "wrong shape", "not a number", "missing field", "wrong field", "endless field", "other kind"],
)
def test_wrong_contents_are_refused_in_one_line(path, damage):
    arrays, description = read_model(path)
    damage(arrays, description)
    write_model(path, arrays, description)
    with pytest.raises(selfright.InputError, match=r"^\S*quad.model: [^\n]+$"):
        selfright.load(path)
