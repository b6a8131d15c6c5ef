"""Alters the gate's code in one place at a time. Its tests must notice every alteration."""

import ast
import inspect
import sys
import tempfile
import types
from pathlib import Path

import pytest

from selfright.links.mavlink import gate, ledger, rules
from tests.links.mavlink import test_vehicle_gate as checks
from tests.links.mutation import mutants


def passes(tree, module, tests):
    """Whether every test passes with the module's code replaced. The test that fails moves to the front."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for each in (rules, ledger, gate):
            copied = types.ModuleType(each.__name__)
            patch.setitem(sys.modules, each.__name__, copied)
            patch.setattr(checks, each.__name__.rpartition(".")[2], copied)
            exec(compile(tree, "mutant", "exec") if each is module else CODE[each], vars(copied))
        for test in list(tests):
            try:
                test(Path(tempfile.mkdtemp(dir=folder)))
            except (Exception, pytest.fail.Exception):
                tests.sort(key=lambda other: other is not test)
                return False
    return True


CODE = {each: compile(inspect.getsource(each), "original", "exec") for each in (rules, ledger, gate)}


@pytest.mark.parametrize("module", CODE, ids=lambda module: module.__name__)
def test_no_mutant_survives(module):
    tests = [function for name, function in vars(checks).items() if name.startswith("test_")]
    assert passes(ast.parse(inspect.getsource(module)), module, tests)
    verdicts = [(name, passes(tree, module, tests)) for name, tree in mutants(module)]
    assert len(verdicts) > 30
    survivors = {name for name, survived in verdicts if survived}
    assert not survivors, "\n".join(survivors)
