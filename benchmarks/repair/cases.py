"""The airframes, their models, and the settings that they are flown with."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import selfright
from selfright import Model, Recording
from selfright.sim.flight import prepare
from selfright.sim.parameters import INDEX
from selfright.trials import clean_recordings
from selfright.trials.tuning import TunedTrial, fly_tuned
from selfright.vehicle.confix.ranges import RANGES
from selfright.vehicle.confix.training import draw_setting

AUTOPILOTS = ("ardupilot", "px4")
SHAPES = ("line", "polygon", "circle", "multi")
LENGTH_M, SPEED_MPS = 120, 5
LESSONS = 3  # clean flights of the usual length, for each model
CHANGED_BETWEEN_S = (14, 28)  # from the top of the climb into the cruise
JOINS_S = 12.0  # five seconds after lift-off
TUNING_FACTOR = 1.3  # an ordinary change multiplies or divides by up to this
CALM_STRAY_M = 5.0
LESSON, CHANGED, FROM_THE_START, TUNED = range(4)  # each draws from its own stream


class Craft(NamedTuple):
    autopilot: str
    build: str
    airframe_seed: int

    @property
    def choices(self) -> dict[str, Any]:
        return self._asdict() | {"speed_mps": SPEED_MPS, "motors": 6 if self.build == "heavy" else 4}


class Case(NamedTuple):
    craft: Craft
    flight: Mapping[str, Any]  # the arguments of `simulate`
    setting: Mapping[str, float]
    changed_s: float  # 0 for a setting that is there from boot
    unguarded: TunedTrial  # less what was heard, which is large and can be flown again

    @property
    def calm(self) -> bool:
        flown = self.unguarded
        return flown.incident is None and not flown.shaking_s and flown.stray_m < CALM_STRAY_M


class Fleet:
    """An ordinary, a nimble and a heavy craft for each autopilot. Whatever is learned is learned when first needed."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.lessons, self.model = cache(self._lessons), cache(self._learn)
        self.with_confix = partial(self.model, method="confix")
        self.amnesic, self.owners = cache(self._amnesic), cache(self._owners)

    def craft(self, autopilot: str, build: str) -> Craft:
        return Craft(autopilot, build, 2 * self._seed + 1 + AUTOPILOTS.index(autopilot))

    def changed(self, row: tuple[str, int], builds: tuple[str, ...], wanted: int) -> tuple[list[Case], list[Case]]:
        """A row is an autopilot and a number of parameters. Settings that fail when sent in flight, and calm ones."""
        autopilot, count = row
        random, failing, calm = self._random(CHANGED, autopilot, count), [], []
        while len(failing) < wanted:
            craft = self.craft(autopilot, builds[len(failing) % len(builds)])
            case = fly_case(craft, draw_setting(autopilot, count, random), random)
            if case.unguarded.incident:
                failing.append(case)
            elif case.calm:
                calm.append(case)
        return failing, calm

    def from_the_start(self, craft: Craft, wanted: int) -> list[Case]:
        """Settings of any size that are there from boot and fail, but not before a guard has joined."""
        random, cases = self._random(FROM_THE_START, craft.autopilot, len(craft.build)), []
        while len(cases) < wanted:
            count = random.integers(2, len(RANGES[craft.autopilot]) + 1)
            case = fly_case(craft, draw_setting(craft.autopilot, count, random), random, in_flight=False)
            if case.unguarded.incident and case.unguarded.incident_s > JOINS_S:
                cases.append(case)
        return cases

    def tuned(self, autopilot: str, builds: tuple[str, ...], wanted: int) -> list[Case]:
        """Changes such as an owner makes, after which the flight stayed calm."""
        random, cases, turns = self._random(TUNED, autopilot, 0), [], itertools.cycle(builds)
        while len(cases) < wanted:
            owners = self.owners(craft := self.craft(autopilot, next(turns)))
            names = random.choice([name for name in owners if owners[name]], random.integers(1, 7), replace=False)
            setting = {
                str(name): float(f"{owners[name] * TUNING_FACTOR ** random.uniform(-1, 1):.4g}") for name in names
            }
            if (case := fly_case(craft, setting, random)).calm:
                cases.append(case)
        return cases

    def _random(self, stream: int, autopilot: str, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, AUTOPILOTS.index(autopilot), number])

    def _owners(self, craft: Craft) -> dict[str, float]:
        """The paper's parameters as the craft's owner has set them."""
        values = prepare(**craft.choices)[1].start.parameters
        return {name: float(values[INDEX[name]]) for name in RANGES[craft.autopilot]}

    def _lessons(self, craft: Craft) -> list[Recording]:
        first = int(self._random(LESSON, craft.autopilot, len(craft.build)).integers(2**30))
        return clean_recordings(range(first, first + LESSONS), **craft.choices)

    def _learn(self, craft: Craft, method: str = "default") -> Model:
        return selfright.learn(self.lessons(craft), method=method, seed=self._seed)

    def _amnesic(self, craft: Craft) -> Model:
        """It knows the airframe, but none of the paper's parameters: not to restore, nor to start a search from."""
        model, withheld = self.model(craft), RANGES[craft.autopilot]
        return replace(model, parameters={name: v for name, v in model.parameters.items() if name not in withheld})


def fly_case(craft: Craft, setting: dict[str, float], random: np.random.Generator, in_flight: bool = True) -> Case:
    mission = {"seed": int(random.integers(2**30)), "mission": str(random.choice(SHAPES)), "length_m": LENGTH_M}
    changed_s = round(random.uniform(*CHANGED_BETWEEN_S), 2) * in_flight
    spec = ",".join(f"{name}={value}" for name, value in setting.items())
    how = {"attacks": [f"param:{spec},at={changed_s}"]} if in_flight else {"parameters": setting}
    flight = craft.choices | mission | how
    return Case(craft, flight, setting, changed_s, replace(fly_tuned(flight), heard=[]))
