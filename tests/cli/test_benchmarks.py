import json
import subprocess
import sys
from pathlib import Path
from shutil import copy

import pytest

import benchmarks

TOY = """
import numpy as np

def run(shared, seed, quick):
    print("a table from", shared.name)
    return {"seed": np.float32(seed), "quick": float(quick), "unmeasured": np.nan}
"""


@pytest.fixture
def dispatch(tmp_path):
    """The dispatcher in a checkout of its own, with one benchmark and one module that is none."""
    package = tmp_path / "checkout" / "benchmarks"
    package.mkdir(parents=True)
    (tmp_path / "shared").mkdir()
    for name in ("__init__.py", "__main__.py"):
        copy(Path(benchmarks.__file__).with_name(name), package)
    (package / "toy.py").write_text(TOY)
    (package / "scoring.py").write_text("")
    command = [sys.executable, "-m", "benchmarks"]
    return lambda line: subprocess.run(command + line.split(), cwd=package.parent, capture_output=True, text=True)


def test_the_last_line_is_the_figures(dispatch):
    table, figures = dispatch("toy --seed 7 --quick --json").stdout.splitlines()
    assert table == "a table from shared"
    assert json.loads(figures) == {"seed": 7, "quick": 1, "unmeasured": None}


@pytest.mark.parametrize(
    ("line", "way_out"),
    [("scoring", "toy"), ("toy --data missing", "no such folder"), ("toy --cluster a", "leave out --cluster")],
)
def test_wrong_usage_names_the_way_out(dispatch, line, way_out):
    ran = dispatch(line)
    assert ran.returncode == 2
    assert way_out in ran.stderr.splitlines()[-1]
