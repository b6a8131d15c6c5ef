"""The flight modes that the guard may ask for, as each firmware numbers them."""

from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.links.mavlink.rules import Lever
from selfright.live.vehicle.interface import VehicleView
from selfright.live.vehicle.levers.handle import LeverHandle


class Modes(NamedTuple):
    """Values of HEARTBEAT's `custom_mode`."""

    halt: int  # land, or hold
    steered: int  # by attitude targets
    missions: tuple[int, ...]  # those that the guard may take over from


def _px4(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


MODES = {
    ("ardupilot", "copter"): Modes(halt=9, steered=20, missions=(3, 6)),  # LAND; GUIDED_NOGPS; AUTO and RTL
    ("ardupilot", "rover"): Modes(halt=4, steered=15, missions=(10, 11)),  # HOLD; GUIDED; AUTO and RTL
    ("px4", "copter"): Modes(halt=_px4(4, 6), steered=_px4(6), missions=(_px4(4, 4), _px4(4, 5))),
}


CHANGE_S = 3.0  # for a new mode to show, in a heartbeat that may come only once a second
# ArduPlane lacks it. A quadplane can call itself a copter or a rover, and its modes have other numbers.
KIND_PROOF = "FRAME_CLASS"


def obstacle(view: VehicleView) -> str:
    """Why no mode may be asked for."""
    unproven = view.autopilot == "ardupilot" and KIND_PROOF not in view.parameters.values
    return f"{KIND_PROOF} has not been read, so this may be a quadplane, whose modes differ" * unproven


def ask_for(view: VehicleView, lever: Lever, mode: int) -> None:
    main, sub = (mode >> 16 & 0xFF, mode >> 24) if view.autopilot == "px4" else (mode, 0)
    parameters = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, main, sub, 0, 0, 0, 0
    command = mavlink.MAVLink_command_long_message(*view.target, mavlink.MAV_CMD_DO_SET_MODE, 0, *parameters)
    view.gate.feed(lever, command)


class Halt:
    """Has the vehicle land or hold, once: whoever changes the mode after that is obeyed."""

    def __init__(self, view: VehicleView, modes: Modes) -> None:
        self._view, self._modes, self.handle = view, modes, LeverHandle(view, Lever.LAND)
        self._asked_in: int | None = None
        self._answered = False

    @property
    def halted(self) -> bool:
        return self._view.custom_mode == self._modes.halt

    def ask(self, why: str) -> None:
        mode = self._view.custom_mode
        self._answered |= self.halted or self._asked_in not in (None, mode)
        deed = "hold" if self._view.machine == "rover" else "land"
        if not self._answered and self.handle.may(f"{deed}: {why}", obstacle(self._view)):
            self.handle.expect(False, f"the vehicle does not {deed} when told to", CHANGE_S)  # and is asked on
            self._asked_in = mode
            ask_for(self._view, Lever.LAND, self._modes.halt)
