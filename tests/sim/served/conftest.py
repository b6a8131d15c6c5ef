import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.sim.served.vehicle import ServedVehicle

QUIET = ("ATTITUDE", "SERVO_OUTPUT_RAW", "RAW_IMU", "SCALED_IMU2", "ATTITUDE_TARGET", "VFR_HUD", "SYS_STATUS")


class Client:
    """pymavlink at one end and the vehicle at the other, with bytes between them."""

    def __init__(self, *arguments, quiet=True, **choices):
        self.vehicle = ServedVehicle(*arguments, **{"seed": 1, "wind_mps": 2} | choices)
        self.mav, self._autopilot = mavlink.MAVLink(self, 255, 190), mavlink.MAVLink(None, 1, 1)
        self._sent, self.texts = [], []
        for name in QUIET * quiet:  # which makes a flight quicker
            self.interval(name, -1)

    def write(self, packet):
        self._sent += self._autopilot.parse_buffer(packet)

    def run(self, seconds=0.02, kind=None):
        """What was sent meanwhile, of that kind or of all."""
        heard = []
        for _ in range(round(seconds * 50)):
            sent, self._sent = self._sent, []
            heard += self.vehicle.step(sent)
        self.texts += [each.text for each in heard if each.get_type() == "STATUSTEXT"]
        return [self.mav.decode(bytearray(m.pack(self._autopilot))) for m in heard if kind in (True, m.get_type())]

    def finish(self):
        while not self.vehicle.done:
            self.run(1)

    def set(self, **values):
        for name, value in values.items():
            self.mav.param_set_send(1, 1, name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32)

    def command(self, number, first=0, second=0):
        self.mav.command_long_send(1, 1, number, 0, first, second, 0, 0, 0, 0, 0)

    def interval(self, name, interval_us):
        self.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mavlink, f"MAVLINK_MSG_ID_{name}"), interval_us)

    def mode(self, number):
        self.command(mavlink.MAV_CMD_DO_SET_MODE, 1, number)
        return self.run(kind="COMMAND_ACK")[-1].result

    @property
    def speed_mps(self):
        return np.linalg.norm(self.vehicle.truth.velocity_mps[:2])


@pytest.fixture
def client():
    return Client
