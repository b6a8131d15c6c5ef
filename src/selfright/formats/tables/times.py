"""A column of dates, clock times or counts, as seconds."""

from typing import Literal

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.finding import moment
from selfright.formats.tables.cells import WRAPPING, numbers
from selfright.formats.tables.names import OWN_TIME, plain

DAY_S = 86_400
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
NAMED = 10_000  # added to a month that was spelled out, which can then be no day or year
_DATE = r"(?:[a-z]{3,9},? )??(?<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?<b>\d\d?|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})\.?"
_CLOCK = r"(?<h>\d\d?)(?:[:.](?<m>\d\d)(?:[:.](?<s>\d\d(?:[.,]\d+)?))?)?\s*(?<half>[ap])?(?:\.?m\.?)?"
_ZONE = r"\s*(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zh>\d\d):?(?<zm>\d\d)?)?"
STAMP = rf"^(?:{_DATE})?(?:(?:^|[t ,_]+){_CLOCK}{_ZONE})?$"
# Other spellings, in lower case, and how each becomes one that `STAMP` knows.
RESPELLINGS = (
    (r"\s{2,}|[^\S ]", " "),
    (WRAPPING, ""),
    (r"^000[01]-.*", ""),  # a database's way to say that there is no time
    (r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t _]?(\d\d):?(\d\d):?(\d\d)", "$1-$2-$3 $4:$5:$6"),
    (r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t _]?(\d\d):?(\d\d)$", "$1-$2-$3 $4:$5"),
    (r"^((?:19|20)\d\d)([01]\d)([0-3]\d)( |$)", "$1-$2-$3$4"),
    (r"^(?:dt#)?(\d{4}-\d\d-\d\d)-(\d\d[:.])", "$1 $2"),  # IEC 61131-3
    (r"^[a-z]{3} ([a-z]{3} \d\d?) ([\d:.]+)(?: [a-z]+)? (\d{4})$", "$1 $3 $2"),  # C's and Java's
    (r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? (\d+[-/.]\w+[-/.]\d+)$", "$2 $1"),  # the time of day first
    (r"(\d:\d\d:\d\d):(\d{3})", "$1.$2"),
    (r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?(?: ?[-+][\d:]+)?)(?: [a-z]{2,4}[tcz]| ?\[[\w/]+\])$", "$1"),  # a zone's name
    (r"mär|mrz", "mar"),
)
ISO_FORMATS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ")
GERMAN_MONTHS = {"mai": 5, "okt": 10, "dez": 12}
EXCEL_EPOCH_DAYS = 25_569  # from 30 December 1899 to 1970
SAMPLED_CELLS = 50
Clock = Literal["boot", "calendar"]


def joined(columns: pl.DataFrame) -> pl.Series:
    """As one column: a date and a time of day, or a year, a month, a day and so on."""
    if columns.width == 1:
        return columns.to_series()
    if columns.width == 2:
        date, clock = (column.cast(pl.String) for column in columns)
        return date.str.replace(r"[ T](00:00|12:00:00 AM).*", "") + " " + clock
    fields = [numbers(column, ".").cast(pl.Int64, strict=False).cast(pl.String).str.zfill(2) for column in columns]
    return pl.select(pl.format("{}-{}-{} {}:{}:{}", *fields, *[pl.lit("00")] * (6 - len(fields)))).to_series()


def stamp_fields(column: pl.Series) -> pl.DataFrame:
    """The date's three fields as written (null without a date), and the seconds into that day (null if no stamp)."""
    column = column.cast(pl.String)
    for spelling in ISO_FORMATS:  # the commonest, several times as fast
        if column.head(1).str.to_datetime(spelling, strict=False, cache=False).count():
            moments = column.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            if moments.count() == column.count() and (moments.dt.year() >= 1000).all():
                date = {"a": moments.dt.year(), "b": moments.dt.month(), "c": moments.dt.day()}
                seconds = moments.dt.epoch("us") % (DAY_S * 10**6) / 1e6
                return pl.DataFrame(date).cast(pl.Int16).with_columns(seconds=seconds)
    runs = column.rle().struct.field("value")  # a long table repeats each stamp
    return _spelled_fields(runs)[column.rle_id()]


def _spelled_fields(column: pl.Series) -> pl.DataFrame:
    text = column.str.strip_chars().str.to_lowercase()
    for spelling, usual in RESPELLINGS:
        if text.str.contains(spelling).any():
            text = text.str.replace_all(spelling, usual)
    months = {
        name: NAMED + number for name, number in [*zip(MONTHS, range(1, 13), strict=True), *GERMAN_MONTHS.items()]
    }

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    def date_field(name: str) -> pl.Expr:
        named = pl.col(name).str.head(3).replace_strict(months, default=None, return_dtype=pl.Int16)
        return pl.col(name).cast(pl.Int16, strict=False).fill_null(named)

    hour = (
        pl.when(pl.col("half").is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (pl.col("half") == "p"))
    )
    zone = (number("zh") * 3600 + number("zm") * 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = pl.when(pl.col("c").is_not_null() | pl.col("s").is_not_null() | text.str.contains(":"))
    known = pl.col("c").is_not_null() | pl.col("h").is_not_null()
    known &= (number("m") < 60) & (number("s") < 61) & (pl.col("c").is_null() | (number("h") <= 24))
    total = pl.when(known).then(hour * 3600 + number("m") * 60 + number("s") - zone)
    return text.str.extract_groups(STAMP).struct.unnest().select(*map(date_field, "abc"), seconds=seconds.then(total))


def looks_like_stamps(column: pl.Series) -> bool:
    """Digits alone, such as 20241231, are a date only under a name that says so."""
    if column.dtype.is_temporal():
        return True
    named = bool(OWN_TIME.fullmatch(plain(column.name)))
    if column.dtype != pl.String and not (named and column.dtype.is_integer()):
        return False
    sample = column.drop_nulls().head(SAMPLED_CELLS).cast(pl.String)
    if not sample.str.contains(r"\d[-/.: ]+\w+[-/.:, ]+\d|\d:\d\d|\d{14}|\d{8}[T_ ]\d" + r"|\d{8}" * named).any():
        return False
    return 2 * stamp_fields(sample)["seconds"].count() > len(sample)


def _days(year: pl.Series, month: pl.Series, day: pl.Series) -> np.ndarray | None:
    """Days since 1970, or None if any of them is no date. NaN where there is none."""
    y, m, d = (field.cast(pl.Int32).fill_null(1).to_numpy() for field in (year, month, day))
    m = m % NAMED
    if ((m < 1) | (m > 12) | (d < 1) | (y >= NAMED)).any():
        return None
    y = np.where(y < 100, y + np.where(y < 70, 2000, 1900), y)
    months = ((y - 1970) * 12 + m - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (d - 1)
    if (days >= months + 1).any():
        return None
    return np.where((year.is_null() | month.is_null() | day.is_null()).to_numpy(), np.nan, days.astype(np.float64))


def _span(days: np.ndarray) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def from_stamps(source: str, name: str, fields: pl.DataFrame, notes: list[str]) -> tuple[np.ndarray, Clock]:
    seconds = fields["seconds"].to_numpy()
    if not fields["c"].count():  # times of day: a long step back is midnight
        filled = fields["seconds"].forward_fill().to_numpy()
        return seconds + DAY_S * np.cumsum(np.diff(filled, prepend=np.nan) < -DAY_S / 2), "boot"
    runs = fields.select(pl.struct("a", "b", "c").rle()).to_series().struct.unnest()
    dates = runs["value"].struct.unnest()
    year_first = dates["a"].is_between(32, NAMED - 1).fill_null(False)
    a, b, c = dates["a"], dates["b"], dates["c"]
    year = a.zip_with(year_first, c)
    day_first = _days(year, b, c.zip_with(year_first, a))
    month_first = _days(year, b.zip_with(year_first, a), c.zip_with(year_first, b))
    readings = [days for days in (day_first, month_first) if days is not None]
    first = "/".join(map(str, dates.drop_nulls().row(0))) if dates.drop_nulls().height else ""
    short = _days(a, b, c) if not year_first.any() and not (c > 31).any() else None  # 26-03-04 may begin with its year
    if short is not None and all(_span(short) < _span(days) for days in readings):
        readings = [short]
    elif short is not None and readings and not _span(short) and not (b >= NAMED).any() and (a != c).any():
        read = moment(np.nanmax(readings[0]) * DAY_S, "calendar")[: len("2024-12-31")]
        notes.append(f"all rows are of one day, {first}, which may begin with the year, and was read as {read}")
        readings = readings[:1]
    if not readings:
        raise InputError(f"{source}: the dates in {name!r} fit neither day first nor month first; write 2024-12-31")
    if len(readings) == 2 and not np.array_equal(readings[0], readings[1], equal_nan=True):
        readings.sort(key=_span)
        distinct = len(np.unique(readings[0][~np.isnan(readings[0])]))
        if distinct == 1:  # the order changes the date that is printed, and nothing else
            notes.append(f"all rows are of one day, {first}, which was read day first")
        elif len(seconds) < 2 * distinct or _span(readings[0]) > 2 * distinct:
            raise InputError(f"{source}: {first} in {name!r} may be day first or month first; write 2024-12-31")
    return np.repeat(readings[0], runs["len"].to_numpy()) * DAY_S + seconds, "calendar"


def from_counts(name: str, counts: np.ndarray) -> tuple[np.ndarray, Clock]:
    """Unix time in any unit, a spreadsheet's serial days, or time elapsed in the unit that the name gives."""
    known = counts[np.isfinite(counts)]
    typical = float(np.median(known)) if len(known) else 0.0
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < typical / per_second < 4.2e9:  # 1989 to 2103
            return counts / per_second, "calendar"
    unit = plain(name).rpartition(" ")[2]
    units_s = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "minutes": 60, "h": 3600, "hours": 3600, "s": 1, "sec": 1}
    serial = unit not in units_s and len(known) and known.min() > 32_874 and known.max() < 73_051  # 1990 to 2100
    if serial and ("date" in name.lower() or (np.abs(known - known.round(3)) > 1e-6).mean() > 0.5):
        return np.round((counts - EXCEL_EPOCH_DAYS) * DAY_S, 2), "calendar"
    return counts * units_s.get(unit, 1), "boot"
