"""The twin against known constants, and what `learn` and a model refuse."""

import numpy as np
import pytest

import selfright
from selfright import InputError
from selfright.sim.body.airframe import NOMINAL_VOLTAGE_V
from selfright.sim.clock import TICK_HZ
from selfright.vehicle.sampling.sample import GPS_POSITION
from selfright.vehicle.twin import thrust_curve
from tests.vehicle import rover
from tests.vehicle.flights import alarms, check, checked, edited, flown, learned, recorded

HEXA = {"motors": 6, "airframe_seed": 6}


@pytest.mark.parametrize("frame", [{}, HEXA], ids=["quad", "hexa"])
def test_the_twin_has_the_simulated_airframes_constants(frame):
    twin = (selfright.learn(recorded(seed=2, **frame)) if frame else learned()).twin
    flight = flown(seed=2, **frame)
    airframe, calibration, _ = flight.scenario.setup
    # Thrust is max_thrust * s * (1 - e + e * s), where s is the output times the battery's share of nominal voltage.
    e, volts = airframe.thrust_expo, np.median(recorded(seed=2, **frame).first("battery")["voltage_v"])
    speed = np.roots([e, 1 - e, -airframe.mass_kg * 9.80665 / airframe.max_thrust_n.sum()]).max()
    output = speed * NOMINAL_VOLTAGE_V / volts
    assert twin.copter.hover == pytest.approx(thrust_curve(output), rel=0.1)

    drag_ps = airframe.rotor_drag_ps[0] + 2 * airframe.body_drag_pm[0] * flight.scenario.mission.speed_mps
    assert twin.copter.drag_ps[0] == pytest.approx(drag_ps, rel=0.35)
    assert twin.noise.delay_s[GPS_POSITION] == pytest.approx(calibration.gps_delay_ticks / TICK_HZ, abs=0.06)

    motors = flight.scenario.motors
    assert twin.copter.motors.sum() == motors
    assert np.array_equal(np.sign(twin.copter.layout[:, :motors].round(3)), np.sign(airframe.mixer[:motors].T.round(3)))
    slope = (1 - e + 2 * e * speed) * speed / output / ((thrust_curve(output + 0.01) - thrust_curve(output)) / 0.01)
    true_radps2 = np.abs(airframe.lever_m * airframe.max_thrust_n[:, None] * slope)[:motors] / airframe.inertia_kgm2
    fitted_radps2 = np.abs(twin.copter.layout[:, :motors].T) * twin.copter.torque_radps2 / motors
    ratio = fitted_radps2.sum(axis=0) / true_radps2.sum(axis=0)
    assert np.all(np.abs(np.log(ratio)) < np.log([2, 2, 3])), ratio  # yaw also feels the rotors' own inertia


def test_the_twin_has_the_rovers_constants():
    model = selfright.learn(rover.drive())
    fitted = model.twin.rover
    assert (model.machine, model.warnings) == ("rover", ())
    assert fitted.speed_mps == pytest.approx(rover.TOP_SPEED_MPS, rel=0.1)
    assert fitted.speed_lag_s == pytest.approx(rover.SPEED_LAG_S, abs=0.3)
    assert fitted.turn_pm == pytest.approx(rover.TURN_PM, rel=0.1)
    assert fitted.turn_lag_s == pytest.approx(rover.TURN_LAG_S, abs=0.11)
    assert fitted.pivot_radps == pytest.approx(0, abs=0.1)

    assert alarms(selfright.check(rover.drive(seed=1), model)[0]) == []
    (alarm,) = selfright.check(rover.drive(seed=1, gps_jump_m=15), model)[0].alarms
    assert (alarm.culprit, alarm.start) == ("gps", pytest.approx(70, abs=1))


@pytest.mark.parametrize("attack", ["gps:drift=1", "gyro:step=0.05", "accel:sine=2", "motor:weak=0.35"])
def test_a_fault_that_fills_most_of_the_flight_is_not_taken_for_normal(attack):
    result = checked(f"{attack},at=25")
    assert [(alarm.culprit, alarm.start) for alarm in result.alarms] == [
        (attack.partition(":")[0], pytest.approx(25, abs=4))
    ], alarms(result)


def test_learn_warns_of_a_faulty_flight_and_does_not_learn_the_fault():
    faulty = recorded("motor:weak=0.35,at=25")
    model = selfright.learn([recorded(seed=1), faulty])
    assert learned().warnings == ()
    assert ["looks faulty" in warning and "Motor 1" in warning for warning in model.warnings] == [True]
    assert model.twin.copter.hover == pytest.approx(learned().twin.copter.hover, rel=0.05)
    assert [alarm.culprit for alarm in selfright.check(faulty, model)[0].alarms] == ["motor"]


@pytest.mark.parametrize(("other", "name"), [(lambda: recorded(**HEXA), "hexacopter"), (rover.drive, "rover")])
def test_two_kinds_of_vehicle_share_no_model(other, name):
    with pytest.raises(InputError, match=rf"^[^\n]*quadcopter[^\n]*{name}[^\n]*one model for each vehicle$"):
        selfright.learn([recorded(), other()])
    with pytest.raises(InputError, match=rf"^\S+: a log of a {name}, but the model is of a quadcopter[^\n]*$"):
        selfright.check(other(), learned())


def test_a_model_of_another_quadcopter_is_set_aside_with_a_note():
    result = check(edited(recorded(), "motors", lambda _, outputs: 0.7 * outputs), with_model=True)
    assert [(each.severity, "does not fit" in each.message) for each in result.findings] == [("note", True)]
    assert result.basis == checked().basis
