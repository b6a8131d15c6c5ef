"""Learns a vehicle's model from its ordinary flights."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from selfright.core.errors import InputError
from selfright.core.rotation import GRAVITY_MPS2
from selfright.core.thresholds import level_exceeded
from selfright.vehicle.checking import run_self_calibrated, vehicle_name
from selfright.vehicle.checks.notes import on_flight
from selfright.vehicle.drivers.batch import scan
from selfright.vehicle.estimation.fault_modes import SENSOR_OF_MODE, column
from selfright.vehicle.findings.wording import NAMES, number
from selfright.vehicle.guard import Evidence
from selfright.vehicle.model import METHODS, Model
from selfright.vehicle.pid_piper import PidPiper
from selfright.vehicle.pilot_learning import learn_pilot
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import ACCEL, BARO, COMPASS, GPS_POSITION, GYRO, SENSORS, TICK_S, ticks
from selfright.vehicle.tuning.identification import describe_response, flown_parameters, learn_response
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.airframe import MIN_FLIGHT_S, TrainingFlight, motor_count, training_flight
from selfright.vehicle.twin.identify import identify

_CLEAR_OF_FAULT_S = 2.0  # an onset is an estimate, so stop learning a little before it
_HEADROOM = 1.3  # a threshold stands this far above the most evidence that held-out healthy flight gave
_MIN_THRESHOLD_SCALE = 0.5
_PEAK_TICKS = ticks(10)  # peaks of evidence this far apart are taken as independent
_FOLDS = 3
_POOR_FIT = 0.1  # of the variance


@dataclass(frozen=True)
class ScreenedFlight:
    """What one flight has to teach, if anything, and what looked wrong with it."""

    training_flight: TrainingFlight | None
    warnings: tuple[str, ...]
    statistic: np.ndarray | None = None  # of a healthy flight, under a twin fitted to it alone


def screen(flight: Flight) -> ScreenedFlight:
    """Checks a training flight against itself, and keeps only what comes before any fault."""
    source = flight.recording.source
    if not len(flight):
        return ScreenedFlight(None, (f"{source}: left out, since it has no sensors",))
    run = run_self_calibrated(flight)
    kept = training_flight(flight, run.healthy_until_s - _CLEAR_OF_FAULT_S)
    enough = kept.usable.sum() * TICK_S >= MIN_FLIGHT_S
    warnings = []
    if run.alarms:
        outcome = f"only what came before {run.healthy_until_s:.1f} s was learned" if enough else "it was left out"
        warnings.append(f"{source} looks faulty, so {outcome}: {run.alarms[0].message}")
    elif not enough:
        warnings.append(f"{source}: left out, since it has less than {MIN_FLIGHT_S:.0f} s of steady motion")
    if enough:
        notes = on_flight(flight, run.twin, run.evidence, flight.time_s < run.healthy_until_s)
        warnings += [f"{source}: {note.message}" for note in notes if "from the start" in note.message]
    statistic = None if run.alarms else _statistic(kept, run.evidence)
    return ScreenedFlight(kept if enough else None, tuple(warnings), statistic)


def learn_model(
    screened: Sequence[ScreenedFlight], *, method: str = "default", seed: int = 0, false_alarms: float | None = None
) -> Model:
    """`false_alarms` is the wanted rate for each tick of 0.1 s. Only the published methods draw from the seed."""
    if method not in METHODS:
        raise InputError(f"{method!r} is no method for vehicles; choose {' or '.join(METHODS)}")
    if false_alarms is not None and not 0 < false_alarms < 1:
        raise InputError(f"{false_alarms} is no rate of false alarms; give one between 0 and 1 for each 0.1 s")
    if false_alarms is not None and method == "confix":
        raise InputError("ConFix sets its threshold by its own rule; leave --false-alarms out")
    warnings = tuple(warning for each in screened for warning in each.warnings)
    flights = [each.training_flight for each in screened if each.training_flight]
    if not flights:
        cause = warnings[0] if warnings else "no logs were given"
        raise InputError(f"nothing to learn from ({cause}); give logs of ordinary flights")
    _refuse_a_mixture(flights)
    twin, quality = identify(flights)
    own = next(each.statistic for each in screened if each.training_flight) if len(flights) == 1 else None
    statistic = _held_out_statistic(flights) if own is None else own
    caution, promise = _threshold_scale(flights, statistic, false_alarms if method == "default" else None)
    twin = twin._replace(caution=caution)
    piper = PidPiper()
    told: tuple[str, ...] = (promise,)
    if method == "pid-piper":
        from selfright.vehicle.pid_piper.training import learn_pid_piper  # Optax is slow to import

        piper, told = learn_pid_piper(flights, seed, false_alarms)
    recording = flights[-1].flight.recording
    about = recording.machine, recording.autopilot, recording.firmware, len(flights)
    parameters = flown_parameters(flights)
    response = learn_response(flights, twin, parameters)
    summary = (*_describe(twin, quality, flights), *describe_response(response), *told)
    model = Model(twin, *about, summary, warnings, learn_pilot(flights), piper, parameters, response)
    if method == "confix":
        from selfright.vehicle.confix.training import learn_confix

        confix, told = learn_confix(model, flights, seed)
        return replace(model, confix=confix, summary=(*summary, *told))
    return model


def _refuse_a_mixture(flights: Sequence[TrainingFlight]) -> None:
    motors = max(motor_count(each.flight) for each in flights)
    sources = {}
    for each in flights:
        recording = each.flight.recording
        name = vehicle_name(recording.machine, motor_count(each.flight) or motors)
        sources[f"{name} on {recording.autopilot}"] = recording.source
    if len(sources) > 1:
        found = " and ".join(f"{source} is a {name}" for name, source in list(sources.items())[:2])
        raise InputError(f"{found}; learn one model for each vehicle")


def _statistic(flight: TrainingFlight, evidence: Evidence) -> np.ndarray:
    return evidence.statistic[flight.usable & ~evidence.near_ground]


def _held_out_statistic(flights: Sequence[TrainingFlight]) -> np.ndarray:
    """What each flight gives with a twin that was fitted without it, if there are others."""
    folds = min(len(flights), _FOLDS)

    def of_fold(fold: int) -> list[np.ndarray]:
        twin, _ = identify([each for i, each in enumerate(flights) if i % folds != fold] or flights)
        return [_statistic(each, scan(twin, each.flight.samples)) for each in flights[fold::folds]]

    with ThreadPoolExecutor(folds) as pool:
        return np.concatenate([part for parts in pool.map(of_fold, range(folds)) for part in parts])


def _threshold_scale(
    flights: Sequence[TrainingFlight], statistic: np.ndarray, false_alarms: float | None
) -> tuple[np.ndarray, str]:
    """Sets each sensor's thresholds by the pressure that healthy flights gave."""
    shares = statistic / column("evidence")
    shares = np.column_stack([shares[:, sensor == SENSOR_OF_MODE].max(axis=1) for sensor in range(len(SENSORS))])
    caution = np.maximum(_HEADROOM * shares.max(axis=0, initial=0), 1)
    minutes = sum(each.usable.sum() for each in flights) * TICK_S / 60
    basis = f"{minutes:.1f} minutes of {'held-out' if len(flights) > 1 else 'the same'} flight"
    if false_alarms is None or not len(shares):
        return caution.astype(np.float32), f"Sensor thresholds leave no false alarm in {basis}."
    level = level_passed(shares, false_alarms / len(SENSORS))
    shown = false_alarms * len(shares) >= 1  # else the flights are too short to justify a lower threshold
    caution = np.clip(level, _MIN_THRESHOLD_SCALE, caution) if shown else np.maximum(level, caution)
    return caution.astype(np.float32), (
        f"Sensor thresholds are {caution.min():.1f} to {caution.max():.1f} times the usual ones, aiming at "
        f"{false_alarms * 3600 / TICK_S:.2g} false alarms an hour at most: "
        f"{'estimated' if shown else 'extrapolated, and not shown,'} from {basis}."
    )


