"""Simulated missions with a guard in the loop."""

from selfright.trials.loop import Method, Trial, fly_guarded, trials
from selfright.trials.scores import Scores
from selfright.trials.training import clean_recordings, to_recording
from selfright.trials.tuning import fly_tuned

__all__ = ["Method", "Scores", "Trial", "clean_recordings", "fly_guarded", "fly_tuned", "to_recording", "trials"]
