"""A receiver's own word that it is being spoofed."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from selfright.core.finding import Finding
from selfright.core.signals import SPOOFED
from selfright.vehicle.sampling.from_log import HOLD_S, Flight

_ADVICE = "Compare the track with where the vehicle really went, and look for a spoofer near the site."


class Spoofing:
    """The flag fades once the receiver has settled on the false signal, so the alarm stands until the disarming."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._standing: dict[int, Finding] = {}
        self._armed_s = 0.0

    def step(self, time_s: float, armed: bool, flagged: Iterable[int]) -> list[Finding]:
        """`flagged` are the receivers that report it now."""
        if not armed:
            return self.finish()
        self._armed_s = now_s = round(time_s, 1)
        message = f"The GPS receiver reported spoofing at {now_s:.1f} s"
        new = {
            number: Finding(
                self._source, "alarm", "sensor", "gps", number, ("gps",), now_s, now_s, None, message, _ADVICE
            )
            for number in flagged
            if number not in self._standing
        }
        self._standing |= new
        return list(new.values())

    def finish(self) -> list[Finding]:
        ended, self._standing = self._standing, {}
        return [replace(finding, end=self._armed_s) for finding in ended.values()]


def reported(flight: Flight) -> list[Finding]:
    """The same of a whole flight."""
    flags = {}
    for number, series in flight.recording.signals.get("spoofing", {}).items():
        newest = np.searchsorted(series.time_s, flight.time_s, side="right") - 1
        fresh = (newest >= 0) & (flight.time_s - series.time_s[newest] < HOLD_S)
        flags[number] = fresh & np.isin(series["state"][newest], SPOOFED)
    if not any(each.any() for each in flags.values()):
        return []
    spoofing, findings = Spoofing(flight.recording.source), []
    for tick, (time_s, armed) in enumerate(zip(flight.time_s.tolist(), flight.samples.armed.tolist(), strict=True)):
        findings += spoofing.step(time_s, armed, [number for number, each in flags.items() if each[tick]])
    return [finding for finding in findings + spoofing.finish() if finding.end is not None]
