"""What places a flight in a fleet's history: its airframe, its date, and the figures that drift as parts wear."""

import zlib
from dataclasses import replace

import numpy as np

from selfright.core.finding import Airframe, Result
from selfright.core.inputs.recording import Recording
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ACCEL, TICK_S, Sample, ticks
from selfright.vehicle.twin import thrust_curve
from selfright.vehicle.twin.airframe import MIN_FLIGHT_S, motor_count
from selfright.vehicle.twin.fitting import Mask

_SYSTEM_IDS = ("SYSID_THISMAV", "MAV_SYSID", "MAV_SYS_ID")
# These give a chip's type and its place on a bus, so all boards of one make share them.
_SENSOR_IDS = ("INS_GYR_ID", "INS_ACC_ID", "CAL_GYRO0_ID", "CAL_ACC0_ID")
_LEVEL_MPS = 1.0  # of climb or descent, below which the thrust carries just the weight
_UPRIGHT = 0.8  # the cosine of the tilt


def with_vitals(result: Result, flight: Flight) -> Result:
    recording, active = flight.recording, np.zeros(len(flight), bool)
    for start_s, end_s in result.active_s:
        active |= (flight.time_s >= start_s) & (flight.time_s <= end_s)
    began_s = (result.active_s[0] if result.active_s else result.span_s)[0]
    return replace(
        result,
        airframe=airframe(recording),
        flown_s=None if recording.booted_s is None else recording.booted_s + began_s,
        vitals=_motors(flight.samples, active, motor_count(flight)) | _vibration(flight.samples, active),
    )


def airframe(recording: Recording) -> Airframe | None:
    (board, serial, system), parameters = recording.hardware, recording.parameters
    machine = "vehicle" if recording.machine == "other" else recording.machine
    if serial:
        return Airframe(f"{machine} {serial}", " ".join(filter(None, (machine, board, serial))), unique=True)
    number = next((parameters[name] for name in _SYSTEM_IDS if name in parameters), system)
    marks = [] if number is None else [f"system {number:g}"]
    if sensors := [f"{parameters[name]:.0f}" for name in _SENSOR_IDS if parameters.get(name)]:
        marks.append(f"sensors {zlib.crc32(' '.join(sensors).encode()):08X}")
    name = ", ".join([machine, *marks])
    return Airframe(name, name, unique=False) if marks else None


def _motors(samples: Sample, active: Mask, count: int) -> dict[str, float]:
    """Medians, so that take-off, turns and a short fault do not count."""
    thrusts = thrust_curve(samples.outputs[:, :count].astype(np.float64))
    upright = np.cos(samples.attitude[:, :2]).prod(axis=1)
    steady = active & (upright > _UPRIGHT) & ~(np.abs(samples.velocity[:, 2]) > _LEVEL_MPS) & (thrusts.sum(axis=1) > 0)
    if steady.sum() < ticks(MIN_FLIGHT_S):
        return {}
    mean = thrusts[steady].mean(axis=1)
    shares = np.median(thrusts[steady] / mean[:, None], axis=0)
    return {"hover_thrust": float(np.median(mean * upright[steady])), "motor_imbalance": float(np.ptp(shares))}


def _vibration(samples: Sample, active: Mask) -> dict[str, float]:
    """It shows only where a tick holds several readings."""
    variance = samples.spread[:, ACCEL, 0].sum(axis=1)
    seen = active & (samples.interval_s[:, ACCEL, 0] < 0.6 * TICK_S) & (variance > 0)
    return {"vibration_mps2": float(np.sqrt(np.median(variance[seen])))} if seen.sum() >= ticks(MIN_FLIGHT_S) else {}
