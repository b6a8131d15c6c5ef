"""One line a flight."""

from collections.abc import Mapping


def line(name: str, flight: Mapping) -> str:
    parts = [
        f"{name}: {flight['outcome']} in {flight['flight_s']:.0f} s",
        f"path {flight['off_path_m']:.1f} m (3D {flight['off_path_3d_m']:.1f})",
        f"miss {flight['miss_m']:.1f} m",
        f"rate {flight['rate_radps']:.2f}",
        flight["attack"] + (f" at {flight['onset_s']:.1f}" if flight["onset_s"] else ""),
    ]
    if "alarms" in flight:
        parts += _guards_part(flight)
    return " | ".join([*parts, f"{flight['speed']:.1f}x"])


def _guards_part(flight: Mapping) -> list[str]:
    def after_onset(events: list) -> str:
        return " ".join(f"{what}{time_s - (flight['onset_s'] or 0):+.1f}" for time_s, what in events) or "none"

    parts = [
        f"alarms {after_onset(flight['alarms'])}",
        f"levers {after_onset([(time_s, lever) for lever, time_s in flight['pulled_s'].items()])}",
        f"{flight['writes']} writes",
        f"LEFT {' '.join(flight['left'])}" if flight["left"] else "restored",
        f"delay {1000 * flight['delay_s']['p99']:.0f} ms, at most {1000 * flight['delay_s']['max']:.0f}",
    ]
    if flight["first_mavlink_version"] == 1:
        parts.append("began in MAVLink 1")
    if flight["repair_delay_s"] is not None:
        parts.append(f"repair after {flight['repair_delay_s']:.2f} s")
    if flight["mishap_s"] is not None:
        parts.append(after_onset([(flight["mishap_s"], "mishap")]))
    return parts + [word for word, key in (("STARVED", "starved"), ("GUARD DIED", "guard_died")) if flight[key]]
