"""What each column is for: time, a tag, a quality code, a label, or nothing."""

import re
from dataclasses import dataclass

import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables.cells import numbers, words
from selfright.formats.tables.times import looks_like_stamps

TIME = re.compile(
    r"(t|ts|time|date|date ?time|time ?stamp|elapsed( time)?|epoch|unix( ?time)?|zeit|seconds)"
    r"( (s|sec|secs|seconds|ms|us|ns|min|minutes|h|hours|utc))?"
)
LABEL = re.compile(
    r"(is )?(labels?|att flag|attack|anomaly|anomalous|change ?point|boundary|normal attack|ground truth)( \w+)?"
    r"|class|target|is fault|faulty|fault ?(number|id|label|type)"
)
COUNTER = re.compile(r"unnamed \d+|index|idx|id|row( number)?|no|sample|index level 0")
LONG_TAG = re.compile(r"tag( ?(name|id))?|name|variable|signal|sensor( ?(name|id))?|point( ?name)?|item|metric|field")
LONG_VALUE = re.compile(r"(ip trend |tag ?)?(value|val)|reading|measurement|wert")
QUALITY = re.compile(r"(?:(.*) )?(quality|q ?status|status|qual|q)")


@dataclass(frozen=True)
class Roles:
    time: list[str]  # none, one, or a date and a time of day
    tags: list[str]  # in a long table, the one column of values
    names: str | None  # in a long table, the column of tag names
    quality: dict[str, str]  # tag -> the column that vouches for it
    label: str | None
    notes: list[str]


def plain(name: str) -> str:
    return " ".join(re.sub(r"[\W_]+", " ", name.casefold()).split())


def _named(source: str, frame: pl.DataFrame, wanted: str, option: str) -> str:
    matches = [name for name in frame.columns if name == wanted] or [
        name for name in frame.columns if plain(name) == plain(wanted)
    ]
    if not matches:
        raise InputError(f"{source}: has no column {wanted!r}; give {option} one of {', '.join(frame.columns[:12])}")
    return matches[0]


def _time_columns(frame: pl.DataFrame) -> list[str]:
    stamps = [name for name in frame.columns if looks_like_stamps(frame[name])]
    stamps.sort(key=lambda name: not TIME.fullmatch(plain(name)))
    texts = {name: frame[name].drop_nulls().head(50).cast(pl.String).str.strip_chars() for name in stamps}
    clocks = [name for name in stamps if texts[name].str.contains(r"^\d\d?:\d\d").all()]
    dates = [name for name in stamps if not texts[name].str.contains(r"[1-9]\d?:|:0?[1-9]").any()]
    if clocks and (dates := [name for name in dates if name not in clocks]):
        return [dates[0], clocks[0]]
    return stamps[:1] or [name for name in frame.columns if TIME.fullmatch(plain(name)) and _rises(frame[name])][:1]


def _rises(column: pl.Series) -> bool:
    """A column called T may be a temperature."""
    steps = numbers(column, ".").drop_nulls().drop_nans().diff().drop_nulls().sign()
    return len(steps) > 0 and (plain(column.name) not in ("t", "ts") or abs(float(steps.sum())) > 0.9 * len(steps))


def _vouches(column: pl.Series, word: str) -> bool:
    """A status may as well be a pump's: then it is on or off, and often on."""
    values = numbers(column, ".").drop_nulls().drop_nans()
    if word.startswith("qual") or words(column).str.starts_with("good").any():
        return values.n_unique() <= 16
    coded = len(values) > 0 and values.is_in([0.0, 1.0, 2.0, 4.0, 5.0, 6.0, 192.0]).all()
    return word != "q" and coded and 2 * values.is_in([0.0, 4.0, 192.0]).sum() >= len(values) > 4 * (values == 1).sum()


def assign_roles(
    source: str, frame: pl.DataFrame, time: str | None, ignore: tuple[str, ...], label: str | None
) -> Roles:
    label = label and _named(source, frame, label, "--label")
    ignored = set(map(plain, ignore))
    rest = [name for name in frame.columns if plain(name) not in ignored and name != label]
    times = [_named(source, frame, time, "--time")] if time else _time_columns(frame.select(rest))
    rest = [name for name in rest if name not in times]
    labels = [name for name in rest if LABEL.fullmatch(plain(name))]
    notes = [f"left out as labels: {', '.join(labels)}"] if labels else []
    rest = [name for name in rest if name not in labels and not _counts_rows(frame[name])]
    names = next((name for name in rest if LONG_TAG.fullmatch(plain(name))), None)
    values = [name for name in rest if LONG_VALUE.fullmatch(plain(name))]
    if times and len(rest) == 2 and not (names and values):
        texts = [name for name in rest if numbers(frame[name], ".").is_nan().all()]
        if len(texts) == 1 and frame[times[-1]].n_unique() < frame.height:
            names, values = texts[0], [name for name in rest if name not in texts]
    codes = {name: match for name in rest if (match := QUALITY.fullmatch(plain(name)))}
    if names and values:
        if not times:
            raise InputError(f"{source}: lists tags and values but no times; name the time column with --time")
        return Roles(times, values[:1], names, dict(zip(values[:1], codes, strict=False)), label, notes)
    unknown = ignored - set(map(plain, frame.columns))
    notes += [f"there is no column {name!r} to ignore" for name in ignore if plain(name) in unknown]
    quality: dict[str, str] = {}
    for name, match in codes.items():
        if _vouches(frame[name], match[2]):
            whole_row = not match[1] and (len(rest) == 2 or match[2] == "quality" or "good" in words(frame[name]))
            quality |= {tag: name for tag in rest if tag != name and (whole_row or plain(tag) == match[1])}
    return Roles(times, [name for name in rest if name not in quality.values()], None, quality, label, notes)


def _counts_rows(column: pl.Series) -> bool:
    if not COUNTER.fullmatch(plain(column.name)):
        return False
    return bool((numbers(column, ".").drop_nulls().drop_nans().diff().abs() == 1).all())
