"""Learns the airframes that a vehicle's logs allow: torque, damping, motor lag and delay, with their uncertainty."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import robust_deviation
from selfright.core.inputs.recording import Floats
from selfright.core.parameter_names import canonical
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.findings.wording import number
from selfright.vehicle.sampling.sample import GYRO
from selfright.vehicle.tuning.airframes import LEARNED, LOOP_S, THROTTLE_LAG_S, CopterResponse, Response, is_vague
from selfright.vehicle.tuning.copter_loops import rate_response
from selfright.vehicle.tuning.ranges import judged
from selfright.vehicle.tuning.rig import bare_rig, has_gains
from selfright.vehicle.tuning.spectra import BAND_RADPS, Spectra, measure
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.airframe import TrainingFlight
from selfright.vehicle.twin.fitting import band, bend

# Guesses at multicopters in general: the median of each unknown, and the deviation of its logarithm.
_PRIOR = {
    "torque": (110.0, 0.9),
    "pitch over roll": (1.0, 0.15),
    "yaw over roll": (0.08, 0.9),
    "damping": (1.0, 1.0),
    "yaw damping": (0.7, 1.0),
    "yaw lead": (0.02, 1.5),
    "lag": (0.025, 1.5),
    "delay": (0.09, 0.45),  # as a share of the lag and `_QUICKEST_S`: slow motors come with slow controllers
    "outer delay": (0.0015, 1.2),
}
_UNKNOWNS = len(_PRIOR) + 3  # the last are errors in the timing of the logged signals
_QUICKEST_S = 0.005
_PARTICLES = 128  # of the sampler in `_sample`
_ANNEALING_STEPS = 70
_MIXING_STEPS = 40
_TARGET_SKEW_S = 0.003  # about one period of the loop: the doubt in when the target was logged
_MISFIT = 0.03  # of the response, for what the model leaves out
_IMPLIED_MISFIT = 0.05  # that leaves out the controller's limits and notches too
_WIND_RADPS = 1.5  # at this frequency the air's own torque would be as large as the motors'
_PROVEN_CLEARANCE = 0.2  # with less, a loop rings enough to be seen
_CALM_RADPS = 0.3  # root mean square: the limit at which `incidents` sees an oscillation
_MAX_VELOCITY_NOISE_MPS = 0.02
_MAX_ATTITUDE_LAG_S = 0.025  # a guess: more would be an error in the log's clocks
_THROTTLE_LAGS_S = np.array([0, 0.01, 0.02, 0.03, 0.045, 0.06, 0.08])  # those tried, up to ArduCopter's own
_THRUST_DOUBT = 0.1  # guesses, as shares
_DRAG_DOUBT = 0.1


def flown_parameters(flights: Sequence[TrainingFlight]) -> dict[str, float]:
    """The values in force in the middle of the last flight that has any."""
    for each in reversed(flights):
        recording = each.flight.recording
        if has_gains(canonical(recording.parameters)) or each is flights[0]:
            values = recording.parameters_at(float(np.median(each.flight.time_s[each.usable])))
            return {name: float(value) for name, value in values.items() if np.isfinite(value) and name[:4] != "SIM_"}
    return {}


def learn_response(flights: Sequence[TrainingFlight], twin: Twin, parameters: Mapping[str, float]) -> Response:
    recording, copter, values = flights[-1].flight.recording, twin.copter, canonical(parameters)
    calm = np.bool_(all(map(_is_calm, flights)))
    if not copter.known or not copter.layout.any() or not judged(recording.autopilot, "copter"):
        return Response(calm=calm)
    layout = copter.layout[:, copter.motors > 0].astype(np.float64)
    each = (measure(one, layout, {**values, **canonical(one.flight.recording.parameters)}) for one in flights)
    if not (spectra := [one for one in each if one]):
        return Response(calm=calm)
    random = np.random.default_rng(0)
    draws = _sample(_likelihood(spectra), random)
    doubts = random.normal(size=(2, len(draws)))

    def airframes(draws: Floats, doubts: Floats) -> CopterResponse:
        ones, hover = np.ones(len(draws)), np.median([one.hover for one in spectra])
        loop_hz = values.get("SCHED_LOOP_RATE", 1 / LOOP_S)
        physical = _physical(draws)
        return CopterResponse(
            *physical[:-1],
            outer_delay_s=physical[-1] + _attitude_lag_s(spectra),
            loop_s=ones / np.clip(loop_hz, 200, 2000),
            hover=ones * hover,
            thrust_mps2=GRAVITY_MPS2 / hover * np.exp(_THRUST_DOUBT * doubts[0]),
            throttle_lag_s=ones * _throttle_lag_s(spectra, recording.autopilot),
            drag_ps=copter.drag_ps[0] * np.exp(_DRAG_DOUBT * doubts[1]),
            gyro_noise_radps=ones * np.median([one.gyro_noise_radps for one in spectra]),
            accel_noise_mps2=ones * np.median([one.accel_noise_mps2 for one in spectra]),
            velocity_noise_mps=ones * np.median([_velocity_noise_mps(one) for one in flights]),
        )

    if not (calm and has_gains(values)) and is_vague(airframes(draws, doubts)):
        return Response(calm=calm)  # little more than the prior
    if calm and has_gains(values):
        rig = bare_rig(recording.autopilot, "copter", airframes(draws, doubts), values)
        standing = rig.standing(rig.gains(rig.reference))
        least = standing.clearances[0][:, standing.cascade_of_loop < 3].min(axis=1)
        draws = draws[least >= min(_PROVEN_CLEARANCE, np.sort(least)[-LEARNED])]
    chosen = np.vstack([np.median(draws, axis=0), _spread_out(draws)])
    return Response(
        np.True_,
        calm,
        CopterResponse(*map(np.float32, airframes(chosen, doubts[:, :LEARNED] * (np.arange(LEARNED) > 0)))),
    )


def describe_response(response: Response) -> Iterator[str]:
    if response.known:
        frames = response.airframes
        roll, pitch, yaw = (f"{number(each[0])} ± {number(each.std())}" for each in frames.torque_radps2.T)
        lag, delay = (f"{1000 * each[0]:.0f} ± {1000 * each.std():.0f} ms" for each in (frames.lag_s, frames.delay_s))
        yield f"Rate loops: {roll}, {pitch} and {yaw} rad/s² for full output; lag {lag}, delay {delay}."


def _is_calm(example: TrainingFlight) -> bool:
    within_ticks = np.nan_to_num(example.flight.samples.spread[:, GYRO, 0])
    squares = np.sum(band(example.rate_radps, 0.1, 1.5) ** 2 + within_ticks, axis=1)
    return bool(np.median(squares[example.usable]) < _CALM_RADPS**2)


def _velocity_noise_mps(example: TrainingFlight) -> float:
    bends = bend(example.flight.samples.velocity[:, :2].astype(np.float64), 1)[example.usable]
    known = bends[np.isfinite(bends)]
    # Telemetry that is slower than the ticks holds its values, which is no noise.
    return min(float(robust_deviation(known)) / np.sqrt(2), _MAX_VELOCITY_NOISE_MPS) if len(known) else 0.0


def _physical(draws: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """The first fields of an `CopterResponse`, from draws that are standard normal before any flight is seen."""
    medians, deviations = np.array(list(_PRIOR.values())).T
    torque, pitch, yaw, damping, yaw_damping, lead, lag, delay, outer = (medians * np.exp(deviations * draws[:, :-3])).T
    return (
        np.column_stack([torque, torque * pitch, torque * yaw]),
        np.column_stack([damping, damping, yaw_damping]),
        np.outer(lead, [0, 0, 1]),
        lag,
        LOOP_S / 2 + delay * (lag + _QUICKEST_S),  # holding an output takes half a period
        outer,
    )


def _test(misfit_share: float, target: Array, *signals: Array) -> Callable[..., Floats]:
    """Anderson and Rubin's test at each frequency, as a log-likelihood of weights for the signals.

    The right weights leave a sum that does not follow the target. The first signal is the rate, and has weight 1.
    """
    stacked = np.stack(signals) * (signals[1] != 0)
    target = target * (signals[1] != 0)
    strength = np.sum(np.abs(target) ** 2, axis=0) / np.maximum(np.sum(target != 0, axis=0), 1)
    following = np.sum(target.conj() * stacked, axis=1)
    products = np.einsum("iwfa,jwfa->ijfa", stacked.conj(), stacked) * strength
    doubt = misfit_share**2 + (_WIND_RADPS / BAND_RADPS[:, None]) ** 6
    size = np.abs(following[0]).max() + 1e-30  # so that single precision will do
    following, products = (following / size).astype(np.complex64), (products / size**2).astype(np.complex64)
    misfit = (doubt * np.abs(following[0]) ** 2 + 1e-20).astype(np.float32)

    def log_likelihood(*weights: Array) -> Floats:
        weights = (np.float32(1), *weights)
        left = sum(weight * each for weight, each in zip(weights, following, strict=True))
        noise = sum(
            (weight.conj() * sum((1 + (j > i)) * products[i, j] * weights[j] for j in range(i, len(weights)))).real
            for i, weight in enumerate(weights)
        )
        # Student's tails, since one frequency may hold a resonance; halved, since neighbours share a window.
        return -2.5 * np.log1p(np.abs(left) ** 2 / (np.abs(noise) + misfit) / 4).sum(axis=(1, 2))

    return log_likelihood


def _likelihood(spectra: Sequence[Spectra]) -> Callable[[Floats], Floats]:
    """The rate must follow from the outputs that were logged, and from those that the parameters imply."""
    target, output, rate, forward, inner, outer = (np.concatenate([one[part] for one in spectra]) for part in range(6))
    s, skew_s = (1j * BAND_RADPS[:, None]).astype(np.complex64), max(one.skew_s for one in spectra)
    logged = _test(_MISFIT, target, rate, output, s * forward)
    implied = _test(_IMPLIED_MISFIT, *(each[..., :2] for each in (target, rate, forward, inner, outer)))

    def log_likelihood(draws: Floats) -> Floats:
        torque, damping, lead_s, lag_s, delay_s, outer_s = (
            each.astype(np.float32)[:, None] for each in _physical(draws)
        )
        lag_s, delay_s, outer_s = lag_s[..., None], delay_s[..., None], outer_s[..., None]
        G = rate_response(torque, damping, lead_s, lag_s, delay_s, s)
        # A slow outer loop moves its target in steps, and then it matters where in a step the log was written.
        output_late, target_late, steps = draws[:, -3:].T.astype(np.float32)[..., None, None]
        by_log = logged(-G * np.exp(-s * output_late * (skew_s + outer_s / 2)), G * (steps * outer_s))
        G, late = G[..., :2], np.exp(-s * outer_s)
        return by_log + implied(-G * (late * np.exp(-s * target_late * (_TARGET_SKEW_S + outer_s))), G, G * late)

    return log_likelihood


def _sample(log_likelihood: Callable[[Floats], Floats], random: np.random.Generator) -> Floats:
    """Draws from the posterior: annealed importance sampling, moved by ter Braak's differential evolution."""
    draws = random.normal(size=(_PARTICLES, _UNKNOWNS))
    fits, heat = log_likelihood(draws), 0.0
    for next_heat in np.r_[np.geomspace(0.005, 1, _ANNEALING_STEPS), np.ones(_MIXING_STEPS)]:
        weights = np.cumsum(np.exp((next_heat - heat) * (fits - fits.max())))
        kept = np.searchsorted(weights, (np.arange(_PARTICLES) + 0.5) / _PARTICLES * weights[-1])
        draws, fits, heat = draws[kept], fits[kept], next_heat
        apart = random.permutation(draws) - random.permutation(draws)
        moved = draws + random.uniform(0.1, 0.6, (_PARTICLES, 1)) * apart + random.normal(0, 0.003, draws.shape)
        moved_fits = log_likelihood(moved)
        odds = heat * (moved_fits - fits) - np.sum(moved**2 - draws**2, axis=1) / 2
        accepted = np.log(random.random(_PARTICLES)) < odds
        draws[accepted], fits[accepted] = moved[accepted], moved_fits[accepted]
    return draws


