"""A multicopter's controller in SI units, from ArduCopter's parameters or PX4's.

Both nest position, velocity, attitude and rate. ArduCopter shapes the attitude target and feeds its rate forward,
brakes by the square root of large errors, and closes a loop on vertical acceleration. PX4 does none of these, takes
its derivatives from the measurement alone, and filters the yaw torque.
"""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.tuning.course import Pace
from selfright.vehicle.tuning.pid import (
    UNLIMITED,
    Pid,
    Values,
    ardupilot_pid,
    limit,
    px4_pid,
    thread_map,
    time_constant,
)

_CENTIDEGREE_RAD = np.pi / 18000
_IDLE = 0.01  # of the throttle
_STEEPEST_RAD = np.radians(89)


class Gains(NamedTuple):
    """Each has a first axis of settings. Triples are roll, pitch and yaw, or north, east and down."""

    rate: Pid  # triples, from rad/s to a share of full torque
    torque_s: Array  # triple: a filter on that torque
    gyro_s: Array  # 1 / the corner of the gyro's second-order filter, in rad/s
    accel_s: Array
    angle_p: Array  # triple
    angle_braking_radps2: Array  # triple
    max_rate_radps: Array  # triple
    yaw_weight: Array
    shaped: Array  # 1 if the attitude target follows the demand smoothly, and its rate is fed forward
    shaping_s: Array
    shaping_radps2: Array  # triple
    turn_radps: Array  # of the heading target
    heading_tolerance_rad: Array  # a waypoint is not reached until the heading is this near
    max_lean_rad: Array
    position_p: Array  # triple
    position_braking_mps2: Array
    max_closing_mps: Array  # level, up and down: what the position loop may add to the target's own speed
    max_speed_mps: Array  # the same three, for the sum
    speed_s: Array  # a filter on the measured velocity
    velocity: Pid  # triples, from m/s to m/s2
    lift: Pid  # from m/s2 upward to throttle
    hover: Array  # the throttle that is fed forward
    min_throttle: Array
    max_throttle: Array
    throttle_mix: Array  # how far toward `hover` the throttle may be raised to make room for torque
    yaw_headroom: Array
    mixing: Array  # triple: each motor's thrust for full torque, on a quadcopter
    pace: Pace


def _triple(*parts: Array) -> Array:
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def _named(values: Values, pattern: str, parts: str) -> Array:
    return _triple(*(values[pattern.format(part)] for part in parts.split()))


def arducopter(v: Values) -> Gains:
    zero = 0 * v["ANGLE_MAX"]
    shaping = limit(_named(v, "ATC_ACCEL_{}_MAX", "R P Y") * _CENTIDEGREE_RAD)
    braking = np.clip(shaping / 2, np.radians([40, 40, 10]), np.radians([720, 720, 120]))
    level = ardupilot_pid(v, "PSC_VELXY", unit=0.01)
    lift = ardupilot_pid(v, "PSC_ACCZ", gain=0.1, unit=0.001)  # from cm/s2 to thousandths of the throttle
    hover = np.clip(v["MOT_THST_HOVER"], 0.125, 0.6875)
    climb, acceleration = v["WPNAV_SPEED_UP"] / 100, np.where(v["WPNAV_ACCEL"] > 0, v["WPNAV_ACCEL"] / 100, 2.5)
    speed, descent = v["WPNAV_SPEED"] / 100, np.abs(v["WPNAV_SPEED_DN"]) / 100
    lean = np.where(v["PSC_ANGLE_MAX"] > 0, np.radians(v["PSC_ANGLE_MAX"]), v["ANGLE_MAX"] * _CENTIDEGREE_RAD)
    return Gains(
        rate=thread_map(*(ardupilot_pid(v, f"ATC_RAT_{axis}") for axis in ("RLL", "PIT", "YAW"))),
        torque_s=_triple(zero, 0, 0),
        gyro_s=time_constant(v["INS_GYRO_FILTER"]),
        accel_s=time_constant(v["INS_ACCEL_FILTER"]),
        angle_p=_named(v, "ATC_ANG_{}_P", "RLL PIT YAW"),
        angle_braking_radps2=np.where(shaping < UNLIMITED, braking, UNLIMITED),
        max_rate_radps=limit(np.radians(_named(v, "ATC_RATE_{}_MAX", "R P Y"))),
        yaw_weight=zero + 1,
        shaped=zero + 1,
        shaping_s=np.maximum(v["ATC_INPUT_TC"], 0.01),
        shaping_radps2=shaping,
        turn_radps=limit(v["ATC_SLEW_YAW"] * _CENTIDEGREE_RAD),
        heading_tolerance_rad=zero + UNLIMITED,
        max_lean_rad=np.clip(lean, 0, _STEEPEST_RAD),
        position_p=_named(v, "PSC_POS{}_P", "XY XY Z"),
        position_braking_mps2=acceleration,
        max_closing_mps=limit(_triple(speed, climb, descent)),
        max_speed_mps=_triple(zero + UNLIMITED, UNLIMITED, UNLIMITED),
        speed_s=zero,
        velocity=thread_map(level, level, ardupilot_pid(v, "PSC_VELZ")),
        lift=lift._replace(i=v["PSC_ACCZ_I"] / 10, max_integral=np.maximum(lift.max_integral, hover)),
        hover=hover,
        min_throttle=zero + _IDLE,
        max_throttle=zero + 1,
        throttle_mix=v["ATC_THR_MIX_MAX"],
        yaw_headroom=v["MOT_YAW_HEADROOM"] / 1000,
        mixing=_triple(zero + 0.5, 0.5, 0.5),
        pace=Pace(speed, climb, descent, climb, acceleration),
    )


