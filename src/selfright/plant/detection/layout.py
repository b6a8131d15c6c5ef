"""A twin and a guard's memory, laid out for the compiled step."""

from typing import NamedTuple

import numpy as np

from selfright.plant import twin as tw
from selfright.plant.twin.control_limits import SPANS

CAP = 1.15  # of its limit: an average goes no further, so that it comes back soon after the fault
JUMP = 1.5  # of its limit: so large an error in one row is a reading that has jumped
HOLD = 0.8  # of its limit: an alarm stands until the evidence is below this
FORECAST_HOLD = (0.8, 0.7, 0.6, 0.75)  # for each span of a forecast, in which a leak shows more or less as flows change
LEVEL_HOLD = 0.92  # for a level, which may well stay at the edge of its range for long
LONGEST_LULL = 48  # rows: after a longer one, an alarm is a new one

# Rows of `State.features`. Each of the first three is followed by its past: see `twin.LAST`, `BEFORE` and `AVERAGE`.
READ, TRUSTED, OWN = 1, 5, 9  # the readings; those, or the twin where they are blamed; the twin
UPSET, ON, OFF = 13, 14, 15
# Rows of `State.sums`. The first two are the changes that `twin.FORECAST` and `twin.RELATION` expect.
NOISE, FREE = 2, 4  # the usual error of each; the change of the free twin
SUMS = 5


def _record(**fields: str) -> np.dtype:
    """From the names that have each type."""
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


TERM = _record(f8="weight", u4="first second third")
# What was learned of a tag: as in `Twin`, but for its longest stillness, which is two fields.
LEARNED = _record(
    f8="low width rest gain memory wander longest_moving longest_resting", i4="runs_on echo_rows", bool="switch store"
)
TAG = _record(
    f8=" ".join(
        [
            "last before average",  # its readings one and two rows ago, and their average
            "known",  # its latest reading, however long ago
            "bias",  # the average error of its relation
            "suspicion",
            "jump",  # the jump that it is held for, or 0
            "owed",  # its last jump, if it has not jumped back; kept after the alarm, since that return is no new fault
            "doubt",  # the variance of the free twin's error
            "surprise effect_before",  # its forecast's signal in the last row, and what false readings added to that
            "error expected frozen health",  # of this row
        ]
    ),
    i8=" ".join(
        [
            "still calm agreed",  # rows without change; without evidence; in agreement with its twin
            "unbroken",  # readings in a row, before this one
            "age jump_age beside_age",
            "since since_before",  # rows since it was switched on (positive) or off (negative); and as of the last row
            "steady innocent",  # rows without an abrupt error; without evidence of its own
            "evidence news",
        ]
    ),
    bool=" ".join(
        [
            "held blamed weakened resting replayed false restored evident explained",
            "leapt returned",  # its reading went wrong in one step; and has come right in one, in this row
            "misled own beside",  # a false reading is in its equations; see `RowScores` for the others
        ]
    ),
)


class TwinLayout(NamedTuple):
    """What follows from a twin, worked out once."""

    learned: np.ndarray  # (tags,) of LEARNED
    terms: np.ndarray  # of TERM: those of all sums, one sum after the other
    ends: np.ndarray  # (sums * tags,) where each sum's terms end
    parents: np.ndarray  # (tags, 2 * terms): the other tag in each term of its equations, or the tag itself
    centres: np.ndarray
    limits: np.ndarray
    holds: np.ndarray  # (spans, signals)
    settling: float
    drivers: np.ndarray
    showing_rows: np.ndarray
    effects: np.ndarray


