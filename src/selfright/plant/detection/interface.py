"""What any method says of each row. The guard turns it into findings."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from selfright.core.arrays import Array

NO_NEWS, GRADUAL, ABRUPT = range(3)  # how a trouble of a tag's own begins


class RowScores(NamedTuple):
    """Each is (rows, tags)."""

    held: Array  # under alarm
    blamed: Array  # its reading is not trusted
    health: Array  # evidence over threshold
    suspicion: Array  # grows for as long as it is held
    expected: Array  # in the plant's units
    evidence: Array  # the strongest kind, from `twin`
    age: Array  # rows since that evidence began to grow
    actuator: Array  # the switch that fails to move it, or -1
    own: Array  # its evidence is no mere effect of another's false reading
    news: Array  # in the row where such evidence begins after a long calm
    beside: Array  # it has jumped long ago, and now also fails to move as it should


class Detector(Protocol):
    linked: np.ndarray  # (tags, tags): whether a fault in one may well show in the other

    def prepare(self, values: np.ndarray, gaps: np.ndarray) -> Callable[[], RowScores]:
        """Takes the next rows. The jobs that it gives are to be done in turn, which another thread may do.

        What it says of a row depends on no later one, nor on how the rows were cut up.
        """

    def sources(self, tag: int) -> list[int]:
        """The other tags that its expected value rests on."""
