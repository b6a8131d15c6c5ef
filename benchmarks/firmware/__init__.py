"""Real ArduPilot and PX4 under attack, with `selfright watch --act` and with no guard."""

from pathlib import Path


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    from benchmarks.firmware import hangar, overhead, plans, tables

    present = hangar.binaries()
    for firmware in plans.FIRMWARES:
        if firmware not in present:
            print(f"Skipped: all rows of {firmware}, since {hangar.variable(firmware)} is not set.\n")
    wanted = {
        (firmware, name): range((2 if name == "gyros" else 1) if quick else row.flights)
        for firmware in present
        for name, row in plans.ROWS.items()
        if firmware in row.firmwares
    }
    flown, failures = tables.fly_rows(hangar.Hangar(seed=seed), wanted, jobs=1)
    if failures:
        print(f"The harness failed to fly {failures} flights, which are left out; run it again for those.\n")
    return (tables.report(flown) if flown else {}) | {"not_flown": failures} | overhead.measure(seed, quick)
