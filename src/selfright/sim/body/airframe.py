"""A multicopter's constants, drawn from a seed. Ranges are guesses at ordinary craft that fly on stock gains."""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2
from selfright.sim.parameters import DEFAULTS, PX4_OUTPUT_RANGE

MAX_MOTORS = 8  # smaller frames are padded with motors of no strength, so that one compiled step serves all
FULL_VOLTAGE_V = 16.8  # four lithium-polymer cells
EMPTY_VOLTAGE_V = 14.0
NOMINAL_VOLTAGE_V = 15.4  # at which `max_thrust_n` holds


class Frame(NamedTuple):
    name: str
    frame_class: int  # FRAME_CLASS
    mav_type: int
    bearings_deg: tuple[float, ...]  # of motor 1, 2, ... clockwise from the nose
    spins: tuple[int, ...]  # 1 is counter-clockwise from above, which yaws the body to the right


# The X frames of ArduPilot's AP_MotorsMatrix.
FRAMES = {
    4: Frame("QUAD", 1, 2, (45, -135, -45, 135), (1, 1, -1, -1)),
    6: Frame("HEXA", 2, 13, (90, -90, -30, 150, 30, -150), (-1, 1, -1, 1, 1, -1)),
    8: Frame("OCTA", 3, 14, (22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), (-1, -1, 1, 1, 1, 1, -1, -1)),
}


class Build(NamedTuple):
    """How a kind of craft differs from an ordinary one, and how its owner has tuned it: all as multiples."""

    agility: float  # how hard full stick turns it
    motor_lag: float
    rate_gains: float  # of roll and pitch
    rate_damping: float  # their D terms
    yaw_gains: float
    angle_gains: float


# Guesses at a racer, which stock gains shake, and at a heavy lifter, which they let wallow.
BUILDS = {
    "ordinary": Build(1, 1, 1, 1, 1, 1),
    "nimble": Build(7, 0.8, 0.17, 0.17, 0.3, 1),
    "heavy": Build(0.2, 2, 3, 6, 2, 0.8),
}


class Multicopter(NamedTuple):
    fitted: Array  # (MAX_MOTORS,): 1 for a motor that exists
    mixer: Array  # (MAX_MOTORS, 3): the autopilot's roll, pitch and yaw factors, at most 0.5
    mass_kg: Array
    inertia_kgm2: Array  # (3,)
    lever_m: Array  # (MAX_MOTORS, 3): torque for each newton of thrust
    max_thrust_n: Array  # (MAX_MOTORS,)
    thrust_expo: Array  # the share of thrust that goes with the square of the rotor's speed
    motor_lag_s: Array  # (MAX_MOTORS,)
    rotor_momentum_nms: Array  # (MAX_MOTORS,): at full speed, signed by spin
    rotor_drag_ps: Array  # (3,): deceleration for each m/s of airspeed, at hover thrust
    body_drag_pm: Array  # (3,): the same for the square of airspeed
    flapping_radpms: Array  # angular acceleration for each m/s of airspeed, tilting the craft away from it
    spin_damping_ps: Array
    hover_current_a: Array
    capacity_as: Array
    resistance_ohm: Array


def draw_airframe(random: np.random.Generator, motors: int, build: Build = BUILDS["ordinary"]) -> Multicopter:
    frame, uniform = FRAMES[motors], random.uniform
    fitted = (np.arange(MAX_MOTORS) < motors).astype(float)
    bearing = np.radians(np.resize(frame.bearings_deg, MAX_MOTORS))
    spin = np.resize(frame.spins, MAX_MOTORS) * fitted
    geometry = np.stack([-np.sin(bearing), np.cos(bearing), spin], axis=1) * fitted[:, None]
    mixer = 0.5 * geometry / np.abs(geometry).max(axis=0)

    mass_kg = uniform(0.3, 0.55) * motors
    arm_m = uniform(0.1, 0.14) * np.sqrt(motors)
    thrust_n = uniform(2.1, 2.7) * mass_kg * GRAVITY_MPS2 / motors
    lever_m = geometry * [arm_m, arm_m, uniform(0.09, 0.12) * arm_m]
    # Inertia follows from how hard full stick turns the craft, which is what stock gains presume.
    authority_radps2 = build.agility * uniform(100, 150) * uniform(0.92, 1.08, 2)
    inertia = thrust_n * (lever_m * mixer).sum(axis=0)[:2] / authority_radps2
    off_centre_m = np.append(random.normal(0, 0.012 * arm_m, 2), 0)
    leaning_motors_m = np.outer(random.normal(0, 0.004 * arm_m, MAX_MOTORS), [0, 0, 1])
    hover_current_a = uniform(9, 12) * mass_kg
    return Multicopter(
        fitted=fitted,
        mixer=mixer,
        mass_kg=mass_kg,
        inertia_kgm2=np.append(inertia, uniform(0.8, 0.95) * inertia.sum()),
        lever_m=lever_m + off_centre_m + leaning_motors_m,
        max_thrust_n=thrust_n * fitted * random.normal(1, 0.025, MAX_MOTORS),
        thrust_expo=uniform(0.8, 0.95),
        motor_lag_s=build.motor_lag * uniform(0.03, 0.05) * uniform(0.9, 1.1, MAX_MOTORS),
        rotor_momentum_nms=thrust_n * lever_m[:, 2] * uniform(0.06, 0.1),
        rotor_drag_ps=uniform(0.13, 0.22) * np.array([1, 1, uniform(1, 2)]),
        body_drag_pm=uniform(0.004, 0.008) * uniform([0.8, 0.8, 1.5], [1.2, 1.2, 2.5]),
        flapping_radpms=uniform(0.1, 0.3),
        spin_damping_ps=uniform(0.3, 0.8),
        hover_current_a=hover_current_a,
        capacity_as=hover_current_a * uniform(900, 1400),
        resistance_ohm=uniform(0.4, 0.7) / hover_current_a,
    )


def owners_tune(build: Build) -> dict[str, float]:
    """The gains that suit a build, for either autopilot."""
    rates = ("ATC_RAT_RLL_{}", "ATC_RAT_PIT_{}", "MC_ROLLRATE_{}", "MC_PITCHRATE_{}")
    groups = (
        (rates, "PI", build.rate_gains),
        (rates, "D", build.rate_damping),
        (("ATC_RAT_YAW_{}", "MC_YAWRATE_{}"), "PI", build.yaw_gains),
        (("ATC_ANG_RLL_{}", "ATC_ANG_PIT_{}", "MC_ROLL_{}", "MC_PITCH_{}"), "P", build.angle_gains),
    )
    return {
        name: DEFAULTS[name] * factor
        for loops, terms, factor in groups
        for name in (loop.format(term) for loop in loops for term in terms)
    }


def hover_throttle(airframe: Multicopter, autopilot: str = "ardupilot") -> float:
    """MOT_THST_HOVER, or MPC_THR_HOVER, as the autopilot would have learned it."""
    share = airframe.mass_kg * GRAVITY_MPS2 / airframe.max_thrust_n.sum()
    speed = np.roots([airframe.thrust_expo, 1 - airframe.thrust_expo, -share]).max()
    if autopilot == "px4":
        return float((speed - PX4_OUTPUT_RANGE[0]) / np.ptp(PX4_OUTPUT_RANGE))
    output = (speed - DEFAULTS["MOT_SPIN_MIN"]) / (DEFAULTS["MOT_SPIN_MAX"] - DEFAULTS["MOT_SPIN_MIN"])
    expo = DEFAULTS["MOT_THST_EXPO"]
    return float((1 - expo) * output + expo * output**2)
