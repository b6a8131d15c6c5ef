"""What is learned of a plant, as arrays. Every tag is scaled so that its normal range is 0 to 1.

Each tag has two equations for its next change. The forecast uses only the past and the switches. The relation may also
use what the other tags read at the same moment. Both are sums of a few products of these features:

    [1, every tag now, one row ago, two rows ago, its recent average]
"""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.plant.twin.control_limits import SPANS
from selfright.plant.twin.regression import FACTORS, TERMS
from selfright.plant.twin.replay import SAFETY, TRIED_ROWS

FORECAST, RELATION, LEVEL, SCATTER, FROZEN, REPLAYED, JUMPED, TOGETHER = range(8)  # the kinds of evidence
SIGNALS = 4  # the first four are averaged and held against limits
NOW, LAST, BEFORE, AVERAGE = range(4)
AVERAGE_GAIN = 0.25
WARM_ROWS = 12  # after a gap or a missing sample: until then an average still shows where it began
SCATTER_SPAN = 16  # rows: scatter is the distance of an error from its average over these
SETTLING = 0.6  # what is left, one row later, of the upset that a switch causes
LARGEST_SURPRISE = 4.0  # standard errors: the most that one tag adds to the evidence of all together
NOISE_TERMS = 6
DRIVERS = 3


class Twin(NamedTuple):
    low: Array  # (tags,) in the plant's units
    width: Array
    decimals: Array  # the finest decimal place in what was learned from
    switch: Array  # has at most two values
    store: Array  # a measurement that changes little from row to row, as a level does
    terms: Array  # (2, tags, terms, factors): indices of features; 0 is the constant
    weights: Array  # (2, tags, terms)
    noise_terms: Array  # (2, tags, terms): indices into [1, each switch's upset, each is on, each is off]
    noise_weights: Array
    centres: Array  # (signals,): each tag's four signals, kind by kind, then the one of all tags together
    limits: Array  # (2, spans, signals): below and above the centre
    settling: Array  # how fast limits give way to a plant that wanders, a quiet row
    rest: Array  # (tags,) its commonest value
    longest_still: Array  # (2, tags) rows without change that are normal: elsewhere, and at rest
    echo_rows: Array  # (tags,) how long a run must be for its return to be a replay, or 0
    runs_on: Array  # (tags,) the equation that it runs free on
    gain: Array  # (tags,) how fast its twin follows a trusted reading
    memory: Array  # (tags,) what is left of the twin's error one row later
    wander: Array  # (tags,) the variance that each row adds to that error
    drivers: Array  # (tags, drivers): switches that move it strongly
    showing_rows: Array  # (tags, drivers): a third of its usual run, by when a weakness would show
    effects: Array  # (tags, drivers): which way, or 0


def is_sound(twin: Twin) -> bool:
    """Whether all shapes agree and all indices are in range, on which the compiled step relies unchecked."""
    tags, signals = len(twin.low), SIGNALS * len(twin.low) + 1
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(Twin._fields, (tags,)) | dict.fromkeys(
        ("drivers", "showing_rows", "effects"), (tags, DRIVERS)
    )
    shapes |= dict.fromkeys(("noise_terms", "noise_weights"), (2, tags, NOISE_TERMS))
    shapes |= {"terms": (2, tags, TERMS, FACTORS), "weights": (2, tags, TERMS), "longest_still": (2, tags)}
    shapes |= {"centres": (signals,), "limits": (2, len(SPANS), signals), "settling": ()}
    highest = {"terms": 4 * tags, "noise_terms": 3 * tags, "runs_on": RELATION, "drivers": tags - 1}
    arrays = twin._asdict()
    return (
        tags > 0
        and all(arrays[name].shape == shape for name, shape in shapes.items())
        and all(arrays[name].dtype.kind == "i" for name in (*highest, "echo_rows"))
        and all(arrays[name].min() >= 0 and arrays[name].max() <= most for name, most in highest.items())
        and set(twin.echo_rows.tolist()) <= {0, *(SAFETY * rows for rows in TRIED_ROWS)}
    )


def feature(when: int, tag: Array, tags: int) -> Array:
    return 1 + when * tags + tag


def beyond(errors: Array, allowed: Array) -> Array:
    """What is left of each error outside a band. A switch has a band of a half: it is either right or wrong."""
    return errors - np.minimum(np.maximum(errors, -allowed), allowed)


def scatter(surprise: Array, bias: Array) -> Array:
    """The size of an error, leaving out the part that has been there for a while."""
    return np.minimum(abs(surprise - bias), abs(surprise))


def tag_of(terms: Array, tags: int) -> Array:
    """-1 for the constant."""
    return (terms - 1) % tags * (terms > 0) - (terms == 0) * 1


def parents(twin: Twin, equation: int, tag: int) -> list[int]:
    """The other tags in one equation, those that explain most first."""
    used = tag_of(twin.terms[equation, tag], len(twin.low)).ravel().tolist()
    return [other for other in dict.fromkeys(used) if other not in (-1, tag)]


def neighbours(twin: Twin) -> np.ndarray:
    """(tags, tags): whether one is in an equation of the other."""
    linked = np.eye(len(twin.low), dtype=bool)
    for tag in range(len(twin.low)):
        linked[tag, parents(twin, FORECAST, tag) + parents(twin, RELATION, tag)] = True
    return linked | linked.T
