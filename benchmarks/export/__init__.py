"""The exported C: its size and instructions on a Cortex-M7, its agreement with Python, and its missions."""

import tempfile
from pathlib import Path

import selfright
from benchmarks.export import cortex, missions, native
from benchmarks.recovery import scenarios
from benchmarks.recovery.fleet import SEEDS_APART, Fleet
from selfright.export.signals import Command, fields
from selfright.vehicle import pid_piper, recovery

_ROWS = {"copter": ("overt", "sustained", "two_sensor", "clean"), "rover": ("rover", "rover_clean")}


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    fleet, figures = Fleet(seed, lessons=3), {}
    for method in ("default", "pid-piper"):
        for vehicle in ("copter",) if quick else _ROWS:
            airframe_seed = fleet.airframe_seed(0)
            seeds = [seed * SEEDS_APART + mission for mission in range(1 if quick else 2)]
            rows = _ROWS[vehicle][: 1 if quick else None]
            flights = [flight for row in rows for flight in scenarios.draw(row, seeds, airframe_seed)]
            found = measure(fleet.guards.model(method, vehicle, airframe_seed), flights)
            print(
                f"{method}, {vehicle}",
                *(f"  {name:32} {value:.6g}" for name, value in found.items()),
                sep="\n",
                flush=True,
            )
            figures |= {f"{method.replace('-', '_')}_{vehicle}_{name}": value for name, value in found.items()}
    return figures


def measure(model: selfright.Model, flights: list[scenarios.Flight]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if (sizes := selfright.export_c(model, folder).sizes) is None:
            raise SystemExit("needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm")
        counted = cortex.count(folder)
        figures = {
            "flash_bytes": sizes.flash_bytes,
            "ram_bytes": sizes.ram_bytes,
            "stack_bytes": counted.stack_bytes,
            "instructions_per_s": counted.instructions_ps,
            "load_percent": 100 * counted.load,
            "longest_call_instructions": counted.longest_call,
            "self_test_passed": float(cortex.passes_self_test(folder)),
        }
        program = native.build(folder, *native.SANITIZERS)
        in_c = [missions.fly(program, flight) for flight in flights]
    guard = (pid_piper, model.pid_piper) if model.method == "pid-piper" else (recovery, (model.twin, model.pilot))
    finished = {
        "c": [mission.scores.success for mission in in_c],
        "python": [trial.scores.success for trial in selfright.fly_guarded(flights, *guard)],
        "unguarded": [trial.scores.success for trial in selfright.fly_guarded(flights)],
    }
    figures |= {"missions": len(flights)} | {f"finished_{name}": sum(each) for name, each in finished.items()}
    figures["missions_alike"] = sum(c == python for c, python in zip(finished["c"], finished["python"], strict=True))
    figures["ticks"] = sum(len(mission.rows.armed) // missions.TICKS for mission in in_c)
    gaps = [missions.differences(model, mission.rows, mission.commands) for mission in in_c]
    for name, field in fields(Command).items():
        kind, total = ("gap", max) if field.dtype == "float32" else ("ticks_off", sum)
        figures[f"{kind}_{name}"] = total(gap[name] for gap in gaps)
    return figures
