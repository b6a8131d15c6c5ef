"""What the twin says of a set of parameters."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Incident = Literal["crash", "thrust loss", "trajectory offset", "flight freeze", "oscillation"]


class Range(NamedTuple):
    """As the firmware documents it. Real vehicles fly outside these, so a value is judged wherever it lies."""

    low: float
    high: float
    default: float


class Margin(NamedTuple):
    """How far one loop is from instability, with the loops inside it closed."""

    loop: str  # such as "roll rate"
    gain_db: float  # the least change of gain, up or down, that makes it unstable; negative if it is so already
    phase_deg: float
    crossover_hz: float


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["safe", "unsafe", "unknown"]
    incident: Incident | None  # predicted if unsafe; if unknown, what is feared, if anything
    suspects: tuple[str, ...]  # the likeliest first; none if safe
    margins: tuple[Margin, ...]
    message: str
    lively: bool = False  # safe, but with so little to spare that hard flying may set it rocking
