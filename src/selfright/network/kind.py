"""Networks, as `api.kinds` asks for them."""

from selfright.core.inputs.connections import Connections
from selfright.core.inputs.table import mean_interval_s as row_s
from selfright.network.model import METHODS, check_alone, from_file, learn

__all__ = ["METHODS", "OPTIONS", "check_alone", "from_file", "learn", "prepare", "row_s"]

OPTIONS = frozenset({"since", "until"})


def prepare(connections: Connections) -> Connections:
    return connections
