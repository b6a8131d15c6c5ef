"""The public data sets, each by its customary protocol. `quick` scores only the parts that settings were chosen on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.figures import print_table
from benchmarks.plants.peers import Method
from benchmarks.plants.scoring import batadal_score, f1, false_alarms
from selfright.core.inputs.table import Table
from selfright.formats.tables import read_table
from selfright.plant.model import learn

SKAB_LEARNING_ROWS = 400
TEP_ONSET_ROW = 160
TEP_FAINT = (3, 9, 15)


def _report(title: str, prefix: str, figures: dict[str, dict[str, float]]) -> dict[str, float]:
    rows = [
        [name, *(f"{value:.3f}" if isinstance(value, float) else value for value in row.values())]
        for name, row in figures.items()
    ]
    print_table(title, ["method", *next(iter(figures.values()))], rows)
    return {
        f"{prefix}_{key}" if name == "default" else f"{prefix}_{name}_{key}": value
        for name, row in figures.items()
        for key, value in row.items()
    }


def batadal(data: Path, methods: dict[str, Method], quick: bool) -> dict[str, float]:
    normal = read_table(data / "batadal/BATADAL_dataset03.csv.xz")
    part, name = ("dataset04", "BATADAL_dataset04.csv") if quick else ("test", "test_dataset_labelled.csv")
    table = read_table(data / "batadal" / name)
    attacks = pl.read_csv(data / "batadal/attacks.csv", try_parse_dates=True).filter(set=part)
    spans = list(zip(attacks["start"].dt.epoch("s"), attacks["end"].dt.epoch("s"), strict=True))
    truth = np.any([(table.time_s >= start) & (table.time_s <= end) for start, end in spans], axis=0)
    figures = {}
    for name, method in methods.items():
        # The clean year has ten digits and the other files two decimals, at which the peers would alarm for ever.
        alarm = method(normal if name == "default" else replace(normal, cells=normal.values.round(2)))(table)
        figures[name] = {
            "s": batadal_score(alarm, truth),
            "f1": f1(alarm, truth),
            "false_alarms": false_alarms(alarm, truth),
            "false_alarm_rate": float(alarm[~truth].mean()),
        }
    alarms, rows = learn([normal]).check(table).alarms, []
    for (start, end), components in zip(spans, attacks["components"], strict=True):
        # The finding that covers most of the attack, as it stands when it has ended.
        best = max(alarms, key=lambda alarm: min(alarm.end, end) - max(alarm.raised, start))
        suspects = best.suspects[:3] if best.raised <= end and best.end >= start else ()
        named = any(tag.partition("_")[2] in components.split() for tag in suspects)
        rows.append([components, ", ".join(suspects), "yes" if named else "no"])
    scores = _report(f"BATADAL, {part}", "batadal", figures)
    print_table("BATADAL, the top three suspects", ["attacked", "suspects", "named"], rows)
    return scores | {"batadal_top3": sum(row[2] == "yes" for row in rows)}


def skab(data: Path, methods: dict[str, Method], quick: bool) -> dict[str, float]:
    folders = ("valve1",) if quick else ("valve1", "valve2", "other")
    paths = [path for folder in folders for path in sorted((data / "skab" / folder).iterdir())]
    tables = [read_table(path) for path in paths]
    truth = np.concatenate([read_table(path, label="anomaly").abnormal[SKAB_LEARNING_ROWS:] for path in paths])
    figures = {}
    for name, method in methods.items():
        alarm = np.concatenate(
            [method(table.part(0, SKAB_LEARNING_ROWS))(table)[SKAB_LEARNING_ROWS:] for table in tables]
        )
        figures[name] = {"f1": f1(alarm, truth), "false_alarm_rate": float(alarm[~truth].mean())}
    return _report(f"SKAB, {len(tables)} files", "skab", figures)


def tennessee_eastman(data: Path, methods: dict[str, Method], quick: bool) -> dict[str, float]:
    normal = read_table(data / "tep/d00.dat")
    suffix, onset = ("", 0) if quick else ("_te", TEP_ONSET_ROW)
    faults = {number: read_table(data / f"tep/d{number:02}{suffix}.dat.xz") for number in range(1, 22)}
    figures, columns = {}, []
    for name, method in methods.items():
        alarms = method(normal)
        flagged = {number: alarms(table)[onset:] for number, table in faults.items()}
        columns.append([f"{rows.mean():.2f} ({rows.argmax() if rows.any() else '-'})" for rows in flagged.values()])
        figures[name] = {
            "detected_18": float(np.mean([rows.mean() for number, rows in flagged.items() if number not in TEP_FAINT])),
            "detected_21": float(np.mean([rows.mean() for rows in flagged.values()])),
        }
        if not quick:
            figures[name]["false_alarm_rate"] = float(alarms(read_table(data / "tep/d00_te.dat.xz")).mean())
    scores = _report(f"Tennessee Eastman, {'training' if quick else 'test'} runs", "tep", figures)
    print_table(
        "Share flagged (rows to the first alarm)", ["fault", *methods], list(zip(faults, *columns, strict=True))
    )
    return scores


def quiet(data: Path, methods: dict[str, Method]) -> dict[str, float]:
    """Two real rigs with no fault: learn on the first half, and count the rows of the second that are under alarm."""
    paths = {"wdt": data / "wdt/phy_norm.csv", "skab": next((data / "skab/anomaly-free").iterdir())}
    tables: dict[str, Table] = {rig: read_table(path) for rig, path in paths.items()}
    figures = {
        name: {rig: float(method(t.part(0, len(t) // 2))(t.part(len(t) // 2)).mean()) for rig, t in tables.items()}
        for name, method in methods.items()
    }
    return _report("Share of normal rows under alarm", "quiet", figures)
