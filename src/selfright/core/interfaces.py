"""What the models and guards of vehicles, plants and networks have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

from selfright.core.finding import Finding, Result

MachineKind = Literal["vehicle", "network", "plant"]


@runtime_checkable
class Guard(Protocol):
    """It gives each finding twice, under one `id`: when it is raised, with `end` None, and when it has ended."""

    def step(self, *sample: Any, **options: Any) -> list[Finding]:
        """Takes a vehicle's `Sample`, a plant's time and values, or a frame of a network's connections."""

    def finish(self) -> list[Finding]:
        """No more will come, so it ends the findings that are open."""

    @property
    def health(self) -> Mapping[str, float]:
        """Each part's latest evidence over its threshold: at 1 it alarms."""


@runtime_checkable
class Model(Protocol):
    kind: ClassVar[MachineKind]

    @property
    def method(self) -> str: ...

    @property
    def summary(self) -> tuple[str, ...]: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    def check(self, recorded: Any, /) -> Result:
        """Takes what `read` gives for its kind of machine."""

    def guard(self, source: str) -> Guard: ...

    def save(self, path: str | Path) -> None: ...
