"""What a cell says, as a number."""

import polars as pl

from selfright.core.errors import InputError

_ON = "true on open opened yes y running run started active high auto wahr vrai ein"
_OFF = "false off closed close no n stopped stop inactive low manual falsch faux aus"
STATES = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)
NORMAL_LABELS = ("0", "0.0", "0.00", "0,0", "normal", "false", "no", "ok", "good", "benign", "none", "-999", "")
GROUPING = r"[\s'’]"  # noqa: RUF001
WRAPPING = r"""^(?:'|=")|"$"""  # what keeps a spreadsheet from changing a cell
UNIT = r"\d(\s+[^\d\s.,]\S{0,7}|°\w?)$"
MULTIPLES = ("k", "K", "M", "Mil", "Bil")  # as dashboards shorten large numbers
MIN_WITH_UNIT = 5  # cells: fewer may be remarks, such as "2 pumps"
SAMPLED_CELLS = 2000  # of each column, for the decimal mark
ONLY_DECIMAL = (
    r"^[-+]?(?:\d*M(?:\d{1,2}|\d{4,})|(?:0?|\d{4,})M\d+|[\dG]+G\d{3}M\d+|\d+(?:G\d{3}){2,})(?:[eE][-+]?\d+)?$"
)


def decimal_mark(source: str, frame: pl.DataFrame, separator: str) -> str | None:
    """Settled by the cells that can be read only one way. None if no cell has a mark."""
    texts = [column for column in frame if column.dtype == pl.String]
    if not any(column.str.contains(",", literal=True).any() for column in texts):
        return "." if any(column.str.contains(r"\d\.\d").any() for column in texts) else None
    cells = pl.concat(column.filter(column.str.contains(r"\d[.,]\d")).head(SAMPLED_CELLS) for column in texts)
    cells = cells.str.replace(r"(\d)\s*[^\d\s.,]\S*$", "$1").str.replace_all(GROUPING, "")
    commas = cells.str.contains(ONLY_DECIMAL.replace("M", ",").replace("G", r"\.")).sum()
    points = cells.str.contains(ONLY_DECIMAL.replace("M", r"\.").replace("G", ",")).sum()
    unsure = cells.filter(cells.str.contains(r"^[-+]?\d{1,3},\d{3}$"))
    if commas or points:
        return "," if commas > points else "."
    if len(unsure) and separator != ";":
        raise InputError(f"{source}: the comma in {unsure[0]} may mark decimals or thousands; export with a point")
    return "," if len(unsure) else None


def plain_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Null wherever a cell is more than digits and the decimal mark."""
    if mark == ",":
        text = text.str.replace_many([".", ","], ["?", "."])
    return text.cast(pl.Float64, strict=False)


def numbers(column: pl.Series, mark: str) -> pl.Series:
    """Null where the cell is empty, NaN where it holds a status word or anything else that is no reading."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(column.name, [None] * len(column), pl.Float64)
    text = column.cast(pl.String)
    values = plain_numbers(text, mark)
    if values.null_count() == text.null_count():
        return values
    places = (values.is_null() & text.is_not_null()).arg_true()
    odd = _without_unit(text.gather(places), text.count())
    spellings = odd.unique()
    return values.scatter(places, odd.replace_strict(spellings, _spelled(spellings, mark), return_dtype=pl.Float64))


def _without_unit(cells: pl.Series, filled: int) -> pl.Series:
    """Only if there is just one: `900 kW` beside `1.2 MW` is not to be read as 900 beside 1.2."""
    if cells.str.contains(UNIT).sum() < max(MIN_WITH_UNIT, filled / 2):
        return cells
    units = cells.str.extract(UNIT).drop_nulls().unique()
    return cells.str.strip_suffix(units[0]) if len(units) == 1 else cells


def units(text: pl.Series, mark: str) -> set[str]:
    """Those that a column's numbers are written with; "" stands for none, which 0 may have beside any."""
    found = text.str.extract(UNIT).str.strip_chars().drop_nulls()
    if len(found) < max(MIN_WITH_UNIT, text.count() / 2) and not (len(found) and found.is_in(MULTIPLES).all()):
        return set()
    return set(found.unique()) | ({""} if (plain_numbers(text, mark).abs() > 0).any() else set())


def _spelled(text: pl.Series, mark: str) -> pl.Series:
    group = r"\." if mark == "," else ","
    cell = pl.first().str.normalize("NFKC").str.replace_all(f"{WRAPPING}|{GROUPING}|%$", "").str.replace("−", "-")  # noqa: RUF001
    cell = cell.str.to_lowercase().str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^([\d.,]+)-$", "-$1")
    cleaned, cell = text.to_frame().select(cell), pl.first()
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:[{mark}]\d*)?$")
    digits = pl.when(grouped).then(cell.str.replace_all(group, "")).otherwise(cell).str.replace(",", ".")
    state = cell.replace_strict(STATES, default=float("nan"), return_dtype=pl.Float64)
    return cleaned.select(pl.when(cell != "").then(digits.cast(pl.Float64, strict=False).fill_null(state))).to_series()


def words(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, [""] * len(column), pl.String)
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")


def is_abnormal(label: pl.Series) -> pl.Series:
    return ~words(label).is_in(NORMAL_LABELS) & ~numbers(label, ".").is_in([0.0, -999.0]).fill_null(False)