def level_passed(values: np.ndarray, rate: float) -> np.ndarray:
    """The level that each column passes at that rate a tick, by an exponential tail through its highest peaks."""
    peaks = np.sort(np.maximum.reduceat(values, np.arange(0, len(values), _PEAK_TICKS)), axis=0)[::-1]
    count = min(max(len(peaks) // 4, 2), len(peaks))
    return level_exceeded(peaks.T, count, rate * len(values))


def _lateness(delay_s: float) -> str:
    """Against the IMU, which a filter of its own may delay more."""
    return f"{abs(1000 * delay_s):.0f} ms {'early' if delay_s < -0.0005 else 'late'}"


def _describe(twin: Twin, quality: dict[str, float], flights: Sequence[TrainingFlight]) -> Iterator[str]:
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
        "gps": f"{number(wander[GPS_POSITION])} m, {_lateness(noise.delay_s[GPS_POSITION])}",
        "gyro": f"{number(noise.white[GYRO].max())} rad/s",
        "accel": f"{number(noise.white[ACCEL].max())} m/s²",
        "compass": f"{number(1000 * wander[COMPASS])} mG, {_lateness(noise.delay_s[COMPASS])}",
        "baro": f"{number(wander[BARO])} m",
    }
    yield f"Noise: {'; '.join(f'{NAMES[sensor]} {error}' for sensor, error in errors.items() if sensor in present)}."
