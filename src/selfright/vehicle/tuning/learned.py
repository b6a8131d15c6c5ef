"""What the parts below `vehicle.model` need of a model. It uses them, so they cannot import it."""

from collections.abc import Mapping
from typing import Protocol

from selfright.vehicle.tuning.airframes import Response
from selfright.vehicle.twin import Twin


class Learned(Protocol):
    @property
    def machine(self) -> str: ...

    @property
    def autopilot(self) -> str: ...

    @property
    def twin(self) -> Twin: ...

    @property
    def response(self) -> Response: ...

    @property
    def parameters(self) -> Mapping[str, float]: ...
