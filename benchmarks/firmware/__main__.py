"""`python -m benchmarks.firmware`: chosen flights, one line each."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.firmware import hangar, plans
from benchmarks.firmware.guard import FlightError
from benchmarks.firmware.lines import line

parser = argparse.ArgumentParser(prog="python -m benchmarks.firmware", description="Fly part of the benchmark.")
parser.add_argument("rows", nargs="+", choices=plans.ROWS, metavar="ROW", help=", ".join(plans.ROWS))
parser.add_argument("--firmware", nargs="+", choices=plans.FIRMWARES, default=list(hangar.binaries()))
parser.add_argument("--flights", type=int, default=1, metavar="N")
parser.add_argument("--first", type=int, default=0, metavar="K")
parser.add_argument("--again", action="store_true", help="fly guarded flights even if they have a result")
parser.add_argument("--unguarded", action="store_true", help="fly them with no guard")
parser.add_argument("--jobs", type=int, default=1, metavar="N")
parser.add_argument("--speed", type=float, default=hangar.DEFAULT_SPEED, help="times real time (default: %(default)s)")
parser.add_argument("--seed", type=int, default=0, metavar="N")
parser.add_argument("--folder", type=Path, default=hangar.DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s")
options = parser.parse_args()
for missing in set(options.firmware or plans.FIRMWARES) - set(hangar.binaries()):
    parser.error(f"set {hangar.variable(missing)} to the path of the firmware")
hangar.raise_priority()
flights = hangar.Hangar(options.folder, options.seed, options.speed, options.again)


def fly(which: tuple[str, str, int]) -> str:
    name = "{} {}-{}".format(*which)
    try:
        return line(name, (flights.unguarded if options.unguarded else flights.guarded)(*which))
    except FlightError as error:
        return f"{name}: not flown: {error}"


wanted = [
    (firmware, row, number)
    for firmware in options.firmware
    for row in options.rows
    if firmware in plans.ROWS[row].firmwares
    for number in range(options.first, options.first + options.flights)
]
with ThreadPoolExecutor(options.jobs) as pool:
    for text in pool.map(fly, wanted):
        print(text, flush=True)
