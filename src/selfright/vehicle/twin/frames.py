"""Where a multicopter's motors sit and which way they spin."""

from collections.abc import Mapping

import numpy as np

from selfright.core.inputs.recording import Floats

# Each motor's bearing from the nose in degrees, in the order of the firmware's diagram, and its spin seen from
# above: `l` for anticlockwise, `r` for clockwise. Keyed by ArduPilot's FRAME_CLASS and FRAME_TYPE; the facts are
# those of its AP_MotorsMatrix. PX4 numbers its stock frames as types 0 (plus) and 1 (X) do.
_LAYOUTS: dict[tuple[int, int], tuple[tuple[float, ...], str]] = {
    (1, 1): ((45, -135, -45, 135), "llrr"),
    (1, 0): ((90, -90, 0, 180), "llrr"),
    (1, 3): ((45, -135, -45, 135), "rrll"),
    (1, 6): ((90, -90, 0, 180), "rrll"),
    (1, 12): ((135, 45, -135, -45), "rllr"),
    (1, 13): ((45, -45, -135, 135), "lrlr"),
    (1, 14): ((45, 135, -135, -45), "lrlr"),
    (1, 18): ((135, 45, -135, -45), "lrrl"),
    (2, 1): ((90, -90, -30, 150, 30, -150), "rlrllr"),
    (2, 0): ((0, 180, -120, 60, -60, 120), "rlrllr"),
    (2, 13): ((30, -30, -90, -150, 150, 90), "lrlrlr"),
    (2, 14): ((30, 90, 150, -150, -90, -30), "lrlrlr"),
    (5, 10): ((60, 60, 180, 180, -60, -60), "rlrlrl"),
    (3, 1): ((22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "rrllllrr"),
    (3, 0): ((0, 180, 45, 135, -45, -135, -90, 90), "rrllllrr"),
    (3, 13): ((22.5, -22.5, -67.5, -112.5, -157.5, 157.5, 112.5, 67.5), "lrlrlrlr"),
    (3, 14): ((22.5, 67.5, 112.5, 157.5, -157.5, -112.5, -67.5, -22.5), "lrlrlrlr"),
    (4, 1): ((45, -45, -135, 135, -45, 45, 135, -135), "lrlrlrlr"),
    (4, 0): ((0, -90, 180, 90, -90, 0, 90, 180), "lrlrlrlr"),
    (4, 3): ((45, -45, -135, 135, -45, 45, 135, -135), "rlrlrlrl"),
    (4, 12): ((135, 45, -135, -45, 135, 45, -135, -45), "rllrlrrl"),
    (4, 14): ((45, 45, 135, 135, -135, -135, -45, -45), "lrrllrrl"),
    (14, 1): ((18, 54, 90, 126, 162, -162, -126, -90, -54, -18), "lr" * 5),
    (14, 0): ((0, 36, 72, 108, 144, 180, -144, -108, -72, -36), "lr" * 5),
    (12, 1): ((30, 30, 90, 90, 150, 150, -150, -150, -90, -90, -30, -30), "lrrl" * 3),
    (12, 0): ((0, 0, 60, 60, 120, 120, 180, 180, -120, -120, -60, -60), "lrrl" * 3),
}
_NAMES = {3: "tricopter", 4: "quadcopter", 6: "hexacopter", 8: "octocopter"}


def frame_name(motors: int) -> str:
    return _NAMES.get(motors, f"{motors}-motor multicopter" if motors else "multicopter")


def possible_layouts(motors: int, parameters: Mapping[str, float]) -> list[Floats]:
    """The roll, pitch and yaw that each motor's thrust gives, as (3, motors): one layout if the parameters
    settle it, else every stock layout with that many motors, the commonest first."""
    rotors = [[parameters.get(f"CA_ROTOR{i}_{part}", np.nan) for i in range(motors)] for part in ("PX", "PY", "KM")]
    forward, right, moment = np.array(rotors)
    if np.isfinite(rotors).all() and np.any(forward) and np.any(right):
        return [_arms(np.arctan2(right, forward), np.sign(moment))]
    stock = {key: layout for key, layout in _LAYOUTS.items() if len(layout[0]) == motors}
    named = (parameters.get("FRAME_CLASS", 1), parameters.get("FRAME_TYPE", parameters.get("FRAME", -1)))
    return [
        _arms(np.radians(bearings), np.array([1.0 if spin == "l" else -1.0 for spin in spins]))
        for key, (bearings, spins) in stock.items()
        if key == named or named not in stock
    ]


def _arms(bearing_rad: Floats, spin: Floats) -> Floats:
    return np.stack([-np.sin(bearing_rad), np.cos(bearing_rad), spin])
