"""The signals of a vehicle's recording: SI units, world axes north-east-down, body axes forward-right-down."""

from collections.abc import Iterable

COLUMNS: dict[str, tuple[str, ...]] = {
    # Sensors, one series for each instance.
    "gyro": ("x_radps", "y_radps", "z_radps"),
    "accel": ("x_mps2", "y_mps2", "z_mps2"),  # specific force: z reads -9.8 at rest
    "compass": ("x_tesla", "y_tesla", "z_tesla"),
    # The altitude is the log's own where it has one, else the standard atmosphere's. Its zero is arbitrary.
    "baro": ("altitude_m", "pressure_pa"),
    # One row for each new fix, and rows without one too: `fix` is MAVLink's GPS_FIX_TYPE, where 3 and up is 3D.
    "gps": (
        "latitude_deg",
        "longitude_deg",
        "altitude_m",
        "north_mps",
        "east_mps",
        "down_mps",
        "fix",
        "satellites",
        "accuracy_m",
        "speed_accuracy_mps",
    ),
    "spoofing": ("state",),  # by receiver: 0 unknown, 1 none, 2 indicated or mitigated, 3 detected, 4 affirmed
    "battery": ("voltage_v", "current_a"),
    # What the autopilot believed.
    "attitude": ("roll_rad", "pitch_rad", "yaw_rad"),
    "position": ("latitude_deg", "longitude_deg", "altitude_m"),  # above sea level
    "velocity": ("north_mps", "east_mps", "down_mps"),
    "armed": ("armed",),  # 1 or 0, in force until the next row
    "landed": ("landed",),  # the same, from the land detector
    "played_gps": ("instance",),  # from this row on, that receiver reports what `watch --act` gives it
    # What it wanted.
    "attitude_target": ("roll_rad", "pitch_rad", "yaw_rad"),
    "rate_target": ("x_radps", "y_radps", "z_radps"),
    "position_target": ("latitude_deg", "longitude_deg", "altitude_m"),
    "climb_target": ("up_mps",),
    # What it commanded.
    "throttle": ("throttle",),  # collective, 0 to 1
    "drive": ("steering", "throttle"),  # a rover's outputs, -1 to 1; right and forward are positive
}

SPOOFED = (2, 3, 4)  # the values of `spoofing` that say so

# A multicopter's outputs, 0 to 1 of the output range, in the order of the firmware's own motor diagram.
MOTORS = "motors"


def motor_columns(numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"motor_{number}" for number in numbers)
