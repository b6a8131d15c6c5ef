"""Whether `check` blames an innocent part in real firmware's flights through gusts."""

from pathlib import Path

import selfright
from benchmarks.figures import print_table
from benchmarks.flights.common import alarms_in, in_parallel, recordings
from benchmarks.flights.scoring import Label, read_labels
from selfright import Finding

QUICK_FLIGHTS = 4
OUTCOMES = ("crash", "log-ends", "trajectory-offset", "freeze")  # what came of a flight: they blame no part


def innocent(label: Label, alarms: list[Finding]) -> list[str]:
    """An alarm that comes before the fault blames an innocent part too, whichever it names."""
    parts = (alarm for alarm in alarms if alarm.culprit not in (None, *OUTCOMES))
    return [str(alarm.culprit) for alarm in parts if alarm.culprit != label.culprit or alarm.raised < label.onset_s]


def measure(folder: Path, quick: bool) -> dict[str, float]:
    copters = [label for label in read_labels(folder) if label.vehicle.endswith("quad")]
    training = [label for label in copters if label.file.startswith("train")]
    scored = [label for label in copters if label not in training][: QUICK_FLIGHTS if quick else None]
    model = selfright.learn([boot for label in training for boot in recordings(folder / label.file)])

    def check(label: Label) -> list[list[Finding]]:
        return [alarms_in(recordings(folder / label.file), each) for each in (model, None)]

    found = dict(zip(scored, in_parallel(check, scored), strict=True))
    rows = [
        (label.file, label.culprit or "none", *(", ".join(str(each.culprit) for each in way) or "none" for way in ways))
        for label, ways in found.items()
    ]
    print_table(
        "Alarms in real firmware's flights through gusts", ("flight", "fault", "with a model", "with none"), rows
    )
    with_model, alone = (sum(bool(innocent(label, ways[at])) for label, ways in found.items()) for at in (0, 1))
    return {"gusty_flights": len(scored), "gusty_innocent": with_model, "gusty_innocent_no_model": alone}
