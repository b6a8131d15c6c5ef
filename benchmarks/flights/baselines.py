"""What there is without selfright: the stock firmware's own warnings, and a guess."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from benchmarks.figures import median, share
from benchmarks.flights.scoring import Label
from selfright import Event, Recording

MISSION_MODES = ("AUTO", "MISSION")
FAILSAFE_MODES = ("LAND", "RTL", "SMART_RTL", "HOLD", "DESCEND", "TERMINATION")
ALL_CLEAR = re.compile(r"cleared|resolved|compensation off", re.IGNORECASE)
COMPASS_SWITCH = "switching to compass"  # sent as mere information, but it does tell the pilot of a fault
PARTS = {
    "gps": r"gps|gnss",
    "gyro": r"gyro",
    "accel": r"accel",
    "baro": r"baro",
    "compass": r"compass|\bmag",
    "motor": r"motor|thrust|\besc\b",
}


def stock_warnings(boots: Sequence[Recording]) -> list[Event]:
    """Everything from arming on that could tell a pilot of trouble, in order of time."""
    warnings = []
    for boot in boots:
        armed = boot.first("armed")
        armed_s = armed.time_s[armed["armed"].argmax()] if armed else 0.0
        said = [m for m in boot.messages if (m.warning or COMPASS_SWITCH in m.text) and not ALL_CLEAR.search(m.text)]
        done = [new for old, new in pairwise(boot.modes) if old.text in MISSION_MODES and new.text in FAILSAFE_MODES]
        warnings += sorted(event for event in said + done if event.time_s >= armed_s)
    return warnings


def tally_stock(flights: Sequence[tuple[Label, Sequence[Event]]]) -> dict[str, float]:
    """Lenient: the part counts as named if any warning after the onset mentions it, even among others."""
    due = [(label, [w for w in said if w.time_s >= label.onset_s]) for label, said in flights if label.due]
    warned = [(label, said) for label, said in due if said]
    naming = [(label, [w for w in said if re.search(PARTS[label.culprit], w.text, re.I)]) for label, said in warned]
    named = [(label, said) for label, said in naming if said]

    def in_time(found: Sequence[tuple[Label, Sequence[Event]]]) -> int:
        return sum(said[0].time_s - label.onset_s <= label.due_s for label, said in found)

    return {
        "flights": sum(label.scored for label, _ in flights),
        "false_alarms": sum(w.time_s < label.onset_s for label, said in flights if label.scored for w in said),
        "healthy": sum(label.healthy for label, _ in flights),
        "healthy_alarmed": sum(label.healthy and bool(said) for label, said in flights),
        "faults": len(due),
        "detected": len(warned),
        "right": len(named),
        "right_share": share(len(named), len(due)),
        "in_time": in_time(warned),
        "in_time_share": share(in_time(warned), len(due)),
        "right_in_time": in_time(named),
        "median_delay_s": median([said[0].time_s - label.onset_s for label, said in warned]),
    }


def tally_commonest(labels: Sequence[Label]) -> dict[str, float]:
    """Always answering the commonest culprit, on healthy flights too."""
    culprits = Counter(label.culprit for label in labels if label.due)
    right, healthy = max(culprits.values(), default=0), sum(label.healthy for label in labels)
    return {
        "healthy": healthy,
        "healthy_alarmed": healthy,
        "faults": culprits.total(),
        "right": right,
        "right_share": share(right, culprits.total()),
    }
