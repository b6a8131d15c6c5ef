"""From a log's own fields to checked columns: what the readers of flow logs share."""

from collections.abc import Iterable, Sequence

import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.connections import (
    FIRST_DYNAMIC_PORT,
    FLOW_AMOUNTS,
    FLOW_SCHEMA,
    LAST_SERVICE_PORT,
    LATEST_S,
    NORMAL,
)

NORMAL_LABELS = ("normal", "benign", "0", "false")
NO_LABELS = ("", "-", "(empty)", "unknown", "background")
PROTOCOLS = {"tcp": "tcp", "udp": "udp", "icmp": "icmp", "ipv6-icmp": "icmp", "icmp6": "icmp"}
ADDRESS = r"^(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9a-f]{0,4}:[0-9a-f:.]{1,43})$"
LARGEST_AMOUNT = 1e19  # about that of a 64-bit counter
ISO_8601 = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")  # with no zone it is UTC
MAX_FRACTIONS = 2  # lines in a batch: a guess at what damage can do
PORTS = ("source_port", "target_port")
SIDES = (("source", "target"), PORTS, ("sent_bytes", "received_bytes"), ("sent_packets", "received_packets"))
FIRST_USER_PORT = 1024  # RFC 6335; older Windows gives its clients the ports from here on
HIGH_SERVICE_PORTS = (20000.0, 44818.0)  # DNP3 and EtherNet/IP
COUNTERS = ("sent_bytes", "received_bytes", "sent_packets", "received_packets")


def amount(text: pl.Expr) -> pl.Expr:
    """Unset counts as zero, as it does for a connection that was never answered."""
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number.clip(0, LARGEST_AMOUNT)).otherwise(0.0)


def seconds(text: pl.Series) -> pl.Series:
    """Seconds since 1970, from those, from milliseconds or from ISO 8601: Zeek can write each."""
    number = text.cast(pl.Float64, strict=False)
    for form in ISO_8601:
        if number.null_count() > text.null_count():
            moment = text.str.replace(" ", "T").str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
            number = number.fill_null(moment.dt.epoch("us") / 1e6)
    return (number / 1000).zip_with(number > LATEST_S, number)


def label_of(text: pl.Expr) -> pl.Expr:
    word = text.str.strip_chars().str.to_lowercase()
    return pl.when(word.is_in(NORMAL_LABELS)).then(pl.lit(NORMAL)).when(~word.is_in(NO_LABELS)).then(text)


def no_such_label(source: str, label: str, names: Iterable[str]) -> InputError:
    return InputError(f"{source}: has no field {label!r} to take labels from; choose one of {', '.join(names)}")


def with_whole_counts(source: str, frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """A few fractions are damage. Many are grouped digits, and then 5.000 was no 5 either."""
    broken = frame.select(pl.any_horizontal(pl.col(name).floor() < pl.col(name) for name in names)).to_series()
    if broken.sum() > MAX_FRACTIONS:
        value = next(count for count in frame.filter(broken).select(names).row(0) if count and count % 1)
        raise InputError(f"{source}: counts such as {value:.3f} are not whole; save the log without grouped digits")
    return frame.filter(~broken.fill_null(False))


def _with_the_server_as_target(frame: pl.DataFrame) -> pl.DataFrame:
    """A log that missed a connection's opening takes whoever speaks next for its source, and that is often the server.

    Its late answers to one client's many ports would then look like a scan.
    """
    source_port, target_port = map(pl.col, PORTS)
    from_a_service = (source_port < FIRST_USER_PORT) | source_port.is_in(HIGH_SERVICE_PORTS)
    from_a_service |= (source_port < LAST_SERVICE_PORT) & (target_port >= FIRST_DYNAMIC_PORT)
    to_a_client = (target_port >= FIRST_USER_PORT) & ~target_port.is_in(HIGH_SERVICE_PORTS)
    wrong_way = pl.col("midstream") & (pl.col("protocol") == "tcp") & from_a_service & to_a_client
    if not frame["midstream"].any() or not (turned := frame.select(wrong_way.fill_null(False)).to_series()).any():
        return frame
    swaps = [(one, other) for pair in SIDES for one, other in (pair, pair[::-1])]
    sides = (pl.when(turned).then(pl.col(other)).otherwise(pl.col(one)).alias(one) for one, other in swaps)
    return frame.with_columns(*sides, answered=pl.col("answered") | turned)


def flows(source_name: str, fields: pl.DataFrame, **columns: pl.Expr | pl.Series) -> pl.DataFrame:
    """`FLOW_SCHEMA` from its columns, which may be text, less the rows that make no sense.

    One more column, `midstream`, says that the opening of a TCP connection was not seen.
    """
    frame = fields.select(**columns).with_columns(
        pl.lit(None).alias("function"),
        pl.col(PORTS).cast(pl.Float64, strict=False),
        *(amount(pl.col(name)).alias(name) for name in FLOW_AMOUNTS),
    )
    # A log repeats the same few words, and nearly always they are as they should be.
    if not set(frame["protocol"].unique()) <= set(PROTOCOLS.values()):
        word = pl.col("protocol").str.strip_chars().str.to_lowercase()
        frame = frame.with_columns(word.replace_strict(PROTOCOLS, default="other", return_dtype=pl.String))
    for name in ("source", "target"):
        if not frame[name].unique().str.contains(ADDRESS).all(ignore_nulls=False):
            frame = frame.with_columns(pl.col(name).str.to_lowercase()).filter(pl.col(name).str.contains(ADDRESS))
    has_ports = pl.col("protocol").is_in(["tcp", "udp"])
    sound = frame.with_columns(pl.when(has_ports).then(pl.col(PORTS)).otherwise(0)).filter(
        pl.col("time").is_between(0, LATEST_S),
        pl.col("answered").is_not_null(),
        *(pl.col(name).is_between(0, 65535) for name in PORTS),
    )
    whole = with_whole_counts(source_name, sound, (*PORTS, *COUNTERS))
    return _with_the_server_as_target(whole).select(FLOW_SCHEMA.names()).cast(FLOW_SCHEMA)
