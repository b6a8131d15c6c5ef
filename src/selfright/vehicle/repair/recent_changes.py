"""The changes of parameters that others have made in a live flight, for as long as an incident may be their doing."""

from collections.abc import Collection

from selfright.core.inputs.recording import ParameterChange
from selfright.vehicle.parameters.attribution import MATTERS_S
from selfright.vehicle.parameters.ownership import BURST_S

MAX_CHANGES = 200  # that are kept as suspects; the twin judges fewer than 100 names
_LONGEST_BURST = 5000  # all of ArduPilot's parameters. A script that writes one each second would never end its burst


class RecentChanges:
    def __init__(self) -> None:
        self.burst: list[ParameterChange] = []  # the latest, until it has been reported
        self._kept: list[tuple[float, ParameterChange]] = []  # each with the time flown until then

    def add(self, change: ParameterChange, flown_s: float) -> None:
        self.burst.append(change)
        self._kept = [each for each in self._kept[-MAX_CHANGES:] if flown_s - each[0] < 2 * MATTERS_S]
        self._kept.append((flown_s, change))

    def burst_is_over(self, time_s: float) -> bool:
        return bool(self.burst) and (time_s - self.burst[-1].time_s > BURST_S or len(self.burst) >= _LONGEST_BURST)

    def take_burst(self) -> list[ParameterChange]:
        burst, self.burst = self.burst, []
        return burst

    def new_at(self, flown_s: float) -> list[ParameterChange]:
        """Those that had not yet proven themselves when the vehicle had flown so long."""
        return [change for made_s, change in self._kept if flown_s - made_s < MATTERS_S]

    def any_after(self, time_s: float) -> bool:
        return any(change.time_s > time_s for _, change in self._kept)

    def drop(self, changes: Collection[ParameterChange]) -> None:
        self.burst = [change for change in self.burst if change not in changes]
        self._kept = [each for each in self._kept if each[1] not in changes]
