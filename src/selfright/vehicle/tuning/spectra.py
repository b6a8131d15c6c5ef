"""What a log's fastest signals show of the way from the controller's output to the gyro.

In closed loop the output mostly answers noise, and a plain fit would find the controller's inverse. So both signals
are projected on the attitude target, which the noise does not move: an instrumental variable.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import robust_deviation
from selfright.core.inputs.recording import Floats, Recording, Series
from selfright.core.output_functions import MOTOR_OF_FUNCTION
from selfright.core.rotation import from_euler, to_rotvec
from selfright.core.signals import MOTORS
from selfright.vehicle.tuning.airframes import LOOP_S, CopterResponse
from selfright.vehicle.tuning.copter_loops import second_order
from selfright.vehicle.tuning.pid import responses, time_constant
from selfright.vehicle.tuning.rig import bare_rig, has_gains
from selfright.vehicle.twin.airframe import TrainingFlight

_STEP_S = 0.01  # of the grid that the signals are put on
_WINDOW = 256  # steps
_BINS = np.arange(2, 21)  # 0.8 to 7.8 Hz: slower motion is swayed by the wind, and no target moves faster
BAND_RADPS = 2 * np.pi * _BINS / (_WINDOW * _STEP_S)
_USABLE_SHARE = 0.3  # of the slower signal's rate
READ_BACK_S = 0.051  # AP_IOMCU.cpp
_TIMELY_S = 0.05  # a throttle that is logged less often cannot show a lag


class Spectra(NamedTuple):
    """Each is (windows, frequencies, axes), and zero at frequencies that the log is too slow for."""

    target: Array  # how the attitude target turns, in its own axes
    output: Array
    rate: Array  # as it was before the gyro's filter
    forward: Array  # the output that the controller gives for the target, by its parameters; zero without them
    inner: Array  # what it takes away for the rate
    outer: Array  # and for the attitude
    throttle: Array  # the last axis is what was asked for, and what the motors got
    hover: float
    attitude_lag_s: float  # of the autopilot's estimate behind the true attitude; NaN if the log cannot show it
    skew_s: float  # the doubt in the time between the two signals
    gyro_noise_radps: float
    accel_noise_mps2: float


def _interval_s(series: Series) -> float:
    return float(np.median(np.diff(series.time_s)))


def _is_read_back(recording: Recording, values: Mapping[str, float]) -> bool:
    """Whether the first motor hangs on ArduPilot's IO processor, whose outputs are known only as last read back."""
    on_io = any(MOTOR_OF_FUNCTION.get(values.get(f"SERVO{channel}_FUNCTION", 0)) == 1 for channel in range(1, 9))
    return recording.autopilot == "ardupilot" and values.get("BRD_IO_ENABLE", 0) > 0 and on_io


def _thrusts(outputs: Floats, autopilot: str, values: Mapping[str, float]) -> Floats:
    """What the mixer asked of each motor, by undoing the firmware's thrust curve."""
    if autopilot == "px4":
        expo = values.get("THR_MDL_FAC", 0.0)
    else:
        expo, low, high = (
            values.get(*pair) for pair in (("MOT_THST_EXPO", 0.65), ("MOT_SPIN_MIN", 0.15), ("MOT_SPIN_MAX", 0.95))
        )
        outputs = (outputs - low) / max(high - low, 0.1)
    return (1 - expo) * outputs + expo * outputs**2


def _mixer(layout: Floats, autopilot: str) -> Floats:
    """(3, motors): each firmware scales its factors in its own way."""
    largest = np.abs(layout).max(axis=1, keepdims=True)
    if autopilot != "px4":
        return 0.5 * layout / largest
    tilting = np.sqrt(np.sum(layout[:2] ** 2, axis=1) / (np.sum(np.abs(layout[:2]) > 1e-3, axis=1) / 2)).max()
    return layout / [[tilting], [tilting], largest[2]]


def _controller(autopilot: str, values: Mapping[str, float]) -> Array:
    """(3, 1, frequencies, axes): the factors of `forward`, `inner` and `outer`. Yaw is too often at a limit."""
    rig = bare_rig(autopilot, "copter", CopterResponse(), values)
    gains, s = rig.gains(rig.reference), 1j * BAND_RADPS
    forward, back = (each[0] for each in responses(gains.rate, (1 - np.exp(-s * LOOP_S)) / LOOP_S))
    outer = forward * gains.angle_p[0, :, None] / s
    factors = np.stack([outer + gains.shaped * forward, back * second_order(gains.gyro_s, s), outer])
    return factors.mT[:, None] * [1, 1, 0] * has_gains(values)


def _lag_s(late: Array, early: Array, target: Array) -> float:
    """Between two spectra of one motion. Only what follows the target counts, since vibration is in both."""
    target = target * (late != 0) * (early != 0)
    cross = np.sum(target * late.conj(), axis=(0, 2)) * np.sum(target.conj() * early, axis=(0, 2))
    if not cross.any():
        return np.nan
    return float(np.quantile(np.angle(cross) / BAND_RADPS, 0.5, weights=np.abs(cross), method="inverted_cdf"))


