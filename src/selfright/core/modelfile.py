"""A model file is data: named arrays in safetensors, with a versioned JSON description. Nothing in it is run."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from selfright.core.errors import InputError
from selfright.core.files import write_atomically

FORMAT_VERSION = 1
_KEY = "selfright"


def damaged(path: str | Path) -> InputError:
    return InputError(f"{path}: not a selfright model, or a damaged one; make one with `selfright learn`")


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(name.encode() + arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def write_model(path: str | Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> None:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    metadata = {_KEY: json.dumps({"version": FORMAT_VERSION, "sha256": _digest(contiguous), **description})}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def read_model(path: str | Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file; make one with `selfright learn`")
    try:
        with safe_open(path, "np") as file:
            description = json.loads(file.metadata()[_KEY])
            if description["version"] > FORMAT_VERSION:
                raise InputError(f"{path}: made by a newer selfright; upgrade, or learn the model again")
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if description.pop("sha256") != _digest(arrays):
            raise damaged(path)
        return arrays, description
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise damaged(path) from error