class State(NamedTuple):
    """The step changes these in place."""

    plant: np.ndarray  # one record: rows since there was evidence; how many of those clear an alarm
    tags: np.ndarray  # (tags,) of TAG
    weak: np.ndarray  # (tags, drivers): 0 not suspected, 1 suspected, 2 the trouble stopped when it did
    features: np.ndarray  # (16, tags); the first row is all ones
    sums: np.ndarray  # (SUMS, tags)
    effects: np.ndarray  # (2, tags): what false readings add to the signal of each equation
    signals: np.ndarray  # (signals,) from their centres
    slack: np.ndarray  # what rounding adds to their limits
    settled: np.ndarray  # where each has lately been
    averages: np.ndarray  # (spans, signals)
    means: np.ndarray  # the same, since a false reading came into its equation
    doubts: np.ndarray  # and of the most that such readings may add
    ratios: np.ndarray  # each over its limit: negative below the centre
    strength: np.ndarray  # (signals,) the largest of those, by size
    firing: np.ndarray  # (signals,) one bit for each span, the quickest lowest


def start(count: int) -> State:
    plant = np.zeros(1, _record(f8="patience", i8="quiet"))
    plant["quiet"] = LONGEST_LULL
    tags, features, signals = np.zeros(count, TAG), np.zeros((OFF + 1, count)), tw.SIGNALS * count + 1
    tags["last"] = tags["before"] = tags["average"] = tags["known"] = features[OWN:UPSET] = np.nan
    tags["steady"] = tags["innocent"] = LONGEST_LULL
    features[0] = 1
    weak, sums, effects = np.zeros((count, tw.DRIVERS), np.int8), np.zeros((SUMS, count)), np.zeros((2, count))
    centred, slack, settled, strength = np.zeros((4, signals))
    averages, means, doubts, ratios = np.zeros((4, len(SPANS), signals))
    firing = np.zeros(signals, np.int64)
    tests = (centred, slack, settled, averages, means, doubts, ratios, strength, firing)
    return State(plant, tags, weak, features, sums, effects, *tests)


def wire(twin: tw.Twin) -> TwinLayout:
    count = len(twin.low)
    tags = np.arange(count)
    learned = np.zeros(count, LEARNED)
    longest = dict(zip(("longest_moving", "longest_resting"), twin.longest_still, strict=True))
    for name in LEARNED.names or ():
        learned[name] = (twin._asdict() | longest)[name]
    owners = tw.tag_of(twin.terms, count)
    own = owners == tags[:, None, None]
    other = np.where(own, -1, owners).max(axis=-1)
    parents = np.hstack(list(np.where(other < 0, tags[:, None], other)))
    kinds = np.arange(len(twin.centres)) // count
    holds = np.select([kinds == tw.FORECAST, kinds == tw.LEVEL], [np.array(FORECAST_HOLD)[:, None], LEVEL_HOLD], HOLD)
    floats = {name: getattr(twin, name) for name in ("centres", "limits", "showing_rows", "effects")}
    return TwinLayout(
        learned,
        *_terms(twin, own),
        np.ascontiguousarray(parents, np.uint32),
        holds=np.ascontiguousarray(holds),
        settling=float(twin.settling),
        drivers=np.array(twin.drivers, np.uint32, order="C"),
        **{name: np.array(array, np.float64, order="C") for name, array in floats.items()},
    )


def _terms(twin: tw.Twin, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms that have a weight, with their factors as places in the features, and where each sum's end."""
    count = len(twin.low)

    def placed(indices: np.ndarray, row: np.ndarray | int) -> np.ndarray:
        return np.where(indices > 0, indices - 1 + row * count, 0)

    factors, weights = np.zeros((SUMS, *twin.terms.shape[1:]), int), np.zeros((SUMS, *twin.weights.shape[1:]))
    factors[:NOISE], weights[:NOISE] = placed(twin.terms, READ), twin.weights
    factors[NOISE:FREE, :, : tw.NOISE_TERMS, 0] = placed(twin.noise_terms, UPSET)
    weights[NOISE:FREE, :, : tw.NOISE_TERMS] = twin.noise_weights
    free = twin.runs_on, np.arange(count)
    factors[FREE], weights[FREE] = placed(twin.terms, np.where(own, OWN, TRUSTED))[free], twin.weights[free]
    used = weights != 0
    terms = np.zeros(used.sum(), TERM)
    terms["weight"], (terms["first"], terms["second"], terms["third"]) = weights[used], factors[used].T
    return terms, np.cumsum(used.sum(axis=-1)).astype(np.uint64)
