"""Which topic of a PX4 log gives which signal, under old names and new."""

import numpy as np

from selfright.core.inputs.recording import Floats, Machine
from selfright.formats.flight import outputs
from selfright.formats.flight.records import Records, Tables
from selfright.formats.flight.signal_set import SignalSet, euler_angles, resampled
from selfright.formats.px4.sensors import add_sensors, instances, vector

ARMED = 2  # arming_state
MAX_MOTORS, MAX_CHANNELS = 12, 16


def signals(tables: Tables, machine: Machine, motor_count: int | None, parameters: dict[str, float]) -> SignalSet:
    found = SignalSet()
    add_sensors(found, tables, parameters)
    _estimates(found, tables)
    _targets(found, tables, machine)
    time_s, banks = _banks(tables)
    if machine == "copter" and len(allocated := tables["actuator_motors"]):
        found.add_motors(allocated.time_s, _allocated_motors(allocated, motor_count, parameters))
    elif machine == "copter":
        found.add_motors(time_s, outputs.px4_motors(banks, parameters, motor_count))
    elif machine == "rover" and (drive := outputs.px4_drive(banks, parameters)) is not None:
        found.add("drive", time_s, drive)
    return found


def _estimates(found: SignalSet, tables: Tables) -> None:
    attitude, world = tables["vehicle_attitude"], tables["vehicle_global_position"]
    found.add("attitude", attitude.time_s, euler_angles(vector(attitude, "q", 4)))
    world = world.where(world["lat_lon_valid"] != 0)
    found.add_place("position", world.time_s, world.stack("lat", "lon", "alt"))
    local = tables["vehicle_local_position"]
    valid = local.stack("v_xy_valid", "v_xy_valid", "v_z_valid") != 0
    found.add("velocity", local.time_s, np.where(valid, local.stack("vx", "vy", "vz"), np.nan))
    arming, status, land = tables["actuator_armed"], tables["vehicle_status"], tables["vehicle_land_detected"]
    found.add("armed", arming.time_s, arming["armed"])
    if "armed" not in found and "arming_state" in status:
        found.add_state("armed", status.time_s, status["arming_state"] == ARMED)
    found.add("landed", land.time_s, land["landed"])


def _targets(found: SignalSet, tables: Tables, machine: Machine) -> None:
    setpoint, local = tables["vehicle_local_position_setpoint"], tables["vehicle_local_position"]
    here = np.column_stack([resampled(setpoint.time_s, local.time_s, local[axis]) for axis in "xyz"])
    found.add_position_target(setpoint.time_s, setpoint.stack("x", "y", "z") - here)
    if machine == "rover":
        return
    found.add("climb_target", setpoint.time_s, -setpoint["vz"])
    attitude, rates = tables["vehicle_attitude_setpoint"], tables["vehicle_rates_setpoint"]
    angles = euler_angles(vector(attitude, "q_d", 4))
    older = attitude.stack("roll_body", "pitch_body", "yaw_body")
    found.add_angles("attitude_target", attitude.time_s, np.where(np.isnan(angles), older, angles))
    found.add("rate_target", rates.time_s, rates.stack("roll", "pitch", "yaw"))
    thrust = np.linalg.norm(vector(rates, "thrust_body"), axis=1) if "thrust_body[0]" in rates else rates["thrust"]
    found.add("throttle", rates.time_s, thrust)
    if "throttle" not in found:
        found.add("throttle", tables["actuator_controls_0"].time_s, tables["actuator_controls_0"]["control[3]"])


def _allocated_motors(allocated: Records, count: int | None, parameters: dict[str, float]) -> dict[int, Floats]:
    thrust = vector(allocated, "control", MAX_MOTORS)
    used = np.flatnonzero(np.isfinite(thrust).any(axis=0))
    stated = parameters.get("CA_ROTOR_COUNT", 0)
    count = int(stated) if 0 < stated <= MAX_MOTORS else count or int(used.max(initial=-1)) + 1
    thrust = np.maximum(np.nan_to_num(thrust[:, :count]), 0)  # NaN stops a motor
    # PX4 turns thrust into an output by solving thrust = f * output^2 + (1 - f) * output.
    f = parameters.get("THR_MDL_FAC", 0)
    output = (np.sqrt((1 - f) ** 2 + 4 * f * thrust) - (1 - f)) / (2 * f) if 0 < f <= 1 else thrust
    return dict(enumerate(output.T, 1))


def _banks(tables: Tables) -> tuple[Floats, dict[int, outputs.Channels]]:
    names = [f"output[{i}]" for i in range(MAX_CHANNELS)]
    return outputs.banks({n: (t.time_s, t.stack(*names)) for n, t in instances(tables, "actuator_outputs").items()})
