"""The score of every row as CSV, safe to open in a spreadsheet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import polars as pl

from selfright.core.files import replacing
from selfright.core.finding import Result
from selfright.report.wording import printable

ROWS_AT_ONCE = 500_000  # bounds the memory that a long table takes as text
SCORE_DIGITS = 6


@contextmanager
def score_file(path: Path, with_source: bool) -> Iterator[Callable[[Iterable[Result]], None]]:
    """Gives a function that adds results. If none of them has scores, an older file is left as it is."""
    with ExitStack() as stack:

        @cache
        def opened() -> BinaryIO:
            file = stack.enter_context(replacing(path))
            file.write(b"time,score,alarm,culprit" + (b",source\n" if with_source else b"\n"))
            return file

        def add(results: Iterable[Result]) -> None:
            for piece in (piece for result in results for piece in _rows(result, with_source)):
                opened().write(piece)

        yield add


def _rows(result: Result, with_source: bool) -> Iterator[bytes]:
    if result.scores is None:
        return
    time, layout = pl.col("time"), "%Y-%m-%dT%H:%M:%S"
    if result.clock == "calendar":
        milliseconds = (time * 1000).round().cast(pl.Int64)
        layout += "%.3f" if result.scores.select((milliseconds % 1000 != 0).any()).item() else ""
        time = milliseconds.cast(pl.Datetime("ms"))
    elif result.clock == "row":
        time = time.cast(pl.Int64)
    spelled = {name: printable(name) for name in result.scores["culprit"].drop_nulls().unique()}
    columns = [
        time,
        pl.col("score").cast(pl.Float64).fill_nan(None).round_sig_figs(SCORE_DIGITS),
        pl.col("alarm").cast(pl.UInt8),
        _inert(pl.col("culprit").cast(pl.String).replace(spelled)),
    ]
    if with_source:
        columns.append(_inert(pl.lit(printable(result.source))).alias("source"))
    for piece in result.scores.iter_slices(ROWS_AT_ONCE):
        yield piece.select(columns).write_csv(include_header=False, datetime_format=layout).encode()


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe keeps a spreadsheet from running a cell, also where it splits the row at semicolons."""
    return text.str.replace_all(r"""(^|;)([\s"]*[=+\-@])""", "${1}'${2}")
