"""`python -m benchmarks.repair --share 0.4`: the first part of every row of the full run."""

import argparse
import json

from benchmarks.repair.measure import FULL, measure
from selfright import InputError

parser = argparse.ArgumentParser(prog="python -m benchmarks.repair", description="Run a share of the benchmark.")
parser.add_argument("--seed", type=int, default=0, metavar="N", help="seed of whatever is drawn (default: 0)")
parser.add_argument("--share", type=float, default=1, metavar="X", help="of the full run's missions; may be over 1")
parser.add_argument("--cluster", metavar="ADDRESS", help="fly the missions on the workers of this Dask scheduler")
options = parser.parse_args()
if not 0 < options.share <= 100:
    parser.error("give a --share above 0, and up to 100")
try:
    figures = measure(options.seed, FULL.scaled(options.share), options.cluster)
except InputError as error:
    parser.exit(2, f"error: {error}\n")
print(json.dumps(figures, default=float))
