"""A receiver's own word that it is being spoofed."""

from dataclasses import replace

import numpy as np

from selfright.core.finding import Finding
from selfright.core.open_findings import OpenFindings
from selfright.core.signals import SPOOFED
from selfright.vehicle.checks.interface import Check, VehicleInfo
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.guard import Evidence
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import Held, Sample

_ADVICE = "Compare the track with where the vehicle really went, and look for a spoofer near the site."


class SpoofingFlag(Check):
    """The flag fades once the receiver has settled on the false signal, so the alarm lasts until the disarming."""

    name, signals = "spoofing flag", ("spoofing",)

    def __init__(self, vehicle: VehicleInfo, whole_flight: bool = False) -> None:
        super().__init__(vehicle, whole_flight)
        self._open, self._armed_s = OpenFindings(), 0.0  # by receiver

    def step(self, ticks: Sample, evidence: Evidence | None, held: Held) -> list[Finding]:
        flags = {receiver: np.isin(rows[:, 0], SPOOFED) for receiver, rows in held.get("spoofing", {}).items()}
        if not (self._open or any(each.any() for each in flags.values())):
            return []
        for tick, (time_s, armed) in enumerate(zip(ticks.time_s.tolist(), ticks.armed.tolist(), strict=True)):
            if not armed:
                self._open.end_all(self._armed_s)
                continue
            self._armed_s = round(time_s, 1)
            for receiver in (each for each in flags if flags[each][tick] and each not in self._open):
                message = f"The GPS receiver reported spoofing at {self._armed_s:.1f} s"
                finding = flight_note(self.vehicle.source, "sensor", "gps", [time_s], message, _ADVICE, receiver)
                self._open.begin(receiver, replace(finding, severity="alarm"))
        return self._open.take()

    def finish(self) -> list[Finding]:
        self._open.end_all(self._armed_s)
        return self._open.take()

    def coverage(self, flight: Flight, evidence: Evidence) -> str | None:
        """Most receivers have no such flag, and the GPS is checked without it."""
        flags = flight.recording.signals.get("spoofing", {}).values()
        return "" if any(series["state"].any() for series in flags) else None
