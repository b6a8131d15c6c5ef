"""Learns a vehicle's model from its ordinary flights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from selfright.core.errors import InputError
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.airframe import LEAST_FLIGHT_S, Experience, experience, motor_count
from selfright.vehicle.blame import SENSOR_OF_LIE
from selfright.vehicle.checking import run_self_calibrated, vehicle_name
from selfright.vehicle.identify import identify
from selfright.vehicle.lies import column
from selfright.vehicle.model import Model
from selfright.vehicle.pilot_learning import learn_pilot
from selfright.vehicle.remarks import on_flight
from selfright.vehicle.sample import ACCEL, BARO, COMPASS, GPS_POSITION, GYRO, SENSORS, TICK_S
from selfright.vehicle.sampling import Flight
from selfright.vehicle.scan import scan
from selfright.vehicle.twin import Twin
from selfright.vehicle.wording import NAMES, number

_CLEAR_OF_FAULT_S = 2.0  # an onset is an estimate, so stop learning a little before it
_HEADROOM = 1.3  # a threshold stands this far above the most evidence that held-out healthy flight gave
_FOLDS = 3
_POOR_FIT = 0.1  # of the variance


@dataclass(frozen=True)
class Lesson:
    """What one flight has to teach, if anything, and what looked wrong with it."""

    experience: Experience | None
    warnings: tuple[str, ...]


def screen(flight: Flight) -> Lesson:
    """Checks a training flight against itself, and keeps only what comes before any fault."""
    source = flight.recording.source
    if not len(flight):
        return Lesson(None, (f"{source}: left out, since it has no sensors",))
    run = run_self_calibrated(flight)
    kept = experience(flight, run.healthy_until_s - _CLEAR_OF_FAULT_S)
    enough = kept.usable.sum() * TICK_S >= LEAST_FLIGHT_S
    warnings = []
    if run.alarms:
        outcome = f"only what came before {run.healthy_until_s:.1f} s was learned" if enough else "it was left out"
        warnings.append(f"{source} looks faulty, so {outcome}: {run.alarms[0].message}")
    elif not enough:
        warnings.append(f"{source}: left out, since it has less than {LEAST_FLIGHT_S:.0f} s of steady motion")
    if enough:
        notes = on_flight(flight, run.twin, run.evidence, flight.time_s < run.healthy_until_s)
        warnings += [f"{source}: {note.message}" for note in notes if "from the start" in note.message]
    return Lesson(kept if enough else None, tuple(warnings))


def learn_model(lessons: Sequence[Lesson]) -> Model:
    warnings = tuple(warning for lesson in lessons for warning in lesson.warnings)
    flights = [lesson.experience for lesson in lessons if lesson.experience]
    if not flights:
        cause = warnings[0] if warnings else "no logs were given"
        raise InputError(f"nothing to learn from ({cause}); give logs of ordinary flights")
    _refuse_a_mixture(flights)
    twin, quality = identify(flights)
    twin = twin._replace(caution=_caution(flights))
    recording = flights[-1].flight.recording
    summary = tuple(_describe(twin, quality, flights))
    about = recording.machine, recording.autopilot, recording.firmware, len(flights)
    return Model(twin, *about, summary, warnings, learn_pilot(flights))


def _refuse_a_mixture(flights: Sequence[Experience]) -> None:
    motors = max(motor_count(each.flight) for each in flights)
    sources = {}
    for each in flights:
        recording = each.flight.recording
        name = vehicle_name(recording.machine, motor_count(each.flight) or motors)
        sources[f"{name} on {recording.autopilot}"] = recording.source
    if len(sources) > 1:
        found = " and ".join(f"{source} is a {name}" for name, source in list(sources.items())[:2])
        raise InputError(f"{found}; learn one model for each vehicle")


def _caution(flights: Sequence[Experience]) -> np.ndarray:
    """Raises each sensor's thresholds above what healthy flights give with a twin that was fitted without them."""
    folds = min(len(flights), _FOLDS)
    worst = np.zeros(len(SENSOR_OF_LIE))
    for fold in range(folds):
        twin, _ = identify([each for i, each in enumerate(flights) if i % folds != fold] or flights)
        for each in flights[fold::folds]:
            evidence = scan(twin, each.flight.samples)
            judged = each.usable & ~evidence.near_ground
            worst = np.maximum(worst, evidence.pressure[judged].max(axis=0, initial=0))
    needed = _HEADROOM * worst / column("evidence")
    return np.array([needed[sensor == SENSOR_OF_LIE].max(initial=1) for sensor in range(len(SENSORS))], np.float32)


def _describe(twin: Twin, quality: dict[str, float], flights: Sequence[Experience]) -> Iterator[str]:
    copter, rover, noise = twin.copter, twin.rover, twin.noise
    seconds = sum(each.usable.sum() for each in flights) * TICK_S
    name = vehicle_name(flights[0].flight.recording.machine, int(copter.motors.sum()))
    yield f"Learned a {name} from {seconds:.0f} s in {len(flights)} log{'s' * (len(flights) > 1)}."
    if copter.known:
        yield (
            f"Thrust: hovers at {copter.hover:.0%} of full, {number(copter.thrust_mps2 / GRAVITY_MPS2)} g for full "
            f"thrust; motor lag {1000 * copter.lag_s:.0f} ms; drag {number(copter.drag_ps[0])} m/s² for each m/s."
        )
        if copter.layout.any():
            torques = ", ".join(map(number, copter.torque_radps2))
            yield f"Torque: {torques} rad/s² in roll, pitch and yaw for full differential thrust."
    elif rover.known:
        yield (
            f"Drive: {number(rover.speed_mps)} m/s at full throttle, with a lag of {rover.speed_lag_s:.2f} s; "
            f"full steering turns {number(rover.turn_pm)} rad a metre, and {number(rover.pivot_radps)} rad/s at rest."
        )
    else:
        yield "No airframe model: that takes a multicopter or a rover, its outputs, and an IMU logged at 10 Hz."
    if quality:
        shares = ", ".join(f"{part} {max(share, 0):.0%}" for part, share in quality.items())
        yield f"Fit, as the share of the variation explained (a constant guess gives 0%): {shares}."
    if poor := [part for part, share in quality.items() if share < _POOR_FIT]:
        yield f"The logs show little of {' or '.join(poor)}; flights with more manoeuvres would fit better."
    present = {sensor for each in flights for sensor in SENSORS if each.flight.instances[sensor]}
    wander = np.sqrt(noise.white**2 + noise.walk**2 + noise.sway**2)[:, 0]
    errors = {
        "gps": f"{number(wander[GPS_POSITION])} m, {1000 * noise.delay_s[GPS_POSITION]:.0f} ms late",
        "gyro": f"{number(noise.white[GYRO].max())} rad/s",
        "accel": f"{number(noise.white[ACCEL].max())} m/s²",
        "compass": f"{number(1000 * wander[COMPASS])} mG, {1000 * noise.delay_s[COMPASS]:.0f} ms late",
        "baro": f"{number(wander[BARO])} m",
    }
    yield f"Noise: {'; '.join(f'{NAMES[sensor]} {error}' for sensor, error in errors.items() if sensor in present)}."
    held_out = "held-out" if len(flights) > 1 else "the same"
    yield f"Sensor thresholds leave no false alarm in {seconds / 60:.1f} minutes of {held_out} flight."
