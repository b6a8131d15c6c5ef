"""Who acts on which vehicle."""

from selfright.live import repair
from selfright.live.levers import Levers
from selfright.live.levers.modes import MODES
from selfright.live.vehicle.cockpit import Cockpit, Crew
from selfright.vehicle.model import Model


def warm_up(model: Model | None) -> None:
    """Compiles what the crews will need."""
    repair.warm_up(model)


def crews_for(cockpit: Cockpit, model: Model | None, reader: repair.Reader) -> list[Crew]:
    crews: list[Crew] = []
    if (cockpit.autopilot, cockpit.machine) in MODES:
        crews.append(Levers(cockpit))
    return [*crews, repair.Repair(cockpit, model, reader)]
