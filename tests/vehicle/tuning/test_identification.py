import csv
import json
import lzma
from dataclasses import replace

import numpy as np
import pytest

from selfright.formats import read
from selfright.sim.clock import SUBSTEP_S, TICK_S
from selfright.sim.flight import prepare
from selfright.sim.sensors import IMU_FILTER_HZ
from selfright.trials import clean_recordings
from selfright.vehicle import tuning
from selfright.vehicle.model import Model
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.tuning.copter_loops import rate_response
from selfright.vehicle.tuning.identification import flown_parameters, learn_response
from selfright.vehicle.twin.airframe import training_flight
from selfright.vehicle.twin.identify import identify
from tests.vehicle.flights import recorded


def learned(*recordings):
    """Without the sensors' thresholds, which take far longer."""
    flights = [training_flight(to_flight(recording)) for recording in recordings]
    twin, parameters = identify(flights)[0], flown_parameters(flights)
    response, last = learn_response(flights, twin, parameters), recordings[-1]
    return Model(twin, last.machine, last.autopilot, "", len(flights), (), (), parameters=parameters, response=response)


def test_the_constants_of_px4s_own_simulator_are_found(shared):
    frames = learned(*read(shared / "sitl/px4-03.tlog.xz")).response.airframes
    # Four motors of 5 N at 0.2 m, each given 0.707 of the output, against 0.025 kg m2; they lag by 50 ms.
    assert frames.torque_radps2[0, :2] == pytest.approx(4 * 5 * 0.2 * 0.707 / 0.025, rel=0.2)
    assert frames.lag_s[0] == pytest.approx(0.05, rel=0.25)


def test_outputs_that_are_read_back_from_an_io_processor_give_the_same_craft():
    def read_back(recording):
        motors = recording.first("motors")
        held = np.column_stack(
            [np.interp(motors.time_s // 0.051 * 0.051, motors.time_s, each) for each in motors.values.T]
        )
        signals = {**recording.signals, "motors": {0: replace(motors, values=held)}}
        return replace(recording, signals=signals, parameters={**recording.parameters, "BRD_IO_ENABLE": 1})

    flights = [recorded(seed=seed) for seed in (1, 2, 3)]
    fresh, stale = (learned(*each).response.airframes for each in (flights, map(read_back, flights)))
    # The fit pins the sum of the two delays, not each. Taken as timely, these outputs put it 8 ms off.
    stale_s, fresh_s = (each.delay_s[0] + each.outer_delay_s[0] for each in (stale, fresh))
    assert stale_s == pytest.approx(fresh_s, abs=0.003)
    assert stale.torque_radps2[0] == pytest.approx(fresh.torque_radps2[0], rel=0.07)


def test_a_heavy_craft_is_learned_as_slow_as_it_is_and_a_tune_that_rocks_it_is_not_safe():
    choices = {"build": "heavy", "motors": 6, "airframe_seed": 1}
    model, true = learned(*clean_recordings(range(3), **choices)), prepare(**choices)[1].setup.airframe
    frames, crossover_radps = model.response.airframes, 8

    def phase_deg(damping_ps, lag_s, delay_s):
        return np.angle(rate_response(1, damping_ps, 0, lag_s, delay_s, 1j * crossover_radps), deg=True)

    # Outputs reach the motors a substep late. The attitude is from the filtered gyro, and then held for a tick.
    late_s = 1.5 * SUBSTEP_S + np.sqrt(2) / (2 * np.pi * IMU_FILTER_HZ) + (TICK_S - SUBSTEP_S) / 2
    fitted = phase_deg(frames.damping_ps[0, 0], frames.lag_s[0], frames.delay_s[0] + frames.outer_delay_s[0])
    assert fitted == pytest.approx(phase_deg(true.spin_damping_ps, true.motor_lag_s[:6].mean(), late_s), abs=5)
    verdicts = [tuning.judge(model, "ardupilot", "copter", {"ATC_ANG_PIT_P": gain}).verdict for gain in (4.5, 10.8)]
    assert verdicts[0] == "safe" != verdicts[1]


def test_verdicts_agree_with_arducopters_own_flights(shared):
    model = learned(*read(shared / "sitl/copter-08.tlog.xz"), *read(shared / "sitl/copter-25.tlog.xz"))
    assert not any(name.startswith("SIM_") for name in model.parameters)
    rows = list(csv.DictReader((shared / "sitl/flown-parameters.csv").read_text().splitlines()))[:70:2]
    settings = (
        {name: float(value) for name, value in (each.split("=") for each in row["changes"].split())} for row in rows
    )
    verdicts = np.array([tuning.judge(model, "ardupilot", "copter", values).verdict for values in settings])
    labels = np.array([row["label"] for row in rows])
    assert np.mean(verdicts == labels) >= 0.94
    assert "safe" not in verdicts[labels == "unsafe"]


def test_a_log_without_targets_leans_on_its_parameters_or_else_claims_nothing(shared):
    (recording,) = read(shared / "sitl/copter-08.tlog.xz")
    blind = replace(recording, signals={k: v for k, v in recording.signals.items() if k != "attitude_target"})
    assert tuning.judge(learned(blind), "ardupilot", "copter", {"ATC_RAT_RLL_P": 0.3}).verdict != "unsafe"
    assert not learned(replace(blind, parameters={})).response.known


def test_a_rover_that_cannot_steer_is_unsafe(shared):
    model = learned(*read(shared / "sitl/rover-01.tlog.xz"))
    feeble = {"ATC_STR_RAT_FF": 0, "ATC_STR_RAT_P": 0.02, "ATC_STR_RAT_I": 0.02}  # strayed 27 m in rover-02
    assert tuning.judge(model, "ardupilot", "rover", {"ATC_STR_RAT_P": 0.3}).verdict == "safe"
    assert tuning.judge(model, "ardupilot", "rover", feeble).verdict == "unsafe"


@pytest.mark.parametrize(("machine", "name"), [("copter", "Copter"), ("rover", "Rover")])
def test_ardupilots_ranges_are_the_documented_ones(shared, machine, name):
    groups = json.loads(lzma.decompress((shared / f"data/params/metadata/{name}-4.5.apm.pdef.json.xz").read_bytes()))
    documented = {name: about for group in groups.values() for name, about in group.items()}
    ours = tuning.judged("ardupilot", machine)
    # The file has one entry for each name, and for the rate loops it is the helicopter's.
    theirs = {name: documented[name].get("Range") for name in ours if not name.startswith("ATC_RAT_")}
    bounded = {name: (float(each["low"]), float(each["high"])) for name, each in theirs.items() if each}
    assert {name: ours[name][:2] for name in bounded} == bounded


def test_px4s_ranges_are_the_documented_ones(shared):
    listed = json.loads(lzma.decompress((shared / "data/params/metadata/px4_parameters.json.xz").read_bytes()))
    ours = tuning.judged("px4", "copter")
    theirs = {each["name"]: each for each in listed["parameters"] if each["name"] in ours}
    assert len(theirs) > 0.9 * len(ours)
    documented = {
        name: (each.get("min", ours[name].low), each.get("max", ours[name].high)) for name, each in theirs.items()
    }
    assert {name: ours[name][:2] for name in theirs} == documented
