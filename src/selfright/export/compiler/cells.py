"""While compiling, an array holds no numbers but says where each element is. So moving elements about costs nothing.

A cell is one integer: a float32 constant if it is negative, else a buffer and a position in it. Booleans and integers
are floats too, which is exact up to 2^24.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Cells: TypeAlias = NDArray[np.int64]

_POSITION_BITS = 24


def constant(values: ArrayLike) -> Cells:
    return np.asarray(-1 - np.asarray(values, np.float32).view(np.uint32).astype(np.int64))


def is_constant(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(cells < 0)


def value(cells: Cells) -> NDArray[np.float32]:
    """NaN for whatever is no constant."""
    bits = np.asarray(-1 - cells).astype(np.uint32)
    return np.where(is_constant(cells), bits.view(np.float32), np.float32(np.nan))


def whole(buffer: int, shape: tuple[int, ...]) -> Cells:
    return np.asarray((buffer << _POSITION_BITS) + np.arange(np.prod(shape, dtype=int))).reshape(shape)


def buffer_of(cells: Cells) -> Cells:
    """Negative for a constant."""
    return np.asarray(cells >> _POSITION_BITS)


def position(cells: Cells) -> Cells:
    return np.asarray(cells & ((1 << _POSITION_BITS) - 1))


def without_repeats(cells: NDArray) -> NDArray:
    """With length 1 along every axis on which nothing changes."""
    for axis in range(cells.ndim):
        if cells.shape[axis] > 1 and (cells == (first := cells.take([0], axis))).all():
            cells = first
    return cells


def buffers(cells: Cells) -> set[int]:
    unbroadcast = cells[tuple(slice(None if stride else 1) for stride in cells.strides)]
    return {buffer for buffer in np.unique(buffer_of(unbroadcast)).tolist() if buffer >= 0}


ZERO, ONE = constant(0), constant(1)
