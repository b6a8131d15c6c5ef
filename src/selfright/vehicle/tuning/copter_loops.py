"""A multicopter's loops about a hover, as frequency responses of shape (settings, airframes, frequencies)."""

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.tuning.airframes import CopterResponse, position_delay_s
from selfright.vehicle.tuning.cascade import Gains
from selfright.vehicle.tuning.margins import Cascade, S, sampled
from selfright.vehicle.tuning.pid import responses

_STIFF_WIND_MPS = 8.0  # the start of a fresh breeze, Beaufort 5


def second_order(corner_s: Array, s: Array) -> Array:
    """A Butterworth filter, which both firmwares put on the IMU."""
    return 1 / (1 + corner_s * s * (2**0.5 + corner_s * s))


def rate_response(torque: Array, damping_ps: Array, lead_s: Array, lag_s: Array, delay_s: Array, s: Array) -> Array:
    """From the controller's output to the true rate."""
    return torque * (1 + lead_s * s) * np.exp(-delay_s * s) / ((1 + lag_s * s) * (s + damping_ps))


def cascades(gains: Gains, airframe: CopterResponse) -> list[Cascade]:
    def setting(value: Array) -> Array:
        return value[:, None, None]

    body = CopterResponse(*(field[..., None] for field in airframe))
    z, integral = sampled(float(airframe.loop_s[0])), 1 / S
    gyro = second_order(setting(gains.gyro_s), S)
    rate_forward, rate_back = (
        each[:, None] / (1 + gains.torque_s[:, None, :, None] * z) for each in responses(gains.rate, z)
    )
    speed_forward, speed_back = (each[:, None] for each in responses(gains.velocity, z))
    speed_back = speed_back / (1 + gains.speed_s[:, None, None, None] * S)
    shaped = setting(gains.shaped)
    shaping = 1 / (1 + shaped * setting(gains.shaping_s) * S)
    late, position_late, found = np.exp(-body.outer_delay_s * S), np.exp(-position_delay_s(body) * S), []
    for axis, (name, way) in enumerate([("roll", "sideways"), ("pitch", "forward"), ("yaw", "")]):
        own = body.torque_radps2[:, axis], body.damping_ps[:, axis], body.lead_s[:, axis]
        plant = rate_response(*own, body.lag_s, body.delay_s, S)
        angle_p = setting(gains.angle_p[:, axis])
        rate = 1 + plant * (rate_back[:, :, axis] * gyro)
        to_angle = plant * late * (rate_forward[:, :, axis] * integral)
        angle = rate + to_angle * angle_p
        if not way:
            found.append(Cascade(("yaw rate", "heading"), (rate, angle)))
            continue
        to_speed = to_angle * ((angle_p + shaped * S) * shaping) * (position_late / (S + body.drag_ps))
        speed = angle + to_speed * speed_back[:, :, 0]
        position = speed + to_speed * (speed_forward[:, :, 0] * setting(gains.position_p[:, 0]) * integral)
        loops = (f"{name} rate", f"{name} angle", f"{way} speed", f"{way} position")
        found.append(Cascade(loops, (rate, angle, speed, position)))

    lift_forward, lift_back = (each[:, None] for each in responses(gains.lift, z))
    thrust = body.thrust_mps2 * np.exp(-body.delay_s * S) / ((1 + body.lag_s * S) * (1 + body.throttle_lag_s * z))
    plant = thrust / (S + body.drag_ps)
    lift = 1 + plant * (S * lift_back * second_order(setting(gains.accel_s), S))
    climb = lift + plant * (lift_forward * speed_back[:, :, 2])
    height = climb + plant * (lift_forward * speed_forward[:, :, 2] * setting(gains.position_p[:, 2]) * integral)
    return [*found, Cascade(("vertical acceleration", "climb rate", "height"), (lift, climb, height))]


def reserves(gains: Gains, airframe: CopterResponse) -> list[Array]:
    """What margins cannot show: each is 1 or more where a limit leaves room, or a loop is firm enough to be of use.

    They steer the search and rank the suspects. No verdict rests on them: that takes a flight.
    """
    level = gains.velocity
    wind_mps2 = airframe.drag_ps[0] * _STIFF_WIND_MPS
    return [
        np.tan(gains.max_lean_rad) * GRAVITY_MPS2 / (wind_mps2 + 1),
        gains.max_throttle / (1.4 * airframe.hover[0]),
        0.6 * airframe.hover[0] / gains.min_throttle,
        *(gains.rate.max_pd / 0.1).T.clip(max=2),
        (gains.lift.max_pd / 0.1).clip(max=2),
        *(1.2 - np.abs(gains.rate.slope_ff) * airframe.torque_radps2[0] / 10).T,
        *(1.2 - np.abs(level.ff[:, 1:]) / 2).T,
        1.5 - 2 * np.abs(np.log(np.maximum(gains.hover, 0.01) / airframe.hover[0])) / 3,
        *(gains.rate.p * airframe.torque_radps2[0] / [5, 5, 0.5]).T,
        *(gains.angle_p / [2.5, 2.5, 1]).T,
        *(gains.max_rate_radps / [1, 1, 0.3]).T,
        *(gains.shaping_radps2 / [3, 3, 0.3] + 1 - gains.shaped[:, None]).T,
        *(gains.position_p[:, 1:] / 0.4).T,
        level.p[:, 0] / 0.8,
        level.p[:, 2] / 1.5,
        (level.p[:, 0] * gains.position_p[:, 0] + level.i[:, 0]) / wind_mps2 * 2,
        gains.heading_tolerance_rad / np.radians(3),
    ]
