"""Zeek's conn.log, with tabs or as JSON lines."""

import re

import polars as pl

from selfright.core.connections import NORMAL, Features
from selfright.core.errors import InputError
from selfright.formats.connections.fields import amount, flows, json_fields, label_of, no_such_label, seconds
from selfright.formats.connections.recognition import ZEEK_NEEDED, zeek_names

OPTIONAL = ("duration", "orig_ip_bytes", "resp_ip_bytes", "orig_pkts", "resp_pkts", "label")
STOCK_FIELDS = (  # for lines cut from a log without its header
    *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service", "duration", "orig_bytes"),
    *("resp_bytes", "conn_state", "local_orig", "local_resp", "missed_bytes", "history", "orig_pkts", "orig_ip_bytes"),
    *("resp_pkts", "resp_ip_bytes"),
)
UNANSWERED_STATES = ("S0", "REJ", "RSTOS0", "SH")  # the responder sent nothing, or a refusal


def _connections(fields: pl.DataFrame, label: str | None) -> pl.DataFrame:
    fields = fields.with_columns(pl.lit(None, pl.String).alias(name) for name in OPTIONAL if name not in fields)
    state, labels = pl.col("conn_state").str.to_uppercase(), label_of(pl.col("label"))
    if label is not None:  # a detailed label is left unset, or says more, where the plain one says benign
        labels = pl.when(labels == NORMAL).then(labels).otherwise(label_of(pl.col(label)))
    silent = (state == "OTH") & (amount(pl.col("resp_pkts")) == 0)
    return flows(
        fields,
        time=seconds(fields["ts"]),
        source=pl.col("id.orig_h"),
        source_port=pl.col("id.orig_p"),
        target=pl.col("id.resp_h"),
        target_port=pl.col("id.resp_p"),
        protocol=pl.col("proto"),
        answered=~(state.is_in(UNANSWERED_STATES) | silent),
        duration_s=pl.col("duration"),
        sent_bytes=pl.col("orig_ip_bytes"),
        received_bytes=pl.col("resp_ip_bytes"),
        sent_packets=pl.col("orig_pkts"),
        received_packets=pl.col("resp_pkts"),
        label=labels,
    ).drop_nulls("answered")


class ZeekTabs:
    name = "Zeek log"
    features: Features = "flows"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label = source, label and label.lower()
        self._names = list(STOCK_FIELDS)

    def parse(self, lines: pl.Series) -> tuple[pl.DataFrame, int]:
        """Logs that were joined or rotated may change their fields at each header."""
        headers = lines.str.contains(r"(?i)^#fields|id\.orig_h").arg_true().to_list()
        frames, expected = [], 0
        for first, last in zip([-1, *headers], [*headers, len(lines)], strict=True):
            if first >= 0:
                self._take_header(lines[first])
            rows = lines[first + 1 : last]
            rows = rows.filter(~rows.str.contains(r'^"?#[a-z]'))
            if len(rows):
                frames.append(self._rows(rows))
                expected += len(rows)
        frame = pl.concat(frames) if frames else pl.DataFrame()
        return frame, expected - frame.height

    def _take_header(self, line: str) -> None:
        self._names = zeek_names(line)
        if missing := [name for name in ZEEK_NEEDED if name not in self._names]:
            raise InputError(f"{self._source}: a Zeek log without {', '.join(missing)}; give Zeek's conn.log")
        if self._label is not None and self._label not in self._names:
            raise no_such_label(self._source, self._label, self._names)

    def _rows(self, rows: pl.Series) -> pl.DataFrame:
        separator = max("\t;,", key=lambda mark: rows.head(20).str.count_matches(mark, literal=True).sum())
        if separator != ",":
            rows = rows.str.replace_all(",", ".", literal=True)  # decimal commas
        # IoT-23 sets its labels off by three spaces.
        cells = rows.str.replace_all("   ", "\t", literal=True).str.split(separator)
        cells = cells.filter(cells.list.len() >= len(self._names))
        wanted = {
            name: self._names.index(name) for name in self._names if name in (*ZEEK_NEEDED, *OPTIONAL, self._label)
        }
        fields = pl.DataFrame({name: cells.list.get(place).str.strip_chars(' "') for name, place in wanted.items()})
        return _connections(fields, self._label if self._label in wanted else None)


class ZeekJson:
    name = "Zeek log"
    features: Features = "flows"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label, self._labelled = source, label, False
        self._shape = pl.Struct(dict.fromkeys((*ZEEK_NEEDED, *OPTIONAL, label or "label"), pl.String))

    def parse(self, lines: pl.Series) -> tuple[pl.DataFrame, int]:
        fields = json_fields(lines, self._shape)
        if self._label is not None and not self._labelled:
            if not lines.str.contains(f'"{self._label}"', literal=True).any():
                raise no_such_label(self._source, self._label, re.findall(r'"([\w.-]+)"\s*:', lines[0]))
            self._labelled = True
        frame = _connections(fields, self._label)
        return frame, len(lines) - frame.height
