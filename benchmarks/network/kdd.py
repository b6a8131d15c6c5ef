"""KDD records: attack types held out of KDDTrain+, all of KDDTest+, and the paper's random split of KDD99."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import polars as pl
from sklearn.metrics import f1_score, recall_score, roc_auc_score, roc_curve

from benchmarks.figures import prefixed, print_table
from benchmarks.network import rivals
from benchmarks.network.rivals import FOREST, LIGHTGBM, Verdicts
from selfright.core.inputs.connections import NORMAL, Connections
from selfright.formats.connections import read_connections
from selfright.network import model

CLASSES = [NORMAL, "dos", "probe", "r2l", "u2r"]
FOLDS = (  # each takes some types from every class
    ("neptune", "pod", "ipsweep", "guess_passwd", "warezmaster", "buffer_overflow"),
    ("smurf", "land", "satan", "warezclient", "imap", "rootkit"),
    ("back", "teardrop", "portsweep", "nmap", "multihop", "ftp_write", "loadmodule"),
)
RATES = (0.01, 0.02, 0.03, 0.05, 0.075, 0.15, 0.2)
STRICT_FALSE_ALARMS = 0.001
QUICK_ROWS = 15_000


def _read(path: Path, seed: int, quick: bool) -> Connections:
    records = read_connections(path)
    return replace(records, frame=records.frame.sample(QUICK_ROWS, seed=seed)) if quick else records


def _split(records: Connections, seed: int) -> tuple[Connections, Connections]:
    frame = records.frame.sample(fraction=1, shuffle=True, seed=seed)
    cut = int(0.67 * frame.height)
    return replace(records, frame=frame[:cut]), replace(records, frame=frame[cut:])


def ours(name: str, train: Connections, test: Connections, seed: int, **options: object) -> Verdicts:
    """Timed from parsed rows to scores and classes, so with the encoding."""
    learned = model.learn([train], seed=seed, **options)
    scores = learned.check(test).scores
    _, row_us = rivals.timed(lambda: learned.scorer(test.frame, "kdd"), len(test), 3)
    return Verdicts(name, scores["culprit"].to_numpy().astype(str), scores["score"].to_numpy(), row_us)


def figures(truth: np.ndarray, verdicts: Verdicts) -> dict[str, float]:
    attack, alarm = truth != NORMAL, verdicts.classes != NORMAL
    recall = recall_score(truth, verdicts.classes, labels=CLASSES, average=None, zero_division=0)
    return {
        "binary": float(np.mean(attack == alarm)),
        "detected": float(alarm[attack].mean()),
        "false_alarms": float(alarm[~attack].mean()),
        "five_class": float(np.mean(truth == verdicts.classes)),
        "r2l_recall": recall[3],
        "u2r_recall": recall[4],
        "macro_f1": f1_score(truth, verdicts.classes, labels=CLASSES, average="macro", zero_division=0),
        "row_us": verdicts.row_us,
    }


def _compare(title: str, train: Connections, test: Connections, seed: int) -> tuple[dict[str, float], list[Verdicts]]:
    truth = test.frame["label"].to_numpy().astype(str)
    everyone = [
        ours("default", train, test, seed),
        ours(f"default, --false-alarms {STRICT_FALSE_ALARMS}", train, test, seed, false_alarms=STRICT_FALSE_ALARMS),
        ours("kernel-mlp", train, test, seed, method="kernel-mlp"),
        *rivals.verdicts(train, test, seed),
    ]
    found = {one.name: figures(truth, one) for one in everyone}
    header = ["method", "binary", "detected", "false alarms", "five-class", "r2l", "u2r", "macro-F1", "us a row"]
    rows = []
    for name, values in found.items():
        *shares, macro_f1, row_us = values.values()
        rows.append([name, *(f"{share:.2%}" for share in shares), f"{macro_f1:.3f}", f"{row_us:.1f}"])
    print_table(title, header, rows)
    default, strict, kernel_mlp, *_ = found.values()
    flat = default | prefixed("strict", strict) | prefixed("kernel_mlp", kernel_mlp) | prefixed("forest", found[FOREST])
    return flat | {"speed_over_forest": found[FOREST]["row_us"] / default["row_us"]}, everyone


def measure_held_out_types(data: Path, seed: int, quick: bool) -> dict[str, float]:
    """What the settings are chosen on."""
    train, test = _split(_read(data / "nsl-kdd/KDDTrain+.txt.xz", seed, quick), seed)
    everything, rows = pl.concat([train.frame, test.frame]), []
    for fold in FOLDS:
        held = pl.col("attack").is_in(fold)
        unseen = pl.concat([test.frame.filter(label=NORMAL), everything.filter(held)])
        scores = (
            model.learn([replace(train, frame=train.frame.filter(~held))], seed=seed)
            .check(replace(test, frame=unseen))
            .scores
        )
        judged = unseen.select("attack", alarm=scores["alarm"], named=pl.col("label") == scores["culprit"])
        rows.append(judged.group_by("attack").mean())
    shares = pl.concat(rows).group_by("attack").mean().sort("attack")
    detected, named = shares.filter(pl.col("attack") != NORMAL).drop("attack").mean().row(0)
    false_alarms = shares.filter(attack=NORMAL)["alarm"].item()
    table = [[name, f"{alarm:.1%}", f"{right:.1%}"] for name, alarm, right in shares.rows()]
    table.append(["mean of the attack types", f"{detected:.1%}", f"{named:.1%}"])
    print_table("Attack types held out of KDDTrain+", ["type", "flagged", "given its class"], table)
    return prefixed("held_out", {"detected": detected, "named": named, "false_alarms": false_alarms})


def measure_test_set(data: Path, seed: int, quick: bool) -> dict[str, float]:
    test = read_connections(data / "nsl-kdd/KDDTest+.txt.xz")
    found, everyone = _compare(
        "KDDTrain+ to KDDTest+", _read(data / "nsl-kdd/KDDTrain+.txt.xz", seed, quick), test, seed
    )
    attack = (test.frame["label"] != NORMAL).to_numpy()
    ranked = [one for one in everyone if np.ptp(one.scores) and not one.name.startswith("default,")]
    _plot_curves(attack, ranked)
    return prefixed("kddtest", found | _at_equal_false_alarms(attack, ranked, found["false_alarms"]))


def detected_at(attack: np.ndarray, scores: np.ndarray, false_alarms: float) -> float:
    """On the ROC curve. Of rows with equal scores, which a forest gives, the share that meets the rate is flagged."""
    false, true, _ = roc_curve(attack, scores)
    return float(np.interp(false_alarms, false, true))


def _at_equal_false_alarms(attack: np.ndarray, everyone: list[Verdicts], own_rate: float) -> dict[str, float]:
    """Every threshold is set on the test set's normal rows, ours too."""
    found, rows = {}, []
    for one in everyone:
        detected = detected_at(attack, one.scores, own_rate)
        binary = float(np.where(attack, detected, 1 - own_rate).mean())
        area = float(roc_auc_score(attack, one.scores))
        found[one.name] = {"detected": detected, "binary": binary, "auc": area}
        curve = (f"{detected_at(attack, one.scores, rate):.1%}" for rate in RATES)
        rows.append([one.name, f"{binary:.1%}", f"{detected:.1%}", *curve, f"{area:.3f}"])
    header = ["method", f"binary at {own_rate:.1%}", *(f"at {rate:.1%}" for rate in (own_rate, *RATES)), "AUC"]
    print_table("KDDTest+: attacks detected at equal false alarms", header, rows)
    rivals_found = prefixed("forest", found[FOREST]) | prefixed("lightgbm", found[LIGHTGBM])
    return prefixed("equal", found["default"] | rivals_found)


def _plot_curves(attack: np.ndarray, everyone: list[Verdicts]) -> None:
    plot = go.Figure(layout={"xaxis_title": "false alarms", "yaxis_title": "attacks detected", "title": "KDDTest+"})
    for one in everyone:
        false, true, _ = roc_curve(attack, one.scores)
        plot.add_scatter(x=false, y=true, name=one.name)
    page = Path(tempfile.mkdtemp(prefix="selfright-")) / "detection.html"
    plot.write_html(page)
    print(f"The curves are in {page}\n")


def measure_table_2(data: Path, seed: int, quick: bool) -> dict[str, float]:
    train, test = _split(_read(data / "kdd99/kddcup.data_10_percent.gz", seed, quick), seed)
    return prefixed("table2", _compare("The paper's Table 2: a random 33% of KDD99's 10% set", train, test, seed)[0])
