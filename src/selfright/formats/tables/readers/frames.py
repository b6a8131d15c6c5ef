"""Data frames, of Polars or pandas, and dictionaries of columns."""

from typing import Any

import numpy as np
import polars as pl

from selfright.core.errors import InputError
from selfright.formats.tables.limits import require_size
from selfright.formats.tables.readers.header import distinct
from selfright.formats.tables.sheet import Sheet, in_batches


def read_frame(source: str, given: Any) -> Sheet:
    try:
        if isinstance(given, pl.LazyFrame):
            frame = given.collect()
        elif hasattr(given, "iloc"):
            frame = _from_pandas(source, given)
        else:
            frame = given if isinstance(given, pl.DataFrame) else pl.DataFrame(given, strict=False)
    except (pl.exceptions.PolarsError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source}: is no table ({cause}); give named columns of one length") from error
    require_size(source, *frame.shape)
    return Sheet(in_batches(frame))


def _from_pandas(source: str, frame: Any) -> pl.DataFrame:
    """Polars' own conversion needs PyArrow, and drops the index, where pandas keeps the time."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    named = [(level.name or "time", level) for level in levels if level.name or level.dtype.kind in "Mm"]
    named = [(name, level) for name, level in named if name not in frame.columns] + list(frame.items())
    names = distinct(source, [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in named])
    return pl.DataFrame([_column(name, column) for name, (_, column) in zip(names, named, strict=True)])


def _column(name: str, column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind in "Mm":
        return pl.Series(name, column.to_numpy(f"{kind}8[us]"))
    if kind in "biu" and not column.hasnans:
        return pl.Series(name, column.to_numpy(np.int64))
    if kind in "biuf":
        return pl.Series(name, column.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    return pl.Series(name, column.astype("string").to_numpy(object, na_value=None).tolist(), pl.String)
