"""selfright: what went wrong in a machine's log, when, and which part."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selfright.api import check, export_c, find_logs, learn, load, read, samples, vet
    from selfright.api.vetting import Vetting
    from selfright.core.errors import InputError
    from selfright.core.finding import Finding, Result, Trace, Track
    from selfright.core.inputs.connections import Connections
    from selfright.core.inputs.recording import Event, MissionItem, ParameterChange, Recording, Series
    from selfright.core.inputs.table import Table
    from selfright.formats.missions import read_mission
    from selfright.live.mutes import Mutes
    from selfright.report.writer import write_report
    from selfright.sim import simulate
    from selfright.trials import fly_guarded
    from selfright.vehicle.drivers.stream import Guard
    from selfright.vehicle.model import Model

__all__ = [
    "Connections",
    "Event",
    "Finding",
    "Guard",
    "InputError",
    "MissionItem",
    "Model",
    "Mutes",
    "ParameterChange",
    "Recording",
    "Result",
    "Series",
    "Table",
    "Trace",
    "Track",
    "Vetting",
    "check",
    "export_c",
    "find_logs",
    "fly_guarded",
    "learn",
    "load",
    "read",
    "read_mission",
    "samples",
    "simulate",
    "vet",
    "write_report",
]

# A name is imported when it is first used: JAX alone takes a second, and `selfright --help` needs none of it.
_HOMES = {
    "api": ("check", "export_c", "find_logs", "learn", "load", "read", "samples", "vet"),
    "api.vetting": ("Vetting",),
    "core.inputs.connections": ("Connections",),
    "core.errors": ("InputError",),
    "core.finding": ("Finding", "Result", "Trace", "Track"),
    "core.inputs.recording": ("Event", "MissionItem", "ParameterChange", "Recording", "Series"),
    "core.inputs.table": ("Table",),
    "formats.missions": ("read_mission",),
    "live.mutes": ("Mutes",),
    "report.writer": ("write_report",),
    "sim": ("simulate",),
    "trials": ("fly_guarded",),
    "vehicle.model": ("Model",),
    "vehicle.drivers.stream": ("Guard",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
