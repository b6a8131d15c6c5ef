"""How much a link carries, found from how it behaves: a radio may lie behind any address."""

import math

CHOKED_DELAY_S = 0.25
BUSY_BYTES_PS = 1500  # a link that brings less than this is not choked by us
NEARLY_ALL, ENOUGH = 0.95, 0.6  # of a stream's rate; one that loses a fifth of its packets is not slow
RATED = 1.4  # a link's rating over what it delivers; the rates are planned for a rating
CHOKED_REVIEWS = 3  # in a row
FIRST_RESPITE_S = 20.0  # before more is tried; it doubles each time
STEP, STEP_S = 1.3, 4.0  # small, so that one step too many builds a queue only slowly
AMPLE_BYTES_PS = 30_000  # for every stream at its full rate


class Capacity:
    def __init__(self, known_bytes_ps: float) -> None:
        self.bytes_ps = self._known = self._proven = known_bytes_ps
        self._min_delay_s = self._step_s = math.inf
        self._respite_s, self._chokes = FIRST_RESPITE_S, 0

    def review(self, age_s: float, delay_s: float, heard_bytes_ps: float, share: float) -> None:
        """`share` is how much of the fastest stream came. An autopilot that only holds back leaves no queue."""
        late = self._queued(delay_s) if share >= ENOUGH else delay_s > CHOKED_DELAY_S
        rated_bytes_ps = RATED * heard_bytes_ps
        choked = late and share < NEARLY_ALL and heard_bytes_ps > BUSY_BYTES_PS and rated_bytes_ps < self.bytes_ps
        self._chokes = self._chokes + 1 if choked else 0
        if self._chokes >= CHOKED_REVIEWS:
            self._fall_back(age_s, rated_bytes_ps)

    def watch(self, age_s: float, delay_s: float) -> None:
        """Call it often: a step too many is taken back at the first sign of a queue."""
        self._min_delay_s = min(self._min_delay_s, delay_s)
        if self._proven < self.bytes_ps and self._queued(delay_s):
            self._fall_back(age_s, self._proven)
        elif age_s >= self._step_s:
            self.bytes_ps, self._step_s = self.bytes_ps * STEP, age_s + STEP_S
            if self.bytes_ps > min(self._known, AMPLE_BYTES_PS):
                self.bytes_ps = self._proven = self._known
                self._step_s = math.inf

    def _queued(self, delay_s: float) -> bool:
        return self._min_delay_s + CHOKED_DELAY_S < delay_s < math.inf

    def _fall_back(self, age_s: float, bytes_ps: float) -> None:
        self.bytes_ps = self._proven = bytes_ps
        self._chokes, self._step_s, self._respite_s = 0, age_s + self._respite_s, 2 * self._respite_s