def px4(v: Values) -> Gains:
    zero = 0 * v["MC_YAW_P"]
    zeros = _triple(zero, 0, 0)
    k, p, i, d, ff, most = (_named(v, f"MC_{{}}RATE_{term}", "ROLL PITCH YAW") for term in [*"KPID", "FF", "MAX"])
    max_integral = _named(v, "MC_{}R_INT_LIM", "R P Y")
    slope_s = zeros + time_constant(v["IMU_DGYRO_CUTOFF"])[:, None]
    level_p, level_i, level_d = (_named(v, f"MPC_{{}}_VEL_{term}_ACC", "XY XY Z") for term in "PID")
    velocity_slope_s = zeros + time_constant(v["MPC_VELD_LP"])[:, None]
    weight = np.clip(v["MC_YAW_WEIGHT"], 0, 1)
    up, down, hover = v["MPC_Z_VEL_MAX_UP"], v["MPC_Z_VEL_MAX_DN"], v["MPC_THR_HOVER"]
    climb, descent = np.minimum(v["MPC_Z_V_AUTO_UP"], up), np.minimum(v["MPC_Z_V_AUTO_DN"], down)
    cruise = np.minimum(v["MPC_XY_CRUISE"], v["MPC_XY_VEL_MAX"])
    return Gains(
        rate=px4_pid(k * p, k * i * (max_integral > 0), k * d, ff, max_integral, slope_s),
        torque_s=_triple(0, 0, time_constant(v["MC_YAW_TQ_CUTOFF"])),
        gyro_s=time_constant(v["IMU_GYRO_CUTOFF"]),
        accel_s=zero + time_constant(np.float32(30)),  # IMU_ACCEL_CUTOFF by default; no loop reads it
        angle_p=_triple(v["MC_ROLL_P"], v["MC_PITCH_P"], v["MC_YAW_P"] * (weight > 1e-4)),
        angle_braking_radps2=zeros + UNLIMITED,
        max_rate_radps=np.radians(most),
        yaw_weight=np.maximum(weight, 1e-2),
        shaped=zero,
        shaping_s=zero + 0.15,  # of the heading alone
        shaping_radps2=zeros + np.radians(60),  # MPC_YAWRAUTO_ACC by default
        turn_radps=np.radians(v["MPC_YAWRAUTO_MAX"]),
        heading_tolerance_rad=np.radians(v["MIS_YAW_ERR"]),
        max_lean_rad=np.clip(np.radians(v["MPC_TILTMAX_AIR"]), 0, _STEEPEST_RAD),
        position_p=_named(v, "MPC_{}_P", "XY XY Z"),
        position_braking_mps2=zero + UNLIMITED,
        max_closing_mps=zeros + UNLIMITED,
        max_speed_mps=_triple(v["MPC_XY_VEL_MAX"], up, down),
        speed_s=time_constant(v["MPC_VEL_LP"]),
        velocity=px4_pid(level_p, level_i, level_d, zeros, zeros + GRAVITY_MPS2, velocity_slope_s),
        lift=px4_pid(zero, zero, zero, hover / GRAVITY_MPS2, zero, zero),
        hover=hover,
        min_throttle=np.maximum(v["MPC_THR_MIN"], _IDLE),
        max_throttle=v["MPC_THR_MAX"],
        throttle_mix=zero,
        yaw_headroom=zero,
        mixing=_triple(zero + np.sqrt(0.5), np.sqrt(0.5), 1),
        pace=Pace(cruise, climb, descent, np.minimum(v["MPC_TKO_SPEED"], climb), v["MPC_ACC_HOR"]),
    )
