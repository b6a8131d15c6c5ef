"""The records of KDD Cup 1999 and NSL-KDD: 41 features, then perhaps a label, then perhaps a difficulty score."""

import polars as pl

from selfright.core.inputs.connections import KDD_CATEGORIES, KDD_FEATURES, Features
from selfright.formats.connections import cells
from selfright.formats.connections.fields import label_of, with_whole_counts
from selfright.formats.connections.recognition import KDD_START

# The Cup's own grouping, and the common convention for the attacks that only its test set holds.
ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CLASS_OF = {attack: name for name, attacks in ATTACKS.items() for attack in attacks.split()}
LONGEST_WORD = 64  # findings repeat the service, and the Cup's longest has 11 letters
TYPES = {
    name: pl.String() if name in (*KDD_CATEGORIES, "attack") else pl.Float32() for name in (*KDD_FEATURES, "attack")
}


class Kdd:
    name = "KDD records"
    features: Features = "kdd"
    way_out = "each needs all 41 features, as numbers without grouped digits"

    def __init__(self, source: str, label: str | None) -> None:
        self._source, self._started = source, False  # the label has its fixed place, whatever it is called

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        if not (first := KDD_START.search(content)):
            return pl.DataFrame(), len(cells.filled_lines(content)) * self._started
        if not self._started:  # less a title or a header
            content, self._started = content[first.start() :], True
        content, separator = content.translate(None, b"' ").lower(), cells.separator_of(first[0])
        fields, lines = cells.separated(content, separator, len(KDD_FEATURES), dict(enumerate(TYPES.values())))
        fields = fields.select(pl.col(str(place)).alias(name) for place, name in enumerate(TYPES))
        numbers = pl.exclude(*KDD_CATEGORIES, "attack")
        short = pl.all_horizontal(pl.col(KDD_CATEGORIES).str.len_bytes() <= LONGEST_WORD)
        frame = (
            fields.with_columns(pl.col("attack").str.strip_chars_end("."), pl.col(KDD_CATEGORIES).fill_null(""))
            .filter(pl.all_horizontal(numbers.is_finite() & (numbers >= 0)), short)
            .with_columns(label=label_of(pl.col("attack").replace(CLASS_OF)))
        )
        frame = with_whole_counts(self._source, frame, ("src_bytes", "dst_bytes"))
        return frame, lines - frame.height
