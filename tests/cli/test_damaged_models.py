"""Every verb that loads a model refuses a bad one in one line, before it does anything."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from selfright.core.errors import InputError
from selfright.core.modelfile import read_model, write_model
from selfright.vehicle.model import Model, from_file
from selfright.vehicle.twin import Twin

MODEL = Model(Twin(), "copter", "ardupilot", "", 1, (), ())
VERBS = ["check f.param --model m", "watch f.param --model m", "vet f.param --model m", "export m -o c"]
SPOILERS = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "a changed name": lambda path: path.write_bytes(path.read_bytes().replace(b'copter\\"', b'copier\\"')),
    "foreign": lambda path: safetensors.numpy.save_file({"weights": np.zeros(3)}, path),
    "a pickle": lambda path: path.write_bytes(pickle.dumps({"kind": "vehicle"})),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "later": lambda path: write_model(path, {}, {"version": 2}),
    "no kind": lambda path: write_model(path, {}, {"kind": ["vehicle"]}),
    **{kind: lambda path, kind=kind: write_model(path, {}, {"kind": kind}) for kind in ("vehicle", "plant", "network")},
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_one_line_from_every_verb(selfright, spoil):
    Path("f.param").write_text("ATC_RAT_RLL_P,0.1\n")
    MODEL.save("m")
    spoil(Path("m"))
    for verb in VERBS:
        ran = selfright(*verb.split())
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1), verb
        assert ran.err.startswith("error: m: ") and "internal" not in ran.err, verb


def test_each_array_of_a_vehicle_must_be_there_whole_and_finite(tmp_path):
    MODEL.save(tmp_path / "m")
    arrays, description = read_model(tmp_path / "m")
    assert from_file("m", arrays, description).machine == "copter"
    for name, array in arrays.items():
        rest = {key: each for key, each in arrays.items() if key != name}
        missing = [rest] * (name != "noise.gps_scale")  # the first release's models lack it
        for spoiled in (*missing, rest | {name: np.append(array, 0)}, rest | {name: np.full(array.shape, np.nan)}):
            with pytest.raises(InputError, match="damaged"):
                from_file("m", spoiled, description)
    with pytest.raises(InputError, match="damaged"):
        from_file("m", arrays, description | {"machine": "kite"})
