"""What firmware gives the exported guard and gets from it. The structs of the C header are made from these."""

from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.monitors.arbitration import WATCHES
from selfright.vehicle.sampling.sample import MAX_MOTORS, SLOTS

_C_TYPES = {"bool": "bool", "float32": "float", "int32": "int8_t"}


class Field(NamedTuple):
    comment: str
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    tolerance: float = 0  # between the C and Python, in the field's unit

    @property
    def c_type(self) -> str:
        return _C_TYPES[self.dtype]


def _flag(comment: str, *shape: int) -> Field:
    return Field(comment, shape, "bool")


class Readings(NamedTuple):
    gyro_new: Annotated[Array, _flag("this instance has a reading that the last call did not", SLOTS)]
    gyro_radps: Annotated[Array, Field("FRD", (SLOTS, 3))]
    accel_new: Annotated[Array, _flag("", SLOTS)]
    accel_mps2: Annotated[Array, Field("FRD, specific force: level and at rest it is 0, 0, -9.81", (SLOTS, 3))]
    compass_new: Annotated[Array, _flag("", SLOTS)]
    compass_gauss: Annotated[Array, Field("FRD", (SLOTS, 3))]
    baro_new: Annotated[Array, _flag("", SLOTS)]
    baro_m: Annotated[Array, Field("height, up, from the same zero as in the logs that were learned from", (SLOTS,))]
    gps_new: Annotated[Array, _flag("for every report, with a fix or without", SLOTS)]
    gps_fix: Annotated[Array, Field("MAVLink's GPS_FIX_TYPE: 3 and up is a fix in three dimensions", (SLOTS,), "int32")]
    gps_position_m: Annotated[Array, Field("NED", (SLOTS, 3))]
    gps_velocity_mps: Annotated[Array, Field("NED; down may be NAN", (SLOTS, 3))]
    gps_accuracy_m: Annotated[Array, Field("over the ground, as the first receiver claims it")]
    gps_speed_accuracy_mps: Annotated[Array, Field("")]
    outputs: Annotated[
        Array, Field("a copter's motors from 0 to 1; a rover's steering and throttle from -1 to 1", (MAX_MOTORS,))
    ]
    throttle: Annotated[Array, Field("a copter's collective, from 0 to 1")]
    attitude_rad: Annotated[Array, Field("roll, pitch and yaw, as the autopilot estimates them", (3,))]
    attitude_target_rad: Annotated[Array, Field("as its own controller asks for them, even while overruled", (3,))]
    climb_target_mps: Annotated[Array, Field("up")]
    position_m: Annotated[Array, Field("NED, as the autopilot estimates it", (3,))]
    velocity_mps: Annotated[Array, Field("NED, the same", (3,))]
    position_target_m: Annotated[Array, Field("NED: the waypoint or the moving setpoint, whichever was logged", (3,))]
    mode: Annotated[Array, Field("an enum selfright_mode", (), "int32")]
    armed: Annotated[Array, _flag("")]
    landed: Annotated[Array, _flag("by the autopilot's land detector; false for a rover")]


class Command(NamedTuple):
    alarm: Annotated[Array, _flag("a recovery is under way")]
    replace_gps: Annotated[Array, _flag("navigate on the next two in place of the GPS")]
    position_m: Annotated[Array, Field("NED, with any lie taken out", (3,), tolerance=0.05)]
    velocity_mps: Annotated[Array, Field("NED", (3,), tolerance=0.02)]
    uncertainty_m: Annotated[Array, Field("one standard deviation of position_m over the ground", tolerance=0.05)]
    gyro_offset_radps: Annotated[Array, Field("FRD; subtract these four from every instance", (3,), tolerance=0.002)]
    accel_offset_mps2: Annotated[Array, Field("FRD", (3,), tolerance=0.02)]
    compass_offset_gauss: Annotated[Array, Field("FRD", (3,), tolerance=0.002)]
    baro_offset_m: Annotated[Array, Field("up", tolerance=0.05)]
    take_over: Annotated[Array, _flag("fly the targets in place of the position controller's, and hold the height")]
    targets: Annotated[
        Array, Field("a copter's roll, pitch and yaw in rad; a rover's m/s, 0 and heading in rad", (3,), tolerance=0.01)
    ]
    give_up: Annotated[Array, _flag("the mission can no longer be flown safely: land, or stop")]
    reason: Annotated[Array, Field("for that, an enum selfright_reason", (), "int32")]
    fault: Annotated[Array, _flag("the culprits, by enum selfright_part", len(WATCHES))]


def fields(struct: type) -> dict[str, Field]:
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(struct, include_extras=True).items()}


def blank(struct: type, fill: float, *rows: int) -> Any:
    """Flags are false, counts zero, and every number is `fill`."""
    return struct(
        *(np.full((*rows, *f.shape), fill if f.dtype == "float32" else 0, f.dtype) for f in fields(struct).values())
    )
