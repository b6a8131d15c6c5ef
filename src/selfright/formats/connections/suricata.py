"""The flow records in Suricata's eve.json. Its alerts are another tool's opinion, and are not read."""

import re

import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.connections import Features
from selfright.formats.connections import cells
from selfright.formats.connections.fields import amount, flows, label_of, no_such_label, seconds

FLOW = pl.Struct(
    dict.fromkeys(("start", "end", "state"), pl.String)
    | dict.fromkeys(("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"), pl.Float64)
)
TCP_FLAGS = ("tcp_flags_ts", "tcp_flags_tc")  # all that went to the server, and to the client
FIELDS = pl.Schema(
    dict.fromkeys(("src_ip", "dest_ip", "proto"), pl.String())
    | dict.fromkeys(("src_port", "dest_port"), pl.Float64())
    | {"flow": FLOW, "tcp": pl.Struct(dict.fromkeys(TCP_FLAGS, pl.String))}
)
FLOW_EVENT = re.compile(rb'"event_type"\s*:\s*"flow"')
SYN, RST, PUSH = 0x02, 0x04, 0x08  # TCP flags
ETHERNET_BYTES = 14


def _ip_bytes(side: str) -> pl.Expr:
    """Suricata counts whole frames."""
    return amount(pl.col(f"bytes_{side}")) - ETHERNET_BYTES * amount(pl.col(f"pkts_{side}"))


class Suricata:
    name = "Suricata log"
    features: Features = "flows"
    way_out = f"enable flow in eve-log's types, and {cells.ONE_A_LINE}"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._label, self._unseen_label = source, label or "label", label is not None
        if label in (*FIELDS, *FLOW.to_schema(), *TCP_FLAGS):
            raise InputError(f"{source}: {label!r} is part of the flow itself; name the field of labels")
        self._schema = pl.Schema({**FIELDS, self._label: pl.String()})

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        if not (lines := list(filter(FLOW_EVENT.search, cells.json_lines(content)))):
            return pl.DataFrame(), 0
        fields = cells.json_fields(lines, self._schema).unnest("flow", "tcp")
        if self._unseen_label and fields[self._label].is_null().all():
            raise no_such_label(self._source, self._label, cells.json_names(lines[0]))
        self._unseen_label = False
        start = seconds(fields["start"])
        asked, reply = (pl.col(name).str.to_integer(base=16, strict=False) for name in TCP_FLAGS)
        refused = (reply & (SYN | RST | PUSH)).fill_null(0) == RST
        # An ICMP "unreachable" counts as a packet to the client, but it sets no TCP flag and leaves the flow new.
        is_tcp, opened = pl.col("proto").str.to_lowercase() == "tcp", (asked & SYN) > 0
        only_icmp = pl.when(is_tcp).then(opened & (reply == 0)).otherwise(pl.col("state") == "new").fill_null(False)
        replies = amount(pl.col("pkts_toclient")) * ~only_icmp
        frame = flows(
            self._source,
            fields,
            time=start,
            source=pl.col("src_ip"),
            source_port=pl.col("src_port"),
            target=pl.col("dest_ip"),
            target_port=pl.col("dest_port"),
            protocol=pl.col("proto"),
            answered=(replies > 0) & ~refused,
            midstream=~opened,
            duration_s=seconds(fields["end"]) - start,
            sent_bytes=_ip_bytes("toserver"),
            received_bytes=_ip_bytes("toclient") * ~only_icmp,
            sent_packets=pl.col("pkts_toserver"),
            received_packets=replies,
            label=label_of(pl.col(self._label)),
        )
        return frame, len(lines) - frame.height
