"""A two-chamber canal lock and its PLC, with attacks on its water, pumps and level sensors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selfright.sim.canal.run import Run, simulate, write_demo

__all__ = ["Run", "simulate", "write_demo"]


def __getattr__(name: str) -> Any:
    """Imports late, since the command line's help reads `attacks` and must not wait for Polars."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("selfright.sim.canal.run"), name)
