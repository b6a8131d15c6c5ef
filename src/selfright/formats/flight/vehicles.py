"""What kind of vehicle a MAV_TYPE is, and which firmware it runs."""

import re
from collections.abc import Iterable, Mapping

from selfright.core.inputs.recording import Machine
from selfright.formats.flight.history import printable

# MAV_TYPE
FIXED_WING, QUADROTOR, HELICOPTER, GROUND_ROVER, SUBMARINE, AIRSHIP, ANTENNA_TRACKER = 1, 2, 4, 10, 12, 7, 5
COAXIAL, BOAT, VTOLS = 3, 11, (19, 20, 21)
MOTOR_COUNTS: dict[float, int | None] = {2: 4, 13: 6, 14: 8, 15: 3, 29: 12, 35: 10, 43: None}
ARDUPILOT_BANNER = re.compile(r"(?:Ardu|APM:)(Copter|Plane|Rover|Sub)\b|(Blimp|AntennaTracker) V")
SIMULATOR_BANNER = "selfright simulator"
# ArduCopter's FRAME_CLASS. The others are helicopters, and frames steered by vanes or tilting rotors.
MULTIROTOR_CLASSES: dict[float, int | None] = {
    **{1: 4, 2: 6, 3: 8, 4: 8, 5: 6, 7: 3, 12: 12, 14: 10},
    **dict.fromkeys([0, 15, 16, 17]),  # not set, or laid out by a script
}


def machine_of(mav_type: float) -> Machine:
    if mav_type in MOTOR_COUNTS:
        return "copter"
    return "plane" if mav_type == FIXED_WING else "rover" if mav_type == GROUND_ROVER else "other"


def flown_as(mav_type: int, parameters: Mapping[str, float]) -> int:
    """A quadplane runs ArduPlane, and has its modes, whatever Q_MAV_TYPE makes it call itself."""
    return FIXED_WING if parameters.get("Q_ENABLE", 0) > 0 else mav_type


def ardupilot_machine(mav_type: float, parameters: dict[str, float]) -> Machine:
    """One firmware flies several kinds of frame, and only its parameters tell them apart."""
    machine = machine_of(flown_as(int(mav_type), parameters))
    frame_class = parameters.get("FRAME_CLASS", 0)
    unusual = {
        "copter": frame_class not in MULTIROTOR_CLASSES or ("H_COL_MAX" in parameters and not frame_class),
        "plane": parameters.get("Q_ENABLE", 0) > 0,
        "rover": frame_class == 2,  # a boat
    }
    return "other" if unusual.get(machine) else machine


def ardupilot_firmware(texts: Iterable[str]) -> str:
    """The name and version in the first banner among these texts, without the commit."""
    banners = (printable(text) for text in texts if ARDUPILOT_BANNER.match(text) or text.startswith(SIMULATOR_BANNER))
    return next(banners, "").partition(" (")[0]
