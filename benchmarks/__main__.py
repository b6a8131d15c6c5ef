"""`python -m benchmarks NAME`: runs one benchmark, which prints its own tables."""

import argparse
import inspect
import json
import math
import re
from importlib import import_module
from pathlib import Path

from selfright import InputError

HERE = Path(__file__).resolve().parent


def names() -> list[str]:
    """Found by reading, since importing every benchmark would load every library that one of them needs."""
    modules = {path.stem: path for path in HERE.glob("*.py")}
    packages = {path.parent.name: path for path in HERE.glob("*/__init__.py")}
    return sorted(
        name for name, path in (modules | packages).items() if re.search(rb"(?m)^def run\(", path.read_bytes())
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run one benchmark.")
    parser.add_argument("name", choices=names())
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="seed of whatever is drawn (default: 0)")
    parser.add_argument("--quick", action="store_true", help="run a small part of it")
    parser.add_argument("--json", action="store_true", help="end with the figures as one line of JSON")
    default_data = HERE.parents[1] / "shared"
    parser.add_argument("--data", type=Path, default=default_data, metavar="DIR", help="default: %(default)s")
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, for the sweeps of recovery and repair")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data}: no such folder; give the folder of recordings with --data")
    run = import_module(f"benchmarks.{options.name}").run
    where = {} if options.cluster is None else {"cluster": options.cluster}
    if where and "cluster" not in inspect.signature(run).parameters:
        parser.error(f"{options.name} runs on this machine only; leave out --cluster")
    try:
        figures = run(options.data, options.seed, options.quick, **where)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")
    if options.json:  # JSON has no NaN, so a figure that could not be measured is null
        print(json.dumps({key: v if math.isfinite(v) else None for key, v in figures.items()}, default=float))


if __name__ == "__main__":
    main()
