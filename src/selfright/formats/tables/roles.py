"""What each column is for: time, a tag, a quality code, a label, or nothing."""

from dataclasses import dataclass

import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import names as naming
from selfright.formats.tables import quality
from selfright.formats.tables.cells import numbers, units, words
from selfright.formats.tables.names import plain
from selfright.formats.tables.times import SAMPLED_CELLS, looks_like_stamps

MAX_KEYS = 8
TOLD_BY_ROWS = 500  # whether a column holds words or numbers


@dataclass(frozen=True)
class Roles:
    time: list[str]  # none; one; a date and a time of day; or a year, a month and so on
    tags: list[str]  # in a long table, the one column of values
    names: str | None  # in a long table, the column of tag names, if its own name tells
    quality: dict[str, str]  # tag -> the column that vouches for it
    label: str | None
    labels: list[str]  # named like one, and left out
    notes: list[str]
    # Whether a table is long under other names, and whether it holds several units, shows only once it is all read.
    keys: list[str]  # columns that may tell a row's tag or unit
    named_keys: list[str]  # those whose names say so
    coded_keys: list[str]  # those that hold numbers
    values: list[str]  # the columns of values, should the table be long


def assign_roles(
    source: str, frame: pl.DataFrame, time: str | None, ignore: tuple[str, ...], label: str | None
) -> Roles:
    label = label and _named(source, frame, label, "--label")
    ignored = set(map(plain, ignore))
    rest = [name for name in frame.columns if plain(name) not in ignored and name != label]
    times = _named_time(source, frame, time) if time else _time_columns(source, frame[rest])
    rest = [name for name in rest if name not in times and not _counts(frame[name], timed=bool(times))]
    labels = [name for name in rest if _labels(frame[name])]
    notes = [f"left out as labels: {', '.join(labels)}"] if labels else []
    rest = [name for name in rest if name not in labels]
    codes = {name: match for name in rest if (match := naming.QUALITY.fullmatch(plain(name)))}
    names, keys, values = _series(source, frame, bool(times), [name for name in rest if name not in codes])
    coded = [name for name in keys if not _is_text(frame[name])]
    # A number that changes from row to row may be a pump's state, unless it is called an id.
    named = [name for name in keys if _names_series(plain(name), name in coded)]
    series = {"keys": keys, "named_keys": named, "coded_keys": coded, "values": values}
    if names:
        others = [name for name in rest if name not in (*keys, *values, *codes) and _has_numbers(frame[name])]
        notes += [f"read the values in {values[0]!r}, and none in {', '.join(others)}"] * bool(others)
        return Roles(times, values, names, dict(zip(values, codes, strict=False)), label, labels, notes, **series)
    unknown = ignored - set(map(plain, frame.columns))
    if len(values) != 1 or not keys:  # or else they may be a long table's tags
        notes += [f"there is no column {name!r} to ignore" for name in ignore if plain(name) in unknown]
    vouched: dict[str, str] = {}
    by_plain_name = {plain(name): name for name in rest}
    for name, match in codes.items():
        tag = by_plain_name.get(match[1])
        if not quality.vouches(frame[name], match[2], frame[tag] if tag else None):
            continue
        if tag:
            vouched[tag] = name
        elif not match[1] and (
            len(rest) == 2 or len(values) == 1 or match[2] == "quality" or quality.is_worded(frame[name])
        ):
            vouched |= {tag: name for tag in rest if tag != name}
    tags = [name for name in rest if name not in vouched.values()]
    return Roles(times, tags, None, vouched, label, labels, notes, **series)


def _names_series(name: str, coded: bool) -> bool:
    if coded:
        return name.endswith(("id", " no", " nr", "number"))
    return any(pattern.fullmatch(name) for pattern in (naming.LONG_TAG, naming.SERIES, naming.UNIT))


def _named(source: str, frame: pl.DataFrame, wanted: str, option: str) -> str:
    matches = [name for name in frame.columns if name == wanted] or [
        name for name in frame.columns if plain(name) == plain(wanted)
    ]
    if not matches:
        raise InputError(f"{source}: has no column {wanted!r}; give {option} one of {', '.join(frame.columns[:12])}")
    return matches[0]


def _named_time(source: str, frame: pl.DataFrame, wanted: str) -> list[str]:
    """With the date that belongs to a time of day, or the other way round."""
    name = _named(source, frame, wanted, "--time")
    pair = _date_and_clock(frame, [other for other in frame.columns if looks_like_stamps(frame[other])])
    return pair if name in pair else [name]


def _date_and_clock(frame: pl.DataFrame, stamps: list[str]) -> list[str]:
    texts = {name: words(frame[name].drop_nulls().head(SAMPLED_CELLS)) for name in stamps}
    clocks = [name for name in stamps if texts[name].str.contains(r"^\d\d?:\d\d\S*( [ap]m)?$").mean() > 0.5]  # type: ignore[operator]
    midnight = r"^[^:]+$|[ t](0?0:00(:00(\.0+)?)?|12:00(:00)? am)$"
    dates = [name for name in stamps if name not in clocks and texts[name].str.contains(midnight).all()]
    return [dates[0], clocks[0]] if dates and clocks else []


