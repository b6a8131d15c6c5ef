"""A network's model: learning it, keeping it in a file, and checking connections with it or without one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.core.inputs.connections import NORMAL, Connections, Features
from selfright.core.interfaces import MachineKind
from selfright.core.modelfile import damaged, write_model
from selfright.network import baseline, guard
from selfright.network.baseline import Baseline
from selfright.network.encoding import CATEGORIES, NUMBERS, Encoder
from selfright.network.guard import FEATURE_NAMES, Guard
from selfright.network.scoring import Scorer
from selfright.network.windows import BLOCK_ROWS, Windows

METHODS = ("default", "kernel-mlp")
# Of normal connections. KDD records say nothing of hosts or time, so each stands alone and evidence cannot build up.
FALSE_ALARMS = {"flows": 1e-4, "kdd": 0.02}
MIN_NORMAL = 10
FEW_NORMAL = 500  # fewer seldom show all that a network does
MAX_CLASSES = 64
ENCODER_ARRAYS = ("largest", "usual", "spread")
UNLEARNED = ("source_port", "target_port", "port", "port_key", "function_key", "repeats_since")  # they only take memory
TABLES = {"conversations": baseline.CONVERSATION_SCHEMA, "requests": baseline.REQUEST_SCHEMA}


@dataclass(frozen=True, eq=False)
class NetworkModel:
    kind: ClassVar[MachineKind] = "network"

    features: Features
    method: str
    scorer: Scorer
    summary: tuple[str, ...]
    warnings: tuple[str, ...]

    def guard(self, source: str) -> Guard:
        return Guard(source, self.scorer, self.features)

    def check(self, connections: Connections) -> Result:
        return guard.check(connections, self.scorer, self.features, "a model learned from earlier traffic")

    def save(self, path: str | Path) -> None:
        scorer, arrays = self.scorer, {}
        description: dict[str, Any] = {"kind": self.kind, "features": self.features, "method": self.method}
        description |= {"summary": self.summary, "warnings": self.warnings, "classes": scorer.classes}
        if scorer.baseline:
            description["thresholds"] = dict(scorer.thresholds)
            for name in TABLES:
                text = json.dumps(getattr(scorer.baseline, name).to_dict(as_series=False))
                arrays[name] = np.frombuffer(text.encode(), np.uint8)
        if scorer.classifier:
            description["words"] = scorer.classifier.encoder.words
            arrays |= {name: getattr(scorer.classifier.encoder, name) for name in ENCODER_ARRAYS}
            arrays |= {f"classifier.{name}": array for name, array in scorer.classifier.arrays.items()}
        write_model(path, arrays, description)


def check_alone(connections: Connections) -> Result:
    return guard.check(connections, Scorer(), None, "fixed limits for scans and floods")


def _classifier_type(method: str) -> Any:
    """Imported late: a baseline alone needs neither."""
    if method == "kernel-mlp":
        from selfright.network.kernel_mlp import KernelMlp

        return KernelMlp
    from selfright.network.trees import Trees

    return Trees


def from_file(path: str | Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> NetworkModel:
    try:
        features, method, classes = description["features"], description["method"], description["classes"]
        known, thresholds, classifier = None, {}, None
        if features == "flows" and method == "default":
            known = Baseline(*(pl.DataFrame(json.loads(arrays[name].tobytes()), TABLES[name]) for name in TABLES))
            thresholds = {test: float(description["thresholds"][test]) for test in baseline.MIN_THRESHOLDS}
        if classes or not known:
            words = {name: list(map(str, description["words"][name])) for name in CATEGORIES[features]}
            encoder = Encoder(
                features, words, *(arrays[name].reshape(len(NUMBERS[features])) for name in ENCODER_ARRAYS)
            )
            own = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith("classifier.")}
            classifier = _classifier_type(method)(encoder, own)
            trial = np.zeros((1, len(words) + len(NUMBERS[features])), np.float32)
            if not np.isfinite(classifier.scores(trial)).all() or classifier.nearest(trial)[0] >= max(len(classes), 1):
                raise damaged(path)
        scorer = Scorer(known, thresholds, classifier, tuple(map(str, classes)))
        summary, warnings = (tuple(map(str, description[name])) for name in ("summary", "warnings"))
        return NetworkModel(features, method, scorer, summary, warnings)
    except (KeyError, TypeError, ValueError, IndexError, RecursionError, pl.exceptions.PolarsError) as error:
        raise damaged(path) from error


def learn(
    inputs: Sequence[Connections], *, method: str = "default", seed: int = 0, false_alarms: float | None = None
) -> NetworkModel:
    """A log with no labels counts as normal. In one with labels, the rows that have none are left out."""
    source, features = _agreed(inputs, method, false_alarms)
    warnings = [f"{one.source}: {defect}" for one in inputs for defect in one.defects]
    rows = pl.concat(_training_rows(one, warnings) for one in inputs)
    counts = dict(rows["label"].value_counts().sort("label").iter_rows())
    classes = tuple(name for name in counts if name != NORMAL)
    normal = rows.filter(pl.col("label") == NORMAL) if classes else rows
    if normal.height < MIN_NORMAL:
        raise InputError(f"{source}: only {normal.height} normal connections to learn from; give {MIN_NORMAL} or more")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{source}: more than {MAX_CLASSES} different labels; name the field of classes with --label")
    if method == "kernel-mlp" and not classes:
        raise InputError(
            f"{source}: kernel-mlp needs connections labelled as attacks; give some, or leave out --method"
        )
    if normal.height < FEW_NORMAL:
        warnings.append(f"Only {normal.height} normal connections: expect alarms on whatever they do not show")
    summary = [f"Learned {normal.height:,} normal connections"]
    rate = false_alarms if false_alarms or method == "kernel-mlp" else FALSE_ALARMS[features]
    thresholds: dict[str, float] = {}
    known = classifier = None
    if features == "flows" and method == "default":
        known, thresholds = baseline.learn(normal, rate or 0)
        sources, targets, services = (known.conversations[name].n_unique() for name in baseline.CONVERSATION)
        summary[0] += f" (sources: {sources:,}, targets: {targets:,}, services: {services:,})"
        if functions := known.requests["function"].unique().sort().to_list():
            masters = known.requests["source"].n_unique()
            summary.append(f"Modbus masters: {masters}, using functions {', '.join(map(str, functions))}")
    if classes:
        summary.append("Attack classes: " + ", ".join(f"{name} ({counts[name]:,})" for name in classes))
    if classes or not known:
        encoder = Encoder.of(rows, features)
        # A row that repeats would be on both sides of the split that sets the threshold.
        distinct = rows.unique([*CATEGORIES[features], *NUMBERS[features], "label"], keep="first", maintain_order=True)
        if (distinct["label"] == NORMAL).sum() < 2:
            raise InputError(f"{source}: the normal connections are all alike; give a longer log")
        numbers = distinct["label"].cast(pl.Enum([NORMAL, *classes])).to_physical().cast(pl.Int64).alias("class")
        classifier = _classifier_type(method).learn(encoder, distinct.with_columns(numbers), seed, rate)
    if rate:
        summary.append(f"Thresholds are set for at most 1 false alarm in {1 / rate:,.0f} held-out normal connections")
    return NetworkModel(
        features, method, Scorer(known, thresholds, classifier, classes), tuple(summary), tuple(warnings)
    )


def _agreed(inputs: Sequence[Connections], method: str, false_alarms: float | None) -> tuple[str, Features]:
    if not inputs:
        raise InputError("no connections to learn from; give a connection log or a capture")
    first = inputs[0]
    if method not in METHODS:
        raise InputError(f"{first.source}: {method} is no method for connections; choose {' or '.join(METHODS)}")
    if false_alarms is not None and not 0 < false_alarms < 1:
        raise InputError(f"{first.source}: false alarms are a share of the connections; give one between 0 and 1")
    for other in inputs:
        if other.features != first.features:
            raise InputError(
                f"{other.source}: holds {FEATURE_NAMES[other.features]}, but {first.source} holds "
                f"{FEATURE_NAMES[first.features]}; learn a model from each"
            )
    return first.source, first.features


def _training_rows(connections: Connections, warnings: list[str]) -> pl.DataFrame:
    rows, flows = connections.frame, connections.features == "flows"
    if flows:
        windows = Windows()
        rows = pl.concat(windows.add(block).drop(UNLEARNED) for block in rows.iter_slices(BLOCK_ROWS))
    if rows["label"].count():
        return rows.drop_nulls("label")
    if flows and (bursts := baseline.one_off_bursts(rows)).any():
        hosts = rows.filter(bursts)["source"].mode().sort()
        warnings.append(
            f"{connections.source}: left out {bursts.sum():,} connections that look like a scan or a flood, "
            f"most of them from {hosts[0]}; `selfright check` shows them"
        )
        rows = rows.filter(~bursts)
    return rows.with_columns(label=pl.lit(NORMAL))
