"""The flow records in Suricata's eve.json. Its alerts are another tool's opinion, and are not read."""

import re

import polars as pl

from selfright.core.connections import Features
from selfright.core.errors import InputError
from selfright.formats.connections import cells
from selfright.formats.connections.fields import amount, flows, label_of, no_such_label, seconds

FLOW = pl.Struct(
    dict.fromkeys(("start", "end"), pl.String)
    | dict.fromkeys(("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"), pl.Float64)
)
FIELDS = pl.Schema(
    dict.fromkeys(("src_ip", "dest_ip", "proto"), pl.String())
    | dict.fromkeys(("src_port", "dest_port"), pl.Float64())
    | {"flow": FLOW, "tcp": pl.Struct({"tcp_flags_tc": pl.String})}
)
FLOW_EVENT = re.compile(rb'"event_type"\s*:\s*"flow"')
SYN, RST, PUSH = 0x02, 0x04, 0x08  # TCP flags


class Suricata:
    name = "Suricata log"
    features: Features = "flows"
    way_out = f"enable flow in eve-log's types, and {cells.ONE_A_LINE}"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label, self._unseen_label = source, label or "label", label is not None
        if label in (*FIELDS, *FLOW.to_schema(), "tcp_flags_tc"):
            raise InputError(f"{source}: {label!r} is part of the flow itself; name the field of labels")
        self._schema = pl.Schema({**FIELDS, self._label: pl.String()})

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        if not (lines := list(filter(FLOW_EVENT.search, cells.json_lines(content)))):
            return pl.DataFrame(), 0
        fields = cells.json_fields(lines, self._schema).unnest("flow", "tcp")
        if self._unseen_label and fields[self._label].is_null().all():
            raise no_such_label(self._source, self._label, cells.json_names(lines[0]))
        self._unseen_label = False
        start, reply = seconds(fields["start"]), pl.col("tcp_flags_tc").str.to_integer(base=16, strict=False)
        refused = (reply & (SYN | RST | PUSH)).fill_null(0) == RST
        frame = flows(
            self._source,
            fields,
            time=start,
            source=pl.col("src_ip"),
            source_port=pl.col("src_port"),
            target=pl.col("dest_ip"),
            target_port=pl.col("dest_port"),
            protocol=pl.col("proto"),
            answered=(amount(pl.col("pkts_toclient")) > 0) & ~refused,
            duration_s=seconds(fields["end"]) - start,
            sent_bytes=pl.col("bytes_toserver"),
            received_bytes=pl.col("bytes_toclient"),
            sent_packets=pl.col("pkts_toserver"),
            received_packets=pl.col("pkts_toclient"),
            label=label_of(pl.col(self._label)),
        )
        return frame, len(lines) - frame.height
