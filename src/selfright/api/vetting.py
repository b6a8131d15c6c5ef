"""`vet`: whether a set of parameters is safe to fly, what was changed in it, and the smallest cure."""

import os
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfright import formats
from selfright.api.models import kind_of_model, load
from selfright.api.parameter_sets import Parameters, Settings, settings
from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.parameter_names import canonical, canonical_one, native, spellings
from selfright.formats import parameter_kinds
from selfright.formats.parameter_files import new_parameter_file

if TYPE_CHECKING:
    from selfright.vehicle.model import Model
    from selfright.vehicle.parameters import Difference
    from selfright.vehicle.tuning.verdict import Margin

_NAMED = 4  # parameters in one sentence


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
    cure = _cure(known, kind, values, canonical(given.values, names).keys())
    if cure is None:
        return found
    cure = dict(native(name, value, spelling) for name, value in cure.items())
    write_atomically(fix, given.file.with_values(cure) if given.file else new_parameter_file(cure, kind[0]))
    return replace(found, fix=cure)


def _cure(
    model: "Model | None", kind: tuple[str, str], values: Mapping[str, float], given: Set[str]
) -> dict[str, float] | None:
    """Among the parameters that were given if that will do, else among all."""
    from selfright.vehicle import tuning

    judged = tuning.judged(*kind).keys()
    own = judged & given
    cure = tuning.repair(model, *kind, values, own) if own else None
    return tuning.repair(model, *kind, values) if cure is None and own != judged else cure


def vehicle_model(model: Any) -> "Model | None":
    known = load(Path(model)) if isinstance(model, str | os.PathLike) else model
    if known is not None and (kind := kind_of_model(known)) != "vehicle":
        raise InputError(f"the model is of a {kind}, which has no parameters to vet; give one of a vehicle, or none")
    return known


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
