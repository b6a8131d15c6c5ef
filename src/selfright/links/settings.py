"""Takes typed values out of one table of a TOML file, and names the place of whatever is wrong."""

import difflib
from collections.abc import Collection
from typing import Any, NoReturn

from selfright.core.errors import InputError


class Settings:
    def __init__(self, table: Any, where: str, known: Collection[str]) -> None:
        self.where = where
        if not isinstance(table, dict):
            self.refuse(f"is not a table of settings; give it some of {', '.join(known)}")
        self._table: dict[str, Any] = {key.lower(): value for key, value in table.items()}
        if len(self._table) < len(table):
            self.refuse("has a setting twice, in different letter case; keep one")
        for key in [key for key in self._table if key not in known]:
            nearest = difflib.get_close_matches(key, known, n=1)
            way_out = f"did you mean {nearest[0]}?" if nearest else f"use {', '.join(known)}"
            self.refuse(f"has no setting {key!r}; {way_out}")

    def __contains__(self, key: str) -> bool:
        return key in self._table

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.where} {problem}")

    def get(self, key: str, default: Any = None, hint: str = "add it") -> Any:
        """A setting with no default is required."""
        if key not in self._table and default is None:
            self.refuse(f"needs {key}; {hint}")
        return self._table.get(key, default)

    def word(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        hint = "give " + " or ".join(f'"{choice}"' for choice in choices)
        value = self.get(key, default, hint)
        matches = [choice for choice in choices if str(value).strip().lower() == choice.lower()]
        if not matches:
            self.refuse(f"cannot have {key} = {value!r}; {hint}")
        return matches[0]

    def number(self, key: str, low: float, high: float, default: float | None = None) -> float:
        return float(self._within(key, (int, float), f"give a number from {low:g} to {high:g}", low, high, default))

    def whole(self, key: str, low: int, high: int, default: int | None = None) -> int:
        return int(self._within(key, (int,), f"give a whole number from {low} to {high}", low, high, default))

    def _within(
        self, key: str, types: tuple[type, ...], hint: str, low: float, high: float, default: float | None
    ) -> float:
        value = self.get(key, default, hint)
        if type(value) not in types or not low <= value <= high:
            self.refuse(f"cannot have {key} = {value!r}; {hint}{', unquoted' if isinstance(value, str) else ''}")
        return value
