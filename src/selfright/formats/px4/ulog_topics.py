"""The layout of a ULog's topics, from the formats that pyulog has read."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import dropwhile, islice
from typing import Any

import numpy as np

from selfright.formats.flight import limits

DEEPEST_NESTING = 8  # PX4's topics nest one deep
LARGEST_BYTES = 2**16 - 3  # a message's size has 16 bits, and counts the subscription's number
FIELD_TYPES: dict[str, np.dtype] = {
    **{f"int{8 * size}_t": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{"float": np.dtype("<f4"), "double": np.dtype("<f8"), "bool": np.dtype("u1"), "char": np.dtype("u1")},
}


class Topics:
    """A damaged format raises LookupError or ValueError."""

    def __init__(self, formats: Mapping[str, Any]) -> None:
        self._formats = formats
        self._size = cache(self._measure)  # formats that name each other would else take exponential time

    def sizes(self, topic: str) -> range:
        """Of a message's fields, in bytes: padding at the end may be left off."""
        padded = self._size(topic, DEEPEST_NESTING)
        return range(self._total(self._unpadded(topic), DEEPEST_NESTING), padded + 1)

    def dtype(self, topic: str) -> np.dtype:
        """Arrays become "name[0]", "name[1]", and nested fields "name.field", as in pyulog."""
        fields = list(islice(self._flat(self._unpadded(topic), DEEPEST_NESTING), limits.FIELDS.most + 1))
        limits.FIELDS.require(len(fields))
        return np.dtype(fields)

    def _unpadded(self, topic: str) -> list[tuple[str, int, str]]:
        return list(dropwhile(lambda field: field[2].startswith("_padding"), self._formats[topic].fields[::-1]))[::-1]

    def _measure(self, kind: str, depth: int) -> int:
        return FIELD_TYPES[kind].itemsize if kind in FIELD_TYPES else self._total(self._formats[kind].fields, depth)

    def _total(self, fields: list[tuple[str, int, str]], depth: int) -> int:
        size = sum(self._size(kind, depth - 1) * max(count, 1) for kind, count, _ in fields) if depth else 0
        if not 0 < size <= LARGEST_BYTES:
            raise ValueError(size)
        return size

    def _flat(self, fields: list[tuple[str, int, str]], depth: int) -> Iterator[tuple[str, np.dtype]]:
        """Arrays of nested topics are not needed, and stay opaque."""
        for kind, count, name in fields:
            if count:
                stored = FIELD_TYPES[kind] if kind in FIELD_TYPES else np.dtype(f"V{self._size(kind, depth - 1)}")
                yield from ((f"{name}[{i}]", stored) for i in range(count))
            elif kind in FIELD_TYPES:
                yield name, FIELD_TYPES[kind]
            else:
                inner = self._flat(self._formats[kind].fields, depth - 1)
                yield from ((f"{name}.{field}", stored) for field, stored in inner)
