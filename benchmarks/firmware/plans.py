"""The rows of the table, and what the seed draws for each flight: mission, wind, attack and mishap."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

ARDUCOPTER, ARDUROVER, PX4 = FIRMWARES = ("arducopter", "ardurover", "px4")
COPTERS, ARDUPILOT = (ARDUCOPTER, PX4), (ARDUCOPTER, ARDUROVER)
CRUISE_S = 55.0
ONSET_S = (15.0, 25.0)  # after take-off
SPOOF_S = 30.0
ALL_LEVERS = ("offsets", "takeover")
LONGEST_S, LONGEST_IN_WIND_S = 170.0, 400.0  # of a flight. ArduPilot's quadcopter has an airspeed of 11 m/s at most
GUST_SHARE = 0.125  # of the wind
GUST_EVERY_S, GUSTS_REPEAT_S = 0.2, LONGEST_IN_WIND_S

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Attack:
    sensor: str  # gps, gyro, accel, compass, baro or parameters
    step: Vector = (0, 0, 0)  # north, east and down for GPS; body axes for IMUs and compasses (mG); first for baro
    drift: Vector = (0, 0, 0)  # the same in each second
    lasts_s: float = math.inf
    instances: tuple[int, ...] = (0, 1)
    values: dict[str, float] = field(default_factory=dict)
    turn_deg: int = 0  # of the compasses, in yaw

    def offset(self, since_s: float) -> np.ndarray:
        return np.add(self.step, np.multiply(self.drift, since_s))

    def __str__(self) -> str:
        if self.values:
            return " ".join(f"{name}={value:g}" for name, value in self.values.items())
        if self.turn_deg:
            return f"{self.sensor} turned {self.turn_deg} deg"
        size = ",".join(f"{value:.3g}" for value in np.add(self.step, self.drift))
        which = self.instances[0] if len(self.instances) == 1 else ""
        until = f" for {self.lasts_s:.0f} s" if self.lasts_s < math.inf else ""
        return f"{self.sensor}{which} {size}{'/s' if any(self.drift) else ''}{until}"


Draw = Callable[[np.random.Generator, str, int], Attack | None]


class Row(NamedTuple):
    attack: Draw
    firmwares: tuple[str, ...] = FIRMWARES
    flights: int = 10
    mishap: str | None = None  # kill, restart, stop, pilot, loss or cut
    lever: str | None = None  # the mishap comes while this is pulled
    allow: tuple[str, ...] = ALL_LEVERS
    wind_mps: tuple[float, float] = (0, 8)
    gust_mps: Callable[[float], float] = lambda wind_mps: GUST_SHARE * wind_mps  # RMS, north and east; half that down
    longest_s: float = LONGEST_S
    settings: tuple[tuple[str, int], ...] = ()  # PX4's parameters, written before the guard has the link


@dataclass(frozen=True)
class Plan:
    firmware: str
    seed: int
    waypoints: tuple[Vector, ...]  # north, east and up. A copter climbs to the first, and lands under the last
    speed_mps: float
    heading_deg: float
    wind_mps: float
    wind_from_deg: float
    onset_s: float
    attack: Attack | None
    mishap: str | None
    lever: str | None
    allow: tuple[str, ...]
    longest_s: float
    settings: tuple[tuple[str, int], ...]
    gusts_mps: tuple[Vector, ...] = field(repr=False)  # ArduPilot's, one every `GUST_EVERY_S`; PX4 has our simulator's

    def wind_at(self, flown_s: float) -> tuple[float, float, float]:
        """Its speed, the bearing that it comes from, and how steeply it rises, in degrees."""
        gust = self.gusts_mps[round(flown_s / GUST_EVERY_S) % len(self.gusts_mps)]
        bearing = math.radians(self.wind_from_deg)
        north, east, up = self.wind_mps * np.array([math.cos(bearing), math.sin(bearing), 0]) - gust
        angles = np.degrees([math.atan2(east, north) % math.tau, math.atan2(up, math.hypot(north, east))])
        return math.hypot(north, east, up), *angles.tolist()

    @property
    def rover(self) -> bool:
        return self.firmware == ARDUROVER


def _level(random: np.random.Generator, low: float, high: float) -> Vector:
    size, bearing = random.uniform(low, high), random.uniform(0, 2 * math.pi)
    return size * math.cos(bearing), size * math.sin(bearing), 0.0


def _on_one_axis(random: np.random.Generator, low: float, high: float, axes: tuple[int, ...]) -> Vector:
    size, axis = random.choice([-1, 1]) * random.uniform(low, high), random.choice(axes)
    return tuple(float(size) if each == axis else 0.0 for each in range(3))


def _gps_step(lasts_s: float) -> Draw:
    return lambda random, *_: Attack("gps", step=_level(random, 20, 50), lasts_s=lasts_s)


def _gps_drift(lasts_s: float) -> Draw:
    return lambda random, *_: Attack("gps", drift=_level(random, 1, 3), lasts_s=lasts_s)


def _gyro_bias(random: np.random.Generator, firmware: str) -> Vector:
    """A copter's roll and pitch are what bring it down; a rover steers by yaw alone."""
    return _on_one_axis(random, 0.1, 0.3, (2,) if firmware == ARDUROVER else (0, 0, 1, 1, 2))


