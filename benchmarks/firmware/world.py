"""Our simulator's body, wind and sensors, a substep at a time, for an autopilot that is not ours."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks.firmware.plans import Plan
from selfright.core.compilation import enable_cache
from selfright.core.rotation import orthonormalise, to_euler
from selfright.sim import sensors
from selfright.sim.attack.faults import Faults, SensorFault
from selfright.sim.body import physics
from selfright.sim.body.airframe import MAX_MOTORS, draw_airframe
from selfright.sim.clock import SUBSTEPS, TICK_HZ
from selfright.sim.noise import draw_noise

AIRFRAME_SEED = 0  # one vehicle for all flights, as a model belongs to one
INERTIA_SCALE = 1.6  # ours suit ArduPilot's stock gains, and PX4's mixer gives more torque for the same gain
NOISE_TICKS = 300 * TICK_HZ  # then it repeats
_HONEST = SensorFault(0.0, False)
_NO_FAULTS = Faults(*[_HONEST] * 5, np.False_, 1.0, None)


class View(NamedTuple):
    imus: np.ndarray  # (2, 6): gyro, then accelerometer
    compass_gauss: np.ndarray
    baro_m: float
    gps: np.ndarray  # position from home, then velocity
    gps_new: bool
    motion: np.ndarray  # true: position, velocity, roll and pitch, and their rates
    crashed: bool


class World:
    def __init__(self, plan: Plan) -> None:
        enable_cache()
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # a step is then a third of the work
        built = np.random.default_rng(AIRFRAME_SEED)
        airframe, self._calibration = draw_airframe(built, 4), sensors.draw_calibration(built)
        self.airframe = airframe._replace(inertia_kgm2=INERTIA_SCALE * airframe.inertia_kgm2)
        noise = draw_noise(np.random.default_rng(plan.seed), NOISE_TICKS, plan.wind_mps)
        body = physics.at_rest(np.radians(plan.heading_deg), 1.0)
        # Flat arrays, since a call costs more for each array than the step itself does.
        self._state, self._unflatten = ravel_pytree(jax.tree.map(jnp.asarray, (body, sensors.switch_on(body))))
        self._unflatten_noise = ravel_pytree(jax.tree.map(lambda rows: jnp.asarray(rows[0]), noise))[1]
        self._noise = np.hstack([rows.reshape(NOISE_TICKS, -1) for rows in noise], dtype=np.float32)
        self._step = jax.jit(self._pure_step)
        self.substeps = 0

    def step(self, outputs: list[float]) -> View:
        tick, substep = divmod(self.substeps, SUBSTEPS)
        self.substeps += 1
        given = np.concatenate([[substep], outputs[:MAX_MOTORS], self._noise[tick % NOISE_TICKS]], dtype=np.float32)
        self._state, seen = self._step(self._state, given)
        seen = np.array(seen, float)
        gps_new = substep == 0 and seen[22] > 0
        return View(seen[:12].reshape(2, 6), seen[12:15], seen[15], seen[16:22], gps_new, seen[23:33], seen[33] > 0)

    def _pure_step(self, state: jax.Array, given: jax.Array) -> tuple[jax.Array, jax.Array]:
        (body, sensed), noise = self._unflatten(state), self._unflatten_noise(given[1 + MAX_MOTORS :])
        substep, outputs = given[0].astype(int), given[1 : 1 + MAX_MOTORS]
        wind_mps = physics.wind_at(-body.position_m[2], noise.wind_mps)
        body = physics.move(self.airframe, body, jnp.clip(outputs, 0, 1), 1.0, wind_mps)
        body = body._replace(attitude=orthonormalise(body.attitude))
        errors = (noise.vibration[substep], noise.imu[substep], _HONEST, _HONEST)
        sensed = sensors.read_imus(self._calibration, sensed, body, *errors)
        ticked = sensors.read_others(self._calibration, sensed, body, noise, _NO_FAULTS)
        sensed = jax.tree.map(lambda new, old: jnp.where(substep == 0, new, old), ticked, sensed)
        read = sensed.readings
        seen = (jnp.hstack([read.gyro_radps, read.accel_mps2]), read.compass_gauss[0], read.baro_m[1], read.gps)
        true = (body.position_m, body.velocity_mps, to_euler(body.attitude)[:2], body.rate_radps[:2], body.crashed)
        return ravel_pytree((body, sensed))[0], ravel_pytree((seen, read.gps_new, true))[0]
