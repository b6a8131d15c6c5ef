"""The verbs of the command line, for Python programs. Each kind of machine's libraries are imported on first use."""

from selfright.api.exporting import export_c
from selfright.api.inputs import find_logs, read
from selfright.api.learning import learn
from selfright.api.models import check, load, samples
from selfright.api.vetting import vet

__all__ = ["check", "export_c", "find_logs", "learn", "load", "read", "samples", "vet"]
