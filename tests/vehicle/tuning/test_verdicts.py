import math
from dataclasses import replace

import numpy as np
import pytest

from selfright.api import load
from selfright.core.errors import InputError
from selfright.vehicle import tuning
from selfright.vehicle.model import Model
from selfright.vehicle.tuning.airframes import LEARNED, CopterResponse, Response, spread_of_airframes
from selfright.vehicle.tuning.rig import make_rig
from selfright.vehicle.twin import Twin

COPTER, PX4, ROVER = ("ardupilot", "copter"), ("px4", "copter"), ("ardupilot", "rover")


def model_of(kind, agility=1.0, parameters=None):
    """Of the commonest airframe, known exactly. With no parameters, nothing is known to have flown."""
    frames = CopterResponse(*(field[[0] * LEARNED] for field in spread_of_airframes(kind[0], 0.4)))
    frames = frames._replace(torque_radps2=frames.torque_radps2 * [agility, agility, 1])
    response = Response(np.True_, np.True_, frames)
    return Model(Twin(), kind[1], kind[0], "", 1, (), (), parameters=parameters or {}, response=response)


def defaults(kind):
    return {name: each.default for name, each in tuning.judged(*kind).items()}


@pytest.mark.parametrize("kind", [COPTER, PX4, ROVER])
def test_the_defaults_and_small_changes_to_them_are_never_unsafe_without_a_model(kind):
    assert tuning.judge(None, *kind, {}).verdict == "safe"
    random = np.random.default_rng(0)
    for _ in range(5):
        tuned = {name: value * 1.3 ** random.uniform(-1, 1) for name, value in defaults(kind).items()}
        assert tuning.judge(None, *kind, tuned).verdict != "unsafe"


@pytest.mark.parametrize(
    ("kind", "values", "incident"),
    [
        (COPTER, {"ATC_RAT_PIT_I": 2, "ATC_RAT_PIT_P": 0.03}, "oscillation"),
        (COPTER, {"WPNAV_SPEED": 20}, "flight freeze"),
        (COPTER, {"ANGLE_MAX": 100}, "trajectory offset"),
        (PX4, {"MC_ROLLRATE_P": 0.01, "MC_ROLL_P": 12}, "crash"),
        (PX4, {"MPC_THR_MAX": 0.3}, "thrust loss"),
        (PX4, {"MIS_YAW_ERR": 0}, "flight freeze"),
        (ROVER, {"ATC_STR_RAT_FF": 0, "ATC_STR_RAT_P": 0, "ATC_STR_RAT_I": 0}, "trajectory offset"),
    ],
)
def test_each_incident_is_predicted_blamed_and_repaired(kind, values, incident):
    model, harmless = None if kind == ROVER else model_of(kind), {"PSC_POSZ_P": 1.2, "MPC_Z_P": 1.2, "WP_SPEED": 2.5}
    verdict = tuning.judge(model, *kind, values | harmless)
    assert (verdict.verdict, verdict.incident) == ("unsafe", incident)
    assert verdict.suspects[0] in values
    changes = tuning.repair(model, *kind, values | harmless)
    assert changes.keys() <= values.keys()
    assert tuning.judge(model, *kind, values | harmless | changes).verdict == "safe"


@pytest.mark.parametrize(("kind", "gain"), [(COPTER, "ATC_RAT_RLL_{}"), (PX4, "MC_ROLLRATE_{}")])
def test_the_flight_starts_to_oscillate_where_the_gain_margin_says(kind, gain):
    model = model_of(kind)
    (margin,) = (each for each in tuning.judge(model, *kind, {}).margins if each.loop == "roll rate")
    names = [gain.format(term) for term in "PID"]
    settings = [{name: defaults(kind)[name] * 10 ** ((margin.gain_db + db) / 20) for name in names} for db in (-3, 1)]
    below, above = tuning.fly(model, *kind, settings).rate_radps[:, -50:, 0].std(axis=1)
    assert below < 0.05 < 0.1 < above


def test_a_helicopters_gains_are_not_called_unsafe():
    terms = {"P": 0, "I": 0.1, "D": 0, "FF": 0.2}
    values = {f"ATC_RAT_{axis}_{term}": value for axis in ("RLL", "PIT") for term, value in terms.items()}
    assert tuning.judge(None, *COPTER, values).verdict == "unknown"


def test_gains_that_suit_only_unusual_airframes_are_unknown_without_a_model():
    heavy = {f"ATC_RAT_{axis}_{term}": value for axis in ("RLL", "PIT") for term, value in (("P", 0.5), ("D", 0.025))}
    assert tuning.judge(None, *COPTER, heavy).verdict == "unknown"
    assert tuning.judge(model_of(COPTER, agility=0.2), *COPTER, heavy).verdict == "safe"
    assert tuning.judge(model_of(COPTER, agility=3), *COPTER, heavy).verdict == "unsafe"


@pytest.mark.parametrize(("kind", "agility"), [(COPTER, 9), (COPTER, 0.08), (PX4, 9), (PX4, 0.08)])
def test_a_wholly_bad_set_is_repaired_on_an_airframe_that_the_defaults_do_not_suit(kind, agility):
    model, random = model_of(kind, agility), np.random.default_rng(1)
    assert tuning.judge(model, *kind, {}).verdict == "unsafe"
    gains = {name: each for name, each in tuning.judged(*kind).items() if name[-2:] in ("_P", "_I", "_D")}
    values = {name: random.uniform(each.low, each.high) for name, each in gains.items()}
    changes = tuning.repair(model, *kind, values)
    assert tuning.judge(model, *kind, values | changes).verdict == "safe"
    assert len(changes) < len(values)


