"""A simulated copter with a stock-like autopilot, to fly under attack. JAX is imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selfright.sim.flight import SimulatedFlight, simulate

__all__ = ["SimulatedFlight", "simulate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from selfright.sim import flight

    return getattr(flight, name)
