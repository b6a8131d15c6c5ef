"""Who acts on which vehicle."""

from selfright.live.vehicle import repair
from selfright.live.vehicle.interface import Responder, VehicleView
from selfright.live.vehicle.levers import Levers
from selfright.live.vehicle.levers.modes import MODES
from selfright.vehicle import tuning
from selfright.vehicle.model import Model


def warm_up(model: Model | None) -> None:
    """Compiles what the responders will need."""
    repair.warm_up(model)


def can_act(autopilot: str, machine: str) -> bool:
    return (autopilot, machine) in MODES or bool(tuning.judged(autopilot, machine))


def levers_for(view: VehicleView) -> Levers | None:
    return Levers(view) if (view.autopilot, view.machine) in MODES else None


def responders_for(
    view: VehicleView, levers: Levers | None, model: Model | None, reader: repair.Reader
) -> list[Responder]:
    return [*filter(None, [levers]), repair.Repair(view, model, reader)]