def _time_columns(source: str, frame: pl.DataFrame) -> list[str]:
    by_name = {plain(name): name for name in frame.columns}
    named = [name for name in frame.columns if naming.TIME.fullmatch(plain(name))]
    stamps = sorted((column.name for column in frame if looks_like_stamps(column)), key=lambda name: name not in named)
    if found := _date_and_clock(frame, stamps) or stamps[:1] or [name for name in named if _rises(frame[name])][:1]:
        return found
    for count in range(len(naming.CALENDAR), 2, -1):
        if all(part in by_name for part in naming.CALENDAR[:count]):
            return [by_name[part] for part in naming.CALENDAR[:count]]
    for name in named:
        if plain(name) not in naming.MAYBE_TEMPERATURE and _is_text(frame[name]):
            raise InputError(
                f"{source}: {frame[name].drop_nulls()[0][:40]!r} in {name!r} is no time that can be read; "
                f"write times as 2024-12-31 23:59:59, or give --ignore {name!r} to go by row numbers"
            )
    return []


def _is_text(column: pl.Series) -> bool:
    values = numbers(column, ".").drop_nulls()
    return not column.dtype.is_numeric() and 2 * values.is_nan().sum() > len(values)


def _steps(column: pl.Series) -> pl.Series:
    return numbers(column, ".").drop_nulls().drop_nans().diff().drop_nulls()


def _rises(column: pl.Series) -> bool:
    """A column called T may be a temperature."""
    signs = _steps(column).sign()
    doubtful = plain(column.name) in naming.MAYBE_TEMPERATURE
    return len(signs) > 0 and (not doubtful or abs(float(signs.sum())) > 0.9 * len(signs))


def _counts(column: pl.Series, timed: bool) -> bool:
    """Whether it only counts the rows, or tells the time once more."""
    name = plain(column.name)
    if naming.COUNTER.fullmatch(name):
        return set(_steps(column).unique()) in ({1}, {-1}, set()) and not _is_text(column)
    if timed and naming.TIME.fullmatch(name) and name not in naming.MAYBE_TEMPERATURE:
        return bool((_steps(column) > 0).all() or (_steps(column) < 0).all())
    return timed and bool(naming.MILLISECONDS.fullmatch(name))


def _labels(column: pl.Series) -> bool:
    """A target with decimals is a set point."""
    return bool(naming.LABEL.fullmatch(plain(column.name))) and not (numbers(column, ".").drop_nans() % 1 > 0).any()


def _is_wording(column: pl.Series) -> bool:
    """Text that is neither times nor numbers with their units."""
    head = column.drop_nulls().head(TOLD_BY_ROWS)
    return (
        head.dtype in (pl.String, pl.Categorical, pl.Enum)
        and _is_text(head)
        and not (looks_like_stamps(head) or units(head.cast(pl.String), "."))
    )


def _is_code(column: pl.Series, any_name: bool) -> bool:
    """Whole numbers under a name such as `tag_id` or `unit`."""
    named = any_name or _names_series(plain(column.name), coded=False)
    return named and _has_numbers(column) and bool((numbers(column, ".") % 1 == 0).all())


def _series(source: str, frame: pl.DataFrame, timed: bool, rest: list[str]) -> tuple[str | None, list[str], list[str]]:
    """The column of tag names if its own name settles that; those that may name a tag or a unit; those of values."""
    named = [name for name in rest if naming.LONG_TAG.fullmatch(plain(name))]
    worded = [name for name in rest if _is_wording(frame[name])]
    values = [name for name in rest if naming.LONG_VALUE.fullmatch(plain(name))]
    values = [name for name in values if name not in worded][:1] or values[:1]
    names = named[0] if named and values else None
    series = [name for name in worded if name in named or naming.SERIES.fullmatch(plain(name))]
    if not values and any(plain(name).startswith("entity") for name in series):
        values = [name for name in rest if plain(name) == naming.STATE]
        names = series[0] if values else None
    keys = [
        name for name in (*worded, *(name for name in rest if _is_code(frame[name], bool(names)))) if name not in values
    ]
    keys = list(dict.fromkeys([*filter(None, [names]), *series, *keys]))[:MAX_KEYS]
    numeric = [name for name in rest if name not in (*keys, *worded) and _has_numbers(frame[name])]
    if not names and len(numeric) == 1 == len(set(rest) - set(worded)) and series and (values or len(rest) == 2):
        names = next((name for name in series if name not in values), None)
    if names and not timed:
        raise InputError(f"{source}: lists tags and values but no times; name the time column with --time")
    return names, keys if timed else [], values or numeric


def _has_numbers(column: pl.Series) -> bool:
    return bool(numbers(column.drop_nulls().head(TOLD_BY_ROWS), ".").is_finite().any())
