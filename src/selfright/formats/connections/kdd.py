"""The records of KDD Cup 1999 and NSL-KDD: 41 features, then perhaps a label, then perhaps a difficulty score."""

import polars as pl

from selfright.core.connections import KDD_CATEGORIES, KDD_FEATURES, Features
from selfright.formats.connections.fields import label_of
from selfright.formats.connections.recognition import KDD_SEPARATORS, KDD_START

# The Cup's own grouping, and the common convention for the attacks that only its test set holds.
ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CLASS_OF = {attack: name for name, attacks in ATTACKS.items() for attack in attacks.split()}
COUNT = len(KDD_FEATURES)


class Kdd:
    name = "KDD records"
    features: Features = "kdd"

    def __init__(self, source: str, label: str | None) -> None:
        self._started = False  # the label has its fixed place, whatever it is called

    def parse(self, lines: pl.Series) -> tuple[pl.DataFrame, int]:
        lines = lines.filter(lines.str.strip_chars(KDD_SEPARATORS) != "")
        records = lines.str.contains(KDD_START).arg_true()
        if records.is_empty():
            return pl.DataFrame(), len(lines) * self._started
        separator = max(KDD_SEPARATORS, key=lines[records[0]].count)
        lines, self._started = lines if self._started else lines[records[0] :], True  # less a title or a header
        if separator != ",":
            lines = lines.str.replace_all(",", ".", literal=True)  # decimal commas
        cells = lines.str.replace_all("[\"' ]", "").str.to_lowercase().str.split_exact(separator, COUNT)
        fields = cells.struct.rename_fields([*KDD_FEATURES, "attack"]).struct.unnest()
        numbers = pl.exclude(*KDD_CATEGORIES, "attack")
        whole = pl.all_horizontal(pl.col("src_bytes", "dst_bytes") % 1 == 0)  # 5.450 may have been 5450
        frame = (
            fields.with_columns(numbers.cast(pl.Float32, strict=False), pl.col("attack").str.strip_chars_end("."))
            .filter(pl.all_horizontal(numbers.is_finite() & (numbers >= 0)), whole)
            .with_columns(label=label_of(pl.col("attack").replace(CLASS_OF)))
        )
        return frame, len(lines) - frame.height
