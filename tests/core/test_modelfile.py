import pickle

import numpy as np
import pytest
import safetensors.numpy

from selfright.core.errors import InputError
from selfright.core.modelfile import FORMAT_VERSION, read_model, write_model

ARRAYS = {"turned": np.arange(6, dtype=np.float32).reshape(2, 3).T, "flag": np.array(True)}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m", ARRAYS, {"name": "Ærø"})
    return tmp_path / "m"


def test_round_trip(path):
    arrays, description = read_model(path)
    assert description == {"version": FORMAT_VERSION, "name": "Ærø"} and arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for size in range(len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"^\S+m: not a selfright model, or a damaged one[^\n]+$"):
            read_model(path)


def test_a_changed_value_is_refused(path):
    content = bytearray(path.read_bytes())
    content[-3] ^= 0x40
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_model(path)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({"version": 1}),
        np.random.default_rng(0).bytes(500),
        safetensors.numpy.save({"weights": np.zeros(3)}),
        safetensors.numpy.save({"weights": np.zeros(3)}, {"format": "pt"}),
        *(safetensors.numpy.save({}, {"selfright": text}) for text in ("{", "[]", '{"version": "1"}', "[" * 10**5)),
    ],
    ids=["pickle", "noise", "foreign", "foreign metadata", "broken JSON", "a list", "odd version", "deep JSON"],
)
def test_other_files_are_refused_in_one_line(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"^\S+m: not a selfright model[^\n]+$"):
        read_model(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    write_model(path, ARRAYS, {"version": FORMAT_VERSION + 1})
    with pytest.raises(InputError, match=r"^\S+m: made by a newer selfright[^\n]+$"):
        read_model(path)
