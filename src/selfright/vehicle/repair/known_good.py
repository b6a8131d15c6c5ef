"""The sets of parameters that a repair may go back to, and how long each has flown without incident."""

import math
from collections.abc import Set
from dataclasses import dataclass

from selfright.core.parameter_names import same_value
from selfright.vehicle.parameters.attribution import MATTERS_S

Values = dict[str, float]  # in canonical names. Never changed in place

_MAX_KEPT = 20
_SHOWN_S = 5.0  # values that gave way sooner were a step on the way to those that failed


def changed(values: Values, others: Values) -> list[str]:
    """The names that both have, with different values."""
    return [name for name, value in values.items() if name in others and not same_value(value, others[name])]


@dataclass
class _Kept:
    values: Values
    flown_s: float = 0.0


class KnownGood:
    def __init__(self, learned: Values) -> None:
        """`learned` are the values of the model's own flights."""
        self.learned = learned
        self._kept = [_Kept(learned, math.inf)] if learned else []  # the oldest first
        self._found: tuple[Values, _Kept | None] = ({}, None)

    def add(self, values: Values) -> None:
        """These are in force, and nothing speaks against them."""
        kept = self._find(values)
        if not values or (self._kept and self._kept[-1].values is values):
            return
        self._kept = [each for each in self._kept if each is not kept or each.values is self.learned]
        self._kept.append(_Kept(values, kept.flown_s if kept else 0.0))
        del self._kept[2:-_MAX_KEPT]
        self._found = (values, self._kept[-1])

    def fly(self, values: Values, seconds: float) -> None:
        if kept := self._find(values):
            kept.flown_s += seconds

    def flown_s(self, values: Values) -> float:
        kept = self._find(values)
        return kept.flown_s if kept else 0.0

    def has(self, values: Values) -> bool:
        return self._find(values) is not None

    def is_proven(self, values: Values) -> bool:
        return self.flown_s(values) >= MATTERS_S

    def proven(self) -> Values | None:
        """The newest that have flown well in this watch, unless they are the model's."""
        return next((each.values for each in reversed(self._kept) if MATTERS_S <= each.flown_s < math.inf), None)

    def newest(self) -> Values:
        return self._kept[-1].values if self._kept else {}

    def retreat(self, bad: Values, failed_in_flight: bool, among: Set[str]) -> Values | None:
        """Strikes these out, and gives the next to try that differ in one of the names `among`."""
        self._kept = [each for each in self._kept if changed(bad, each.values)]
        while failed_in_flight and len(self._kept) > 1 + bool(self.learned) and self._kept[-1].flown_s < _SHOWN_S:
            self._kept.pop()
        self._found = ({}, None)
        return next((each.values for each in reversed(self._kept) if among & {*changed(bad, each.values)}), None)

    def _find(self, values: Values) -> _Kept | None:
        if self._found[0] is not values:  # it is asked on every tick
            alike = (each for each in reversed(self._kept) if not changed(values, each.values))
            self._found = (values, next((each for each in alike if values.keys() <= each.values.keys()), None))
        return self._found[1]
