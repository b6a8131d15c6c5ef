import numpy as np
import pytest

from selfright.vehicle.action import Action, Reason, why_given_up


def test_nothing_is_said_while_the_mission_goes_on():
    assert why_given_up(Action(uncertainty_m=np.float32(3)), rover=False) == ""


def test_giving_up_is_told_with_its_cause_and_the_uncertainty():
    action = Action(give_up=np.True_, reason=np.int32(Reason.POSITION_UNKNOWN), uncertainty_m=np.float32(12.34))
    assert why_given_up(action, rover=True) == (
        "giving up the mission and stopping here: too long without a GPS to trust (position known to 12.3 m)"
    )


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_words_and_no_uncertainty_is_made_up(reason):
    words = why_given_up(Action(give_up=np.True_, reason=np.int32(reason)), rover=False)
    assert words.startswith("giving up the mission and landing here: ") and "known to" not in words
