"""A set of parameters from a file, a flight or a mapping."""

import os
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from selfright import formats
from selfright.core.errors import InputError
from selfright.core.inputs.recording import Recording
from selfright.core.parameter_names import canonical_one, same_value
from selfright.formats.parameters import kinds
from selfright.formats.parameters.files import ParameterFile, read_parameters

Parameters: TypeAlias = "str | os.PathLike[str] | Recording | Mapping[str, float] | Settings"


class Settings(NamedTuple):
    """One set of parameters, wherever it is from."""

    source: str
    values: dict[str, float]  # in its own names and units
    kind: tuple[str, str] | None  # the autopilot and the machine
    file: ParameterFile | None = None

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.file.left_out if self.file else ()


def settings(source: Parameters) -> Settings:
    """Of a flight, the values that stood at its end: those that the vehicle would next set off with."""
    if isinstance(source, Settings):
        return source
    if isinstance(source, Mapping):
        try:
            values = {str(name).upper(): float(value) for name, value in source.items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"parameters: a value is not a number ({error}); give names and numbers") from None
        return _unambiguous(Settings("parameters", values, kinds.kind_of(values)))
    if isinstance(source, Recording):
        return _of_flight([source])
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a {type(source).__name__} holds no parameters; give a path, a mapping or a recording")
    if formats.looks_like_log(path := os.fspath(source)):
        return _of_flight(formats.read(path))
    file = read_parameters(path)
    return _unambiguous(Settings(file.source, file.values, kinds.kind_of(file.values), file))


def _of_flight(boots: list[Recording]) -> Settings:
    told = [boot for boot in boots if boot.parameters]
    if not told:
        way_out = "download them while the ground station records, or save them as a file"
        raise InputError(f"{boots[0].source}: the log holds no parameters; {way_out}")
    kind = told[-1].autopilot, told[-1].machine
    alike = [boot for boot in told if (boot.autopilot, boot.machine) == kind]  # a later boot may tell only a few
    values = {name: value for boot in alike for name, value in boot.parameters_at(float("inf")).items()}
    return Settings(told[-1].source, values, kinds.kind_of(values) if kind[0] == "unknown" else kind)


def _unambiguous(given: Settings) -> Settings:
    for name, value in given.values.items():
        known, amount = canonical_one(name, value, given.values)
        if known != name and known in given.values and not same_value(amount, given.values[known]):
            cause = f"{name} and {known} are one parameter in two releases, and disagree"
            raise InputError(f"{given.source}: {cause}; keep the one that the vehicle has")
    return given
