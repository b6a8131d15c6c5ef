"""What bad parameters did to a copter's mission, judged second by second on the simulator's truth."""

from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from selfright.core.arrays import Array
from selfright.sim.autopilot.navigator import DISARMED, FLYING, is_flying
from selfright.sim.clock import TICK_HZ
from selfright.sim.copter import Logged
from selfright.sim.scenario import Scenario, descent_s, planned_s
from selfright.trials.scores import TOLERANCE_M, planned_path

Incident = Literal["crash", "thrust-loss", "trajectory-offset", "freeze", "oscillation"]

SHAKING_RADPS = 0.3  # RMS of the roll or the pitch rate; a healthy mission has about 0.1
SHAKING_WINDOW_S = 4  # longer than any corner
SHAKING_ALLOWED_S = 15  # in all
DELAY_ALLOWED = 2.0  # times the planned length of the mission
FROZEN_M, FROZEN_S = 5.0, 15
FULL_THROTTLE = 0.9  # ArduCopter's thrust-loss check: above this and sinking, for a second


class Scorer:
    """Watches one flight. Once `incident` is set, the mission has failed whatever follows."""

    def __init__(self, scenario: Scenario) -> None:
        self.incident: Incident | None = None
        self.incident_s = np.inf
        self.done = False  # failed, or landed and disarmed
        self.shaking_s = 0
        self.stray_m = 0.0
        path = planned_path(scenario.setup.route)
        self._path, self._goal_m = KDTree(path), path[-1]
        allowed_s = DELAY_ALLOWED * (planned_s(scenario.mission) + descent_s(scenario.setup.route))
        self._allowed_s = min(allowed_s, len(scenario.inputs.tick) // TICK_HZ - 1)
        self._places: list[Array] = []
        self._energies: list[float] = []
        self._frozen_s = self._powerless_s = np.inf  # when each was first seen

    def watch(self, second: Logged) -> None:
        """The next second of flight, with a row for each tick."""
        truth, seen = second
        self._places.append(truth.position_m[-1])
        self._energies.append((truth.rate_radps[:, :2] ** 2 * is_flying(seen.phase)[:, None]).mean(axis=0).max())
        now_s = len(self._places)
        self.stray_m = max(self.stray_m, self._path.query(np.nan_to_num(truth.position_m[::10]))[0].max())
        self.shaking_s += bool(np.min(self._energies[-SHAKING_WINDOW_S:]) > SHAKING_RADPS**2)
        if (seen.throttle > FULL_THROTTLE).all() and (truth.velocity_mps[:, 2] > 0).all():
            self._powerless_s = min(self._powerless_s, now_s)
        recent = np.array(self._places[-FROZEN_S - 1 :])
        if seen.phase[-1] != FLYING or now_s < 2 * FROZEN_S or np.linalg.norm(np.ptp(recent, axis=0)) > FROZEN_M:
            self._frozen_s = np.inf
        else:
            self._frozen_s = min(self._frozen_s, now_s)

        landed = seen.phase[-1] == DISARMED
        astray = landed and np.linalg.norm((truth.position_m[-1] - self._goal_m)[:2]) > TOLERANCE_M
        if truth.crashed[-1] or self.stray_m > TOLERANCE_M or astray or (landed and seen.failsafe[-1]):
            self.incident = "crash" if truth.crashed[-1] else "trajectory-offset"
            self.incident_s = now_s - truth.crashed.mean()
            if np.isfinite(self._powerless_s):
                self.incident = "thrust-loss"
        elif self.shaking_s > SHAKING_ALLOWED_S:
            self.incident, self.incident_s = "oscillation", now_s
        elif now_s >= self._allowed_s and not landed:
            self.incident, self.incident_s = "freeze", min(self._frozen_s, now_s)
        self.done = bool(landed or self.incident)
