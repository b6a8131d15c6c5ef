"""The second or two between a copter's legs touching and its motors stopping.

The guard needs about a second of flight to catch an IMU's fault, or its end, and the ground spoils the evidence. Left
alone, the autopilot takes gravity for acceleration, never sees that it has landed, and may lean against the ground
until it tips over. But a vehicle that stands needs no estimator: it neither turns nor climbs, and it feels one g,
straight up.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.sampling.sample import TICK_S, Sample, ticks
from selfright.vehicle.twin import Twin

# The share of the weight that is felt beyond the motors' thrust: the legs carry it. In the air, an accelerometer that
# lies by that share of a g looks the same, so the first is as large as a gentle landing allows.
_TOUCHING_SHARE, _RESTING_SHARE = 0.35, 0.12
_TARE_GAIN = TICK_S / 3  # legs soon take all the weight, so a share that stays is a lighter load
_MIN_WEIGHT = 0.6  # in g: below this it falls, whatever its throttle says
_LIFTED_TICKS = ticks(0.4)  # longer than a bounce
_STEADY_MPS2 = 1.0  # from one tick to the next; more is a blow or a slide, which says nothing of down
_SEATED_LIFT = 0.4  # of a hover's: no accelerometer that lies by less than half a g brings this about in the air
_MAX_ERROR_MPS2 = 1.0  # what ArduCopter's land detector allows


class Touchdown(NamedTuple):
    flown: Array  # since arming: the wait before take-off is no landing
    tare: Array  # the share that seems carried in the air
    contact: Array  # ticks left, unless the legs are felt again
    force_mps2: Array  # (3,): the last reading
    tilt_error_rad: Array  # (3,): the autopilot's attitude against the accelerometer's, about the body's axes
    weight_error_mps2: Array  # (3,): what is felt beyond one g
    seated: Array  # the legs carry most of the weight
    steadying: Array  # the IMU is not to be believed until the vehicle is disarmed or flies again

    @property
    def standing(self) -> Array:
        return self.contact > 0


def start() -> Touchdown:
    zero = np.zeros(3, np.float32)
    return Touchdown(np.False_, zero[0], zero[0], zero, zero, zero, np.False_, np.False_)


def step(
    twin: Twin, state: Touchdown, sample: Sample, phase: Phase, force_mps2: Array, down: Array, gyro_suspect: Array
) -> Touchdown:
    """`force_mps2` is the accelerometer less its fault, and `down` is where the autopilot has it, in body axes."""
    flown = (state.flown | phase.under_way) & sample.armed & twin.is_copter
    felt_mps2 = jnp.linalg.norm(force_mps2)
    lift = phase.response[0] / twin.copter.hover
    weight = felt_mps2 / GRAVITY_MPS2
    carried, idling = weight - lift - state.tare, lift < _SEATED_LIFT
    tare = ewma(state.tare, (weight - lift).clip(-1, 1), _TARE_GAIN * ~idling)
    by_twin = jnp.where(state.standing, carried > _RESTING_SHARE, phase.near_ground & (carried > _TOUCHING_SHARE))
    touching = jnp.where(twin.copter.known & jnp.isfinite(carried), by_twin, ~phase.under_way)
    touching &= weight > _MIN_WEIGHT
    contact = jnp.where(touching, _LIFTED_TICKS, jnp.maximum(state.contact - 1, 0)) * flown

    steady = flown & touching & (jnp.linalg.norm(force_mps2 - state.force_mps2) < _STEADY_MPS2)
    seated = flown & touching & twin.copter.known & idling
    tilt_error = jnp.where(steady, jnp.cross(force_mps2 / felt_mps2, down), 0)
    weight_error = jnp.where(steady & seated, force_mps2 * (1 - 1 / weight), 0)
    errors = jnp.nan_to_num(tilt_error), jnp.nan_to_num(weight_error)
    now = Touchdown(flown, tare, contact, force_mps2, *errors, seated, state.steadying)
    amiss = jnp.minimum(_error_mps2(state), _error_mps2(now)) > _MAX_ERROR_MPS2
    return now._replace(steadying=now.standing & (state.steadying | amiss | gyro_suspect))


def _error_mps2(state: Touchdown) -> Array:
    """The acceleration that the autopilot sees where there is none."""
    return jnp.linalg.norm(jnp.append(GRAVITY_MPS2 * state.tilt_error_rad, state.weight_error_mps2))
