"""An alarm in words."""

from dataclasses import dataclass

import numpy as np

from selfright.core.finding import Kind
from selfright.plant import twin as tw


@dataclass(frozen=True, eq=False)
class Reading:
    """One tag at a moment when it was both under suspicion and far from what was expected."""

    evidence: int
    weight: float  # how telling that moment is
    measured: float
    expected: float
    row: np.ndarray  # of its episode's plot, which must show what the sentence quotes


def number(value: float, scale: float) -> str:
    """With enough digits to show a difference of `scale`."""
    if not np.isfinite(value):
        return "nothing"
    digits = int(np.clip(np.log10(abs(value) + 1e-30) - np.log10(abs(scale) + 1e-30) + 2.5, 3, 8)) if scale else 5
    return f"{value:.{digits}g}" if abs(value) < 10**digits or abs(value) > 1e9 else f"{value:.0f}"


def listed(names: list[str], most: int | None = None) -> str:
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more tags"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def describe(
    tag: str, reading: Reading, when: str, sources: list[str], normal: tuple[float, float], actuator: str | None
) -> tuple[Kind, str, str]:
    """The kind of finding, its message and its advice. `when` is the reading's time, if that needs saying."""
    scale = np.nan_to_num(reading.measured - reading.expected)
    value, expected, at = number(reading.measured, scale), number(reading.expected, scale), f" at {when}" * bool(when)
    read = value + at
    low, high = (number(end, (normal[1] - normal[0]) / 10) for end in normal)
    contrast = f"{tag} read {read} where {expected} was expected from {listed(sources[:3]) or 'its own past'}"
    by_hand = "Compare the blamed tag with a local gauge"
    if actuator:
        advice = f"Check that {actuator} really runs, and at full output. The alarm clears once it is seen working"
        return "actuator", f"{actuator} has less effect than it should: {contrast}", advice
    if normal[0] == normal[1]:
        advice = f"Find out who or what changed {tag}. If that was planned, learn again with the new recording"
        return "process", f"{tag} read {read}, and had always been {low}", advice
    if reading.evidence == tw.FROZEN:
        message = f"{tag} is frozen at {value}, for longer than it ever stands still"
        message += f"; {expected} was expected{at}" * (expected != value)
        return "sensor", message, f"{by_hand}, and check its transmitter and its path to the PLC"
    if reading.evidence == tw.REPLAYED:
        advice = f"{by_hand}. Noise does not repeat itself: look for whoever plays back a recording of it"
        return "sensor", f"{contrast}, and repeats an earlier stretch digit for digit", advice
    if reading.evidence == tw.JUMPED:
        return "sensor", f"{contrast}, after a jump", f"{by_hand}, and check its wiring, scaling and any forced value"
    if reading.evidence == tw.LEVEL:
        outside = not normal[0] <= reading.measured <= normal[1]
        how = "outside its normal range" if outside else "and has kept unusually long to one side of its normal range"
        return "process", f"{tag} read {read}, {how} of {low} to {high}", f"Check the set points that govern {tag}"
    if reading.evidence == tw.SCATTER:
        return "process", f"{contrast}, and scatters more than usual", "Look for a hunting loop or a loose connection"
    if reading.evidence == tw.TOGETHER:
        return "process", f"Many tags are a little off together; most of all, {contrast}", "Look for a common cause"
    advice = (
        f"{by_hand}. If they differ, the reading is false; if not, look for a leak, an inflow or a failing actuator"
    )
    return "process", contrast, advice
