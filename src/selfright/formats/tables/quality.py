"""Columns that say whether a sample is good, in the words and codes of OPC and of the historians."""

import re

import polars as pl

from selfright.formats.tables.cells import numbers, words

GOOD = r"good|succe(ss|eded)|^\W*(ok(ay)?|true|valid|normal|online|g|gut|gültig|bon(ne)?|buen[ao])\b|^$"
BAD = (
    r"bad|uncertain|\b(not?|non)[ _-]*(good|ok|valid|data|value)|unsuccess|invalid|questionable|stale|fail|error"
    r"|timeout|offline|unavailable|schlecht|#n/a"
)
IP21_GOOD = (0, 4)  # good, and edited
IP21_CODES = (0, 1, 2, 4, 5, 6)
CLASSIC_GOOD = 0xC0  # both of these bits; the others tell of limits and overrides, and higher ones of a historian
UA_GOOD = (0x400, 0x4000_0000)  # from the first bit of information to where a status code is uncertain
MAX_CODES = 16


def _codes(column: pl.Series) -> pl.Series:
    text = words(column)
    hexadecimal = text.str.extract(r"^0x([0-9a-f]{1,8})$").str.to_integer(base=16)
    return text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).fill_null(hexadecimal)


def _is_classic_good(codes: pl.Series) -> pl.Series:
    return ((codes & CLASSIC_GOOD) == CLASSIC_GOOD) & codes.is_between(0, UA_GOOD[1] - 1)


class Quality:
    """Zero is good in IP.21 and OPC UA, and bad in classic OPC. As a flag, as WinCC's validity is, 1 is good."""

    def __init__(self, first: pl.Series) -> None:
        codes = _codes(first.drop_nulls().unique()).drop_nulls()
        self._classic = _is_classic_good(codes).any()
        mostly_1 = set(codes) <= {0, 1} and 2 * (_codes(first) == 1).sum() > len(first)
        self._flag = bool(re.search(r"(?i)valid(ity)?$", first.name)) or (mostly_1 and "qual" in first.name.lower())

    def is_good(self, column: pl.Series) -> pl.Series:
        text = words(column)
        spellings = text.unique()
        codes = _codes(spellings)
        if self._flag:
            by_code = codes == 1
        elif self._classic:
            by_code = _is_classic_good(codes)
        else:
            by_code = codes.is_in(IP21_GOOD) | codes.is_between(*UA_GOOD, closed="left")
        # OPC UA explains a code beside its name, as in "StatusGoodNoData: ..."; the name decides.
        by_word = spellings.str.contains("^good|statusgood") | (
            spellings.str.contains(GOOD) & ~spellings.str.contains(BAD)
        )
        return text.is_in(spellings.filter(by_code.fill_null(by_word)).implode())


def is_worded(column: pl.Series) -> bool:
    return bool(words(column).unique().str.contains("good|^(status)?(bad|uncertain)|succeeded|^0x[0-9a-f]{8}$").any())


def vouches(column: pl.Series, word: str, tag: pl.Series | None) -> bool:
    """Whether a column that is named with this word is a quality. A status may as well be a pump's."""
    values = numbers(column, ".").drop_nulls().drop_nans()
    if word.startswith(("qual", "valid")) or word.endswith("code") or is_worded(column):
        return values.n_unique() <= MAX_CODES and not (values % 1 > 0).any()
    if word == "q" or not len(values):
        return False
    if (values >= 2**30).any() or values.is_in([192.0]).any():
        return values.n_unique() <= MAX_CODES and 2 * Quality(column).is_good(column).sum() >= len(column)
    others = values.filter(values != 0)
    if not (len(others) and values.is_in(list(map(float, IP21_CODES))).all()) or 1.0 in others.mode():
        return False
    if others.n_unique() == 1 and tag is not None and tag.filter(numbers(column, ".") != 0).n_unique() > MAX_CODES:
        return False  # the tag goes on measuring
    return 2 * values.is_in(list(map(float, IP21_GOOD))).sum() >= len(values)
