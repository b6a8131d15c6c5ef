"""Zeek's conn.log, with tabs, saved as CSV, or as JSON lines."""

import re
from collections.abc import Iterator
from itertools import groupby

import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.connections import NORMAL, Features
from selfright.formats.connections import cells
from selfright.formats.connections.fields import amount, flows, label_of, no_such_label, seconds
from selfright.formats.connections.recognition import HEAD_BYTES, ZEEK_NEEDED, zeek_names

OPTIONAL = ("duration", "orig_ip_bytes", "resp_ip_bytes", "orig_pkts", "resp_pkts", "label")
NUMBERS = ("id.orig_p", "id.resp_p", "duration", "orig_ip_bytes", "resp_ip_bytes", "orig_pkts", "resp_pkts")
STOCK_FIELDS = (  # for lines cut from a log without its header
    *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service", "duration", "orig_bytes"),
    *("resp_bytes", "conn_state", "local_orig", "local_resp", "missed_bytes", "history", "orig_pkts", "orig_ip_bytes"),
    *("resp_pkts", "resp_ip_bytes"),
)
MAX_FIELDS = 1000  # Zeek writes 22, and its packages add a few dozen
UNANSWERED_STATES = ("S0", "REJ", "RSTOS0", "SH")  # the responder sent nothing, or a refusal
MIDSTREAM_STATES = ("OTH", "RSTOS0", "RSTRH", "SH", "SHR")  # Zeek gives each to connections that it joined late
HEADER = re.compile(rb"(?im)^([ \t]*+#fields.*|.*id[._]orig_h.*)")
COMMENT = re.compile(rb'(?m)^[ \t"]*+#.*\n?')


def _type(name: str) -> pl.DataType:
    return pl.Float64() if name in NUMBERS else pl.String()


def connections(source: str, fields: pl.DataFrame, label: str | None) -> pl.DataFrame:
    """From columns under Zeek's names."""
    fields = fields.with_columns(pl.lit(None, pl.String).alias(name) for name in OPTIONAL if name not in fields)
    state, labels = pl.col("conn_state").str.to_uppercase(), label_of(pl.col("label"))
    if label is not None:  # a detailed label is left unset, or says more, where the plain one says benign
        labels = pl.when(labels == NORMAL).then(labels).otherwise(label_of(pl.col(label).cast(pl.String)))
    silent = (state == "OTH") & (amount(pl.col("resp_pkts")) == 0)
    return flows(
        source,
        fields,
        time=seconds(fields["ts"]),
        source=pl.col("id.orig_h"),
        source_port=pl.col("id.orig_p"),
        target=pl.col("id.resp_h"),
        target_port=pl.col("id.resp_p"),
        protocol=pl.col("proto"),
        answered=~(state.is_in(UNANSWERED_STATES) | silent),
        midstream=state.is_in(MIDSTREAM_STATES),
        duration_s=pl.col("duration"),
        sent_bytes=pl.col("orig_ip_bytes"),
        received_bytes=pl.col("resp_ip_bytes"),
        sent_packets=pl.col("orig_pkts"),
        received_packets=pl.col("resp_pkts"),
        label=labels,
    )


class ZeekTable:
    name = "Zeek log"
    features: Features = "flows"
    way_out = "each needs all the header's fields, ts in seconds or ISO 8601, and numbers without grouped digits"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label = source, label and label.lower()
        self._header: bytes | None = None
        self._names = list(STOCK_FIELDS)

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        if b" " in content and b"\t" in content:
            content = content.replace(b"   ", b"\t")  # IoT-23 sets its labels off by three spaces
        frames: list[pl.DataFrame] = []
        unreadable = 0
        for header, parts in groupby(self._sections(content), key=lambda section: section[0]):
            if header != self._header and header is not None:
                unreadable *= bool(frames or self._header)  # what stood above the first header was a title
                self._take_header(header)
            if rows := b"".join(part for _, part in parts).lstrip(b"\n"):
                frame, lines = self._rows(COMMENT.sub(b"", rows) if b"#" in rows else rows)
                frames += [frame] * bool(frame.height)
                unreadable += lines - frame.height
        return pl.concat(frames) if frames else pl.DataFrame(), unreadable

    def _sections(self, content: bytes) -> Iterator[tuple[bytes | None, bytes]]:
        """Each stretch of lines after its header: logs that were joined or rotated may change their fields."""
        may_have_one = b"#" in content or (b"_" in content and b"orig_h" in content.lower())  # far quicker than HEADER
        pieces = HEADER.split(content) if may_have_one else [content]
        return zip([self._header, *pieces[1::2]], pieces[::2], strict=True)

    def _take_header(self, header: bytes) -> None:
        self._header, self._names = header, zeek_names(header)
        if missing := [name for name in ZEEK_NEEDED if name not in self._names]:
            raise InputError(f"{self._source}: a Zeek log without {', '.join(missing)}; give Zeek's conn.log")
        if len(self._names) > MAX_FIELDS:
            raise InputError(f"{self._source}: more than the limit of {MAX_FIELDS:,} fields; keep Zeek's own")
        if self._label is not None and self._label not in self._names:
            raise no_such_label(self._source, self._label, self._names)

    def _rows(self, rows: bytes) -> tuple[pl.DataFrame, int]:
        """The connections, and the number of lines."""
        separator, width = cells.separator_of(self._header or b"\t"), len(self._names)
        if separator not in rows:  # the header passed for a comment, and was left as it was
            separator = cells.separator_of(rows)
        places = {
            name: self._names.index(name) for name in (*ZEEK_NEEDED, *OPTIONAL, self._label) if name in self._names
        }
        fields, lines = cells.separated(rows, separator, width, {place: _type(name) for name, place in places.items()})
        named = fields.select(pl.col(str(place)).alias(name) for name, place in places.items())
        return connections(self._source, named, self._label if self._label in places else None), lines


class ZeekJson:
    name = "Zeek log"
    features: Features = "flows"
    way_out = cells.ONE_A_LINE

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label, self._labelled = source, label, False
        self._schema = pl.Schema({name: _type(name) for name in (*ZEEK_NEEDED, *OPTIONAL, label or "label")})

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        if b'"id_orig_h"' in content[:HEAD_BYTES]:
            content = content.replace(b'"id_', b'"id.')
        if not (lines := cells.json_lines(content)):
            return pl.DataFrame(), 0
        if self._label is not None and not self._labelled:
            if f'"{self._label}"'.encode(errors="replace") not in content:
                raise no_such_label(self._source, self._label, cells.json_names(lines[0]))
            self._labelled = True
        frame = connections(self._source, cells.json_fields(lines, self._schema), self._label)
        return frame, len(lines) - frame.height
