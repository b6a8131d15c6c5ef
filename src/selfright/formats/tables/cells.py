"""What a cell says, as a number."""

import polars as pl

from selfright.core.errors import InputError

_ON = "true on open opened yes y running run started active high auto wahr vrai ein"
_OFF = "false off closed close no n stopped stop inactive low manual falsch faux aus"
STATES = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)
GOOD_CODES = (0, 4, 192, 216)  # IP.21's good and good but edited; OPC's good and good by local override
NORMAL_LABELS = ("0", "0.0", "0.00", "0,0", "normal", "false", "no", "ok", "good", "benign", "none", "-999", "")
GROUPING = r"[\s'’]"  # noqa: RUF001
ONLY_DECIMAL = (
    r"^[-+]?(?:\d*M(?:\d{1,2}|\d{4,})|(?:0?|\d{4,})M\d+|[\dG]+G\d{3}M\d+|\d+(?:G\d{3}){2,})(?:[eE][-+]?\d+)?$"
)


def decimal_mark(source: str, frame: pl.DataFrame, separator: str) -> str:
    """Settled by the cells that can be read only one way."""
    texts = [column.head(2000) for column in frame.select(pl.col(pl.String))]
    cells = pl.concat(texts).str.replace_all(GROUPING, "") if texts else pl.Series(dtype=pl.String)
    commas = cells.str.contains(ONLY_DECIMAL.replace("M", ",").replace("G", r"\.")).sum()
    points = cells.str.contains(ONLY_DECIMAL.replace("M", r"\.").replace("G", ",")).sum()
    unsure = cells.filter(cells.str.contains(r"^[-+]?\d{1,3},\d{3}$"))
    if not commas and not points and len(unsure):
        if separator == ";":
            return ","
        raise InputError(f"{source}: the comma in {unsure[0]} may mark decimals or thousands; export with a point")
    return "," if commas > points else "."


def numbers(column: pl.Series, mark: str) -> pl.Series:
    """Null where the cell is empty, NaN where it holds a status word or anything else that is no reading."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(column.name, [None] * len(column), pl.Float64)
    text = column.cast(pl.String)
    if mark == "." and (plain := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        return plain
    group = r"\." if mark == "," else ","
    cell = pl.first().str.replace_all(GROUPING + "|%$", "").str.replace("−", "-").str.to_lowercase()  # noqa: RUF001
    cell = cell.str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^([\d.,]+)-$", "-$1")
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:[{mark}]\d*)?$")
    digits = pl.when(grouped).then(cell.str.replace_all(group, "")).otherwise(cell).str.replace(",", ".")
    state = cell.replace_strict(STATES, default=float("nan"), return_dtype=pl.Float64)
    value = pl.when(cell != "").then(digits.cast(pl.Float64, strict=False).fill_null(state))
    return text.to_frame().lazy().select(value.alias(column.name)).collect().to_series()


def words(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")


def is_good(quality: pl.Series, zero_is_bad: bool) -> pl.Series:
    """By a quality column. Zero is good in IP.21 and OPC UA, and bad in classic OPC."""
    text = words(quality)
    codes = [float(code) for code in GOOD_CODES if code or not zero_is_bad]
    return text.cast(pl.Float64, strict=False).is_in(codes).fill_null(False) | text.str.contains("^(good|ok$|true$|$)")


def is_abnormal(label: pl.Series) -> pl.Series:
    return ~words(label).is_in(NORMAL_LABELS)
