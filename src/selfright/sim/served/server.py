"""A served vehicle on a port, paced by the wall clock."""

import time
from collections.abc import Callable
from typing import Any

from selfright.sim.clock import TICK_S
from selfright.sim.mavlink.packets import COMPONENT, SYSTEM, mavlink
from selfright.sim.served.ports import Port
from selfright.sim.served.vehicle import ServedVehicle

CATCH_UP_TICKS = 2  # after a stall it goes on at its pace: a rush would leave a client no time to answer


class Server:
    def __init__(
        self, vehicle: ServedVehicle, port: Port, speed: float, say: Callable[[str], None], note: Callable[[str], None]
    ) -> None:
        """`say` gets each status text that a client sends, and `note` the server's own news."""
        self._vehicle, self._port, self._speed, self._say, self._note = vehicle, port, speed, say, note
        self._link = mavlink.MAVLink(None, SYSTEM, COMPONENT)
        self._link.robust_parsing = True
        self._stopped = False

    def stop(self) -> None:
        """May be called from a signal handler or another thread."""
        self._stopped = True

    def run(self) -> None:
        due_s = time.monotonic()
        while not (self._stopped or self._vehicle.done):
            self.tick()
            tick_s, now_s = TICK_S / (1 if self._vehicle.waiting else self._speed), time.monotonic()
            due_s = max(due_s + tick_s, now_s - CATCH_UP_TICKS * tick_s)
            time.sleep(max(due_s - now_s, 0))

    def tick(self) -> None:
        vehicle, waiting = self._vehicle, self._vehicle.waiting
        heard = [each for data in self._port.receive() for each in self._link.parse_buffer(data) or ()]
        self._port.send([self._pack(each) for each in vehicle.step(heard)])
        for each in heard:
            if each.get_type() == "STATUSTEXT":
                self._say(f"{vehicle.time_s:.1f} s, from {each.get_srcSystem()}/{each.get_srcComponent()}: {each.text}")
        if waiting and not vehicle.waiting:
            times = ", and the times of attacks count from then" if vehicle.attacks else ""
            self._note(f"Heard a client. The mission starts at {vehicle.waited_s:.0f} s on the vehicle's clock{times}.")

    def _pack(self, message: Any) -> bytes:
        packet: bytes = message.pack(self._link)
        self._link.seq = (self._link.seq + 1) % 256
        return packet
