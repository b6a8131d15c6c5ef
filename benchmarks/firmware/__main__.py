"""`python -m benchmarks.firmware`: chosen flights, one line each."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.firmware import hangar, plans
from benchmarks.firmware.guard import FlightError
from benchmarks.firmware.lines import line

ROWS = ["all", *plans.ROWS]
parser = argparse.ArgumentParser(prog="python -m benchmarks.firmware", description="Fly part of the benchmark.")
parser.add_argument("rows", nargs="+", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
parser.add_argument("--firmware", nargs="+", choices=plans.FIRMWARES, default=list(hangar.binaries()))
parser.add_argument("--flights", type=int, metavar="N", help="a row (default: 1; with --table, all)")
parser.add_argument("--first", type=int, default=0, metavar="K")
parser.add_argument("--again", action="store_true", help="fly guarded flights even if they have a result")
parser.add_argument("--unguarded", action="store_true", help="fly them with no guard")
parser.add_argument("--table", action="store_true", help="fly them both ways, and sum them up")
parser.add_argument("--jobs", type=int, default=1, metavar="N")
parser.add_argument("--speed", type=float, default=hangar.DEFAULT_SPEED, help="times real time (default: %(default)s)")
parser.add_argument("--seed", type=int, default=0, metavar="N")
parser.add_argument("--folder", type=Path, default=hangar.DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s")
options = parser.parse_args()
for missing in set(options.firmware or plans.FIRMWARES) - set(hangar.binaries()):
    parser.error(f"set {hangar.variable(missing)} to the path of the firmware")
flights = hangar.Hangar(options.folder, options.seed, options.speed, options.again)


def fly(which: tuple[str, str, int]) -> str:
    name = "{} {}-{}".format(*which)
    try:
        return line(name, (flights.unguarded if options.unguarded else flights.guarded)(*which))
    except FlightError as error:
        return f"{name}: not flown: {error}"


def numbers(row: str) -> range:
    return range(options.first, options.first + (options.flights or (plans.ROWS[row].flights if options.table else 1)))


rows = plans.ROWS if "all" in options.rows else options.rows
wanted = {(name, row): numbers(row) for name in options.firmware for row in rows if name in plans.ROWS[row].firmwares}
if options.table:
    from benchmarks.firmware import tables

    tables.report(tables.fly_rows(flights, wanted, options.jobs)[0])
else:
    with ThreadPoolExecutor(options.jobs) as pool:
        for text in pool.map(fly, [(*key, number) for key in wanted for number in wanted[key]]):
            print(text, flush=True)
