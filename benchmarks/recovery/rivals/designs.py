"""Section IV of PID-Piper's paper: feed-forward against feedback, with and without its feature engineering.

Run `python -m benchmarks.recovery.rivals.designs`. Each design watches unguarded missions whose GPS is attacked. Its
roll is compared with the autopilot's roll target on the same mission without the attack.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from benchmarks.recovery.rivals.feedback import feedback_targets, train_feedback
from selfright.core.arrays import Array
from selfright.core.chunks import replay
from selfright.core.inputs.recording import Recording
from selfright.trials import clean_recordings
from selfright.vehicle.pid_piper import features
from selfright.vehicle.pid_piper.network import Network, blank_cells, predict
from selfright.vehicle.pid_piper.training import FEED_FORWARD, STEPS, dataset_of, inputs_of, train
from selfright.vehicle.pilot_learning import learn_pilot
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.sampling.sample import Sample
from selfright.vehicle.twin.airframe import training_flight

ATTACK_S = (30.0, 70.0)
# Small enough for the autopilot's estimator to accept, so that the roll swings as in the paper's Figure 2a.
ATTACK = f"gps:sine=1,dir=45,at={ATTACK_S[0]},for={ATTACK_S[1] - ATTACK_S[0]}"
PUBLISHED = {"PID": 8.09, "FBC": 6.16, "FFC": 5.85, "FBC, pruned": 3.91, "FFC, pruned": 0.86}


def _feed_forward(network: Network, samples: Sample) -> Array:
    return replay(predict, network, blank_cells(), inputs_of(samples))


def compare(
    training: Sequence[Recording], seeds: Sequence[int], seed: int = 0, steps: int = STEPS, **airframe: int | str
) -> dict[str, tuple[float, float]]:
    """Each design's mean absolute error of roll in degrees, without and with the attack, on the missions of `seeds`."""
    flights = [training_flight(to_flight(recording)) for recording in training]
    dataset, pilot = dataset_of(flights, seed), learn_pilot(flights)
    y = dataset.present[np.minimum(np.arange(len(dataset.present)) + 1, len(dataset.present) - 1)]
    y = y[:, features.among("last output")]  # the next tick's last output is this tick's
    designs: dict[str, Callable[[Sample], Array]] = {
        "level": lambda samples: np.zeros_like(samples.attitude),
        "PID": lambda samples: samples.attitude_target,
    }
    for prune, suffix in ((False, ""), (True, ", pruned")):
        designs[f"FBC{suffix}"] = partial(
            feedback_targets, train_feedback(dataset, seed, prune=prune, steps=steps), pilot
        )
        designs[f"FFC{suffix}"] = partial(
            _feed_forward, train(dataset, y, FEED_FORWARD, seed, prune=prune, steps=steps)
        )
    clean, attacked = (
        [to_flight(each).samples for each in clean_recordings(seeds, attacks=attacks, **airframe)]
        for attacks in ([], [ATTACK])
    )

    def during(samples: Sample, angles: Array) -> Array:
        return angles[slice(*np.searchsorted(samples.time_s, ATTACK_S)), 0]

    def error_deg(design: Callable[[Sample], Array], flown: list[Sample]) -> float:
        pairs = zip(flown, clean, strict=True)
        errors = [during(each, design(each)) - during(truth, truth.attitude_target) for each, truth in pairs]
        return float(np.degrees(np.abs(errors).mean()))

    return {name: (error_deg(design, clean), error_deg(design, attacked)) for name, design in designs.items()}


def table(errors: dict[str, tuple[float, float]]) -> str:
    rows = [f"| {name} | {a:.2f} | {b:.2f} | {PUBLISHED.get(name, '')} |" for name, (a, b) in errors.items()]
    return "\n".join(
        ["| roll error, degrees | no attack | attacked | published, attacked |", "|---|---|---|---|", *rows]
    )


if __name__ == "__main__":
    print(table(compare(clean_recordings(range(2000, 2010), airframe_seed=1), range(5), airframe_seed=1)))
