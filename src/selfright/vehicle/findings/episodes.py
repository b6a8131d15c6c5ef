"""Follows the verdict through time, and marks where each fault begins and ends."""

from collections import deque
from dataclasses import dataclass, field, replace

import jax
import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.vehicle.guard import Evidence
from selfright.vehicle.monitors import crash
from selfright.vehicle.monitors.arbitration import CRASH, MOTOR, OSCILLATION, SPARES, THRUST_LOSS, UNEXPLAINED, WATCHES
from selfright.vehicle.sampling.sample import CHANNEL_OF_SENSOR, SENSORS, TICK_S

_SETTLES_S = 4.05
_STANDING_SHARE = 0.5  # of its first size; a step that has shrunk further is ending
RELAPSE_S = 5.0  # a fault that returns this soon is the same fault


@dataclass
class Episode:
    watch: int
    form: int
    which: int
    start_s: float
    raised_s: float
    first: Evidence  # of the tick on which it was raised
    settled: Evidence  # of a moment later, when the size of a step is known better
    worst: Evidence  # of the tick on which it was largest
    earlier: tuple["Episode", ...]  # those that stood, or had lately, when it was raised
    last_sign_s: float
    last_held_s: float
    worst_size: float = -1.0
    worst_s: float = -np.inf
    over: bool = False
    forms: set[int] = field(default_factory=set)  # all that it has taken
    erratic: bool = False  # a sensor's fault could not be followed, so its size is not known


def _at(evidence: Evidence, tick: int) -> Evidence:
    return jax.tree.map(lambda values: values[tick].copy(), evidence)


def _size(evidence: Evidence, episode: Episode) -> Floats:
    """How large the episode's fault is on each tick, in whatever unit suits it."""
    if episode.watch < SPARES.stop:
        channel = CHANNEL_OF_SENSOR[episode.watch % len(SENSORS)]
        apart = np.nan_to_num(np.linalg.norm(evidence.apart[:, channel], axis=-1)).max(axis=1)
        fault = np.linalg.norm(evidence.fault_estimate[:, channel], axis=-1)
        return (
            apart
            if episode.watch >= SPARES.start
            else np.where(fault > 0, fault, 1e-3 * (apart + evidence.shake[:, channel]))
        )
    sizes = {
        MOTOR: evidence.weakness[:, episode.which],
        OSCILLATION: evidence.shake[:, CHANNEL_OF_SENSOR[SENSORS.index("gyro")]],
        THRUST_LOSS: evidence.shortfall,
        CRASH: evidence.tilt_rad,
        UNEXPLAINED: evidence.surprise.max(axis=1),
    }
    return np.nan_to_num(sizes[episode.watch])


class Episodes:
    """Takes the evidence in stretches of any length, and comes to the same episodes however it is cut."""

    def __init__(self) -> None:
        self._latest: deque[Episode] = deque(maxlen=len(WATCHES))  # in the order they were raised
        self._open: dict[int, Episode] = {}
        self._last: tuple[float, Evidence] | None = None

    def extend(self, time_s: Floats, evidence: Evidence) -> list[Episode]:
        """The episodes that were raised or came to an end in this stretch."""
        held = evidence.verdict.form > 0
        edges = np.flatnonzero((held[1:] != held[:-1]).any(axis=1)) + 1
        changed: list[Episode] = []
        for first, stop in zip([0, *edges], [*edges, len(time_s)], strict=True):
            changed += self._close(
                before_s=time_s[first] - RELAPSE_S, unless=held[first] & held[max(first - 1, 0)] & (first > 0)
            )
            if not held[first].any():
                continue
            stretch = jax.tree.map(lambda values, first=first, stop=stop: values[first:stop], evidence)
            for watch in np.flatnonzero(held[first]).tolist():
                if watch not in self._open:
                    changed.append(self._raise(watch, float(time_s[first]), _at(stretch, 0)))
                self._follow(self._open[watch], time_s[first:stop], stretch)
        self._last = float(time_s[-1]), _at(evidence, -1)
        return changed + self._close(before_s=time_s[-1] - RELAPSE_S, unless=held[-1])

    def step(self, time_s: float, evidence: Evidence) -> list[Episode]:
        """`extend` for one tick, and quick while all is well."""
        if evidence.upset or evidence.verdict.form.any():
            return self.extend(np.array([time_s]), jax.tree.map(lambda values: np.asarray(values)[None], evidence))
        self._last = None
        return self.rest(time_s)

    def rest(self, time_s: float) -> list[Episode]:
        """Time has passed with no sign of any fault."""
        return self._close(before_s=time_s - RELAPSE_S, unless=np.zeros(len(WATCHES), bool))

    def finish(self) -> list[Episode]:
        """The recording is over. One that stops in the air, out of control, stops because of a crash."""
        if self._last and self._last[1].upset and CRASH not in self._open:
            time_s, evidence = self._last
            evidence.verdict.form[CRASH], evidence.verdict.age_s[CRASH] = crash.CUT_OFF, TICK_S
            self._raise(CRASH, time_s, evidence)
        self._last = None
        return self.rest(np.inf)

    def _raise(self, watch: int, time_s: float, evidence: Evidence) -> Episode:
        form, age_s, which, _ = (values[watch] for values in evidence.verdict)
        lately = (each for each in self._latest if time_s - each.last_held_s < 6 * RELAPSE_S)
        earlier = tuple(replace(each, earlier=()) for each in lately)  # or a long watch would keep them all in a chain
        episode = Episode(
            watch,
            int(form),
            int(which),
            time_s - float(age_s),
            time_s,
            evidence,
            evidence,
            evidence,
            earlier,
            time_s,
            time_s,
        )
        self._latest.append(episode)
        self._open[watch] = episode
        return episode

    @staticmethod
    def _follow(episode: Episode, time_s: Floats, evidence: Evidence) -> None:
        episode.last_held_s = float(time_s[-1])
        episode.last_sign_s = float(time_s[~evidence.verdict.fading[:, episode.watch]].max(initial=episode.last_sign_s))
        episode.forms |= set(np.unique(evidence.verdict.form[:, episode.watch]).tolist())
        episode.erratic |= episode.watch < SPARES.start and bool(evidence.erratic[:, episode.watch].any())
        size = _size(evidence, episode)
        settling = time_s < episode.raised_s + _SETTLES_S
        if settling.any():
            settling &= size >= _STANDING_SHARE * _size(jax.tree.map(lambda row: row[None], episode.first), episode)
        if settling.any():
            episode.settled = _at(evidence, int(np.flatnonzero(settling)[-1]))
        if size.max() > episode.worst_size:
            episode.worst_size, episode.worst = float(size.max()), _at(evidence, int(np.argmax(size)))
            episode.worst_s = float(time_s[np.argmax(size)])

    def _close(self, before_s: float, unless: np.ndarray) -> list[Episode]:
        ended = [each for each in self._open.values() if each.last_held_s < before_s and not unless[each.watch]]
        for episode in ended:
            episode.over = True
            del self._open[episode.watch]
        return ended
