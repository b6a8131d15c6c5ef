"""Vehicles, as `api.kinds` asks for them. A check does not wait for the imports that learning needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from selfright.core.finding import Result
from selfright.core.inputs.recording import Recording
from selfright.vehicle.checking import check_flight
from selfright.vehicle.findings.vitals import with_vitals
from selfright.vehicle.model import METHODS, OWN_BASIS, Model, from_file
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.sampling.sample import TICK_S

if TYPE_CHECKING:
    from selfright.vehicle.learning import ScreenedFlight

__all__ = ["METHODS", "OPTIONS", "check_alone", "from_file", "learn", "prepare", "row_s"]

OPTIONS: frozenset[str] = frozenset()


def prepare(recording: Recording) -> "ScreenedFlight":
    from selfright.vehicle.learning import screen

    return screen(to_flight(recording))


def row_s(prepared: Sequence["ScreenedFlight"]) -> float:
    return TICK_S


def learn(prepared: Sequence["ScreenedFlight"], **options: Any) -> Model:
    from selfright.vehicle.learning import learn_model

    return learn_model(prepared, **options)


def check_alone(recording: Recording) -> Result:
    flight = to_flight(recording)
    return with_vitals(check_flight(flight, None, OWN_BASIS), flight)
