"""Alters the Modbus gate's code in one place at a time. Its tests must notice every alteration."""

import ast
import inspect

import pytest

from selfright.links import gate
from tests.links import test_gate as checks
from tests.links.mutation import finer_alterations, mutants


def cases():
    """Each test on a bench, with each of its sets of arguments."""
    for name, test in vars(checks).items():
        if name.startswith("test_") and "bench" in (wanted := list(inspect.signature(test).parameters)):
            marks = getattr(test, "pytestmark", [])
            for values in marks[0].args[1] if marks else [()]:
                yield test, values if len(wanted) != 2 else [values]


def passes(tree):
    mutated = {"__name__": gate.__name__}
    exec(compile(tree, "mutant", "exec"), mutated)
    mutated["Outcome"] = gate.Outcome  # the tests know the original's members
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "Gate", mutated["Gate"])
        try:
            checks.test_it_is_read_only_unless_told_otherwise()
            for test, values in CASES:
                test(checks.Bench(act=True), *values)
        except Exception:
            return False
    return True


CASES = list(cases())


def test_no_mutant_survives():
    assert passes(ast.parse(inspect.getsource(gate)))
    verdicts = [(name, passes(tree)) for name, tree in mutants(gate, finer_alterations)]
    assert len(verdicts) > 100
    survivors = [name for name, survived in verdicts if survived]
    assert not survivors, "\n".join(survivors)