def measure(example: TrainingFlight, layout: Floats, values: Mapping[str, float]) -> Spectra | None:
    """`layout` is (3, motors), and `values` are canonical. None if the log has too little."""
    flight, autopilot = example.flight, example.flight.recording.autopilot
    gyro, accel, motors, target, throttle = map(
        flight.recording.first, ("gyro", "accel", MOTORS, "attitude_target", "throttle")
    )
    throttle = throttle if throttle and len(throttle) > 1 else None
    if not gyro or not accel or not motors or motors.values.shape[1] != layout.shape[1] or not example.driven.any():
        return None
    usable_s = flight.time_s[example.driven]
    starts_s = usable_s[:: round(_WINDOW * _STEP_S * 5)]
    ends = np.minimum(np.searchsorted(usable_s, starts_s) + round(_WINDOW * _STEP_S * 10), len(usable_s) - 1)
    starts_s = starts_s[np.abs(usable_s[ends] - starts_s - _WINDOW * _STEP_S) < 0.1]
    if len(starts_s) < 2:
        return None
    grid_s = starts_s[:, None] + np.arange(_WINDOW + 1) * _STEP_S

    def spectrum(series: Series, columns: Floats, integrated: bool = False) -> Array:
        """Of the changes, whose spectrum is flat enough not to leak; less the smoothing that interpolation adds.

        A signal that is `integrated` from the others is differenced once more for the window. Otherwise more of
        its slower motion would leak in than of theirs, and the body would seem to answer sooner than it does.
        """
        known = np.isfinite(columns).all(axis=1)
        if known.sum() < 2:
            return np.zeros((len(grid_s), len(_BINS), columns.shape[1]), complex)
        changes = np.diff([np.interp(grid_s, series.time_s[known], column) for column in columns[known].T])
        cycles = BAND_RADPS / (2 * np.pi) * _interval_s(series)
        kept = (cycles < _USABLE_SHARE) / np.sinc(np.minimum(cycles, 0.5)) ** 2
        if integrated:
            changes, kept = np.gradient(changes, axis=-1), kept / (1j * np.sin(BAND_RADPS * _STEP_S))
        return np.moveaxis(np.fft.rfft(changes * np.hanning(_WINDOW))[..., _BINS] * kept, 0, -1)

    def in_flight(series: Series) -> Floats:
        return series.values[np.interp(series.time_s, flight.time_s, example.driven) > 0.5]

    def noise(series: Series) -> float:
        changes = np.diff(in_flight(series), axis=0)
        return (
            float(robust_deviation(changes[np.isfinite(changes)]) / np.sqrt(2)) if np.isfinite(changes).any() else 0.0
        )

    thrusts, level = _thrusts(motors.values, autopilot, values), example.attitude[example.driven, 2, 2]
    collective = thrusts.mean(axis=1)
    hover = lifted = float(np.nanmedian(np.interp(usable_s, motors.time_s, collective) * level))
    if throttle and autopilot != "px4":
        # ArduPilot scales its outputs for the battery and the air, which the throttle that it logs does not show.
        asked = float(np.nanmedian(np.interp(usable_s, throttle.time_s, throttle["throttle"])))
        hover = asked if 0.6 * lifted < asked < 1.6 * lifted else lifted
    if not hover > 0.02:
        return None
    output = spectrum(motors, thrusts @ np.linalg.pinv(_mixer(layout, autopilot)) * hover / lifted)
    if stale := _is_read_back(flight.recording, values):
        # What is sampled from a held value is, on average, late by half the hold and smoothed over it.
        turns = BAND_RADPS[:, None] * READ_BACK_S
        output *= np.exp(0.5j * turns) / np.sinc(turns / (2 * np.pi))
    cutoff_hz = 0.0 if autopilot == "px4" else values.get("INS_GYRO_FILTER", 20.0)  # PX4 filters only its own copy
    smoothing = second_order(time_constant(np.array(cutoff_hz)), 1j * BAND_RADPS)[:, None]
    rate = spectrum(gyro, gyro.values) / smoothing

    def turning(angles: Series | None) -> Array:
        if not angles or len(angles) < 3:
            return 0 * rate
        attitude, time_s = from_euler(angles.values), angles.time_s
        rates = to_rotvec(attitude[:-1].mT @ attitude[1:]) / np.diff(time_s)[:, None]
        averaged = np.sinc(np.minimum(BAND_RADPS / (2 * np.pi) * _interval_s(angles), 0.5))
        return spectrum(Series((time_s[:-1] + time_s[1:]) / 2, rates, angles.columns), rates) / averaged[:, None]

    aims, believed = turning(target), turning(flight.recording.first("attitude"))
    seen = (rate != 0) & (aims != 0)
    forward, inner, outer = _controller(autopilot, values) * (seen & (believed != 0))
    asked_for = (
        spectrum(throttle, throttle.values) if throttle and _interval_s(throttle) < _TIMELY_S else 0 * rate[..., :1]
    )
    together = np.isin(motors.time_s, gyro.time_s).mean() > 0.9
    return Spectra(
        target=aims * (rate != 0),
        output=output * seen,
        rate=spectrum(gyro, gyro.values, integrated=True) / smoothing * (aims != 0),
        forward=forward * aims,
        inner=inner * rate,
        outer=outer * believed,
        throttle=np.concatenate([asked_for, spectrum(motors, collective[:, None])], axis=-1),
        hover=hover,
        attitude_lag_s=_lag_s(believed[..., :2], rate[..., :2], aims[..., :2]),
        skew_s=READ_BACK_S / 10 if stale else 0.0005 if together else 0.003,
        gyro_noise_radps=noise(gyro),
        accel_noise_mps2=noise(accel),
    )
