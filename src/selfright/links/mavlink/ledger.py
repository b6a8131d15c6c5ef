"""Which of a vehicle's parameters we have changed, kept in a journal so that it outlives the process."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selfright.core.errors import InputError
from selfright.links import journal
from selfright.links.mavlink.rules import Lever


@dataclass
class Held:
    lever: Lever
    original: float
    ours: set[float]  # what the vehicle may hold by our doing: the last value that was read back, and any since


class Ledger:
    """With no path it holds nothing and refuses every write."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.held: dict[str, Held] = {}
        self.memory: dict[str, Any] = {}  # whatever else the levers need to carry on

    def open(self, path: Path) -> None:
        """Takes up whatever an earlier run left. Nothing is created before the first write."""
        self.path, self.held, self.memory = path, {}, {}
        try:
            with path.open(encoding="utf-8", errors="replace") as file:
                for line in file:
                    self._replay(line)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise InputError(f"{path}: the journal cannot be read ({error.strerror}); mend its permissions") from error

    def write(self, lever: Lever, name: str, old: float, new: float, reason: str) -> bool:
        """False if it could not be kept. The first entry of a name is forced to disk: it has the original."""
        entry = {"lever": lever, "parameter": name, "old": old, "new": new, "reason": reason}
        if kept := self._append(entry, force=name not in self.held):
            self._apply(entry)
        return kept

    def confirm(self, name: str, value: float) -> None:
        self._keep({"parameter": name, "read_back": value})

    def release(self, name: str, value: float) -> None:
        """The parameter has a value that is not ours, so it is not ours to put back."""
        self._keep({"parameter": name, "overridden": value})

    def remember(self, **values: Any) -> None:
        self._keep({"remember": values})

    def note(self, lever: Lever, message: Mapping[str, Any]) -> bool:
        return self._append({"lever": lever, "message": message}, force=False)

    def _keep(self, entry: Mapping[str, Any]) -> None:
        self._append(entry, force=False)
        self._apply(entry)

    def _replay(self, line: str) -> None:
        try:
            self._apply(json.loads(line))
        except (ValueError, KeyError, TypeError):
            return  # a line cut short by a power loss: its write was never sent

    def _apply(self, entry: Mapping[str, Any]) -> None:
        if "remember" in entry:
            self.memory |= entry["remember"]
            return
        name = entry["parameter"]
        if "new" in entry:
            old = float(entry["old"])
            held = self.held.setdefault(name, Held(Lever(entry["lever"]), old, {old}))
            held.ours.add(float(entry["new"]))
        elif held_before := self.held.get(name):
            value = entry.get("read_back")
            held_before.ours = {value} if value is not None else set()
            if value in (None, held_before.original) or held_before.lever is Lever.REPAIR:  # a repair stays
                del self.held[name]

    def _append(self, entry: Mapping[str, Any], force: bool) -> bool:
        if self.path is None:
            return False
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            journal.append(self.path, entry, sync=force)
        except OSError:
            return False
        return True
