"""`vet`: whether a set of parameters is safe to fly, what was changed in it, and the smallest cure."""

import os
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfright import formats
from selfright.api.models import kind_of_model, load
from selfright.api.parameter_sets import Parameters, Settings, settings
from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.parameter_names import canonical, canonical_one, is_copter_47, native, spellings
from selfright.formats.parameters import kinds
from selfright.formats.parameters.files import new_parameter_file

if TYPE_CHECKING:
    from selfright.vehicle.model import Model
    from selfright.vehicle.parameters.ownership import Difference
    from selfright.vehicle.tuning.verdict import Margin, Verdict

_NAMED = 4  # parameters in one sentence
_BEYOND_LEARNING = 0.15  # a third more hover throttle, as `size_of` counts it: more than a payload explains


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
    unjudged: tuple[str, ...] = ()  # changes that the twin cannot judge; with nothing to compare, unusual values
    fix: Mapping[str, float] | None = field(default=None, hash=False)  # None if none was asked for, or none found
    left_out: tuple[str, ...] = ()  # a sentence on each part of the file that did not count

    def to_json(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("source", "verdict", "suspects", "message", "incident")}
        found |= {name: [each._asdict() for each in getattr(self, name)] for name in ("margins", "changes")}
        found |= {"left_out": self.left_out} if self.left_out else {}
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
    from selfright.vehicle.parameters import hazards
    from selfright.vehicle.parameters.ownership import differences, size_of

    judged = tuning.judged(*kind) if kind else {}
    reference = other.values if other else base
    old, new = canonical(reference, names), canonical(given.values, names)
    unusual = {name for name in new.keys() - judged.keys() if kind and hazards.is_unusual(name, values, kind[1])}
    why = _unflyable(given, kind, judged.keys() & values.keys(), bool(judged))
    verdict = None
    if kind and not why:
        lacking = tuning.as_released(*kind, new).keys() - new.keys()  # in its release, if not in the model's
        values = {name: value for name, value in values.items() if name not in lacking}
        verdict = _on_any_release(known, kind, values, is_copter_47(given.values))

    moved = {
        name for name in judged.keys() & old.keys() & new.keys() if size_of(old[name], new[name]) > _BEYOND_LEARNING
    }
    every = differences(reference, given.values, even={*unusual, *moved, *(verdict.suspects if verdict else ())})
    changes = tuple(each for each in every if reference and (other or each.new is not None))
    unflown = [each for each in every if each.new is not None and _known(each.name, names) not in judged]
    unjudged = tuple(each.name for each in unflown if reference or _known(each.name, names) in unusual)
    found = Vetting(given.source, "unknown", "", changes=changes, unjudged=unjudged, left_out=given.left_out)
    if kind is None or verdict is None:
        return replace(found, message=f"It cannot be judged: {why}")

    suspects = tuple(native(name, 0, spelling)[0] for name in verdict.suspects)
    found = replace(found, verdict=verdict.verdict, incident=verdict.incident, suspects=suspects)
    listed = bool(reference) and not tuning.is_whole(*kind, new)  # a short file is a list of changes

    def is_grave(change: "Difference") -> bool:
        name = _known(change.name, names)
        unproven = change.old is not None or (listed and not hazards.is_vouched_for(name, kind[1]))
        return name in unusual or (unproven and not hazards.is_harmless(name, old, new))

    grave = [each.name for each in unflown if is_grave(each)]
    found = _with_unjudged(replace(found, margins=verdict.margins, message=verdict.message), grave)
    if fix is None:
        return found
    cure = _cure(known, kind, values, new.keys())
    if cure is None:
        return found
    cure = dict(native(name, value, spelling) for name, value in cure.items())
    write_atomically(fix, given.file.with_values(cure) if given.file else new_parameter_file(cure, kind[0]))
    return replace(found, fix=cure)


def _known(name: str, names: Set[str]) -> str:
    return canonical_one(name, 0, names)[0]


def _on_any_release(model: "Model | None", kind: tuple[str, str], values: Mapping[str, float], late: bool) -> "Verdict":
    """Defaults fill the gaps. Unless the names show a `late` release, those of each release must agree."""
    from selfright.vehicle import tuning

    later = {name: value for name, value in tuning.later_defaults(*kind).items() if name not in values}
    if not later:
        return tuning.judge(model, *kind, values)
    newest = tuning.judge(model, *kind, {**values, **later})
    verdict = newest if late else tuning.judge(model, *kind, values)
    if newest.verdict != verdict.verdict:
        message = f"Cannot tell: it depends on {_some(list(later))}, whose defaults differ by release; add the values"
        verdict = replace(newest if verdict.verdict == "safe" else verdict, verdict="unknown", message=message)
    return replace(verdict, suspects=tuple(name for name in verdict.suspects if name not in later))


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
    known: Any = load(Path(model)) if isinstance(model, str | os.PathLike) else model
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
    if retired := kinds.retired_gain(given.values):
        return f"{retired} belongs to a release whose controllers the twin does not have"
    return None if judged else "it holds no gain or limit that the twin flies with"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _with_unjudged(found: Vetting, grave: Sequence[str]) -> Vetting:
    """Nothing is called safe while a value that could bring the vehicle down has gone unflown."""
    if grave and found.verdict == "safe":
        way_out = "Once that has flown well, give the flight as --against"
        cause = f"the twin does not model {_some(grave)}, and a wrong value there can wreck the vehicle"
        message = f"Cannot tell: {cause}. The loops that it does model pass. {way_out}"
        return replace(found, verdict="unknown", message=message, suspects=tuple(grave))
    if not found.unjudged:
        return found
    changed = {each.name for each in found.changes if each.old is not None}
    names = sorted(found.unjudged, key=lambda name: (name not in grave, name not in changed))
    what = "the change of " * bool(found.changes)
    return replace(found, message=f"{found.message.rstrip('.')}; it cannot judge {what}{_some(names)}")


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
