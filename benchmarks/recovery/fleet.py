"""A few airframes, each with every method calibrated on its own clean flights, and the missions that they fly."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import selfright
from benchmarks.flights.common import in_parallel
from benchmarks.recovery import rivals, scenarios
from benchmarks.recovery.scenarios import Flight
from benchmarks.results import Results
from benchmarks.sweep import Sweep
from selfright import Model, Recording
from selfright.cli.workers import Workers
from selfright.sim import simulate
from selfright.trials import Method, Scores, fly_guarded, to_recording
from selfright.vehicle import pid_piper, recovery

DEFAULT, UNGUARDED = "default", "unguarded"
METHODS = (DEFAULT, "pid-piper", *rivals.METHODS, UNGUARDED)
AIRFRAMES = 5
IN_A_ROW = 10  # missions before the next airframe's turn: two of each shape
SEEDS_APART = 100_000  # between the runs of one `--seed` and the next
FIRST_LESSON = 500  # past the scored missions, and short of those for tuning

Draw = Callable[[list[int], int], list[Flight]]  # from seeds and an airframe's seed


class Fleet:
    """Missions are counted from 0. One that `results` holds is not flown again."""

    def __init__(self, seed: int, lessons: int, workers: Workers | None = None, results: Results | None = None) -> None:
        self._seed, self._sweep = seed, Sweep(workers, Guards, seed, lessons)
        self.guards, self._results = self._sweep.shared, results
        self._compiled: set[tuple[str, str]] = set()

    def airframe_seed(self, mission: int) -> int:
        return self._seed * AIRFRAMES + 1 + mission // IN_A_ROW % AIRFRAMES

    def flight(self, draw: Draw, mission: int) -> Flight:
        return draw([self._seed * SEEDS_APART + mission], self.airframe_seed(mission))[0]

    def fly(self, method: str, draw: Draw, missions: Iterable[int]) -> list[Scores]:
        flights = [self.flight(draw, mission) for mission in missions]
        kept = [self._results and self._results.get([method, flight]) for flight in flights]
        missing = [flight for flight, scores in zip(flights, kept, strict=True) if not scores]
        flown = iter(self._fly(method, missing) if missing else ())
        return [Scores(*scores) if scores else next(flown) for scores in kept]

    def _fly(self, method: str, flights: list[Flight]) -> list[Scores]:
        def keep(flight: Flight, scores: Scores) -> Scores:
            if self._results:
                self._results.keep([method, flight], scores)
            return scores

        def score(flight: Flight) -> Scores:
            return keep(flight, self.guards.score(flight, method))

        if self._sweep.workers:
            return list(map(keep, flights, self._sweep.map(partial(Guards.score, method=method), flights)))
        vehicles = sorted({(flight["vehicle"], flight["airframe_seed"]) for flight in flights})
        in_parallel(lambda vehicle: self.guards.of(method, *vehicle), vehicles)
        program = method, flights[0]["vehicle"]
        first = [] if program in self._compiled else [score(flights[0])]  # alone, so that it is compiled once
        self._compiled.add(program)
        return first + in_parallel(score, flights[len(first) :])


class Guards:
    """Every method for every airframe. Whatever is learned is learned when it is first needed."""

    def __init__(self, seed: int, lessons: int) -> None:
        self._seed, self._lessons = seed, lessons
        self.recordings, self.model, self.of = cache(self._recordings), cache(self._model), cache(self._calibrate)

    def score(self, flight: Flight, method: str) -> Scores:
        return fly_guarded([flight], *self.of(method, flight["vehicle"], flight["airframe_seed"]))[0].scores

    def _recordings(self, vehicle: str, airframe_seed: int) -> list[Recording]:
        first = self._seed * SEEDS_APART + FIRST_LESSON + airframe_seed % AIRFRAMES * self._lessons
        flights = scenarios.lessons(range(first, first + self._lessons), airframe_seed, vehicle)
        return [to_recording(simulate(**flight), f"clean-{flight['seed']}.tlog") for flight in flights]

    def _model(self, method: str, vehicle: str, airframe_seed: int) -> Model:
        return selfright.learn(self.recordings(vehicle, airframe_seed), method=method, seed=self._seed)

    def _calibrate(self, method: str, vehicle: str, airframe_seed: int) -> tuple[Any, Any]:
        if method == UNGUARDED:
            return None, None
        if method in rivals.METHODS:
            calibrate, start, step = rivals.METHODS[method]
            return Method(start, step), calibrate(self.recordings(vehicle, airframe_seed))
        model = self.model(method, vehicle, airframe_seed)
        return (recovery, (model.twin, model.pilot)) if method == DEFAULT else (pid_piper, model.pid_piper)
