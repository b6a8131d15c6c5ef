"""`vet`: whether a set of parameters is safe to fly, what was changed in it, and the smallest cure."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from selfright import formats
from selfright.api.models import kind_of_model, load
from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.parameter_names import canonical, canonical_one, native, same_value, spellings
from selfright.core.recording import Recording
from selfright.formats import parameter_kinds
from selfright.formats.parameter_files import ParameterFile, new_parameter_file, read_parameters

if TYPE_CHECKING:
    from selfright.vehicle.model import Model
    from selfright.vehicle.parameters import Difference
    from selfright.vehicle.tuning.verdict import Margin

Parameters: TypeAlias = "str | os.PathLike[str] | Recording | Mapping[str, float] | Settings"
_NAMED = 4  # parameters in one sentence


class Settings(NamedTuple):
    """One set of parameters, wherever it is from."""

    source: str
    values: dict[str, float]  # in its own names and units
    kind: tuple[str, str] | None  # the autopilot and the machine
    file: ParameterFile | None = None


@dataclass(frozen=True)
class Vetting:
    """Names and units are those of the input."""

    source: str
    verdict: str  # "safe", "unsafe" or "unknown"
    message: str
    incident: str | None = None
    suspects: tuple[str, ...] = ()  # likeliest first
    margins: tuple["Margin", ...] = ()
    changes: tuple["Difference", ...] = ()  # from `against`, or else from the model's own parameters
    unjudged: tuple[str, ...] = ()  # those of the changes that the twin cannot judge
    fix: Mapping[str, float] | None = field(default=None, hash=False)  # None if none was asked for, or none found

    def to_json(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("source", "verdict", "suspects", "message", "incident")}
        found |= {name: [each._asdict() for each in getattr(self, name)] for name in ("margins", "changes")}
        return _finite(found | {"unjudged": self.unjudged} | ({} if self.fix is None else {"fix": dict(self.fix)}))


def vet(
    source: Parameters,
    model: "Model | str | Path | None" = None,
    *,
    against: "Parameters | None" = None,
    fix: str | Path | None = None,
) -> Vetting:
    """Flies a parameter file, a flight's last parameters or a mapping on the twin. `fix` is a file to write."""
    known, given = vehicle_model(model), settings(source)
    other = None if against is None else settings(against)
    if fix is not None:
        _require_spare(Path(fix), [source, model, given.source, other and other.source])
    kind = _common_kind(given, other, known)
    base = dict(known.parameters) if known else other.values if other else {}
    names = {*given.values, *base}
    values = canonical(base, names) | canonical(given.values, names)
    spelling = given.values if any(len(spellings(name)) > 1 for name in canonical(given.values)) else names

    from selfright.vehicle import tuning
    from selfright.vehicle.parameters import differences

    judged = tuning.judged(*kind) if kind else {}
    changes = tuple(differences(other.values if other else base, given.values)) if other or base else ()
    changes = tuple(each for each in changes if other or each.new is not None)
    unjudged = tuple(
        each.name for each in changes if each.new is not None and canonical_one(each.name, 0, names)[0] not in judged
    )
    found = Vetting(given.source, "unknown", "", changes=changes, unjudged=unjudged)
    if (why := _unflyable(given, kind, judged.keys() & values.keys(), bool(judged))) or kind is None:
        return replace(found, message=f"It cannot be judged: {why}")

    verdict = tuning.judge(known, *kind, values)
    suspects = tuple(native(name, 0, spelling)[0] for name in verdict.suspects)
    found = replace(found, verdict=verdict.verdict, incident=verdict.incident, suspects=suspects)
    found = _with_unjudged(replace(found, margins=verdict.margins, message=verdict.message))
    if fix is None:
        return found
    own = judged.keys() & canonical(given.values, names).keys()
    cure = tuning.repair(known, *kind, values, own) if own else None
    cure = tuning.repair(known, *kind, values) if cure is None and own != judged.keys() else cure
    if cure is None:
        return found
    cure = dict(native(name, value, spelling) for name, value in cure.items())
    write_atomically(fix, given.file.with_values(cure) if given.file else new_parameter_file(cure, kind[0]))
    return replace(found, fix=cure)


