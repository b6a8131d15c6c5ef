"""Whatever users hand over, as the recordings, tables and connection logs that the guards take."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from selfright import formats
from selfright.core.errors import InputError
from selfright.core.inputs.recording import Recording
from selfright.core.inputs.table import Table
from selfright.core.interfaces import MachineKind
from selfright.formats import kinds
from selfright.formats.kinds import INPUT_NAMES

if TYPE_CHECKING:
    import polars as pl

    from selfright.core.inputs.connections import Connections

Input: TypeAlias = "Recording | Table | Connections"
Source: TypeAlias = "str | os.PathLike[str] | Input | pl.DataFrame | Mapping[str, Any]"

FRAME = "data frame"
COLUMN_OPTIONS: dict[MachineKind, tuple[str, ...]] = {
    "vehicle": (),
    "network": ("label",),
    "plant": ("time", "ignore", "label"),
}


@dataclass(frozen=True)
class Columns:
    """What the user said of an input's columns."""

    time: str | None = None
    ignore: tuple[str, ...] = ()
    label: str | None = None

    @classmethod
    def of(cls, time: str | None, ignore: str | Iterable[str], label: str | None) -> "Columns":
        return cls(time, (ignore,) if isinstance(ignore, str) else tuple(ignore), label)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def require_fit(self, name: str, kind: MachineKind) -> None:
        if stray := [option for option in self.given if option not in COLUMN_OPTIONS[kind]]:
            raise InputError(f"{name}: --{stray[0]} does not apply to a {INPUT_NAMES[kind]}; leave it out")


def find_logs(
    paths: Iterable[str | Path], kind: MachineKind | None = None, *, tell: Callable[[str], None] = lambda line: None
) -> list[Path]:
    """Files as they are given, and the inputs anywhere inside folders: all of them, or those of one kind."""
    found = [kinds.inputs_in(path, kind, tell) if path.is_dir() else [path] for path in map(Path, paths)]
    return list(dict.fromkeys(file for files in found for file in files))


def read(
    source: Source, *, time: str | None = None, ignore: str | Iterable[str] = (), label: str | None = None
) -> list[Any]:
    """A `Recording` for each boot in a flight log; else a list of one `Table` or one `Connections`."""
    return read_as(source, kind_of(source), Columns.of(time, ignore, label))


def is_single(source: Any) -> bool:
    return _is_path(source) or _is_read(source) or isinstance(source, Mapping) or hasattr(source, "columns")


def expand(sources: Any, kind: MachineKind | None, tell: Callable[[str], None]) -> list[Source]:
    """One source or several, with each folder replaced by its inputs."""
    given = [sources] if is_single(sources) else sources
    return [each for one in given for each in (find_logs([one], kind, tell=tell) if _is_path(one) else [one])]


def name_of(source: Any) -> str:
    return str(source) if _is_path(source) else source.source if _is_read(source) else FRAME


def kind_of(source: Any, of_a_pipe: MachineKind = "vehicle") -> MachineKind:
    if _is_path(source):
        return of_a_pipe if _is_pipe(source) else kinds.kind_of(source)  # a look at a pipe would use up its start
    if _is_read(source):
        return "vehicle" if isinstance(source, Recording) else "plant" if isinstance(source, Table) else "network"
    if not is_single(source):
        raise InputError(f"a {type(source).__name__} is no input; give a path, a data frame, or what `read` returns")
    return "plant" if _as_connections(source) is None else "network"


def read_as(source: Any, kind: MachineKind, columns: Columns) -> list[Any]:
    columns.require_fit(name_of(source), kind)
    if _is_read(source) or (kind == "network" and not _is_path(source)):
        if columns.given:
            raise InputError(f"{name_of(source)}: its columns are settled already; name them when the file is read")
        return [source if _is_read(source) else _as_connections(source)]
    if kind == "vehicle":
        return formats.read(source)
    if kind == "network":
        from selfright.formats.connections import read_connections

        return [read_connections(source, **columns.given)]
    if _is_path(source) and _is_pipe(source):
        raise InputError(f"{source}: a table cannot be read from a pipe; save it as a file first")
    from selfright.formats.tables import from_frame, read_table

    return [read_table(source, **columns.given) if _is_path(source) else from_frame(source, **columns.given)]


def with_time_of(model: Any, source: Source, columns: Columns) -> Columns:
    """A table is read by the time column that its model was learned with, unless the user names another."""
    return columns if columns.time or _is_read(source) else replace(columns, time=getattr(model, "time_column", None))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_pipe(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_fifo() or Path(path).is_char_device()


def _is_read(source: Any) -> bool:
    # Importing it would bring Polars to a flight's check.
    connections = sys.modules.get("selfright.core.inputs.connections")
    return isinstance(source, Recording | Table) or bool(connections and isinstance(source, connections.Connections))


def _as_connections(frame: Any) -> "Connections | None":
    """A frame with the columns that `read` gives connections, such as a filtered one."""
    from selfright.formats.connections.frames import from_frame

    return from_frame(FRAME, frame)
