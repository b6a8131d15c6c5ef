import itertools

import numpy as np
import pytest

from selfright.sim.parameters import DEFAULTS
from selfright.trials import fly_tuned

MISSION = {"seed": 1003, "mission": "polygon", "length_m": 100}
SHAKEN = MISSION | {"attacks": ["param:ATC_RAT_RLL_P=0.9,at=20"]}


class Restoring:
    def __init__(self):
        self.heard = []

    def hear(self, time_s, name, value):
        if name == "ATC_RAT_RLL_P":
            self.heard.append((round(time_s, 1), round(value, 4)))

    def tick(self, sample):
        return {"ATC_RAT_RLL_P": 0.135} if self.heard[-1][1] == 0.9 else {}


def test_a_write_lands_after_the_links_delay_and_saves_the_mission():
    policy = Restoring()
    trial = fly_tuned(SHAKEN, policy, clock=lambda: 0)
    assert trial.incident is None
    assert trial.writes == [(pytest.approx(20.16), "ATC_RAT_RLL_P", 0.135)]
    assert policy.heard == [(2.2, 0.135), (20.1, 0.9), (20.3, 0.135)]
    # Flying a stretch again must show what a flight with that write scheduled from the start shows.
    scheduled = fly_tuned(MISSION | {"attacks": ["param:ATC_RAT_RLL_P=0.9,at=20,for=0.15"]})
    np.testing.assert_array_equal(*([each.sample.attitude for each in one.heard] for one in (trial, scheduled)))


def test_thinking_delays_a_write_and_a_late_guard_hears_nothing_before():
    policy, clock = Restoring(), itertools.count(step=2)
    trial = fly_tuned(SHAKEN, policy, joins_s=22, clock=clock.__next__)
    assert policy.heard[0] == (22, 0.9)
    assert trial.writes[0][0] == pytest.approx(24.06)


@pytest.mark.parametrize(
    ("choices", "incident"),
    [
        ({}, None),
        (SHAKEN, "oscillation"),
        ({"attacks": ["param:WPNAV_SPEED=20,at=20"]}, "freeze"),
        ({"attacks": ["param:ANGLE_MAX=100,at=20"], "wind_mps": 8}, "trajectory-offset"),
        ({"attacks": ["thrust:loss=0.65,at=20"]}, "thrust-loss"),
        ({"attacks": ["param:MOT_THST_HOVER=0,PSC_ACCZ_P=0,PSC_ACCZ_I=0,at=12"]}, "crash"),
        ({"build": "nimble"}, None),
        ({"build": "heavy"}, None),
        (
            {"build": "nimble", "parameters": {name: DEFAULTS[name] for name in DEFAULTS if "_RAT_RLL" in name}},
            "oscillation",
        ),
    ],
)
def test_the_scorer_names_the_incident(choices, incident):
    assert fly_tuned(MISSION | choices).incident == incident
