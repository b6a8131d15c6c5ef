"""Batches of cells into numbers, kept in memory or, if there are many, on disk."""

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.table import Spool
from selfright.formats.tables import cells, quality, times
from selfright.formats.tables.holding import BLANK
from selfright.formats.tables.remarks import mixed
from selfright.formats.tables.roles import Roles
from selfright.formats.tables.sheet import Sheet

MEMORY_CELLS = 2**23  # 64 MB; a larger table is kept on disk
LARGEST_READING = 1e30  # historians write the largest float for "no value"


class Gathered:
    def __init__(self, source: str, sheet: Sheet, roles: Roles, first: pl.DataFrame) -> None:
        self._source, self._sheet, self._roles = source, sheet, roles
        self._mark: str | None = None
        self._stamped = bool(roles.time) and (len(roles.time) > 1 or times.looks_like_stamps(first[roles.time[0]]))
        self._qualities = {name: quality.Quality(first[name]) for name in set(roles.quality.values())}
        self._units: dict[str, set[str]] = {}
        self._first = first.head(times.SAMPLED_CELLS)
        self._blocks: list[np.ndarray] = []
        self._spool: Spool | None = None
        self._besides: list[pl.DataFrame] = []  # each row's time, label and keys
        self.good, self.blank = np.zeros((2, len(roles.tags)), int)
        self.rows = 0

    def add(self, frame: pl.DataFrame) -> None:
        roles = self._roles
        self._mark = self._mark or cells.decimal_mark(self._source, frame[roles.tags], self._sheet.separator)
        values, beside = self._values(frame), self._beside(frame)
        good = np.isfinite(values)
        if good.all():
            self.good += len(values)
        else:
            timed = beside["seconds"].is_finite().fill_null(False).to_numpy() if roles.time else False
            kept = timed | good.any(axis=1)  # what is neither is an empty row, a footer or the header again
            self._require_same_header(frame.filter(~kept))
            values, beside = values[kept], beside.filter(kept)
            self.good += good.sum(axis=0)
            self.blank += (values == BLANK).sum(axis=0)
        self._besides.append(beside)
        self._blocks.append(values)
        self.rows += len(values)
        if not roles.names and self.rows * len(roles.tags) > MEMORY_CELLS:
            if self._spool is None:
                self._spool = Spool(len(roles.tags))
            while self._blocks:
                self._spool.append(self._blocks.pop(0))

    def unusable(self) -> dict[str, str]:
        """The columns that were meant to hold readings and give none, each with the reason."""
        reasons = {}
        for tag, good, blank in zip(self._roles.tags, self.good, self.blank, strict=True):
            if len(units := self._units.get(tag, set())) > 1:
                reasons[tag] = mixed(units)
            elif good or blank == self.rows:
                continue
            elif (name := self._roles.quality.get(tag)) and cells.numbers(self._first[tag], ".").is_finite().any():
                reasons[tag] = f"has no reading that {name!r} marks as good; to read it anyway, give --ignore {name!r}"
            elif cells.words(self._first[tag].drop_nulls()).str.contains(quality.BAD).mean() == 1:
                reasons[tag] = "has only bad samples"
        return reasons

    def beside(self) -> pl.DataFrame:
        """This and `cells` hand over what they hold, and keep no copy."""
        frames, self._besides = self._besides, []
        return pl.concat(frames)

    def cells(self) -> np.ndarray | Spool:
        blocks, self._blocks = self._blocks, []
        return np.ascontiguousarray(np.concatenate(blocks)) if self._spool is None else self._spool

    def _values(self, frame: pl.DataFrame) -> np.ndarray:
        roles, mark = self._roles, self._mark or "."
        columns = frame[roles.tags].get_columns()
        read = pl.DataFrame([cells.numbers(column, mark) for column in columns])
        texts = (column for column in columns if column.dtype == pl.String)
        worded = {text.name: text for text in texts if cells.plain_numbers(text, mark).count() < text.count()}
        for text in worded.values():
            if read[text.name].count() and text.name not in roles.keys:
                self._units.setdefault(text.name, set()).update(cells.units(text, mark))
        if self._mark and self._mark != self._sheet.separator != "":
            self._sheet.mark = mark
            self._sheet.numeric = frozenset(roles.tags) - {*worded, *roles.time, *roles.keys}
        good = {name: judge.is_good(frame[name]) for name, judge in self._qualities.items()}
        values = np.array([column.to_numpy() for column in read]).T
        values[np.abs(values) >= LARGEST_READING] = np.nan
        for index, column in enumerate(read):
            if name := roles.quality.get(column.name):
                values[~good[name].to_numpy(), index] = np.nan
            if column.has_nulls():
                blank = column.is_null() & (good[name] if name else True)
                values[blank.to_numpy(), index] = BLANK
        return values

    def _beside(self, frame: pl.DataFrame) -> pl.DataFrame:
        roles = self._roles
        beside = (
            self._time(times.joined(frame[roles.time]))
            if roles.time
            else pl.DataFrame({"seconds": np.zeros(frame.height, bool)})
        )
        if roles.label:
            beside = beside.with_columns(abnormal=cells.is_abnormal(frame[roles.label]))
        for key in roles.keys:
            names = frame[key].cast(pl.String)
            spellings = names.unique()
            tags = names.replace_strict(spellings, spellings.str.strip_chars().str.normalize(), return_dtype=pl.String)
            beside = beside.with_columns(tags.cast(pl.Categorical).alias(f"key {key}"))
        return beside

    def _time(self, column: pl.Series) -> pl.DataFrame:
        if column.dtype in (pl.Datetime, pl.Date):
            return pl.DataFrame({"seconds": column.dt.epoch("us") / 1e6})
        if column.dtype == pl.Duration:
            return pl.DataFrame({"seconds": column.dt.total_microseconds() / 1e6})
        if self._stamped:
            return times.stamp_fields(column)
        return cells.numbers(column, self._mark or ".").to_frame("seconds")

    def _require_same_header(self, wordy: pl.DataFrame) -> None:
        """Exports that were joined end to end must have had the same columns."""
        tags = self._roles.tags
        for column in wordy[tags] if wordy.height and not self._roles.names else ():
            if column.dtype == pl.String and (
                other := set(column.str.strip_chars().unique()) & set(tags) - {column.name}
            ):
                raise InputError(
                    f"{self._source}: has a second header, with {min(other)!r} in the place of {column.name!r}; "
                    "give each export as a file of its own"
                )
