"""The numbers by which the autopilots say what an output drives."""

# ArduPilot's SERVOn_FUNCTION, from SRV_Channel.h.
MOTOR_OF_FUNCTION: dict[float, int] = {
    function: n for n, function in enumerate([*range(33, 41), *range(82, 86), *range(160, 180)], 1)
}
STEERING, THROTTLE, THROTTLE_LEFT, THROTTLE_RIGHT = ARDUPILOT_DRIVE = 26, 70, 73, 74
# PX4's, from output_functions.yaml.
PX4_MOTOR_1, PX4_MOTOR_2, PX4_MOTOR_12, PX4_SERVO_1 = 101, 102, 112, 201
