"""Connections that come as a data frame: with the columns that `read` gives, or with Zeek's own."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.connections import FLOW_SCHEMA, KDD_FEATURES, LATEST_S, Connections, Features
from selfright.formats.connections import kdd, zeek
from selfright.formats.connections.fields import LARGEST_AMOUNT
from selfright.formats.connections.recognition import ZEEK_NEEDED

MAY_BE_NULL = ("function", "label", "attack")
KDD_SCHEMA = pl.Schema(kdd.TYPES | {"label": pl.String()})


def from_frame(source: str, given: Any) -> Connections | None:
    """None if its columns are not those of connections."""
    names = set(given if isinstance(given, Mapping) else given.columns)
    if names >= set(FLOW_SCHEMA):
        return _checked(source, "flows", _in_seconds(pl.DataFrame(given)), FLOW_SCHEMA)
    if names >= {*KDD_FEATURES, "label", "attack"}:
        return _checked(source, "kdd", pl.DataFrame(given), KDD_SCHEMA)
    if not names >= set(ZEEK_NEEDED):
        return None
    fields = _in_seconds(pl.DataFrame(given)).select(name for name in (*ZEEK_NEEDED, *zeek.OPTIONAL) if name in names)
    frame = zeek.connections(source, fields.cast(pl.String), None)
    lost = f"{fields.height - frame.height:,} of its rows lack a time, an address or a port, and are left out"
    return Connections(source, zeek.ZeekTable.name, "flows", frame, (lost,) * (frame.height < fields.height))


def _in_seconds(frame: pl.DataFrame) -> pl.DataFrame:
    moments, spans = pl.selectors.datetime(), pl.selectors.duration()
    return frame.with_columns(moments.dt.epoch("us") / 1e6, spans.dt.total_microseconds() / 1e6)


def _checked(source: str, features: Features, given: pl.DataFrame, schema: pl.Schema) -> Connections:
    frame = given.select(schema.names()).cast(schema, strict=False)
    for column in frame.drop(MAY_BE_NULL, strict=False):
        sound = column.is_not_null()
        if column.dtype.is_numeric():
            sound &= column.is_between(0, LATEST_S if column.name == "time" else LARGEST_AMOUNT)
        if not sound.all():
            row = (~sound).arg_true()[0]
            value = given[column.name][row]
            raise InputError(f"{source}: {column.name} is {value!r:.40} in row {row + 1:,}; mend or drop that row")
    return Connections(source, source, features, frame)
