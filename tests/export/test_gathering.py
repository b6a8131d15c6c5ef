"""The gathering of a 400 Hz loop's readings, against the cutting of the same readings as a log."""

import numpy as np
import pymap3d
from numpy.testing import assert_allclose

from selfright.core.inputs.recording import Recording, Series
from selfright.core.signals import COLUMNS, motor_columns
from selfright.export.methods import samples_of
from selfright.export.signals import Readings, blank
from selfright.vehicle.sampling.from_log import GAUSS_PER_TESLA, to_flight

EACH_TICK, TICKS = 40, 60
ORIGIN = (47.0, 8.0, 400.0)


def test_a_loop_gives_the_samples_of_its_log():
    random, calls = np.random.default_rng(0), np.arange(1, EACH_TICK * TICKS + 1)
    time_s, rows = calls / 400 - 1e-9, blank(Readings, np.nan, len(calls))
    rows.gyro_new[:, 0], rows.gyro_new[:, 1] = True, (calls % 16 == 3) & (time_s < 3)  # the spare falls silent
    rows.accel_new[:, 0], rows.compass_new[:, 0] = random.random(len(calls)) < 0.7, calls % 7 == 0
    rows.baro_new[:, 0], rows.gps_new[:, 0] = calls % 50 == 1, (calls % 80 == 5) & (time_s < 2.5)
    rows.gps_fix[:, 0] = np.where((time_s > 1) & (time_s < 1.5), 1, 3)
    for values in (rows.gyro_radps, rows.accel_mps2, rows.compass_gauss, rows.baro_m, rows.gps_velocity_mps):
        values[:] = random.normal(0, 0.1, values.shape)
    rows.accel_mps2[..., 2] -= 9.81
    rows.accel_mps2[500:520], rows.compass_gauss[900:1100] = np.nan, 1e9
    rows.gps_position_m[:, 0] = (time_s[:, None] - time_s[4]) * [3, 2, 0]
    rows.outputs[:, :4] = random.uniform(0.3, 0.7, (len(calls), 4))

    def logged(signal, new, values):
        values = np.pad(values, ((0, 0), (0, len(COLUMNS[signal]) - values.shape[1])), constant_values=np.nan)
        return Series(time_s[new], values[new].astype(float), COLUMNS[signal])

    places = np.stack(pymap3d.ned2geodetic(*rows.gps_position_m[:, 0].astype(float).T, *ORIGIN), axis=1)
    gps = logged("gps", rows.gps_new[:, 0], np.hstack([places, rows.gps_velocity_mps[:, 0]]))
    gps.values[:, COLUMNS["gps"].index("fix")] = rows.gps_fix[rows.gps_new[:, 0], 0]
    signals = {
        "gps": {0: gps},
        "gyro": {slot: logged("gyro", rows.gyro_new[:, slot], rows.gyro_radps[:, slot]) for slot in (0, 1)},
        "accel": {0: logged("accel", rows.accel_new[:, 0], rows.accel_mps2[:, 0])},
        "compass": {0: logged("compass", rows.compass_new[:, 0], rows.compass_gauss[:, 0] / GAUSS_PER_TESLA)},
        "baro": {0: logged("baro", rows.baro_new[:, 0], rows.baro_m[:, :1])},
        "motors": {0: Series(time_s, rows.outputs[:, :4].astype(float), motor_columns([1, 2, 3, 4]))},
    }
    from_log = to_flight(Recording("loop", signals, "copter")).samples
    from_loop = samples_of(rows, EACH_TICK)
    for name in ("readings", "spread", "roughness", "age_s", "interval_s", "gps_fix", "outputs", "output_spread"):
        # In the first tick a log counts each sensor's first reading backwards too.
        assert_allclose(getattr(from_loop, name)[1:], getattr(from_log, name)[1:], rtol=1e-3, atol=1e-5, err_msg=name)
