import os
import pickle

import numpy as np
import pytest
import safetensors.numpy

from selfright.core.errors import InputError
from selfright.core.modelfile import FORMAT_VERSION, LARGEST_BYTES, read_model, write_model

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


def test_no_flipped_bit_changes_what_is_read(path):
    write_model(path, ARRAYS, {"threshold": 2.5, "tag": "L_T1"})
    content, (arrays, description), refused = path.read_bytes(), read_model(path), 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 7]) + content[at + 1 :])
        try:
            np.testing.assert_equal(read_model(path), (arrays, description))
        except InputError:
            refused += 1
    assert refused > 0.95 * len(content)


@pytest.mark.parametrize("change", [np.ravel, lambda array: array.view(np.int32)], ids=["shape", "type"])
def test_the_same_bytes_in_another_form_are_refused(path, change):
    with safetensors.safe_open(path, "np") as file:
        metadata, turned = file.metadata(), file.get_tensor("turned")
    path.write_bytes(safetensors.numpy.save(ARRAYS | {"turned": change(turned)}, metadata))
    with pytest.raises(InputError, match="damaged"):
        read_model(path)


def test_a_folder_and_a_huge_file_are_refused_by_what_they_are(path):
    with pytest.raises(InputError, match="is a folder"):
        read_model(path.parent)
    os.truncate(path, LARGEST_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 1 GiB"):
        read_model(path)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({"version": 1}),
        np.random.default_rng(0).bytes(500),
        (2**40).to_bytes(8, "little") + b"{}",
        safetensors.numpy.save({"weights": np.zeros(3)}),
        safetensors.numpy.save({"weights": np.zeros(3)}, {"format": "pt"}),
        *(safetensors.numpy.save({}, {"selfright": text}) for text in ("{", "[]", '{"version": "1"}', "[" * 10**5)),
    ],
    ids=[
        "pickle",
        "noise",
        "huge header",
        "foreign",
        "foreign metadata",
        "broken JSON",
        "a list",
        "odd version",
        "deep JSON",
    ],
)
def test_other_files_are_refused_in_one_line(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"^\S+m: not a selfright model[^\n]+$"):
        read_model(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    write_model(path, ARRAYS, {"version": FORMAT_VERSION + 1})
    with pytest.raises(InputError, match=r"^\S+m: made by a newer selfright[^\n]+$"):
        read_model(path)
