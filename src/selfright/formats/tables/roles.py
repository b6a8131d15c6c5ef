"""What each column is for: time, a tag, a quality code, a label, or nothing."""

from dataclasses import dataclass

import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables import names as naming
from selfright.formats.tables.cells import numbers, words
from selfright.formats.tables.names import plain
from selfright.formats.tables.times import SAMPLED_CELLS, joined, looks_like_stamps


@dataclass(frozen=True)
class Roles:
    time: list[str]  # none; one; a date and a time of day; or a year, a month and so on
    tags: list[str]  # in a long table, the one column of values
    names: str | None  # in a long table, the column of tag names
    quality: dict[str, str]  # tag -> the column that vouches for it
    label: str | None
    notes: list[str]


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
    if long := _long_columns(source, frame, times, [name for name in rest if name not in codes]):
        return Roles(times, [long[1]], long[0], dict(zip([long[1]], codes, strict=False)), label, notes)
    unknown = ignored - set(map(plain, frame.columns))
    notes += [f"there is no column {name!r} to ignore" for name in ignore if plain(name) in unknown]
    quality: dict[str, str] = {}
    by_plain_name = {plain(name): name for name in rest}
    for name, match in codes.items():
        if not _vouches(frame[name], match[2]):
            continue
        if match[1] in by_plain_name:
            quality[by_plain_name[match[1]]] = name
        elif not match[1] and (len(rest) == 2 or match[2] == "quality" or "good" in words(frame[name])):
            quality |= {tag: name for tag in rest if tag != name}
    vouching = set(quality.values())
    return Roles(times, [name for name in rest if name not in vouching], None, quality, label, notes)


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
        return bool((_steps(column).abs() == 1).all()) and not _is_text(column)
    if timed and naming.TIME.fullmatch(name) and name not in naming.MAYBE_TEMPERATURE:
        return bool((_steps(column) > 0).all() or (_steps(column) < 0).all())
    return timed and bool(naming.MILLISECONDS.fullmatch(name))


def _labels(column: pl.Series) -> bool:
    """A target with decimals is a set point."""
    return bool(naming.LABEL.fullmatch(plain(column.name))) and not (numbers(column, ".").drop_nans() % 1 > 0).any()


def _long_columns(source: str, frame: pl.DataFrame, times: list[str], rest: list[str]) -> tuple[str, str] | None:
    """The columns of tag names and of values, if each row is one sample of one tag."""
    names = [name for name in rest if naming.LONG_TAG.fullmatch(plain(name))]
    values = [name for name in rest if naming.LONG_VALUE.fullmatch(plain(name))]
    if names and values:
        if not times:
            raise InputError(f"{source}: lists tags and values but no times; name the time column with --time")
        return names[0], values[0]
    moments = joined(frame[times]).alias("moment") if times else None
    if moments is None or (len(rest) > 2 and 4 * moments.n_unique() > 3 * frame.height):
        return None
    texts = [name for name in rest if _is_text(frame[name])]
    values = values or [name for name in rest if name not in texts and numbers(frame[name], ".").count()]
    for name in texts:
        pairs = pl.DataFrame([moments, frame[name].alias("name")]).drop_nulls()
        if pairs["moment"].n_unique() < 0.95 * pairs.height < pairs.n_unique() and values:
            if len(values) > 1:
                raise InputError(
                    f"{source}: has a row for each {name!r} at each time, with several values; "
                    "export one column for each tag, or name the column of values 'value'"
                )
            return name, values[0]
    return None


def _vouches(column: pl.Series, word: str) -> bool:
    """A status may as well be a pump's: then it is on or off, and often on."""
    values = numbers(column, ".").drop_nulls().drop_nans()
    if word.startswith(("qual", "valid")) or words(column).str.starts_with("good").any():
        return values.n_unique() <= 16 and not (values % 1 > 0).any()
    coded = len(values) > 0 and values.is_in([0.0, 1.0, 2.0, 4.0, 5.0, 6.0, 192.0]).all()
    return word != "q" and coded and 2 * values.is_in([0.0, 4.0, 192.0]).sum() >= len(values) > 4 * (values == 1).sum()
