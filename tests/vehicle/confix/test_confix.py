"""ConFix from learning to the upload, with a small part of its usual training."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import selfright
from selfright.core.errors import InputError
from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle import repair
from selfright.sim.served.vehicle import ServedVehicle
from selfright.vehicle.confix import policy, predictor, training
from selfright.vehicle.confix.ranges import RANGES, as_shares
from selfright.vehicle.confix.search import rectify
from selfright.vehicle.parameters.repair_requests import at_once
from tests.live.vehicle.rig import Rig
from tests.vehicle.flights import recorded

SHAKEN = "param:ATC_RAT_RLL_P=0.9,at=45"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "SETTINGS", 160)
        patch.setattr(training, "STEPS", 400)
        learned = selfright.learn([recorded(seed=1)], method="confix")
    learned.save(path := tmp_path_factory.mktemp("confix") / "quad.model")
    return selfright.load(path)


def test_a_saved_model_tells_a_shaken_log_from_a_clean_one_and_names_the_change(model):
    assert model.method == "confix"
    (clean,), (shaken,) = (selfright.check(recorded(*attacks), model) for attacks in ((), (SHAKEN,)))
    assert clean.checked == ("instability",)
    assert all(alarm.end - alarm.start < 7 for alarm in clean.alarms)  # so little training takes corners for trouble
    lasting = max(shaken.alarms, key=lambda alarm: alarm.end - alarm.start)
    assert (lasting.kind, "ATC_RAT_RLL_P" in lasting.suspects) == ("config", True)
    assert 45 < lasting.raised <= 52
    assert lasting.end > 100
    assert [change.name for change in shaken.parameter_changes] == ["ATC_RAT_RLL_P"]


def test_a_log_of_another_autopilot_is_not_checked(model):
    (result,) = selfright.check(replace(recorded(SHAKEN), autopilot="px4"), model)
    assert (result.alarms, result.checked) == ((), ())
    assert "ardupilot" in result.not_checked["instability"]


def test_watch_uploads_its_configuration_through_the_gate(model, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(repair, "Repair", partial(repair.Repair, submit=at_once))
    searches = []
    monkeypatch.setattr(policy, "rectify", lambda *given, seed: searches.append(given) or rectify(*given, seed=seed))
    rig, vehicle = (
        Rig(model, [Lever.REPAIR], None),
        ServedVehicle("copter", attacks=[SHAKEN.replace("45", "14")], seed=1),
    )
    rig.fly(vehicle, until=lambda: vehicle.time_s > 22)
    rig.close()
    written = [message for message in rig.answers if message.get_type() == "PARAM_SET"]
    assert {message.param_id for message in written} == {"ATC_RAT_RLL_P"}
    assert vehicle.changed["ATC_RAT_RLL_P"][1] == pytest.approx(written[-1].param_value)

    def misfit(gain):
        confix, autopilot, segment, values, _ = searches[0]
        shares = as_shares(autopilot, values | {"ATC_RAT_RLL_P": gain})
        return float(predictor.deviations(confix, segment, shares, predictor.HISTORY[autopilot]).sum())

    # What arrived is the paper's optimum for that segment, as a plain sweep of the range finds it.
    sweep = [misfit(gain) for gain in np.linspace(*RANGES["ardupilot"]["ATC_RAT_RLL_P"], 25)]
    assert misfit(written[0].param_value) < min(sweep) + 0.05 * np.ptp(sweep)


def test_what_it_cannot_learn_is_refused():
    with pytest.raises(InputError, match="ConFix needs an ArduPilot or PX4 multicopter"):
        selfright.learn([replace(recorded(seed=1), autopilot="unknown")], method="confix")
