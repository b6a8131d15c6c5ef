"""A model file is data: named arrays in safetensors, with a versioned JSON description. Nothing in it is run."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from selfright.core.errors import InputError
from selfright.core.files import write_atomically

FORMAT_VERSION = 1
LARGEST_BYTES = 2**30
_KEY = "selfright"


def damaged(path: str | Path) -> InputError:
    return InputError(f"{path}: not a selfright model, or a damaged one; make one with `selfright learn`")


def write_model(path: str | Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> None:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    versioned = {"version": FORMAT_VERSION, **description}
    metadata = {_KEY: json.dumps({"sha256": _digest(contiguous, versioned), **versioned})}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def read_model(path: str | Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    _require_file(Path(path))
    try:
        with safe_open(path, "np") as file:
            description = json.loads(file.metadata()[_KEY])
            if description["version"] > FORMAT_VERSION:
                raise InputError(f"{path}: made by a newer selfright; upgrade, or learn the model again")
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if description.pop("sha256") != _digest(arrays, description):
            raise damaged(path)
        return arrays, description
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged(path) from error


def _require_file(path: Path) -> None:
    if not path.is_file():
        cause = "is a folder, not a model file" if path.is_dir() else "no such model file"
        raise InputError(f"{path}: {cause}; make one with `selfright learn`")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: cannot be read; check its permissions")
    if path.stat().st_size > LARGEST_BYTES:
        limit = f"{LARGEST_BYTES / 2**30:g} GiB"
        raise InputError(f"{path}: larger than the limit of {limit} for a model; make one with `selfright learn`")


def _digest(arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> str:
    """Of all that the file says, so that no changed digit, name or shape goes unseen."""
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)]
    digest = hashlib.sha256(json.dumps([description, layout]).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
