"""The grammar that every simulator's attack specs share: `PART:KEY=VALUE,KEY,...`."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from selfright.core.errors import InputError

Parsed = TypeVar("Parsed")


def naming_the_spec(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """Makes a parser's errors say which of the attacks they are about."""

    @functools.wraps(parse)
    def named(spec: str) -> Parsed:
        try:
            return parse(spec)
        except InputError as error:
            raise InputError(f"attack {spec!r}: {error}") from None

    return named


def split_spec(spec: str, synonyms: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The first word and the settings after it, in lower case. A setting with no value has the empty text."""
    first, *words = re.split(r"[\s:,;]+", re.sub(r" ?= ?", "=", " ".join(spec.lower().split())).strip(":,; "))
    given: dict[str, str] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if equals and not text:  # as when a shell variable is empty
            raise InputError(f"{word!r} has no value; give one, or leave it out")
        if word[0].isdigit():
            raise InputError(f"{word!r} is a number with no name; write NAME=NUMBER, with a point for decimals")
        key = synonyms.get(key, key)
        if key in given:
            raise InputError(f"{key!r} is given twice; give it once, or add a second attack")
        given[key] = text
    return synonyms.get(first, first), given


def choose(word: str, choices: Iterable[str], what: str) -> str:
    if word not in choices:
        raise InputError(f"{word!r} is no {what}; use one of {', '.join(choices)}")
    return word


def number(name: str, text: str, low: float, high: float, *units: str) -> float:
    """The text may end in one of the `units`, which are spellings of the same."""
    unit = max((each for each in units if text.endswith(each.lower())), key=len, default="")
    try:
        value = float(text.removesuffix(unit.lower()).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        span = " ".join([f"from {low:g} to {high:g}", *units[:1]])
        raise InputError(f"{name} cannot be {text!r}; give a number {span}")
    return value
