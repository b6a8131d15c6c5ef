"""Plants, as `api.kinds` asks for them."""

from selfright.core.inputs.table import Table
from selfright.core.inputs.table import mean_interval_s as row_s
from selfright.plant.model import METHODS, from_file, learn
from selfright.plant.unsupervised.from_table import check_alone

__all__ = ["METHODS", "OPTIONS", "check_alone", "from_file", "learn", "prepare", "row_s"]

OPTIONS = frozenset({"since", "until", "interval_s", "horizons"})


def prepare(table: Table) -> Table:
    return table
