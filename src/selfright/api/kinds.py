"""The three kinds of machine. Each is a module `kind` in its own package."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from selfright.core.finding import Result
from selfright.core.interfaces import MachineKind, Model


class Kind(Protocol):
    METHODS: tuple[str, ...]
    OPTIONS: frozenset[str]  # those of `learn` that not every kind has: since, until, interval_s, horizons

    def prepare(self, recorded: Any) -> Any:
        """What `learn` takes of one recording. It is called for several at once, in threads."""

    def row_s(self, prepared: Sequence[Any]) -> float | None:
        """The time that one row or tick stands for, if there are times."""

    def learn(
        self, prepared: Sequence[Any], *, method: str, seed: int, false_alarms: float | None, **own: Any
    ) -> Model: ...

    def check_alone(self, recorded: Any) -> Result: ...

    def from_file(self, path: str | Path, arrays: Mapping[str, Any], description: Mapping[str, Any]) -> Model: ...


def kind_named(name: MachineKind) -> Kind:
    """Imported on first use, so that no kind of machine pays for another's libraries."""
    return cast(Kind, import_module(f"selfright.{name}.kind"))
