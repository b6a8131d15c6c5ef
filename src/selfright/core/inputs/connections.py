"""A log of network connections, whatever wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from selfright.core.errors import InputError

Features = Literal["flows", "kdd"]

NORMAL = "normal"  # the label of a connection that is no attack; an unlabelled one has null
LONGEST_LINE_BYTES = 2**24  # an alert of Suricata's with its payload stays far below
LATEST_S = 2.5e11  # since 1970, in the year 9892: a calendar ends soon after
FIRST_DYNAMIC_PORT = 32768  # Linux's; other systems start higher
LAST_SERVICE_PORT = 10000  # what goes from below this to a dynamic port is a service's reply

FLOW_SCHEMA = pl.Schema(
    {
        "time": pl.Float64(),  # of the first packet, in seconds since 1970
        "source": pl.String(),  # the address that opened it
        "source_port": pl.Int32(),  # 0 for a protocol without ports
        "target": pl.String(),
        "target_port": pl.Int32(),
        "protocol": pl.String(),  # tcp, udp, icmp or other
        "answered": pl.Boolean(),  # False when the target refused it or never replied
        "duration_s": pl.Float64(),
        "sent_bytes": pl.Float64(),  # with the headers, which is all that Zeek, Suricata and a capture agree on
        "received_bytes": pl.Float64(),
        "sent_packets": pl.Float64(),
        "received_packets": pl.Float64(),
        "function": pl.Int32(),  # of a Modbus request, which is a row of its own in a capture; else null
        "label": pl.String(),
    }
)
FLOW_AMOUNTS = ("duration_s", "sent_bytes", "received_bytes", "sent_packets", "received_packets")

KDD_CATEGORIES = ("protocol_type", "service", "flag")
KDD_FEATURES = (
    *("duration", *KDD_CATEGORIES, "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent", "hot"),
    *("num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root"),
    *("num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login", "is_guest_login"),
    *("count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate", "same_srv_rate"),
    *("diff_srv_rate", "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate"),
    *("dst_host_diff_srv_rate", "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate"),
    *("dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate"),
)


def line_too_long(source: object) -> InputError:
    return InputError(
        f"{source}: a line is longer than {LONGEST_LINE_BYTES >> 20} MiB; give a log of one record a line"
    )


@dataclass(frozen=True)
class Connections:
    """One row a connection, in the order of the file, which need not be the order of time.

    With `features` "flows" the frame has `FLOW_SCHEMA`. With "kdd" it has `KDD_FEATURES`, `label` (the class) and
    `attack` (the name in the file), and neither times nor addresses.
    """

    source: str
    format: str  # such as "Zeek log"
    features: Features
    frame: pl.DataFrame = field(repr=False, compare=False)
    defects: tuple[str, ...] = ()  # what could not be read, one sentence each
    skipped: Mapping[str, str] = field(default_factory=dict, hash=False)  # what no check applies to, and why

    def __len__(self) -> int:
        return self.frame.height

    @property
    def interval_s(self) -> float | None:
        """The mean time from one connection to the next, if the log has times."""
        if self.features == "kdd" or len(self) < 2:
            return None
        times = self.frame["time"].to_numpy()
        return float(times.max() - times.min()) / (len(self) - 1) or None
