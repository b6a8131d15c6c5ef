"""Attacks on the canal lock as users write them, such as `L2:offset=-2,at=300,for=120`."""

import math
from dataclasses import dataclass

from selfright.core.errors import InputError
from selfright.sim.specs import choose, naming_the_spec, number, split_spec

ATTACK_HELP = (
    "PART:EFFECT,OPTION,... such as L2:offset=-2,at=300,for=120, or just an effect for a typical attack on chamber 2. "
    "The chambers T2 and T3 take inflow= and leak= in inches a second. Their level sensors L2 and L3 take offset= in "
    "inches, drift= in inches a second, freeze, and replay= in seconds back. The pumps P2 and P3 take weak=0.5. "
    "Options: at= and for= in seconds."
)

DEFAULT_START_S = 300.0  # a ship has passed by then
LONGEST_S = 30 * 86400.0
LONGEST_REPLAY_S = 3600.0

# A part's letter -> effect -> its typical, smallest and largest size. The first effect is the part's typical one.
_EFFECTS = {
    "t": {"inflow": (0.25, 0.0, 2.0), "leak": (0.03, 0.0, 2.0)},
    "l": {
        "offset": (-2.0, -12.0, 12.0),
        "drift": (-0.02, -1.0, 1.0),
        "freeze": (0.0, 0.0, 0.0),
        "replay": (120.0, 1.0, LONGEST_REPLAY_S),
    },
    "p": {"weak": (0.5, 0.0, 1.0)},
}
_PARTS = [f"{letter}{chamber}" for letter in _EFFECTS for chamber in (2, 3)]
_TYPICAL_PART = {effect: f"{letter}2" for letter, effects in _EFFECTS.items() for effect in effects}
_SYNONYMS = {"step": "offset", "bias": "offset", "ramp": "drift", "frozen": "freeze", "start": "at", "duration": "for"}


@dataclass(frozen=True)
class Attack:
    spec: str  # as it was written
    chamber: int  # 2 or 3
    effect: str  # inflow, leak, offset, drift, freeze, replay or weak
    size: float  # in the unit that ATTACK_HELP gives
    start_s: float
    end_s: float


@naming_the_spec
def parse_attack(spec: str) -> Attack:
    """The attack that a spec describes. ATTACK_HELP has the grammar."""
    first, given = split_spec(spec, _SYNONYMS)
    bare, _, size_text = first.partition("=")
    bare = _SYNONYMS.get(bare, bare)
    if bare in _TYPICAL_PART:
        first, given = _TYPICAL_PART[bare], {bare: size_text} | given
    effects = _EFFECTS[choose(first, [*_PARTS, *_TYPICAL_PART], "part or effect")[0]]
    for key in given:
        choose(key, [*effects, "at", "for"], f"setting of {first.upper()}")
    effect, *others = [key for key in given if key in effects] or [next(iter(effects))]
    if others:
        raise InputError(f"{effect} and {others[0]} are two attacks; give each on its own")
    size, smallest, largest = effects[effect]
    if given.get(effect):
        if smallest == largest:
            raise InputError(f"{effect} takes no value; write {first.upper()}:{effect}")
        size = number(effect, given[effect], smallest, largest)
    start_s = number("at", given.get("at", str(DEFAULT_START_S)).removesuffix("s"), 0, LONGEST_S)
    length_s = number("for", given["for"].removesuffix("s"), 0.5, LONGEST_S) if "for" in given else math.inf
    if effect == "replay" and size > start_s:
        raise InputError(f"nothing was recorded {size:g} s before {start_s:g} s; give at={size:g} or later")
    return Attack(spec, int(first[1]), effect, size, start_s, start_s + length_s)