def _spread_out(draws: Floats) -> Floats:
    """Even steps through the draws, by how soon high gains would upset them."""
    torque, _, _, lag_s, delay_s, _ = _physical(draws)
    order = np.argsort(torque[:, 0] * (delay_s + 0.01) / (lag_s + 0.01))
    return draws[order[((np.arange(LEARNED - 1) + 0.5) / (LEARNED - 1) * len(draws)).astype(int)]]


def _attitude_lag_s(spectra: Sequence[Spectra]) -> float:
    """The fit takes the estimate of the attitude from the log, so it cannot see how late that is."""
    lags_s = [one.attitude_lag_s for one in spectra if np.isfinite(one.attitude_lag_s)]
    return float(np.clip(np.median(lags_s), 0, _MAX_ATTITUDE_LAG_S)) if lags_s else 0.0


def _throttle_lag_s(spectra: Sequence[Spectra], autopilot: str) -> float:
    """The lag from the logged throttle to the motors. Onboard logs show none, since theirs is filtered already."""
    asked, given = np.moveaxis(np.concatenate([one.throttle for one in spectra]), -1, 0)
    filtered: Array = asked * (given != 0) / (1 + _THROTTLE_LAGS_S[:, None, None] * 1j * BAND_RADPS)
    sizes = np.linalg.norm(filtered, axis=(1, 2)) * np.linalg.norm(given * (asked != 0)) + 1e-30
    agreement = np.sum(filtered.conj() * given, axis=(1, 2)).real / sizes
    lag_s = float(_THROTTLE_LAGS_S[np.argmax(agreement)])
    return lag_s if lag_s and agreement.max() > 0.7 else THROTTLE_LAG_S[autopilot]
