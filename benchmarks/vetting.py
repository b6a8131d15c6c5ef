"""The twin's verdicts on parameters: against flights of real firmware, users' files and our simulator."""

import csv
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

import selfright
from benchmarks.repair.cases import AUTOPILOTS, Craft, fly_case
from selfright.trials import clean_recordings
from selfright.vehicle import tuning
from selfright.vehicle.confix.training import draw_setting
from selfright.vehicle.model import Model

VERDICTS = ("safe", "unknown", "unsafe")
MANY_CHANGES = 8  # the trivial rule calls a set of this many unsafe
FEW_LESSONS, QUICK_ROWS = 3, 20
KNOWN_BAD_ROWS = 100  # evenly spaced, of each file
REPAIRS = 20
BUILDS = ("ordinary", "nimble", "heavy")
SIMULATED_SETS = 12  # for each autopilot and build
CHANGE_COUNTS = (1, 2, 2, 4, 4, 6, 8, 12)

Setting = Mapping[str, float]


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    models = {autopilot: healthy_model(shared, autopilot, quick) for autopilot in AUTOPILOTS}
    figures = flown_sets(shared, models["ardupilot"], quick) | users_files(shared)
    for autopilot, model in models.items():
        figures |= known_bad(shared, autopilot, model, quick)
    return figures if quick else figures | simulated(seed)


def healthy_model(shared: Path, autopilot: str, quick: bool) -> Model:
    rows = _rows(shared / "sitl/labels.csv")
    logs = [row["file"] for row in rows if row["vehicle"] == f"{autopilot}-quad" and not row["culprit"]]
    model = selfright.learn([shared / "sitl" / log for log in logs[: FEW_LESSONS if quick else None]])
    tuning.warm_up(model)
    return model


def flown_sets(shared: Path, model: Model, quick: bool) -> dict[str, float]:
    rows = _rows(shared / "sitl/flown-parameters.csv")[: QUICK_ROWS if quick else None]
    settings = [
        {name: float(value) for name, value in (each.split("=") for each in row["changes"].split())} for row in rows
    ]
    verdicts, times_s = zip(*(_timed(tuning.judge, model, setting) for setting in settings), strict=True)
    labels, said = np.array([row["label"] for row in rows]), np.array([each.verdict for each in verdicts])
    _table("ArduCopter's own flights", Counter(zip(labels.tolist(), said.tolist(), strict=True)))
    scored, odd = labels != "marginal", np.arange(len(rows)) % 2 == 1
    trivial = np.where([len(setting) >= MANY_CHANGES for setting in settings], "unsafe", "safe")
    crashed = np.array([row["outcome"] == "crash" for row in rows])
    return _shown(
        agreement=np.mean((said == labels)[scored]),
        agreement_odd_rows=np.mean((said == labels)[scored & odd]),
        agreement_trivial=np.mean((trivial == labels)[scored]),
        crashes_called_safe=np.sum(crashed & (said == "safe")),
        judge_median_ms=1000 * np.median(times_s),
        judge_longest_ms=1000 * max(times_s),
    )


def users_files(shared: Path) -> dict[str, float]:
    print("\nUsers' files, with no model")
    counts: Counter[str] = Counter()
    for path in sorted((shared / "data/params").glob("*/*.par*m*")):
        counts[verdict := selfright.vet(path).verdict] += 1
        print(f"  {verdict:8} {path.name}")
    return _shown(**{f"users_{verdict}": counts[verdict] for verdict in VERDICTS})


def known_bad(shared: Path, autopilot: str, model: Model, quick: bool) -> dict[str, float]:
    rows = _rows(shared / f"data/params/known-bad/{autopilot}.csv")
    rows = rows[:: -(-len(rows) // (QUICK_ROWS if quick else KNOWN_BAD_ROWS))]
    settings = [{name: float(value) for name, value in row.items() if name.isupper()} for row in rows]
    said = [tuning.judge(model, autopilot, "copter", setting).verdict for setting in settings]
    blind = [tuning.judge(None, autopilot, "copter", setting).verdict for setting in settings]
    counts = Counter(zip((row["result"] for row in rows), said, strict=True))
    _table(f"Published as bad for {autopilot}", counts + Counter(("all, no model", each) for each in blind))
    unsafe = [setting for setting, verdict in zip(settings, said, strict=True) if verdict == "unsafe"][:REPAIRS]
    repairs, times_s = zip(*(_timed(tuning.repair, model, setting) for setting in unsafe), strict=True)
    figures = {
        "known_bad_unsafe": said.count("unsafe") / len(said),
        "known_bad_repaired": np.mean([each is not None for each in repairs]),
        "repair_median_changes": np.median([len(each) for each in repairs if each]),
        "repair_median_ms": 1000 * np.median(times_s),
        "repair_longest_ms": 1000 * max(times_s),
    }
    return _shown(**{f"{autopilot}_{key}": value for key, value in figures.items()})


def simulated(seed: int) -> dict[str, float]:
    counts = Counter(_simulated_verdicts(seed))
    _table("Our simulator", counts)
    scored = sum(count for (label, _), count in counts.items() if label != "marginal")
    unsafe = sum(counts["unsafe", verdict] for verdict in VERDICTS)
    return _shown(
        simulator_agreement=(counts["safe", "safe"] + counts["unsafe", "unsafe"]) / scored,
        simulator_trivial=max(unsafe, scored - unsafe) / scored,
        simulator_failures_called_safe=counts["unsafe", "safe"],
    )


def _simulated_verdicts(seed: int) -> Iterator[tuple[str, str]]:
    random = np.random.default_rng(seed)
    for craft in (Craft(autopilot, build, seed) for autopilot in AUTOPILOTS for build in BUILDS):
        model = selfright.learn(clean_recordings(range(seed + 1, seed + 1 + FEW_LESSONS), **craft.choices))
        for count in random.choice(CHANGE_COUNTS, SIMULATED_SETS):
            case = fly_case(craft, draw_setting(craft.autopilot, count, random), random)
            label = "unsafe" if case.unguarded.incident else "safe" if case.calm else "marginal"
            yield label, tuning.judge(model, craft.autopilot, "copter", case.setting).verdict


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _timed(function, model: Model, setting: Setting) -> tuple:
    began_s = time.process_time()
    return function(model, model.autopilot, model.machine, setting), time.process_time() - began_s


def _table(title: str, counts: Counter) -> None:
    print(f"\n{title:34}" + "".join(f"{verdict:>9}" for verdict in VERDICTS))
    for label in sorted({label for label, _ in counts}):
        print(f"  {label:32}" + "".join(f"{counts[label, verdict]:9}" for verdict in VERDICTS))


def _shown(**figures: float) -> dict[str, float]:
    print("\n".join(f"  {key:40}{value:.3g}" for key, value in figures.items()))
    return {key: float(value) for key, value in figures.items()}
