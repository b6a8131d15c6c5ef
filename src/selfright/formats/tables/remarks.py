"""What a reader has to tell of a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

LISTED_TAGS = 10


@dataclass
class Remarks:
    """Its fields are those of `Table`."""

    notes: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    lost_tags: dict[str, str] = field(default_factory=dict)

    def fields(self) -> dict[str, Any]:
        return {"notes": tuple(self.notes), "lost": tuple(self.lost), "lost_tags": self.lost_tags}

    def without_numbers(self, names: list[str]) -> None:
        if names := [name for name in names if name not in self.lost_tags and not name.startswith("unnamed_")]:
            self.notes.append(f"left out, since they hold no numbers: {_listed(names)}")

    def bad_samples(self, tags: tuple[str, ...], counts: np.ndarray) -> None:
        if listed := [f"{count} of {tag}" for tag, count in zip(tags, counts, strict=True) if count]:
            self.notes.append(f"bad samples, taken as missing: {_listed(listed)}")

    def rivals(self, count: int, rows: int, are_lost: bool = False) -> None:
        if count:
            told = self.lost if are_lost else self.notes
            told.append(f"left out {count:,} of {rows:,} rows, which have the time of another row and other values")


def mixed(units: Iterable[str]) -> str:
    """Why a tag in several units is not read: nothing says which of them its model was learned in."""
    listed = " beside ".join(unit or "plain numbers" for unit in sorted(units)[:3])
    return f"is written in {listed}; export it unformatted, or in one unit"


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - LISTED_TAGS} more tags" if len(items) > LISTED_TAGS else ""
    return ", ".join(items[:LISTED_TAGS]) + more
