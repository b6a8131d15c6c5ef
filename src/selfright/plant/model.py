"""A plant's model: learning it, keeping it in a file, and putting it to work."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from selfright.core.errors import InputError
from selfright.core.finding import Clock, Result
from selfright.core.inputs.table import Table
from selfright.core.interfaces import MachineKind
from selfright.core.modelfile import damaged, write_model
from selfright.plant import twin as tw
from selfright.plant.checking import check_table
from selfright.plant.detection.interface import Detector
from selfright.plant.guard import Guard
from selfright.plant.learning.training_set import TrainingSet, gather
from selfright.plant.readings.dropouts import habitual_silences
from selfright.plant.readings.pacing import Pace

if TYPE_CHECKING:
    from selfright.plant.rnn.network import Network

METHODS = ("default", "rnn")
# The default budget of false alarms, by the row and by the clock. It is shared among all tests, and most of them leave
# their share unused, so a steady plant raises far fewer.
FALSE_ALARMS = 1e-3
FALSE_ALARMS_PER_S = 1 / 14_400
SHORT_ROWS = 1000
SLOWEST = 1.25  # times the model's interval


@dataclass(frozen=True)
class Model:
    kind: ClassVar[MachineKind] = "plant"

    ranges: dict[str, tuple[float, float]]  # each tag's lowest and highest normal reading
    pace: Pace
    rows: int
    warnings: tuple[str, ...]
    twin: "tw.Twin | Network"
    time_column: str | None = None  # if it had to be named at learning
    silences: Mapping[str, int] = field(default_factory=dict)  # tag -> the rows for which it may have no reading

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    @property
    def interval_s(self) -> float | None:
        return self.pace.interval_s

    @property
    def method(self) -> str:
        return "default" if isinstance(self.twin, tw.Twin) else "rnn"

    @property
    def summary(self) -> tuple[str, ...]:
        return (f"Learned a {self.subject}",)

    @property
    def subject(self) -> str:
        constant = sum(low == high for low, high in self.ranges.values())
        tags = f"{len(self.tags)} tags" + (f" ({constant} constant)" if constant else "")
        pace = f", one every {self.interval_s:g} s" if self.interval_s else ""
        return f"plant of {tags}, from {self.rows:,} rows{pace}" + (", as a recurrent network" * (self.method == "rnn"))

    def needs(self, tag: str) -> list[str]:
        """The other tags that this one is checked against."""
        if not isinstance(self.twin, tw.Twin):
            return [other for other in self.tags if other != tag]
        pair = (tw.parents(self.twin, equation, self.tags.index(tag)) for equation in (tw.FORECAST, tw.RELATION))
        return list(dict.fromkeys(self.tags[other] for parents in pair for other in parents))

    def detector(self) -> Detector:
        from selfright.plant.detection.detector import TwinDetector

        return TwinDetector(self.twin) if isinstance(self.twin, tw.Twin) else self.twin.detector()

    def guard(self, source: str, clock: Clock = "calendar", absent: Collection[str] = ()) -> Guard:
        """Compiled and ready for its first row. It tells of each tag that has no reading, but for the `absent`."""
        silences = {**self.silences, **dict.fromkeys(absent, np.inf)}
        return Guard(source, clock, self.ranges, self.pace, self.detector(), silences)

    def guard_for(self, table: Table, absent: Collection[str]) -> Guard:
        """A table with no times is taken row by row."""
        interval_s = table.interval_s
        if interval_s and self.interval_s and interval_s > SLOWEST * self.interval_s:
            raise InputError(
                f"{table.source}: has a row every {interval_s:g} s, and the model needs one every "
                f"{self.interval_s:g} s; export it more finely, or learn from an export like this one"
            )
        paced = replace(self, pace=Pace(None)) if interval_s is None else self
        return paced.guard(table.source, table.clock, absent)

    def check(self, table: Table) -> Result:
        return check_table(self, table, f"a model of a {self.subject}")

    def save(self, path: str | Path) -> None:
        description = {
            "kind": self.kind,
            "method": self.method,
            "ranges": self.ranges,
            "pace": [self.pace.interval_s, self.pace.gap_s] if self.pace.interval_s else [None],
            "rows": self.rows,
            "warnings": self.warnings,
            "time_column": self.time_column,
            "silences": self.silences,
        }
        write_model(path, self.twin._asdict(), description)


def from_file(path: str | Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> Model:
    from selfright.plant.rnn.network import Network

    try:
        twin = {"default": tw.Twin, "rnn": Network}[description["method"]](**arrays)
        ranges = {tag: (float(low), float(high)) for tag, (low, high) in description["ranges"].items()}
        sound = twin.is_sound() if isinstance(twin, Network) else tw.is_sound(twin)
        if not sound or len(ranges) != len(twin.low) or any(np.isnan(array).any() for array in twin):
            raise damaged(path)
        pace = Pace(None) if description["pace"] == [None] else Pace(*map(float, description["pace"]))
        warnings = tuple(map(str, description["warnings"]))
        silences = {tag: int(rows) for tag, rows in description.get("silences", {}).items()}
        return Model(ranges, pace, int(description["rows"]), warnings, twin, description["time_column"], silences)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise damaged(path) from error


def learn(
    inputs: Sequence[Table],
    *,
    method: str = "default",
    seed: int = 0,
    false_alarms: float | None = None,
    interval_s: float | None = None,
    horizons: Sequence[int] = (1, 5, 10),
) -> Model:
    """From normal running. `interval_s` thins the rows; `seed` and `horizons`, in rows, matter only to `rnn`."""
    tables = list(inputs)
    if method not in METHODS:
        raise InputError(f"--method {method}: not a method for plants; choose {' or '.join(METHODS)}")
    if false_alarms is not None and not 0 < false_alarms < 1:
        raise InputError(f"--false-alarms {false_alarms:g}: not a share of rows; give a number between 0 and 1")
    for table in tables if interval_s is not None else ():
        if not (table.interval_s and interval_s and table.interval_s <= 1.01 * interval_s):
            raise InputError(f"{table.source}: has no row every {interval_s:g} s; learn at a longer interval")
    # The network needs long unbroken runs, so for it one lost row is no gap.
    training_set = gather(tables, interval_s, min_gap=2.5) if method == "rnn" else gather(tables, interval_s)
    model = learn_from(training_set, false_alarms, method, seed, horizons)
    return replace(model, time_column=tables[0].time_column)


def learn_from(
    training_set: TrainingSet,
    false_alarms: float | None = None,
    method: str = "default",
    seed: int = 0,
    horizons: Sequence[int] = (),
) -> Model:
    false_alarms = false_alarms or min(FALSE_ALARMS, FALSE_ALARMS_PER_S * (training_set.pace.interval_s or np.inf))
    twin: tw.Twin | Network
    if method == "rnn":
        from selfright.plant.rnn.training import train

        twin = train(training_set.values, training_set.gaps, false_alarms, seed, horizons)
    else:
        from selfright.plant.learning.identification import learn_twin

        twin = learn_twin(training_set.values, training_set.gaps, false_alarms)
    ends = zip(
        np.nanmin(training_set.values, axis=0).tolist(), np.nanmax(training_set.values, axis=0).tolist(), strict=True
    )
    rows, warnings = len(training_set.values), training_set.warnings
    if rows < SHORT_ROWS:
        warnings += (f"only {rows} rows to learn from: a normal state that they do not show will raise an alarm",)
    silences = habitual_silences(training_set.tags, training_set.values)
    warnings += tuple(
        f"{tag} often has no reading, so it counts as lost only after {most:,} rows" for tag, most in silences.items()
    )
    return Model(
        dict(zip(training_set.tags, ends, strict=True)), training_set.pace, rows, warnings, twin, silences=silences
    )
