"""Real firmware under attack: any folder of recordings with a labels.csv."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import selfright
from benchmarks.figures import prefixed, print_table
from benchmarks.flights.baselines import stock_warnings, tally_commonest, tally_stock
from benchmarks.flights.common import alarms_in, describe, in_parallel, recordings
from benchmarks.flights.scoring import Label, Outcome, read_labels, tally
from selfright import Model

QUICK_FLIGHTS = 9
COLUMNS = {"model": "model", "no_model": "no model", "stock": "stock firmware", "commonest": "commonest culprit"}
ROWS = (  # title, the figure that must exist, and the cell
    ("false alarms", "false_alarms", "{false_alarms} in {flights} flights"),
    ("healthy flights with an alarm", "healthy", "{healthy_alarmed} of {healthy}"),
    ("faults with a due time: any alarm", "detected", "{detected} of {faults}"),
    ("right culprit", "right_share", "{right} of {faults} ({right_share:.0%})"),
    ("by the due time", "in_time_share", "{in_time} of {faults} ({in_time_share:.0%})"),
    ("right and by the due time", "right_in_time", "{right_in_time} of {faults}"),
    ("median delay of the alarms", "median_delay_s", "{median_delay_s:.1f} s"),
    ("median error of the onset", "median_onset_error_s", "{median_onset_error_s:.1f} s"),
    ("median error of the end", "median_end_error_s", "{median_end_error_s:.1f} s"),
    ("faults with no due time: right culprit", "undue_right", "{undue_right} of {undue_faults}"),
    ("crashes found", "crashes", "{crashes_found} of {crashes}"),
    ("further alarms, the crash apart", "extra_alarms", "{extra_alarms}"),
)


def measure(folder: Path, quick: bool = False, with_model: bool = True) -> dict[str, float]:
    """Learning the models takes most of the time; `with_model=False` leaves it out."""
    labels = read_labels(folder)[: QUICK_FLIGHTS if quick else None]
    in_parallel(recordings, [folder / label.file for label in labels])
    models = {"model": learn_models(folder, labels)} if with_model else {}
    figures: dict[str, float] = {}
    for prefix, title, logs in (
        ("firmware", "telemetry logs", {label: label.file for label in labels}),
        ("onboard", "onboard logs", {label: label.onboard_log for label in labels if label.onboard_log}),
    ):
        outcomes = {way: check_all(folder, logs, known) for way, known in models.items()}
        outcomes["no_model"] = check_all(folder, logs)
        tallies = {way: tally(each) for way, each in outcomes.items()} | {
            "stock": tally_stock([(label, stock_warnings(recordings(folder / log))) for label, log in logs.items()]),
            "commonest": tally_commonest(list(logs)),
        }
        _print(title, tallies, outcomes)
        for way, each in tallies.items():
            figures |= prefixed(f"{prefix}_{way}", each)
    return figures


def training_files(label: Label, labels: Sequence[Label]) -> tuple[str, ...]:
    return tuple(other.file for other in labels if other.healthy and other.vehicle == label.vehicle and other != label)


def learn_models(folder: Path, labels: Sequence[Label]) -> dict[Label, Model]:
    """For each flight, a model from its vehicle's other healthy telemetry logs, if there are any."""
    training = {label: files for label in labels if (files := training_files(label, labels))}
    sets = list(dict.fromkeys(training.values()))
    models = in_parallel(lambda files: selfright.learn([b for file in files for b in recordings(folder / file)]), sets)
    return {label: models[sets.index(files)] for label, files in training.items()}


def check_all(folder: Path, logs: Mapping[Label, str], models: Mapping[Label, Model] | None = None) -> list[Outcome]:
    """With `models`, only the flights that have one."""

    def check(label: Label) -> Outcome:
        alarms = alarms_in(recordings(folder / logs[label]), models[label] if models else None)
        return Outcome(replace(label, file=logs[label]), alarms)

    return in_parallel(check, [label for label in logs if models is None or label in models])


def misses(outcome: Outcome) -> Iterator[str]:
    label, first = outcome.label, outcome.first
    if not label.scored:
        return
    yield from (f"false alarm, {describe(alarm)}" for alarm in outcome.false_alarms)
    if first and not outcome.right:
        yield f"wrong culprit, {describe(first)}"
    elif first and not outcome.in_time:
        yield f"late, after {outcome.delay_s:.1f} s where {label.due_s:g} s was due"
    elif not (first or label.healthy):
        later = "".join(f"; later {describe(a)}" for a in outcome.alarms[:1] if a.raised > label.end_s)
        yield ("missed" if label.due else "missed, but none was due") + later
    if label.crashed and not outcome.crash_found:
        yield "crash missed"
    yield from (f"further alarm, {describe(alarm)}" for alarm in outcome.extra_alarms)


def _print(title: str, tallies: Mapping[str, dict[str, float]], outcomes: Mapping[str, list[Outcome]]) -> None:
    rows = [
        [name, *("-" if math.isnan(each.get(key, math.nan)) else cell.format(**each) for each in tallies.values())]
        for name, key, cell in ROWS
    ]
    header = ["", *(COLUMNS[way] for way in tallies)]
    print_table(f"Real firmware, {title}", header, [row for row in rows if set(row[1:]) != {"-"}])
    flights = [(COLUMNS[way], outcome) for way, each in outcomes.items() for outcome in each]
    print_table(
        f"Misses, {title}",
        ["log", "checked with", "fault", "what happened"],
        [[each.label.file, way, _fault(each.label), miss] for way, each in flights for miss in misses(each)],
    )
    print_table(
        f"Parameter changes, {title} (not scored)",
        ["log", "checked with", "changed at", "alarms"],
        [
            [each.label.file, way, f"{each.label.onset_s:.1f} s", "; ".join(map(describe, each.alarms)) or "none"]
            for way, each in flights
            if not each.label.scored
        ],
    )


def _fault(label: Label) -> str:
    return "healthy" if label.healthy else f"{label.fault}, from {label.onset_s:.1f} s"
