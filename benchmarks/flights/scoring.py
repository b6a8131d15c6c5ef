"""Scores the alarms on a flight against its fault schedule."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figures import median, share
from selfright import Finding

STRAYED_M = 10.0  # a healthy flight this far off its path has earned a control finding


@dataclass(frozen=True)
class Label:
    """One row of labels.csv. A time that it does not give is infinite."""

    file: str
    onboard_log: str = ""
    vehicle: str = ""
    culprit: str = ""
    fault: str = ""
    onset_s: float = math.inf
    due_s: float = math.inf  # after the onset
    end_s: float = math.inf
    crashed: bool = False
    strayed: bool = False

    @property
    def healthy(self) -> bool:
        return not self.culprit

    @property
    def scored(self) -> bool:
        """Some parameter changes did no harm, so neither an alarm nor silence is wrong there."""
        return self.culprit != "config"

    @property
    def due(self) -> bool:
        return self.scored and not self.healthy and math.isfinite(self.due_s)


def read_labels(folder: Path) -> list[Label]:
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        return [_label(row) for row in csv.DictReader(file)]


def _label(row: dict[str, str]) -> Label:
    times = row if row["culprit"] else {}  # a healthy flight can give the time of a harmless change, which is no onset
    onset_s, due_s, end_s = (float(times.get(name) or math.inf) for name in ("onset_s", "due_s", "end_s"))
    file, onboard, vehicle, culprit = (row.get(name, "") for name in ("file", "onboard_log", "vehicle", "culprit"))
    crashed, strayed = row["stock_outcome"] == "crashed", float(row["stock_max_off_path_m"] or 0) > STRAYED_M
    return Label(file, onboard, vehicle, culprit, row["fault"], onset_s, due_s, end_s, crashed, strayed)


@dataclass(frozen=True)
class Outcome:
    label: Label
    alarms: Sequence[Finding]  # in the order they were raised

    @property
    def false_alarms(self) -> list[Finding]:
        excused = self.label.healthy and self.label.strayed
        early = [alarm for alarm in self.alarms if alarm.raised < self.label.onset_s]
        return [alarm for alarm in early if not (excused and alarm.kind == "control" and alarm.culprit != "crash")]

    @property
    def first(self) -> Finding | None:
        """The first alarm, if it came while the fault lasted: a flight that began with a false one is missed."""
        during = self.alarms and self.label.onset_s <= self.alarms[0].raised <= self.label.end_s
        return self.alarms[0] if during else None

    @property
    def right(self) -> bool:
        return self.first is not None and self.first.culprit == self.label.culprit

    @property
    def delay_s(self) -> float:
        return self.first.raised - self.label.onset_s if self.first else math.inf

    @property
    def in_time(self) -> bool:
        return self.first is not None and round(self.delay_s, 3) <= self.label.due_s

    @property
    def crash_found(self) -> bool:
        return any(alarm.culprit == "crash" for alarm in self._after_onset)

    @property
    def extra_alarms(self) -> list[Finding]:
        """All after the first, but for one alarm on a crash that did happen."""
        crash = next((a for a in self._after_onset if self.label.crashed and a.culprit == "crash"), None)
        return [alarm for alarm in self._after_onset[1:] if alarm is not crash]

    @property
    def _after_onset(self) -> list[Finding]:
        return [alarm for alarm in self.alarms if alarm.raised >= self.label.onset_s]


def tally(outcomes: Sequence[Outcome]) -> dict[str, float]:
    scored = [each for each in outcomes if each.label.scored]
    due = [each for each in scored if each.label.due]
    undue = [each for each in scored if not (each.label.due or each.label.healthy)]
    caught = [(each.label, each.first) for each in due if each.first and each.right]
    ends = [(label.end_s, alarm.end) for label, alarm in caught if math.isfinite(label.end_s)]
    crashes = [each for each in scored if each.label.crashed]
    in_time = sum(each.in_time for each in due)
    return {
        "flights": len(scored),
        "false_alarms": sum(len(each.false_alarms) for each in scored),
        "healthy": sum(each.label.healthy for each in scored),
        "healthy_alarmed": sum(each.label.healthy and bool(each.false_alarms) for each in scored),
        "faults": len(due),
        "detected": sum(each.first is not None for each in due),
        "right": len(caught),
        "right_share": share(len(caught), len(due)),
        "in_time": in_time,
        "in_time_share": share(in_time, len(due)),
        "right_in_time": sum(each.right and each.in_time for each in due),
        "median_delay_s": median([each.delay_s for each in due if each.first]),
        "median_onset_error_s": median([abs(alarm.start - label.onset_s) for label, alarm in caught]),
        "median_end_error_s": median([math.inf if end is None else abs(end - true_s) for true_s, end in ends]),
        "undue_faults": len(undue),
        "undue_right": sum(each.right for each in undue),
        "crashes": len(crashes),
        "crashes_found": sum(each.crash_found for each in crashes),
        "extra_alarms": sum(len(each.extra_alarms) for each in scored),
    }
