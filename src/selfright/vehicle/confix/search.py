"""The configuration optimizer: differential evolution, current-to-best/1 with binomial crossover."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.confix.predictor import HISTORY, ConFix, deviations
from selfright.vehicle.confix.ranges import RANGES, as_shares, bounds

POPULATION, GENERATIONS, SCALING, STAGNATION = 40, 80, 0.4, 0.1  # the paper's NP, G_max, F and threshold
CROSSOVER, PATIENCE = 0.7, 10  # it gives neither that rate nor for how many generations the fitness must stagnate


def evolve(fit: Callable[[Array], Array], start: Array, random: np.random.Generator) -> Array:
    """The fittest point of the unit cube. `fit` takes a row for each individual, and less is better.

    The paper starts every individual at `start`, from where equation 3 cannot move any. Here only the first is.
    """
    x = np.vstack([start.clip(0, 1), random.random((POPULATION - 1, len(start)))])
    fitness, stagnant = fit(x), 0
    for _ in range(GENERATIONS):
        r1, r2 = random.random((POPULATION, POPULATION)).argsort(axis=1)[:, :2].T
        y = x + SCALING * (x[fitness.argmin()] - x) + SCALING * (x[r1] - x[r2])  # equation 3
        crossed: Array = random.random(x.shape) < CROSSOVER
        crossed[np.arange(POPULATION), random.integers(len(start), size=POPULATION)] = True
        e = np.where(crossed, y, x).clip(0, 1)
        tried = fit(e)
        stagnant = stagnant + 1 if (fitness - tried).max() < STAGNATION else 0
        x, fitness = np.where((fitness < tried)[:, None], x, e), np.minimum(fitness, tried)  # equation 4
        if stagnant >= PATIENCE:
            break
    return x[fitness.argmin()]


def rectify(
    confix: ConFix, autopilot: str, segment: Array, values: Mapping[str, float], free: Collection[str], seed: int = 0
) -> dict[str, float]:
    """The values of the `free` parameters under which the segment deviates least from the predictor."""
    names, now = list(RANGES[autopilot]), as_shares(autopilot, values)
    columns = [column for column, name in enumerate(names) if name in free]

    def fit(population: Array) -> Array:
        shares = np.tile(now, (len(population), 1))
        shares[:, columns] = population  # equation 5
        return deviations(confix, segment, shares, HISTORY[autopilot]).sum(axis=-1)  # equation 7

    low, high = (bound[columns] for bound in bounds(autopilot))
    best = low + (high - low) * evolve(fit, now[columns], np.random.default_rng(seed))
    return {names[column]: float(f"{value:.4g}") for column, value in zip(columns, best, strict=True)}
