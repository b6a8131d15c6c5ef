"""Models of every kind of machine: loading one, and checking an input with or without it."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from selfright.api import inputs
from selfright.api.inputs import Columns, Source
from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.core.modelfile import damaged, read_model
from selfright.core.recording import Recording
from selfright.formats.kinds import INPUT_NAMES, MachineKind

if TYPE_CHECKING:
    from selfright.vehicle.sampling.from_log import Flight

# Where each kind is checked with no model.
_ALONE = {"plant": "selfright.plant.unsupervised.from_table", "network": "selfright.network.model"}


class AnyModel(Protocol):
    """What the models of vehicles, plants and networks have in common."""

    @property
    def summary(self) -> tuple[str, ...]: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    def save(self, path: str | Path) -> None: ...

    def check(self, recorded: Any, /) -> Result: ...


def home(kind: MachineKind) -> ModuleType:
    """Imported only when needed, so that no kind of machine pays for another's libraries."""
    return import_module(f"selfright.{kind}.model")


def kind_of_model(model: AnyModel) -> MachineKind:
    for kind in INPUT_NAMES:
        if any(base.__module__.startswith(f"selfright.{kind}.") for base in type(model).__mro__):
            return kind
    raise InputError(f"a {type(model).__name__} is no model; give a path, or what `learn` or `load` returns")


def require_model_for(name: str, kind: MachineKind, model: AnyModel | None) -> None:
    if model is not None and (other := kind_of_model(model)) != kind:
        way_out = f"give a model learned from {INPUT_NAMES[kind]}s, or none"
        raise InputError(f"{name}: needs a model of a {kind}, but this one is of a {other}; {way_out}")


def load(path: str | Path) -> Any:
    """The model in a file, of whichever kind of machine."""
    arrays, description = read_model(path)
    kind = description.get("kind")
    if kind not in tuple(INPUT_NAMES):
        raise damaged(path)
    return home(kind).from_file(path, arrays, description)


def samples(recording: Recording) -> "Flight":
    """The recording in the ticks that a `Guard` takes: iterate over it."""
    from selfright.vehicle.sampling.from_log import to_flight

    return to_flight(recording)


def check(
    source: Source,
    model: AnyModel | str | Path | None = None,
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
    if kind != "vehicle":
        return [import_module(_ALONE[kind]).check_alone(each) if known is None else known.check(each) for each in found]
    from selfright.vehicle.checking import check_flight
    from selfright.vehicle.findings.vitals import with_vitals
    from selfright.vehicle.model import OWN_BASIS

    return [
        with_vitals(check_flight(flight, None, OWN_BASIS) if known is None else known.check(flight), flight)
        for flight in map(samples, found)
    ]