def test_a_repair_changes_little_and_only_what_is_free():
    model, values = model_of(COPTER), {"ATC_RAT_RLL_D": 0.05}
    assert tuning.repair(model, *COPTER, {}) == {}
    ((name, value),) = tuning.repair(model, *COPTER, values).items()
    assert name == "ATC_RAT_RLL_D"
    enough, too_much = tuning.fitness(model, *COPTER, values, [name]).shortfall(np.array([[value], [1.3 * value]]))
    assert enough < 0.01 < too_much
    assert tuning.repair(model, *COPTER, values, ["PSC_ACCZ_P"]) is None
    assert tuning.repair(model, *COPTER, values, []) is None


def heavy_model():
    """A fifth of the commonest airframe's torque, slow motors and a late estimate, on gains that suit it."""
    terms = {"RAT_{}_P": 0.4, "RAT_{}_I": 0.4, "RAT_{}_D": 0.02, "ANG_{}_P": 3.6}
    tune = {f"ATC_{term}".format(axis): value for axis in ("RLL", "PIT") for term, value in terms.items()}
    model = model_of(COPTER, 0.2, defaults(COPTER) | tune | {"PSC_VELXY_P": 1.5, "PSC_VELXY_D": 0.25})
    frames = model.response.airframes
    frames = frames._replace(
        lag_s=2.25 * frames.lag_s, lead_s=2.25 * frames.lead_s, outer_delay_s=np.full(LEARNED, 0.015)
    )
    return replace(model, response=model.response._replace(airframes=frames))


def pitch_clearance(model, values):
    rig = make_rig(model, *COPTER, values)
    return rig.standing(rig.gains(rig.setting(values))).whole_clearances[0, 0, 1]


def test_loops_that_each_have_margin_but_together_next_to_none_are_not_safe():
    model = heavy_model()
    calm, lively, rocking = (tuning.judge(model, *COPTER, {"ATC_ANG_PIT_P": gain}) for gain in (4, 6.5, 9.4))
    assert [(each.verdict, each.lively) for each in (calm, lively)] == [("safe", False), ("safe", True)]
    assert (rocking.verdict, rocking.incident, rocking.suspects) == ("unknown", "oscillation", ("ATC_ANG_PIT_P",))
    assert "barely stable" in rocking.message and min(each.gain_db for each in rocking.margins) > 0


def test_a_repair_leaves_room_in_the_whole_cascade_and_after_a_setback_more_at_a_slower_pace():
    model, values = heavy_model(), {"ATC_RAT_PIT_I": 2, "ATC_RAT_PIT_D": 0.01, "WPNAV_SPEED": 1200, "WPNAV_ACCEL": 120}
    first = tuning.repair(model, *COPTER, values)
    assert pitch_clearance(model, values | first) > 0.39 and not any(name.startswith("WPNAV") for name in first)
    second = tuning.repair(model, *COPTER, values | first, setbacks=1)
    assert pitch_clearance(model, values | first | second) > 0.49
    assert (second["WPNAV_SPEED"], second["WPNAV_ACCEL"]) == (720, 100)
    assert tuning.repair(model, *COPTER, values | first, ["ATC_RAT_PIT_I"], setbacks=1).keys() <= {"ATC_RAT_PIT_I"}


@pytest.mark.parametrize("value", [math.nan, math.inf, -0.1, 1e30])
def test_absurd_values_are_unsafe_and_repaired(value):
    model, values = model_of(PX4), {"MC_ROLLRATE_P": value, "NOT_JUDGED": math.nan}
    verdict = tuning.judge(model, *PX4, values)
    assert (verdict.verdict, verdict.suspects) == ("unsafe", ("MC_ROLLRATE_P",))
    assert 0.01 < tuning.repair(model, *PX4, values)["MC_ROLLRATE_P"] <= 0.5


@pytest.mark.parametrize("kind", [COPTER, PX4, ROVER])
def test_any_values_get_a_verdict(kind):
    random = np.random.default_rng(2)
    for choices in ([0], [-1], [1e9], [0, 1e-9, -5, 1e9]):
        values = {name: random.choice(choices) for name in tuning.judged(*kind)}
        assert tuning.judge(None, *kind, values).verdict != "safe"


def test_a_twin_that_fails_on_what_flew_well_convicts_nothing():
    model = model_of(COPTER, agility=12, parameters=defaults(COPTER))
    assert tuning.judge(model, *COPTER, {}).verdict == "safe"
    assert tuning.judge(model, *COPTER, {"PSC_POSZ_P": 1.1}).verdict == "unknown"
    assert tuning.judge(replace(model, parameters={}), *COPTER, {"PSC_POSZ_P": 1.1}).verdict == "unsafe"


def test_a_saved_model_judges_alike(tmp_path):
    model = model_of(COPTER, parameters=defaults(COPTER) | {"ATC_RAT_RLL_P": 0.11})
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.parameters == model.parameters
    assert tuning.judge(loaded, *COPTER, {"ANGLE_MAX": 2000}) == tuning.judge(model, *COPTER, {"ANGLE_MAX": 2000})


def test_other_vehicles_are_unknown():
    assert tuning.judge(None, "ardupilot", "plane", {}).verdict == "unknown"
    assert tuning.repair(None, "px4", "rover", {}) is None
    with pytest.raises(InputError, match="no twin of a plane"):
        tuning.fly(None, "ardupilot", "plane", [{}])