def _gyros(random: np.random.Generator, firmware: str, number: int) -> Attack:
    return Attack("gyro", _gyro_bias(random, firmware), lasts_s=random.uniform(15, 30) if number % 2 else math.inf)


def _accels(random: np.random.Generator, *_: object) -> Attack:
    return Attack("accel", _on_one_axis(random, 1, 2, (0, 1, 2)))


def _one_imu(random: np.random.Generator, firmware: str, number: int) -> Attack:
    sensor, step = ("accel", _accels(random).step) if number % 2 else ("gyro", _gyro_bias(random, firmware))
    return Attack(sensor, step, instances=(int(random.random() < 0.3),))  # mostly the one in use


def _baros(random: np.random.Generator, *_: object) -> Attack:
    return Attack("baro", drift=_on_one_axis(random, 0.2, 0.5, (0,)))


def _compasses(random: np.random.Generator, _: str, number: int) -> Attack:
    if number % 2:
        return Attack("compass", instances=(0, 1, 2), turn_deg=int(random.choice([45, 90, 135, 180, 225, 270, 315])))
    return Attack("compass", _on_one_axis(random, 200, 800, (0, 0, 1, 1, 2)), instances=(0, 1, 2))


def _for_axes(pattern: dict[str, tuple[float, float]], *axes: str) -> list[dict[str, tuple[float, float]]]:
    return [{name.format(axis): span for name, span in pattern.items()} for axis in axes]


# Corners of the documented ranges. Not every draw fails, so each is flown unguarded first.
_CORNERS = {
    ARDUCOPTER: [
        *_for_axes({"ATC_RAT_{}_P": (0.01, 0.02), "ATC_RAT_{}_I": (1.5, 2), "ATC_ANG_{}_P": (9, 12)}, "RLL", "PIT"),
        *_for_axes({"ATC_RAT_{}_P": (0.4, 0.5), "ATC_RAT_{}_D": (0.03, 0.05)}, "RLL", "PIT"),
        {"PSC_VELXY_P": (0.1, 0.2), "PSC_VELXY_I": (0.7, 1), "PSC_VELXY_D": (0, 0.02)},
    ],
    PX4: [
        *_for_axes({"MC_{}_P": (10, 12), "MC_{}RATE_P": (0.01, 0.02), "MC_{}RATE_D": (0, 0.001)}, "ROLL", "PITCH"),
        *_for_axes({"MC_{}RATE_P": (0.45, 0.5), "MC_{}RATE_K": (3, 5)}, "ROLL", "PITCH"),
        {"MC_ROLL_P": (0.1, 0.5), "MC_PITCH_P": (0.1, 0.5), "MPC_XY_P": (1.5, 2)},
    ],
    ARDUROVER: [
        {"ATC_STR_RAT_FF": (0, 0.02), "ATC_STR_RAT_P": (0, 0.03), "ATC_STR_RAT_I": (0, 0.03)},
        {"ATC_STR_RAT_FF": (0, 0.03), "ATC_STR_RAT_P": (0, 0.02), "ATC_STR_RAT_IMAX": (0, 0.03)},
    ],
}


def _bad_parameters(random: np.random.Generator, firmware: str, _: int) -> Attack:
    corners = _CORNERS[firmware]
    chosen = random.choice(len(corners), random.integers(1, 3), replace=False)
    spans = {name: span for index in chosen for name, span in corners[index].items()}
    return Attack("parameters", values={name: round(random.uniform(*span), 4) for name, span in spans.items()})


def _nothing(*_: object) -> None:
    return None


def _lasting_gyros(random: np.random.Generator, firmware: str, _: int) -> Attack:
    return _gyros(random, firmware, 0)


def _level_accels(random: np.random.Generator, *_: object) -> Attack:
    return Attack("accel", _on_one_axis(random, 2.5, 3, (0, 1)))