def vehicle_model(model: Any) -> "Model | None":
    known = load(Path(model)) if isinstance(model, str | os.PathLike) else model
    if known is not None and (kind := kind_of_model(known)) != "vehicle":
        raise InputError(f"the model is of a {kind}, which has no parameters to vet; give one of a vehicle, or none")
    return known


def settings(source: Parameters) -> Settings:
    """Of a flight, the values that stood at its end: those that the vehicle would next set off with."""
    if isinstance(source, Settings):
        return source
    if isinstance(source, Mapping):
        try:
            values = {str(name).upper(): float(value) for name, value in source.items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"parameters: a value is not a number ({error}); give names and numbers") from None
        return _unambiguous(Settings("parameters", values, parameter_kinds.kind_of(values)))
    if isinstance(source, Recording):
        return _of_flight([source])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a {type(source).__name__} holds no parameters; give a path, a mapping or a recording")
    if formats.looks_like_log(path := os.fspath(source)):
        return _of_flight(formats.read(path))
    file = read_parameters(path)
    return _unambiguous(Settings(file.source, file.values, parameter_kinds.kind_of(file.values), file))


def _of_flight(boots: list[Recording]) -> Settings:
    told = [boot for boot in boots if boot.parameters]
    if not told:
        way_out = "download them while the ground station records, or save them as a file"
        raise InputError(f"{boots[0].source}: the log holds no parameters; {way_out}")
    kind = told[-1].autopilot, told[-1].machine
    alike = [boot for boot in told if (boot.autopilot, boot.machine) == kind]  # a later boot may tell only a few
    values = {name: value for boot in alike for name, value in boot.parameters_at(float("inf")).items()}
    return Settings(told[-1].source, values, parameter_kinds.kind_of(values) if kind[0] == "unknown" else kind)


def _unambiguous(given: Settings) -> Settings:
    for name, value in given.values.items():
        known, amount = canonical_one(name, value, given.values)
        if known != name and known in given.values and not same_value(amount, given.values[known]):
            cause = f"{name} and {known} are one parameter in two releases, and disagree"
            raise InputError(f"{given.source}: {cause}; keep the one that the vehicle has")
    return given


def _common_kind(given: Settings, other: Settings | None, model: "Model | None") -> tuple[str, str] | None:
    kinds = {"the model": (model.autopilot, model.machine) if model else None}
    kinds |= {other.source: other.kind} if other else {}
    kind = given.kind or next(filter(None, kinds.values()), None)
    for name, each in kinds.items():
        if kind and each and each != kind:
            cause = f"parameters of {_described(kind)}, but {name} is of {_described(each)}"
            raise InputError(f"{given.source}: {cause}; give one of the same vehicle, or none")
    return kind


def _described(kind: tuple[str, str]) -> str:
    machine = "vehicle of another kind" if kind[1] == "other" else kind[1]
    return f"{'a PX4' if kind[0] == 'px4' else 'an ArduPilot'} {machine}"


def _unflyable(given: Settings, kind: tuple[str, str] | None, judged: set[str], has_twin: bool) -> str | None:
    if kind and not has_twin:
        return f"the twin flies multicopters and ArduPilot's rovers, and this is {_described(kind)}"
    if retired := parameter_kinds.retired_gain(given.values):
        return f"{retired} belongs to a release whose controllers the twin does not have"
    return None if judged else "it holds no gain or limit that the twin flies with"


def _with_unjudged(found: Vetting) -> Vetting:
    """Nothing is called safe while a change to its control loops has gone unflown."""
    from selfright.vehicle.parameters import steers

    if not found.unjudged:
        return found
    changed = {each.name for each in found.changes if each.old is not None}
    names = sorted(found.unjudged, key=lambda name: (name not in changed, not steers(name)))
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    message = f"{found.message.rstrip('.')}; it cannot judge the change of {', '.join(names[:_NAMED])}{more}"
    doubt = found.verdict == "safe" and steers(names[0]) and names[0] in changed
    return replace(found, message=message, verdict="unknown" if doubt else found.verdict)


def _require_spare(path: Path, inputs: list[Any]) -> None:
    paths = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    if path.exists() and (formats.looks_like_log(path) or any(each.exists() and path.samefile(each) for each in paths)):
        raise InputError(f"{path}: the fix would overwrite an input or a log; give --fix another name")


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not abs(value) < float("inf") else value
