"""From fields of text to checked columns: what the readers of flow logs share."""

import json
from collections.abc import Iterable

import polars as pl

from selfright.core.connections import FLOW_SCHEMA, NORMAL
from selfright.core.errors import InputError

NORMAL_LABELS = ("normal", "benign", "0", "false")
NO_LABELS = ("", "-", "(empty)", "unknown", "background")
PROTOCOLS = {"tcp": "tcp", "udp": "udp", "icmp": "icmp", "ipv6-icmp": "icmp", "icmp6": "icmp"}
ADDRESS = r"^(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9a-f]{0,4}:[0-9a-f:.]{1,43})$"
AMOUNTS = ("duration_s", "sent_bytes", "received_bytes", "sent_packets", "received_packets")
LATEST_S = 2.5e11  # the year 9892: a calendar ends soon after
DEEPEST_JSON = 200  # opening brackets in a line; a connection has fewer than ten


def amount(text: pl.Expr) -> pl.Expr:
    """Unset counts as zero, as it does for a connection that was never answered."""
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite() & (number > 0)).then(number.clip(0, 1e19)).otherwise(0.0)


def seconds(text: pl.Series) -> pl.Series:
    """Seconds since 1970, from those, from milliseconds or from ISO 8601: Zeek can write each."""
    number = text.cast(pl.Float64, strict=False)
    if number.null_count() > text.null_count():
        moment = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False)
        number = number.fill_null(moment.dt.epoch("us") / 1e6)
    return pl.select(pl.when(number > LATEST_S).then(number / 1000).otherwise(number)).to_series()


def label_of(text: pl.Expr) -> pl.Expr:
    word = text.str.strip_chars().str.to_lowercase()
    return pl.when(word.is_in(NORMAL_LABELS)).then(pl.lit(NORMAL)).when(~word.is_in(NO_LABELS)).then(text)


def no_such_label(source: str, label: str, names: Iterable[str]) -> InputError:
    return InputError(f"{source}: has no field {label!r} to take labels from; choose one of {', '.join(names)}")


def flows(fields: pl.DataFrame, **columns: pl.Expr | pl.Series) -> pl.DataFrame:
    """`FLOW_SCHEMA` from its columns as text, less the rows whose time, addresses or ports make no sense."""
    frame = fields.select(**columns).with_columns(
        pl.col("source", "target").str.to_lowercase(),
        pl.col("protocol")
        .str.strip_chars()
        .str.to_lowercase()
        .replace_strict(PROTOCOLS, default="other", return_dtype=pl.String),
        pl.lit(None).alias("function"),
        *(amount(pl.col(name)).alias(name) for name in AMOUNTS),
    )
    has_ports = pl.col("protocol").is_in(["tcp", "udp"])
    ports = ("source_port", "target_port")
    frame = frame.with_columns(
        pl.when(has_ports).then(pl.col(name).cast(pl.Float64, strict=False)).otherwise(0).alias(name) for name in ports
    )
    sound = frame.filter(
        pl.col("time").is_between(0, LATEST_S),
        *(pl.col(name).str.contains(ADDRESS) for name in ("source", "target")),
        *(pl.col(name).is_between(0, 65535) for name in ports),
    )
    return sound.select(FLOW_SCHEMA.names()).cast(FLOW_SCHEMA)


def json_fields(lines: pl.Series, shape: pl.Struct) -> pl.DataFrame:
    """The wanted fields of the lines that are whole JSON objects."""
    shallow = lines.str.count_matches(r"[\[{]") <= DEEPEST_JSON
    lines = lines.filter(lines.str.starts_with("{") & lines.str.ends_with("}") & shallow)
    try:
        return lines.str.json_decode(shape).struct.unnest()
    except pl.exceptions.PolarsError:  # one damaged line fails the whole batch
        return pl.DataFrame([record for line in lines if (record := _record(line, shape))], schema=shape.to_schema())


def _record(line: str, shape: pl.Struct) -> dict[str, object] | None:
    def wanted(value: object, kind: object) -> object:
        if isinstance(kind, pl.Struct):
            inner = value if isinstance(value, dict) else {}
            return {field.name: wanted(inner.get(field.name), field.dtype) for field in kind.fields}
        return None if value is None else str(value).encode(errors="replace").decode()

    try:
        record = wanted(json.loads(line), shape)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