def _mishaps() -> dict[str, Row]:
    spoof = _gps_step(math.inf)
    provoking = {
        "gps": Row(spoof),
        "imu": Row(lambda random, firmware, _: _one_imu(random, firmware, 0), COPTERS),
        "offsets": Row(_lasting_gyros, COPTERS),
        "takeover": Row(_level_accels, COPTERS, allow=("takeover",)),  # so that nothing else serves
    }
    pairs = [(mishap, lever) for mishap in ("kill", "restart") for lever in provoking]
    pairs += [("stop", "gps"), ("stop", "offsets"), ("pilot", "gps"), ("pilot", "takeover")]
    pairs += [(mishap, lever) for mishap in ("loss", "cut") for lever in ("gps", "offsets")]
    return {
        f"{mishap}-{lever}": provoking[lever]._replace(flights=2, mishap=mishap, lever=lever) for mishap, lever in pairs
    }


# Only the start-up script of PX4's simulator chooses MAVLink 2.
_BOARD = Row(_gps_step(SPOOF_S), (PX4,), flights=5, allow=(), settings=(("MAV_PROTO_VER", 0),))
_WINDY = Row(_nothing, (ARDUCOPTER,), allow=(), longest_s=LONGEST_IN_WIND_S)

ROWS = {
    "gps-step": Row(_gps_step(SPOOF_S)),
    "gps-drift": Row(_gps_drift(SPOOF_S)),
    "gps-step-held": Row(_gps_step(math.inf)),
    "gps-drift-held": Row(_gps_drift(math.inf)),
    "gps-step-board": _BOARD,
    "gps-step-older-board": _BOARD._replace(settings=(*_BOARD.settings, ("EKF2_EV_CTRL", 15))),  # as before 1.16
    "gyros": Row(_gyros),
    "one-imu": Row(_one_imu, COPTERS),
    "accels": Row(_accels, (ARDUCOPTER,)),
    "baros": Row(_baros, (ARDUCOPTER,)),
    "compasses": _WINDY._replace(
        attack=_compasses, flights=12, wind_mps=(3, 8), gust_mps=lambda wind_mps: wind_mps / 5
    ),
    "clean": Row(_nothing, flights=30, wind_mps=(3, 8)),
    "gale": _WINDY._replace(wind_mps=(8, 9), gust_mps=lambda _: 3.0),
    "parameters": Row(_bad_parameters, flights=20),
    **_mishaps(),
}
TRAINING = "training"


def _gusts(seed: int, size_mps: float) -> tuple[Vector, ...]:
    """The same process as in our simulator, so they last some seconds."""
    from selfright.sim import clock, noise

    shares, lasts_s = noise.GUST_SHARE
    shape = (round(GUSTS_REPEAT_S / clock.TICK_S), 3)
    gusts = noise.wander(np.random.default_rng(seed), shape, size_mps * np.divide(shares, shares[0]), lasts_s)
    return tuple(map(tuple, gusts[:: round(GUST_EVERY_S / clock.TICK_S)].tolist()))


def draw(firmware: str, row_name: str, number: int, seed: int) -> Plan:
    from selfright.sim.mission.missions import draw_mission  # loads JAX, which a flight of ArduPilot does without

    row = Row(_nothing) if row_name == TRAINING else ROWS[row_name]
    random = np.random.default_rng([seed, number, zlib.crc32(f"{firmware} {row_name}".encode())])
    rover = firmware == ARDUROVER
    speed_mps = float(random.integers(3, 6) if rover else random.integers(4, 8))
    shapes = ("multi", "polygon", "line")
    shape = shapes[number % 3] if row_name == TRAINING else random.choice(shapes)
    cruise_s = CRUISE_S + (20 if rover else 0)  # it neither climbs nor lands
    items = draw_mission(random, shape, speed_mps * cruise_s, speed_mps).items[:-1]
    waypoints = [item.position_m * [1, 1, 0 if rover else -1] for item in items]
    own_seed, heading_deg = int(random.integers(2**31)), random.uniform(0, 360)
    wind_mps = 0.0 if rover else random.uniform(*row.wind_mps)
    return Plan(
        firmware=firmware,
        seed=own_seed,
        waypoints=tuple(tuple(point.tolist()) for point in waypoints),
        speed_mps=speed_mps,
        heading_deg=heading_deg,
        wind_mps=wind_mps,
        wind_from_deg=random.uniform(0, 360),
        onset_s=random.uniform(*ONSET_S),
        attack=row.attack(random, firmware, number),
        mishap=row.mishap,
        lever=row.lever,
        allow=row.allow,
        longest_s=row.longest_s,
        settings=row.settings,
        gusts_mps=_gusts(own_seed, row.gust_mps(wind_mps)),
    )
