"""Who acts on which vehicle."""

from selfright.live.vehicle import repair
from selfright.live.vehicle.interface import Cockpit, Crew
from selfright.live.vehicle.levers import Levers
from selfright.live.vehicle.levers.modes import MODES
from selfright.vehicle import tuning
from selfright.vehicle.model import Model


def warm_up(model: Model | None) -> None:
    """Compiles what the crews will need."""
    repair.warm_up(model)


def can_act(autopilot: str, machine: str) -> bool:
    return (autopilot, machine) in MODES or bool(tuning.judged(autopilot, machine))


def levers_for(cockpit: Cockpit) -> Levers | None:
    return Levers(cockpit) if (cockpit.autopilot, cockpit.machine) in MODES else None


def crews_for(cockpit: Cockpit, levers: Levers | None, model: Model | None, reader: repair.Reader) -> list[Crew]:
    return [*filter(None, [levers]), repair.Repair(cockpit, model, reader)]
