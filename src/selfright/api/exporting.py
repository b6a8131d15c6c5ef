"""`export_c`: a vehicle's guard as C for its flight controller."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfright.api.models import kind_of_model, load
from selfright.core.errors import InputError

if TYPE_CHECKING:
    from selfright.export import Export
    from selfright.vehicle.model import Model


def export_c(model: "Model | str | os.PathLike[str]", folder: str | os.PathLike[str]) -> "Export":
    """Writes the guard of the model's method into the folder, with an example, a self-test and its sizes."""
    known: Any
    name, known = (f"{model}: ", load(Path(model))) if isinstance(model, str | os.PathLike) else ("", model)
    machine = known.machine if (kind := kind_of_model(known)) == "vehicle" else kind
    if machine not in ("copter", "rover"):
        raise InputError(f"{name}a model of a {machine} cannot be exported; give one learned from a copter or a rover")
    from selfright.export import write

    return write(known, Path(folder))
