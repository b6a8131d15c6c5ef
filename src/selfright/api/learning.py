"""Learns one machine, of whichever kind, from its recordings."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from selfright.api import inputs
from selfright.api.inputs import Columns, Source
from selfright.api.kinds import kind_named
from selfright.api.settings import Moment, Rate, between
from selfright.core.errors import InputError
from selfright.core.interfaces import MachineKind, Model
from selfright.core.parallel import thread_map
from selfright.formats.kinds import INPUT_NAMES


def learn(
    sources: "Source | Iterable[Source]",
    *,
    method: str = "default",
    time: str | None = None,
    ignore: str | Iterable[str] = (),
    label: str | None = None,
    seed: int = 0,
    false_alarms: float | str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    interval_s: float | None = None,
    horizons: Sequence[int] | None = None,
    progress: Callable[[str], None] | None = None,
) -> Model:
    """A model of the one machine that made these inputs. `progress` is called with each one's name when it is read."""
    rate = None if false_alarms is None else Rate(false_alarms)
    columns = Columns.of(time, ignore, label)
    warnings: list[str] = []
    files = _each_once(inputs.expand(sources, None, warnings.append))
    name, kind = _one_kind(files)

    # Reading may take minutes, so whatever is wrong with the options is told first.
    columns.require_fit(name, kind)
    machine = kind_named(kind)
    if method not in machine.METHODS:
        raise InputError(f"{name}: --method {method} is no method for a {kind}; choose {' or '.join(machine.METHODS)}")
    if seed < 0:
        raise InputError(f"--seed cannot be {seed}; give a whole number from 0")
    if (cropped := since is not None or until is not None) and "since" not in machine.OPTIONS:
        raise InputError(f"{name}: --since and --until do not apply to a flight log; give only the flights you want")
    pacing = _pacing(name, kind, method, interval_s, horizons)

    taken, failures = _read_all(files, kind, columns, progress)
    if cropped:
        taken = [part for each in taken if len(part := between(each, since, until))]
        if not taken:
            raise InputError(f"{name}: no row lies between --since and --until; give times as findings print them")
    per_row = rate.per_row(name, interval_s or machine.row_s(taken)) if rate else None
    model: Any = machine.learn(taken, method=method, seed=seed, false_alarms=per_row, **pacing)
    return replace(model, warnings=(*warnings, *map(str, failures), *model.warnings)) if warnings or failures else model


def _each_once(sources: list[Source]) -> list[Source]:
    """A file given twice would be held out from itself, and set the thresholds too low."""
    firsts: dict[str | int, Source] = {}
    for each in sources:
        firsts.setdefault(os.path.realpath(each) if isinstance(each, str | os.PathLike) else id(each), each)
    return list(firsts.values())


def _read_all(
    files: list[Source], kind: MachineKind, columns: Columns, progress: Callable[[str], None] | None
) -> tuple[list[Any], list[InputError]]:
    """What there is to learn from, and why each of the other files gave nothing."""

    def take(source: Source) -> list[Any] | InputError:
        try:
            found = inputs.read_as(source, inputs.kind_of(source), columns)
            return list(map(kind_named(kind).prepare, found))
        except InputError as error:
            return error

    taken, failures = [], []
    for source, found in zip(files, thread_map(take, files), strict=True):
        if isinstance(found, InputError):
            failures.append(found)
        else:
            taken += found
        if progress:
            progress(inputs.name_of(source))
    if not taken:
        raise failures[0]
    return taken, failures


def _one_kind(files: list[Source]) -> tuple[str, MachineKind]:
    """The kind that all are of, and the name of the first. Files that cannot be read do not count."""
    firsts: dict[MachineKind, str] = {}
    failure = None
    for source in files:
        try:
            firsts.setdefault(inputs.kind_of(source), inputs.name_of(source))
        except InputError as error:
            failure = failure or error
    if not firsts:
        raise failure or InputError("nothing to learn from (no logs were given); give recordings of ordinary work")
    if len(firsts) > 1:
        found = " and ".join(f"{name} is a {INPUT_NAMES[kind]}" for kind, name in list(firsts.items())[:2])
        raise InputError(f"{found}; learn one model for each machine")
    ((kind, name),) = firsts.items()
    return name, kind


def _pacing(
    name: str, kind: MachineKind, method: str, interval_s: float | None, horizons: Sequence[int] | None
) -> dict[str, Any]:
    """The settings that only a plant's twin has."""
    if interval_s is not None and "interval_s" not in kind_named(kind).OPTIONS:
        raise InputError(f"{name}: --interval does not apply to a {INPUT_NAMES[kind]}; leave it out")
    if interval_s is not None and not 0 < interval_s < math.inf:
        raise InputError(f"--interval cannot be {interval_s:g}; give a number of seconds above 0")
    if horizons is not None and method != "rnn":
        raise InputError("--horizon applies to --method rnn alone; add that, or leave it out")
    return {key: value for key, value in {"interval_s": interval_s, "horizons": horizons}.items() if value is not None}
