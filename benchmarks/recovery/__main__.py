"""`python -m benchmarks.recovery`: chosen parts of the benchmark, with chosen methods and numbers of missions."""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.recovery.fleet import FIRST_LESSON, METHODS
from benchmarks.recovery.measure import FULL, PARTS, QUICK, measure
from selfright import InputError

MAX_MISSIONS = FIRST_LESSON  # later seeds are those of the flights that are learned from
MAX_OTHERS = 30  # missions of each other method

parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description="Run part of the benchmark.")
parser.add_argument("parts", nargs="+", choices=PARTS)
parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
parser.add_argument("--missions", type=int, choices=range(1, MAX_MISSIONS + 1), metavar="N", help="N a row")
parser.add_argument("--seed", type=int, default=0, metavar="N")
parser.add_argument("--quick", action="store_true")
parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared", metavar="DIR")
parser.add_argument("--cluster", metavar="ADDRESS", help="fly the missions on the workers of this Dask scheduler")
options = parser.parse_args()
size = replace(QUICK if options.quick else FULL, parts=options.parts, methods=options.methods)
if options.missions:
    counts = options.missions, min(options.missions, MAX_OTHERS)
    size = replace(size, missions=counts, slow=counts)
try:
    figures = measure(options.data, options.seed, size, options.cluster)
except InputError as error:
    parser.exit(2, f"error: {error}\n")
for key, value in figures.items():
    print(f"{key} {value:.4g}")
