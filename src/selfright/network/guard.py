"""One guard for a file and for a growing log: how the rows are batched changes neither scores nor findings."""

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.finding import Clock, Finding, Result, loss
from selfright.core.inputs.connections import Connections, Features
from selfright.network import wording
from selfright.network.episodes import Episodes
from selfright.network.new_masters import NewMasters
from selfright.network.scoring import Scorer
from selfright.network.windows import BLOCK_ROWS, Windows

QUIET = {"flows": 3600.0, "kdd": 1000.0}  # a judgement: seconds, or rows, after which an incident is over
FEATURE_NAMES = {"flows": "flows between hosts (Zeek, Suricata or a capture)", "kdd": "the 41 features of KDD records"}


class Guard:
    def __init__(self, source: str, scorer: Scorer | None = None, features: Features | None = None) -> None:
        self._source, self._scorer, self._features = source, scorer or Scorer(), features
        self._windows, self.new_masters = Windows(), NewMasters()
        self._episodes: Episodes | None = None
        self.connections = self.flagged = 0
        self.scores = pl.DataFrame()  # of the last step's rows
        self.health: dict[str, float] = {}  # the highest score of the last step

    def step(self, frame: pl.DataFrame, only_ended: bool = False) -> list[Finding]:
        """Takes the next rows of `Connections.frame`. A finding comes with `end` None, and again when it has ended."""
        if frame.is_empty():
            self.scores = self.scores.clear()
            return []
        features: Features = "flows" if "source" in frame else "kdd"
        if self._features not in (None, features):
            raise InputError(
                f"{self._source}: holds {FEATURE_NAMES[features]}, but the model learned "
                f"{FEATURE_NAMES[self._features]}; learn a model from logs of this kind"
            )
        self._episodes = self._episodes or Episodes(QUIET[features])
        findings: list[Finding] = []
        scores = []
        for rows in frame.iter_slices(BLOCK_ROWS):
            if features == "flows":
                rows = self._windows.add(rows)
            else:
                rows = rows.with_columns(time=pl.Series(self.connections + 1.0 + np.arange(rows.height)))
            rows = self._scorer(rows, features, self.new_masters)
            self.connections += rows.height
            self.flagged += int(rows["alarm"].sum())
            scores.append(rows.select("time", "score", "alarm", "culprit"))
            events = ((episode, ended) for episode, ended in self._episodes.step(rows) if ended or not only_ended)
            findings += (wording.finding(self._source, *event, self._scorer) for event in events)
        self.scores = pl.concat(scores)
        self.health = {"traffic": float(self.scores["score"].to_numpy().max())}
        return findings

    def finish(self) -> list[Finding]:
        ended = self._episodes.finish() if self._episodes else []
        return [wording.finding(self._source, episode, True, self._scorer) for episode in ended]


def defect_note(source: str, text: str, time: float, features: Features) -> Finding:
    clock: Clock = "row" if features == "kdd" else "calendar"
    return loss(source, text, time, time, clock)


def check(connections: Connections, scorer: Scorer, features: Features | None, basis: str) -> Result:
    source, frame, flows = connections.source, connections.frame, connections.features == "flows"
    if frame.is_empty():
        raise InputError(f"{source}: holds no connections; check that it is the right file, and whole")
    guard = Guard(source, scorer, features)
    ended = guard.step(frame, only_ended=True) + guard.finish()
    times = guard.scores["time"].to_numpy()
    span = (float(times.min()), float(times.max()))
    notes = [defect_note(source, defect, span[1], connections.features) for defect in connections.defects]
    requests = frame["function"].count() if flows else 0
    subject = f"{connections.format}, {frame.height - requests:,} connections"
    checked, not_checked = _coverage(scorer, requests, guard.new_masters.judged)
    return Result(
        source,
        subject + f", {requests:,} Modbus requests" * bool(requests),
        span,
        (*sorted(ended, key=lambda finding: finding.raised), *notes),
        checked,
        {**not_checked, **connections.skipped},
        basis,
        clock="calendar" if flows else "row",
        scores=guard.scores,
    )


def _coverage(scorer: Scorer, requests: int, judged: int) -> tuple[tuple[str, ...], dict[str, str]]:
    learn = "needs a model; make one from ordinary traffic with `selfright learn`"
    checked = ["known attacks"] if scorer.classes else []
    if scorer.classifier and not scorer.baseline:
        return (*checked, *["novel traffic"] * ("prototypes" in scorer.classifier.arrays)), {}
    if not scorer.baseline:
        missing = {"novel traffic": learn}
        if requests and not judged:
            missing["new Modbus masters"] = "still calibrating when the capture ended; give a longer one, or a model"
        return ("scans", "floods", *["new Modbus masters"] * bool(judged)), missing
    checked += ["scans", "floods", "novel traffic", "large transfers"]
    if requests and scorer.baseline.requests.is_empty():
        return tuple(checked), {"Modbus functions": "the model saw none; learn it from a capture with Modbus traffic"}
    return (*checked, *["Modbus functions"] * bool(requests)), {}
