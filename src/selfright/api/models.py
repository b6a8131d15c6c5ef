"""Models of every kind of machine: loading one, and checking an input with or without it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from selfright.api import inputs
from selfright.api.inputs import Columns, Source
from selfright.api.kinds import kind_named
from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.core.inputs.recording import Recording
from selfright.core.interfaces import MachineKind, Model
from selfright.core.modelfile import damaged, read_model
from selfright.formats.kinds import INPUT_NAMES

if TYPE_CHECKING:
    from selfright.vehicle.sampling.from_log import Flight


def kind_of_model(model: object) -> MachineKind:
    if not isinstance(model, Model):
        raise InputError(f"a {type(model).__name__} is no model; give a path, or what `learn` or `load` returns")
    return model.kind


def require_model_for(name: str, kind: MachineKind, model: Model | None) -> None:
    if model is not None and (other := kind_of_model(model)) != kind:
        way_out = f"give a model learned from {INPUT_NAMES[kind]}s, or none"
        raise InputError(f"{name}: needs a model of a {kind}, but this one is of a {other}; {way_out}")


def load(path: str | Path) -> Model:
    """The model in a file, of whichever kind of machine."""
    arrays, description = read_model(path)
    kind = description.get("kind")
    if kind not in tuple(INPUT_NAMES):
        raise damaged(path)
    return kind_named(kind).from_file(path, arrays, description)


def samples(recording: Recording) -> "Flight":
    """The recording in the ticks that a `Guard` takes: iterate over it."""
    from selfright.vehicle.sampling.from_log import to_flight

    return to_flight(recording)


def check(
    source: Source,
    model: Model | str | Path | None = None,
    *,
    time: str | None = None,
    ignore: str | Iterable[str] = (),
    label: str | None = None,
) -> list[Result]:
    """One result for each boot in a flight log, and one for any other input. With no model, it calibrates itself."""
    known = load(model) if isinstance(model, str | Path) else model
    kind = inputs.kind_of(source, of_a_pipe="vehicle" if known is None else kind_of_model(known))
    require_model_for(inputs.name_of(source), kind, known)
    found = inputs.read_as(source, kind, inputs.with_time_of(known, source, Columns.of(time, ignore, label)))
    return list(map(kind_named(kind).check_alone if known is None else known.check, found))
