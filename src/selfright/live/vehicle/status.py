"""How the flight looks just now: each sensor's health, the track, and what this link does not allow to be checked."""

from collections import deque
from collections.abc import Callable

import numpy as np

from selfright.core.finding import Finding
from selfright.core.open_findings import OpenFindings
from selfright.live.vehicle.detector import Detector
from selfright.live.vehicle.sampler import Sampler
from selfright.live.watcher import Place
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.drivers.packed import Answer
from selfright.vehicle.drivers.stream import sensor_health
from selfright.vehicle.sampling.sample import BARO, COMPASS, GPS_POSITION, GYRO, SLOW_IMU_S, Sample, ticks

TRACK_S = 900
_REVIEW_TICKS = ticks(10)
_FRESH_S = 3.0
_NO_OUTPUTS = "the motors or the model's fit (no outputs come)"
_ADVICE = "Connect the guard to a faster port, and see that the vehicle can hear it or sends these by itself."


def outputs_advice(autopilot: str) -> str:
    """PX4 has a stream for each bank of outputs, and a request by the message's number reaches only the first."""
    if autopilot == "px4":
        return "for motors on AUX or DroneCAN, have PX4 send SERVO_OUTPUT_RAW_1, as it does with MAV_n_MODE 5"
    return "see that the vehicle sends SERVO_OUTPUT_RAW"


class FlightStatus:
    def __init__(self, source: str, sampler: Sampler, detector: Detector, tell: Callable[[Finding], None]) -> None:
        self.track: deque[Place] = deque(maxlen=TRACK_S)
        self._source, self._sampler, self._detector = source, sampler, detector
        self._answer: Answer | None = None
        self._fix = (np.nan, np.nan)
        self._second = -1
        self._lacks: dict[str, int] = {}
        self._reviewed = 0
        self._open = OpenFindings(tell)  # by message

    @property
    def health(self) -> dict[str, float]:
        """Each sensor's evidence over its threshold."""
        if self._answer is None or not self._detector.judging:
            return {}
        return sensor_health(self._detector.twin, self._answer.evidence, self._sampler.instances)

    def step(self, sample: Sample, answer: Answer | None) -> None:
        self._answer = answer
        if answer is None:
            return
        north, east, _ = sample.readings[GPS_POSITION, 0].tolist()
        if north == north:
            self._fix = north, east
        if int(sample.time_s) != self._second and self._sampler.origin:
            estimate = answer.evidence.position_m[:2].tolist() if self._detector.judging else (np.nan, np.nan)
            self.track.append(Place(*self._fix, *estimate))
            self._second, self._fix = int(sample.time_s), (np.nan, np.nan)
        if sample.armed:
            self._review(sample)

    def finish(self, time_s: float) -> None:
        self._open.end_all(round(time_s, 1))

    def _review(self, sample: Sample) -> None:
        """Says what has been missing for most of the last seconds, whenever that changes."""
        heard = (sample.age_s[:, 0] < _FRESH_S).tolist()
        copter = self._sampler.stream.vehicle.machine == "copter"
        fast = heard[GYRO] and sample.interval_s[GYRO, 0] < SLOW_IMU_S
        needs = {
            "the gyro, the accelerometer or the GPS's velocity (the IMU comes less than 10 times a second)": fast,
            "the GPS (no fix comes)": heard[GPS_POSITION],
            "the compass (no readings come)": heard[COMPASS],
            "the barometer (no readings come)": heard[BARO],
            _NO_OUTPUTS: np.isfinite(sample.outputs[0]),
            "for oscillation (no attitude targets come)": np.isfinite(sample.attitude_target[0]) or not copter,
            "for a crash (no attitude comes)": np.isfinite(sample.attitude[0]),
        }
        for what, met in needs.items():
            self._lacks[what] = self._lacks.get(what, 0) + (not met)
        self._reviewed += 1
        if self._reviewed < _REVIEW_TICKS:
            return
        lacking = [what for what, count in self._lacks.items() if count > _REVIEW_TICKS / 2]
        message = f"On this link the guard cannot check {', nor '.join(lacking)}" if lacking else ""
        self._lacks, self._reviewed, now_s = {}, 0, float(sample.time_s)
        if message not in self._open:
            self.finish(now_s)
            if message:
                outputs = f"For the outputs, {outputs_advice(self._sampler.stream.vehicle.autopilot)}."
                advice = dict.fromkeys(outputs if what == _NO_OUTPUTS else _ADVICE for what in lacking)
                self._open.begin(message, flight_note(self._source, "link", None, [now_s], message, " ".join(advice)))
